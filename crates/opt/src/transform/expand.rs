//! Renaming and scalar or array expansion, which remove a variable's anti and output dependences with more storage.
//!
//! ```text
//! for i { t = a[i]; b[i] = t }   becomes   for i { t_1[i] = a[i]; b[i] = t_1[i] }; t = t_1[n - 1]
//! ```
//!
//! Writes go to copies, each read takes its value from the copy that the last write before it went to, and loops
//! after the nest give the variable its final values. So these steps change the nest, and not its schedule.

use ir::{
    Access, Affine, Array, ArrayId, ArrayKind, Assign, Condition, Expr, ExprKind, Loop, Nest, Node, Position,
    Statement, StatementId, Type, Var, VarKind, replace_nodes,
};
use isl::Map;
use itertools::Itertools;

use super::step::{Noun, Result, StepError, require};
use crate::dependence::{Analysis, Dependence, Kind};
use crate::normalize::edit::{only_if, replace_loads, with_new_counters};
use crate::polyhedra::{Point, Solver, axes, values};

/// Gives each statement that writes the variable a copy of it. None if that would remove no dependence.
pub fn rename(name: &str, nest: &Nest, analysis: &Analysis, solver: &Solver) -> Result<Option<Nest>> {
    let Some(flow) = Flow::of(name, nest, analysis, solver)? else { return Ok(None) };
    let mut writers = flow.writers();
    if flow.can_stay(writers[writers.len() - 1])? {
        writers.pop();
    }
    (!writers.is_empty()).then(|| flow.redirect(&writers, BY_ELEMENT)).transpose()
}

/// Gives each iteration that writes the variable a cell. Of a sum, each term gets one, and a statement to compute it.
pub fn expand(name: &str, nest: &Nest, analysis: &Analysis, solver: &Solver) -> Result<Option<Nest>> {
    if let Some(split) = split_off_terms(name, nest, analysis) {
        return Ok(Some(split));
    }
    let flow = Flow::of(name, nest, analysis, solver)?;
    flow.map(|flow| flow.redirect(&flow.writers(), BY_ITERATION)).transpose()
}

/// What a copy is indexed by, given an access and the iteration that wrote its value.
type Layout = fn(&Access, &[Affine]) -> Vec<Affine>;

const BY_ELEMENT: Layout = |access, _| access.indices().expect("all uses are affine");
const BY_ITERATION: Layout = |_, iteration| iteration.to_vec();

/// Where one statement's writes go.
struct Copy {
    array: ArrayId,
    /// The least value of each subscript.
    origin: Vec<Affine>,
}

/// How values pass through one variable.
struct Flow<'a> {
    array: ArrayId,
    nest: &'a Nest,
    analysis: &'a Analysis,
    solver: &'a Solver,
}

impl<'a> Flow<'a> {
    /// None if the variable has no false dependence, as a private one has not.
    fn of(name: &str, nest: &'a Nest, analysis: &'a Analysis, solver: &'a Solver) -> Result<Option<Self>> {
        if nest.arrays.values().all(|array| array.name != name) {
            return Err(StepError::Unknown(Noun::Variable, name.into()));
        }
        let reused = analysis.dependences.iter().filter(|dependence| dependence.kind != Kind::Flow);
        let Some(array) = reused.map(Dependence::array).find(|&array| nest.arrays[array].name == name) else {
            return Ok(None);
        };
        for statement in analysis.statements.values() {
            for own in statement.references().iter().filter(|own| own.access.array == array) {
                let is_affine = own.access.indices().is_some() && !statement.has_data_bounds();
                require(is_affine, "data decides which of its elements are used")?;
                require(
                    !own.writes || statement.assign.guard.is_none(),
                    "data decides whether it is written",
                )?;
            }
        }
        Ok(Some(Self { array, nest, analysis, solver }))
    }

    fn writers(&self) -> Vec<StatementId> {
        self.analysis.statements.ids_where(|stmt| stmt.assign.target.array == self.array).collect()
    }

    fn dependences(&self, kind: Kind) -> impl Iterator<Item = &'a Dependence> {
        let all = self.analysis.dependences.iter();
        all.filter(move |dependence| dependence.kind == kind && dependence.array() == self.array)
    }

    /// The flow dependences that end at a read.
    fn feeding(&self, reader: StatementId, read: &Access) -> Vec<&'a Dependence> {
        let flows = self.dependences(Kind::Flow);
        flows.filter(|flow| flow.sink.statement == reader && flow.sink.reference.access == *read).collect()
    }

    /// Whether a statement can go on writing the variable itself: it overwrites no live-in value that is read.
    fn can_stay(&self, writer: StatementId) -> isl::Result<bool> {
        for anti in self.dependences(Kind::Anti).filter(|anti| anti.sink.statement == writer) {
            // { r : the writer later overwrites what r reads } - { r : r reads a value written in the nest }
            let mut upward_exposed = anti.pairs.inputs()?;
            for flow in self.feeding(anti.source.statement, &anti.source.reference.access) {
                upward_exposed = upward_exposed.subtract(&flow.pairs.outputs()?)?;
            }
            if !upward_exposed.is_empty()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn redirect(&self, writers: &[StatementId], layout: Layout) -> Result<Nest> {
        let (mut nest, statements) = (self.nest.clone(), &self.analysis.statements);
        let mut assigns = statements.values().map(|stmt| stmt.assign.clone()).collect_vec();
        for (nth, &writer) in writers.iter().enumerate() {
            let statement = &statements[writer];
            let own = layout(&statement.assign.target, &values(&statement.counters()));
            let name = format!("{}_{}", self.nest.arrays[self.array].name, nth + 1);
            let copy = self.add_copy(&mut nest, name, statement, &own)?;
            for (reader, user) in statements.iter() {
                for read in user.assign.loads().filter(|load| load.array == self.array).unique() {
                    let mut value = nest.load(read.clone());
                    for Point { exists, coordinates } in self.sources(writer, reader, read)? {
                        let copied = nest.load(copy.at(&layout(read, &coordinates), read.at));
                        value = match exists.as_constant() {
                            Some(true) => copied,
                            _ => Expr::select(Expr::test(exists), copied, value),
                        };
                    }
                    replace_loads(assigns[reader.index()].inputs_mut(), read, &value);
                }
            }
            let cell = copy.at(&own, statement.assign.target.at);
            let last = self.final_writes(writer)?;
            if self.nest.arrays[self.array].is_live() && last != Condition::FALSE {
                let store = Assign { value: nest.load(cell.clone()), ..statement.assign.clone() };
                let loops = copy_back(&mut nest, statement, last, store);
                nest.body.push(loops);
            }
            assigns[writer.index()].target = cell;
        }
        replace_assignments(&mut nest.body, &mut assigns.into_iter().map(|assign| vec![assign]));
        Ok(nest)
    }

    /// A private array that is just large enough for `indices` in all iterations of the statement.
    fn add_copy(
        &self,
        nest: &mut Nest,
        name: String,
        statement: &Statement,
        indices: &[Affine],
    ) -> Result<Copy> {
        let (solver, axis) = (self.solver, axes(1));
        let (mut origin, mut extents) = (Vec::new(), Vec::new());
        for index in indices {
            let taken = statement.domain.clone() & Condition::equal(axis[0], index);
            let taken = solver.projection(&axis, &statement.counters(), &taken)?.coalesce()?;
            let range = solver.cover(&taken, &solver.everywhere()?)?;
            let range = range.ok_or(StepError::Misplaced("a statement that writes it never runs"))?;
            extents.push(range.last - &range.first + 1);
            origin.push(range.first);
        }
        let kind = ArrayKind::Private { counters: vec![] };
        let array = nest
            .arrays
            .add(Array { extents, ..Array::new(name, self.nest.arrays[self.array].element, kind) });
        Ok(Copy { array, origin })
    }

    /// The iteration of `writer` whose value a read gets, in terms of the reader's counters, where there is one.
    fn sources(&self, writer: StatementId, reader: StatementId, read: &Access) -> isl::Result<Vec<Point>> {
        let flows = self.feeding(reader, read);
        let mut own = flows.iter().filter(|flow| flow.source.statement == writer).map(|flow| &flow.pairs);
        let Some(first) = own.next() else { return Ok(vec![]) };
        // { w -> r : r reads what w wrote } - { w -> r : w' overwrites w, and r reads what w' wrote }
        let mut last: Map = own.try_fold(first.clone(), |all, more| all.union(more))?;
        for output in self.dependences(Kind::Output).filter(|output| output.source.statement == writer) {
            for later in flows.iter().filter(|flow| flow.source.statement == output.sink.statement) {
                last = last.subtract(&output.pairs.apply_range(&later.pairs)?)?;
            }
        }
        let [from, to] = [writer, reader].map(|id| &self.analysis.statements[id]);
        let dimensions = axes(from.loops.len() + to.loops.len());
        let (written, reading) = dimensions.split_at(from.loops.len());
        let here = Condition::same(&values(reading), &values(&to.counters()));
        let sources = last.intersect(&self.solver.relation(written, reading, &here)?)?.inputs()?;
        match sources.is_empty()? {
            true => Ok(vec![]),
            false => self.solver.points(&sources.coalesce()?, &self.solver.parameters(&[], &to.domain)?),
        }
    }

    /// The iterations of a statement whose values nothing overwrites.
    fn final_writes(&self, writer: StatementId) -> isl::Result<Condition> {
        let (solver, statement) = (self.solver, &self.analysis.statements[writer]);
        let dimensions = axes(statement.loops.len());
        let here = Condition::same(&values(&dimensions), &values(&statement.counters()));
        // domain - { w : a later write overwrites w }
        let mut last = solver.set(&dimensions, &(here & statement.domain.clone()))?;
        for output in self.dependences(Kind::Output).filter(|output| output.source.statement == writer) {
            last = last.subtract(&output.pairs.inputs()?)?;
        }
        match last.is_empty()? {
            true => Ok(Condition::FALSE),
            false => solver.test(&last.parameters()?, &solver.parameters(&[], &statement.domain)?),
        }
    }
}

impl Copy {
    fn at(&self, indices: &[Affine], at: Position) -> Access {
        let subscripts =
            indices.iter().zip(&self.origin).map(|(index, least)| Expr::index(index.clone() - least));
        Access { array: self.array, subscripts: subscripts.collect(), at }
    }
}

/// The statement's loops once more, with counters of their own, around `store` for the iterations in `when`.
fn copy_back(nest: &mut Nest, statement: &Statement, when: Condition, store: Assign) -> Node {
    let at = store.at;
    let inside = only_if(statement.domain.clone() & when, vec![Node::Assign(store)], at);
    let wrap = |body, header: &Loop| Node::Loop(Loop { body: vec![body], ..header.header() });
    with_new_counters(nest, statement.loops.iter().rfold(inside, wrap), |old| Var {
        name: format!("{}_copy", old.name),
        ty: Type::LONG,
        kind: VarKind::Counter { result: None },
    })
}

/// `sum += a * b` becomes `term = a * b; sum += term`. None if no loop accumulates into the variable.
fn split_off_terms(name: &str, old: &Nest, analysis: &Analysis) -> Option<Nest> {
    let accumulates = |id: StatementId, assign: &Assign| {
        let is_own =
            |own: &Dependence| own.statements() == (id, id) && own.sink.reference.access == assign.target;
        old.arrays[assign.target.array].name == name
            && assign.accumulation().is_some()
            && assign.guard.iter().flat_map(Expr::loads).all(|load| load.array != assign.target.array)
            && analysis.dependences.iter().any(is_own)
    };
    let (mut nest, mut rewritten) = (old.clone(), Vec::new());
    for (id, statement) in analysis.statements.iter() {
        let (mut sum, mut parts) = (statement.assign.clone(), Vec::new());
        let mut pending = Vec::from_iter(accumulates(id, &sum).then_some(&mut sum.value));
        while let Some(part) = pending.pop() {
            if part.loads().any(|load| load.array == statement.assign.target.array) {
                // The other operands of these are not always evaluated.
                let is_strict = !matches!(&part.kind, ExprKind::Load(_) | ExprKind::Select(_));
                pending.extend(part.operands_mut().iter_mut().rev().filter(|_| is_strict));
            } else if part.loads().next().is_some() {
                let (counters, at) = (statement.counters(), statement.assign.target.at);
                let target = nest.add_temporary(format!("{name}_term"), part.ty, &counters, at);
                nest.arrays[target.array].synthetic = false;
                let value = std::mem::replace(part, nest.load(target.clone()));
                parts.push(Assign { target, value, ..statement.assign.clone() });
            }
        }
        rewritten.push(parts.into_iter().chain([sum]).collect_vec());
    }
    let is_split = rewritten.iter().any(|parts| parts.len() > 1);
    replace_assignments(&mut nest.body, &mut rewritten.into_iter());
    is_split.then_some(nest)
}

/// Puts each of `replacements` in the place of one assignment, in source order, for as long as there are any.
fn replace_assignments(block: &mut Vec<Node>, replacements: &mut dyn Iterator<Item = Vec<Assign>>) {
    replace_nodes(block, &mut |node| match node.as_assign().and_then(|_| replacements.next()) {
        Some(assigns) => assigns.into_iter().map(Node::Assign).collect(),
        None => vec![node],
    });
}

//! Generates the loops of a schedule one at a time, with the outer ones as parameters.
//!
//! Each loop of the schedule becomes at most one loop of code, whose range covers all statements
//! inside. Whatever that leaves open, a statement tests for itself. So the code stays as small as the
//! schedule, and has the shape that the checker approved. Only [`ends`] sets some iterations apart.

mod ends;
mod packing;
mod parts;

use std::collections::BTreeMap;

use ir::{Affine, Arena, Assign, Condition, Expr, Nest, Reduction, StatementId, VarId, Work};
use isl::{Dim, Set};
use itertools::Itertools;

use super::buffers::Buffers;
use super::data::data_touched;
use super::grid_tiles;
use super::promotion::{Surroundings, promote};
use super::store_flags::flag_stores;
use super::unswitch::unswitch;
use super::{Code, Loop, Program, Promoted, Stamp};
use crate::dependence::{Analysis, Reducible};
use crate::polyhedra::{Point, Range, Solver, axes};
use crate::transform::{
    Context, Header, Leaf, LoopId, Marks, Schedule, Tree, carries, leaves, shared_reductions,
};

/// A statement or a copy into a buffer, ready to be placed.
#[derive(Clone)]
pub struct Item {
    /// In terms of `counters`, and of the loops' variables.
    pub assign: Assign,
    pub stamp: Stamp,
    pub statement: StatementId,
    pub counters: Vec<VarId>,
    /// Variables that `domain` and `rows` mention but that `assign` does not.
    pub hidden: Vec<VarId>,
    pub domain: Condition,
    pub rows: Vec<Affine>,
}

/// A schedule whose leaves are ready to be placed.
pub type Outline = Tree<Item>;

impl Item {
    /// A counter or an axis in terms of the loops around `place`, if one of those is just that.
    fn outer_value(&self, var: VarId, place: &Place) -> Option<Affine> {
        let levels = axes(place.loops.len());
        itertools::izip!(0.., &place.loops, &self.rows, levels).find_map(
            |(level, value, row, axis)| match row.slope(var) {
                _ if var == axis => Some(value.clone()),
                _ if place.stretches.contains_key(&level) => None,
                Some(sign @ (1 | -1)) if row.vars().len() == 1 => {
                    Some((value.clone() - row.constant()) * sign)
                }
                _ => None,
            },
        )
    }
}

/// What holds at one place in the generated code.
#[derive(Clone)]
struct Place {
    /// The value of each loop around it: its variable, or the only value that it takes.
    loops: Vec<Affine>,
    /// For each level of those at which a whole stretch of values runs, the last of them.
    stretches: BTreeMap<usize, Affine>,
    surroundings: Surroundings,
    known: Set,
}

impl Place {
    /// The iterations of an item that belong here.
    fn holds(&self, item: &Item) -> Condition {
        let at_level = |(level, (value, row)): (usize, (&Affine, &Affine))| match self.stretches.get(&level) {
            Some(end) => Condition::between(value, row, end),
            None => Condition::equal(value, row),
        };
        item.domain.clone() & Condition::all(self.loops.iter().zip(&item.rows).enumerate().map(at_level))
    }
}

struct Scanner<'a> {
    nest: Nest,
    analysis: &'a Analysis,
    schedule: &'a Schedule,
    solver: &'a Solver,
    buffers: Buffers,
    /// The schedule's, followed by those of the loops that fill packed copies.
    headers: Arena<Header>,
    variables: BTreeMap<LoopId, VarId>,
}

/// `schedule` has passed the checker.
pub fn lower(nest: &Nest, analysis: &Analysis, schedule: &Schedule, solver: &Solver) -> isl::Result<Program> {
    let buffers = Buffers::for_privates(nest, analysis, schedule, solver)?;
    let (nest, headers) = (nest.clone(), schedule.headers.clone());
    let mut scanner =
        Scanner { nest, analysis, schedule, solver, buffers, headers, variables: BTreeMap::new() };
    let outline = scanner.outline(&schedule.body, &[]);
    let start = Place {
        loops: vec![],
        stretches: BTreeMap::new(),
        surroundings: Surroundings::outermost(),
        known: solver.everywhere()?,
    };
    let mut body = scanner.block(&outline, &start)?;
    let Scanner { mut nest, buffers, .. } = scanner;
    Ok(Program {
        store_flags: flag_stores(&mut nest, &mut body),
        data: data_touched(&analysis.statements, &nest),
        work: Work::of(analysis.statements.values(), &nest),
        run: super::runs::work_of_a_run(schedule, &analysis.statements, &nest),
        saving: None,
        cycles: None,
        speedup: 1.0,
        yields_at: None,
        runs_once: false,
        ignores_size: false,
        locals: buffers.declared_in(None),
        buffers: buffers.shapes,
        nest,
        body,
    })
}

impl Scanner<'_> {
    fn outline(&mut self, trees: &[Tree], path: &[LoopId]) -> Vec<Outline> {
        let mut outlines = Vec::new();
        for tree in trees {
            outlines.push(match tree {
                Tree::Loop(id, body) => {
                    let mut inside = self.outline(body, &[path, &[*id]].concat());
                    inside.splice(0..0, self.buffers.take_copies(*id));
                    Outline::Loop(*id, inside)
                }
                Tree::Leaf(leaf) => Outline::Leaf(self.item(leaf, path)),
            });
        }
        outlines
    }

    fn item(&mut self, leaf: &Leaf, path: &[LoopId]) -> Item {
        let statement = &self.analysis.statements[leaf.statement];
        // A loop's place among its siblings is the number of the first statement inside it.
        let first_inside =
            |counter| self.analysis.statements.values().position(|other| other.counters().contains(&counter));
        let places = statement
            .loops
            .iter()
            .flat_map(|node| [(first_inside(node.counter).unwrap_or(0) as i64).into(), node.time()]);
        let mut item = Item {
            assign: statement.assign.clone(),
            stamp: places.chain([(leaf.statement.index() as i64).into()]).collect(),
            statement: leaf.statement,
            counters: statement.counters(),
            hidden: vec![],
            domain: leaf.domain(&self.analysis.statements),
            // The loop over a partition's blocks is one over stretches of the values.
            rows: leaf.rows.iter().map(Affine::without_parts).collect(),
        };
        item.assign.rewrite_accesses(&mut |access| self.buffers.address(access, &self.nest));
        self.pack(&mut item, leaf, statement, path);
        item
    }

    fn block(&mut self, outlines: &[Outline], place: &Place) -> isl::Result<Vec<Code>> {
        let mut codes = Vec::new();
        for outline in outlines {
            codes.extend(match outline {
                Outline::Loop(id, body) => {
                    let is_known = |item: &Item, test: &Expr| {
                        let loops = &self.analysis.statements[item.statement].loops;
                        let is_outer =
                            |var| !self.nest.is_counter(var) || item.outer_value(var, place).is_some();
                        loops.get(place.loops.len()).is_some_and(|node| node.guarded)
                            && test.vars().into_iter().all(is_outer)
                    };
                    let shared = unswitch(body, &self.nest, &is_known);
                    let shared = shared.map(|(mut test, body)| {
                        test.substitute(&|var| leaves(&body)[0].outer_value(var, place));
                        (test, body)
                    });
                    match shared.filter(|(test, _)| !place.surroundings.varies(test)) {
                        Some((test, body)) => {
                            vec![Code::When(test, self.block(&[Outline::Loop(*id, body)], place)?)]
                        }
                        None => self.scan_with_ends(*id, body, place)?,
                    }
                }
                Outline::Leaf(item) => self.scan_item(item, place)?,
            });
        }
        Ok(merge_tests(codes))
    }

    fn scan_loop(
        &mut self,
        id: LoopId,
        marks: Marks,
        body: &[Outline],
        place: &Place,
    ) -> isl::Result<Vec<Code>> {
        let (solver, items) = (self.solver, leaves(body));
        let depth = place.loops.len();
        let falls = items.iter().all(|item| {
            item.rows[depth].is_linear() && item.rows[depth].terms().all(|(_, factor)| factor < 0)
        });
        let name = self.headers[id].name.replace('.', "_");
        let own_name = match marks.parts {
            Some(_) => format!("{name}_first"),
            None if falls => format!("minus_{name}"),
            None => name.clone(),
        };
        let counter = *self.variables.entry(id).or_insert_with(|| self.nest.add_counter(own_name));

        let mut inner = place.clone();
        inner.loops.push(counter.into());
        let Some((mut range, useful)) = self.range(counter, &items, &inner)? else {
            return Ok(vec![]);
        };
        // `min(n - 1, j - 2)` reads better than `min(n, j - 1) - 1`.
        range.last = Affine::least([range.last]);
        if marks.parts.is_some() {
            range.step = 1;
        }

        let regular = !range.first.has_select() && !range.last.has_select();
        let inside = if regular { range.contains(&counter.into()) } else { Condition::TRUE };
        // The test need only be right where the range is not empty.
        let plain = Condition::all(inside.conjuncts().iter().filter(|part| part.is_linear()).cloned());
        let given =
            place.known.intersect(&solver.over_approximation(&[], &[counter], &plain)?.parameters()?)?;
        let test = solver.test(&useful, &given)?;
        inner.known = place.known.intersect(&useful)?;
        inner.surroundings.assume(&test);
        let data_bounds =
            if marks.parts.is_some() { None } else { self.data_bounds(&items, place, range.step)? };
        let is_single = range.first == range.last && regular && data_bounds.is_none();
        if is_single && !marks.pipelined && !self.orders_lanes(id, &range.first)? {
            inner.loops[depth] = range.first;
            return Ok(guarded(test, self.scoped(id, body, &inner)?));
        }
        // Disjunctions would multiply from one loop to the next.
        let convex =
            inside.conjuncts().iter().filter(|part| part.is_linear() || matches!(part, Condition::Zero(_)));
        let mut convex = Condition::all(convex.cloned());
        let stretch_end = marks.stretch.or(marks.parts).map(|_| self.nest.add_counter(format!("{name}_end")));
        if let Some(end) = stretch_end {
            inner.stretches.insert(depth, end.into());
            convex = convex.replace(counter, &end.into()) & Condition::at_most(counter, end) & convex;
        }
        inner.known = inner.known.intersect(&solver.parameters(&[], &convex)?)?;
        inner.surroundings.enter(counter, &marks, convex);
        let statements = items.iter().map(|item| item.statement).unique();
        let work = Work::of(statements.map(|statement| &self.analysis.statements[statement]), &self.nest);
        let body = self.scoped(id, body, &inner)?;
        let is_copy = !self.schedule.headers.ids().contains(&id);
        let shared = if is_copy || marks != self.headers[id].marks {
            vec![]
        } else {
            shared_reductions(self.schedule, id, self.analysis, solver)?
        };
        let entered = given.intersect(&useful)?;
        let reductions = shared
            .into_iter()
            .map(|reducible| self.reduction(reducible, &items, place, &entered))
            .try_collect()?;
        let context = Context { nest: &self.nest, statements: &self.analysis.statements, solver };
        let mut made = Loop {
            may_tile: !is_copy && grid_tiles::may_tile(self.schedule, id, self.analysis, context),
            name: (!is_copy).then(|| self.schedule.name_of(id)),
            counter,
            range,
            downward: (falls && marks.parts.is_none()).then(|| self.nest.add_counter(&name)),
            stretch_end,
            data_bounds,
            reductions,
            marks,
            work,
            promoted: Promoted::default(),
            body,
        };
        if let Some(count) = made.marks.parts {
            self.number_blocks(&mut made, name, count, place)?;
        }
        promote(&mut made, &inner.surroundings, &self.nest, solver)?;
        Ok(guarded(test, vec![Code::Loop(made)]))
    }

    /// A reduction as the loop at `place` sees it. `entered` holds wherever that loop has an iteration.
    fn reduction(
        &self,
        reducible: &Reducible,
        items: &[&Item],
        place: &Place,
        entered: &Set,
    ) -> isl::Result<Reduction> {
        let mut reduction = reducible.reduction.clone();
        let updates =
            items.iter().filter(|item| reducible.statements.contains(&item.statement)).collect_vec();
        for cell in &mut reduction.cells {
            self.buffers.address(cell, &self.nest);
            cell.substitute(&|var| updates[0].outer_value(var, place));
        }
        if self.nest.arrays[reduction.cells[0].array].is_memory() {
            let mut reached = self.solver.parameters(&[], &Condition::FALSE)?;
            for item in updates {
                reached = reached.union(&self.solver.parameters(&item.counters, &place.holds(item))?)?;
            }
            reduction.reached = self.solver.test(&reached, entered)?;
        }
        Ok(reduction)
    }

    /// Whether lanes that depend on one another differ in `value`. Then only the loop `id` keeps them apart.
    fn orders_lanes(&self, id: LoopId, value: &Affine) -> isl::Result<bool> {
        let differs = |outer: &LoopId| {
            self.headers[*outer].marks.vectors.is_some() && value.mentions(self.variables[outer])
        };
        let lanes = self.schedule.around(id).into_iter().find(differs);
        lanes.map_or(Ok(false), |lanes| carries(self.schedule, lanes, self.analysis, self.solver))
    }

    /// A range that covers the items along the last loop of `place`, and a superset of where it has any of them.
    /// The loop is skipped elsewhere, so that what is inside need not ask again.
    fn range(&self, counter: VarId, items: &[&Item], place: &Place) -> isl::Result<Option<(Range, Set)>> {
        let (solver, depth, known) = (self.solver, place.loops.len() - 1, &place.known);
        let among_tiles = items.iter().any(|item| item.rows[depth..].iter().any(|row| !row.is_linear()));
        let placements =
            items.iter().map(|item| ([&item.counters[..], &item.hidden].concat(), place.holds(item)));
        let (mut parts, mut all) = (Vec::new(), solver.set(&[counter], &Condition::FALSE)?);
        for (hidden, placed) in placements.unique() {
            let project = if among_tiles { Solver::over_approximation } else { Solver::projection };
            parts.push(project(solver, &[counter], &hidden, &placed)?.intersect_parameters(known)?);
            all = all.union(&parts[parts.len() - 1])?;
        }
        let useful =
            if among_tiles { all.remove(Dim::Out, 0, 1)? } else { all.clone() }.parameters()?.hull()?;
        if !among_tiles && parts.len() > 1 && all.coalesce()?.disjuncts()? == 1 {
            parts = vec![all.coalesce()?];
        }
        let known = useful.intersect(known)?;
        let ranges: Vec<_> = parts.iter().map(|part| solver.cover(part, &known)).try_collect()?;
        let range = ranges.into_iter().flatten().reduce(Range::covering);
        Ok(range.map(|range| {
            (self.stepped(&range, items, place).filter(|_| among_tiles).unwrap_or(range), useful)
        }))
    }

    /// The range with the step that the user's loop has, which an over-approximation loses.
    fn stepped(&self, range: &Range, items: &[&Item], place: &Place) -> Option<Range> {
        let progression = |item: &&Item| {
            let (loops, row) =
                (&self.analysis.statements[item.statement].loops, &item.rows[place.loops.len() - 1]);
            let node = loops.iter().find(|node| node.step > 1 && *row == node.counter.into())?;
            Some((node.bounds().0.clone(), node.step)).filter(|(start, _)| !self.nest.has_counter(start))
        };
        let (start, step) = items.iter().map(progression).all_equal_value().ok()??;
        let first = (range.first.clone() - &start + (step - 1)).floor(step) * step + start;
        (range.step == 1).then(|| Range { first, last: range.last.clone(), step })
    }

    /// The true bounds of the loop inside `place`, if it is one whose bounds depend on data. It must run as it was
    /// written, inside loops that settle the counters that were around it.
    fn data_bounds(&self, items: &[&Item], place: &Place, step: i64) -> isl::Result<Option<Box<[Expr; 2]>>> {
        let depth = place.loops.len();
        let of_item = |item: &&Item| {
            let loops = &self.analysis.statements[item.statement].loops;
            let (level, bounded) = loops.iter().find_position(|node| {
                node.data_bounds.is_some() && item.rows[depth].mentions(node.counter)
            })?;
            let as_written = item.rows[depth] == bounded.time()
                && loops[..level].iter().all(|node| item.outer_value(node.counter, place).is_some());
            let mut data_bounds = bounded.data_bounds.clone().filter(|_| as_written && step == 1);
            data_bounds
                .iter_mut()
                .flat_map(|ends| ends.iter_mut())
                .for_each(|end| end.substitute(&|var| item.outer_value(var, place)));
            Some(data_bounds.filter(|ends| !ends.iter().any(|end| place.surroundings.varies(end))))
        };
        match items.iter().map(of_item).all_equal_value() {
            Ok(None) => Ok(None),
            Ok(Some(Some(data_bounds))) => Ok(Some(data_bounds)),
            _ => Err(isl::Error::Failed("moving a loop whose bounds depend on data")),
        }
    }

    fn scoped(&mut self, id: LoopId, body: &[Outline], place: &Place) -> isl::Result<Vec<Code>> {
        let (locals, body) = (self.buffers.declared_in(Some(id)), self.block(body, place)?);
        Ok(if locals.is_empty() { body } else { vec![Code::Scope { locals, body }] })
    }

    /// The iteration of an item that belongs at `place`, in each case in which there is one.
    fn points(&self, item: &Item, place: &Place) -> isl::Result<Vec<Point>> {
        // Mostly each counter is one of the loops and there is always one, which is far quicker to confirm than to find.
        let plain: Option<Vec<_>> =
            item.counters.iter().map(|&counter| item.outer_value(counter, place)).collect();
        if let Some(coordinates) = plain.filter(|_| item.hidden.is_empty() && place.stretches.is_empty()) {
            let value =
                |var| item.counters.iter().position(|&own| own == var).map(|at| coordinates[at].clone());
            let exists = place.holds(item).substitute(&value);
            if exists.is_linear() && place.known.is_subset(&self.solver.parameters(&[], &exists)?)? {
                return Ok(vec![Point { exists: Condition::TRUE, coordinates }]);
            }
        }
        self.solver
            .points(&self.solver.projection(&item.counters, &item.hidden, &place.holds(item))?, &place.known)
    }

    fn scan_item(&self, item: &Item, place: &Place) -> isl::Result<Vec<Code>> {
        let mut codes = Vec::new();
        for point in self.points(item, place)? {
            let levels = axes(place.loops.len());
            let known = item.counters.iter().zip(&point.coordinates).chain(levels.iter().zip(&place.loops));
            let value = |var| known.clone().find(|(own, _)| **own == var).map(|(_, value)| value.clone());
            let mut assign = item.assign.clone();
            assign.substitute(&value);
            let stamp = item.stamp.iter().map(|part| part.substitute(&value)).collect();
            codes.extend(guarded(point.exists, vec![Code::Assign(assign, stamp)]));
        }
        Ok(codes)
    }
}

fn guarded(test: Condition, body: Vec<Code>) -> Vec<Code> {
    if test == Condition::TRUE || body.is_empty() { body } else { vec![Code::If(test, body)] }
}

fn merge_tests(codes: Vec<Code>) -> Vec<Code> {
    let mut merged = Vec::new();
    for code in codes {
        match (merged.last_mut(), code) {
            (Some(Code::If(first, body)), Code::If(second, more)) if *first == second => body.extend(more),
            (_, code) => merged.push(code),
        }
    }
    merged
}

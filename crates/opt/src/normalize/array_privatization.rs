//! Array privatization: gives each iteration its own copy of a scratch array. Every iteration must write the same
//! elements, each before reading it. The last one copies them out, if other code can see them.
//! ```text
//! for i { for j { t[j] = x }; use(t) }   becomes   for i { for j { u[i][j] = x }; use(u[i]); if last { t = u[i] } }
//! ```

use ir::{
    Access, Affine, Arena, Array, ArrayId, ArrayKind, Assign, Condition, Expr, Loop, Nest, Node, Reference,
    Statement, VarId, change_accesses, walk, written,
};
use itertools::Itertools;

use super::edit::{change_loops, only_if};
use super::error::Result;
use super::footprint::{subscript_range, unwritten};
use crate::dependence::{common_times, runs_before};
use crate::polyhedra::{Range, Solver, primed, priming, values};

/// The uses of an array inside one loop.
struct Scratch {
    array: ArrayId,
    /// That loop and those around it.
    loops: Vec<Loop>,
    inside: Vec<Statement>,
    /// Where each iteration keeps to its own row: which subscript picks that, and its value.
    row: Option<(usize, Affine)>,
    /// Whether nothing outside the loop uses the array.
    is_dead: bool,
}

impl Scratch {
    fn new(nest: &Nest, counter: VarId, array: ArrayId) -> Option<Self> {
        let all = nest.statements();
        let is_inside = |statement: &&Statement| statement.counters().contains(&counter);
        let inside = all.values().filter(is_inside).cloned().collect_vec();
        let around = inside.first()?.loops.iter().cloned();
        let loops = around.take_while_inclusive(|own| own.counter != counter).collect();
        let cells: Vec<_> = accesses(&inside, array).map(Access::indices).collect::<Option<_>>()?;
        let row = cells.first()?.iter().cloned().find_position(|index| index.mentions(counter));
        let is_shared = |(at, index): &(usize, Affine)| cells.iter().all(|cell| cell[*at] == *index);
        let is_dead = matches!(nest.arrays[array].kind, ArrayKind::Object { live: false, .. })
            && accesses(all.values(), array).count() == cells.len();
        row.iter().all(is_shared).then_some(Self { array, loops, inside, row, is_dead })
    }

    fn counters(&self) -> Vec<VarId> {
        self.loops.iter().map(|for_loop| for_loop.counter).collect()
    }

    /// Without the subscript of the row.
    fn within_row(&self, access: &Access) -> Access {
        let mut access = access.clone();
        self.row.iter().for_each(|(at, _)| _ = access.subscripts.remove(*at));
        access
    }

    /// Whether the guard of `writer` holds wherever that of `reader` does.
    fn guard_implies(&self, writer: &Statement, reader: &Statement, nest: &Nest) -> bool {
        let tests =
            |own: &Statement| own.assign.guard.iter().flat_map(Expr::conjuncts).cloned().collect_vec();
        // The saved outcome of a branch in the loop's own body stays the same for the rest of the iteration.
        let is_outcome = |load: &Access| {
            let array = &nest.arrays[load.array];
            array.synthetic && array.private_counters() == Some(&self.counters())
        };
        let holds = |test: &Expr| {
            test.parts().count() <= 2 + self.loops.len()
                && test.loads().exactly_one().is_ok_and(is_outcome)
                && tests(reader).contains(test)
        };
        !writer.has_data_bounds() && tests(writer).iter().all(holds)
    }

    /// Whether each iteration stores results of its own, so that this array may be all that keeps the loop serial.
    fn serializes_loop(&self, nest: &Nest) -> bool {
        let counter = self.loops[self.loops.len() - 1].counter;
        let assigns = || self.inside.iter().map(|statement| &statement.assign);
        let is_scratch = |array| {
            assigns().any(|assign| assign.target.array == array)
                && assigns().flat_map(Assign::loads).any(|load| load.array == array)
                && !accesses(&self.inside, array).any(|access| access.mentions(counter))
        };
        // The loops that copy out another privatized array carry no dependence.
        let stores = self.inside.iter().filter(|own| !own.loops.iter().any(|around| around.runs_once));
        let is_result = |store: &&Access| nest.arrays[store.array].is_memory() && !is_scratch(store.array);
        let mut results = stores.map(|own| &own.assign.target).filter(is_result).peekable();
        is_scratch(self.array) && results.peek().is_some() && results.all(|result| result.mentions(counter))
    }

    /// The iterations in which the copy has to be stored back.
    fn copy_out_iterations(&self, nest: &Nest) -> Condition {
        let (own, all) = (self.loops.len() - 1, nest.statements());
        // Only an outer loop's last iteration need copy out, if nothing else in it uses the array and all its
        // iterations run alike.
        let is_unseen = |depth: &usize| {
            let outer = &self.loops[*depth];
            let is_alike = |user: &&Statement| {
                user.counters().contains(&self.loops[own].counter) && outer.runs_alike(&user.domain)
            };
            users(&all, outer, self.array).iter().all(is_alike)
        };
        let unseen = (0..own).rev().take_while(is_unseen).chain([own]);
        Condition::all(unseen.map(|depth| self.loops[depth].is_last()))
    }
}

fn accesses<'a>(
    all: impl IntoIterator<Item = &'a Statement>,
    array: ArrayId,
) -> impl Iterator<Item = &'a Access> {
    all.into_iter().flat_map(|own| own.assign.accesses()).filter(move |access| access.array == array)
}

/// The statements inside a loop that use the array.
fn users<'a>(all: &'a Arena<Statement>, around: &Loop, array: ArrayId) -> Vec<&'a Statement> {
    let inside = all.values().filter(|statement| statement.counters().contains(&around.counter));
    inside.filter(|&statement| accesses([statement], array).next().is_some()).collect()
}

pub fn privatize_arrays(nest: &mut Nest, solver: &Solver) -> Result {
    let candidates = nest.arrays.ids().filter(|&array| nest.arrays[array].is_memory()).collect_vec();
    let counters = nest.loops().map(|for_loop| for_loop.counter).collect_vec();
    // Inner loops first: the deeper a copy is made, the fewer dependences remain.
    for (&counter, &array) in counters.iter().rev().cartesian_product(&candidates) {
        let scratch =
            may_be_scratch(nest, counter, array).then(|| Scratch::new(nest, counter, array)).flatten();
        if let Some(scratch) = scratch.filter(|scratch| scratch.serializes_loop(nest))
            && let Some(ranges) = reused_elements(nest, &scratch, solver)?
        {
            privatize(nest, &scratch, &ranges, scratch.copy_out_iterations(nest));
        }
    }
    Ok(())
}

/// Privatizes rows that hold a recurrence, such as the coefficients of a line solver, if each iteration of a sweep has
/// its own row and only the last sweep's are seen. Private rows can be interleaved for vectors.
pub fn privatize_rows(nest: &mut Nest, solver: &Solver) -> Result {
    let Ok(time) = nest.outermost().map(Loop::header).exactly_one().map_err(drop) else { return Ok(()) };
    for array in nest.arrays.ids() {
        let Some(sweeps) = row_sweeps(nest, &time, array) else { continue };
        let ranges: Vec<_> = sweeps.iter().map(|sweep| reused_elements(nest, sweep, solver)).try_collect()?;
        let Some(ranges) = ranges.into_iter().collect::<Option<Vec<_>>>() else { continue };
        for (sweep, ranges) in sweeps.iter().zip(ranges) {
            privatize(nest, sweep, &ranges, time.is_last());
        }
    }
    Ok(())
}

/// The loops just inside `time` that use the array, if nothing else does.
fn row_sweeps(nest: &Nest, time: &Loop, array: ArrayId) -> Option<Vec<Scratch>> {
    let all = nest.statements();
    let users = users(&all, time, array);
    let recurs = |Statement { assign, loops, .. }: &&Statement| {
        let [_, _, along] = &loops[..] else { return false };
        assign.target.array == array
            && assign.loads().contains(&assign.target.moved(along.counter, -along.step))
    };
    let are_alike = users.iter().all(|user| time.runs_alike(&user.domain));
    if !nest.arrays[array].is_memory() || !users.iter().any(recurs) || !are_alike {
        return None;
    }
    let counters: Vec<_> =
        users.iter().map(|user| Some(user.loops.get(1)?.counter)).collect::<Option<_>>()?;
    let has_rows = |scratch: &Scratch| {
        let is_own = |var| !nest.is_counter(var) || var == scratch.loops[1].counter;
        scratch.row.as_ref().is_some_and(|(_, row)| row.vars().into_iter().all(is_own))
    };
    counters.into_iter().unique().map(|counter| Scratch::new(nest, counter, array).filter(has_rows)).collect()
}

/// Whether the loop writes the array, and no subscript of it follows the loop's counter.
fn may_be_scratch(nest: &Nest, counter: VarId, array: ArrayId) -> bool {
    nest.loops().filter(|for_loop| for_loop.counter == counter).any(|for_loop| {
        let mut accesses = walk(&for_loop.body).flat_map(Node::accesses);
        written(&for_loop.body).contains(&array)
            && accesses.all(|access| access.array != array || !access.mentions(counter))
    })
}

/// The box of elements that each iteration of the loop fills for its own use, if it reads no others.
fn reused_elements(nest: &Nest, scratch: &Scratch, solver: &Solver) -> Result<Option<Vec<Range>>> {
    let (inside, outer) = (&scratch.inside, &scratch.counters());
    let mut own = Vec::new();
    for (place, statement) in inside.iter().enumerate() {
        for reference in statement.references().into_iter().filter(|own| own.access.array == scratch.array) {
            own.push((place, Reference { access: scratch.within_row(&reference.access), ..reference }));
        }
    }
    let (writes, reads): (Vec<_>, Vec<_>) = own.iter().partition(|(_, reference)| reference.writes);
    let is_fixed = |cell: &Access| cell.indices().is_some() && !outer.iter().any(|&var| cell.mentions(var));
    let suitable = own.iter().all(|(_, reference)| is_fixed(&reference.access))
        && !writes.is_empty()
        && (scratch.is_dead || writes.iter().all(|(_, reference)| reference.certain))
        && !scratch.loops.iter().any(Loop::is_irregular);
    if !suitable {
        return Ok(None);
    }
    for load @ (reader, read) in reads {
        let counters = inside[*reader].counters();
        let mut uncovered = solver.set(&counters, &read.domain)?;
        let is_made = |writer: usize| scratch.guard_implies(&inside[writer], &inside[*reader], nest);
        for store @ (writer, _) in writes.iter().filter(|(writer, _)| is_made(*writer)) {
            let earlier = precedes(scratch, store, load);
            let hidden = inside[*writer].counters().into_iter().map(primed).collect_vec();
            uncovered = uncovered.subtract(&solver.projection(&counters, &hidden, &earlier)?)?;
        }
        if !uncovered.is_empty()? {
            return Ok(None);
        }
    }
    let writes = writes.iter().map(|(_, write)| write).collect_vec();
    let range = |dimension| subscript_range(nest, &writes, dimension, solver);
    let ranges: Result<Option<Vec<_>>> = (0..writes[0].access.subscripts.len()).map(range).collect();
    let Some(ranges) = ranges? else { return Ok(None) };
    let plain =
        ranges.iter().all(|range| range.step == 1 && !range.first.has_select() && !range.last.has_select());
    let missed = || unwritten(nest, &scratch.loops, &ranges, &writes, solver);
    Ok((plain && (scratch.is_dead || missed()?.is_empty()?)).then_some(ranges))
}

/// That the write, in primed counters, stores the element that the read then loads, in the same iteration of the
/// scratch loop. Each comes with the place of its statement.
fn precedes(
    scratch: &Scratch,
    (writer, write): &(usize, Reference),
    (reader, read): &(usize, Reference),
) -> Condition {
    let counters = scratch.inside[*writer].counters();
    let prime = priming(&counters);
    let (late, early) = common_times(&scratch.inside[*reader], &scratch.inside[*writer]);
    let cell =
        write.access.indices().unwrap_or_default().iter().map(|index| index.substitute(&prime)).collect_vec();
    write.domain.substitute(&prime)
        & Condition::same(&cell, &read.access.indices().unwrap_or_default())
        & Condition::same(&early[..scratch.loops.len()], &late)
        & runs_before(&early, &late, writer < reader)
}

/// The iterations in which `last` holds copy their elements out.
fn privatize(nest: &mut Nest, scratch: &Scratch, ranges: &[Range], last: Condition) {
    let (array, counters) = (scratch.array, scratch.counters());
    let Loop { counter, at, .. } = scratch.loops[counters.len() - 1];
    let shared = &nest.arrays[array];
    let extents = ranges.iter().map(|range| range.last.clone() - &range.first + 1).collect();
    let kind = ArrayKind::Private { counters: counters.clone() };
    let private = nest.arrays.add(Array { extents, ..Array::new(&shared.name, shared.element, kind) });
    let copy = |indices: Vec<Affine>, at| {
        let own = indices.into_iter().zip(ranges).map(|(index, range)| index - &range.first);
        let subscripts = values(&counters).into_iter().chain(own).map(Expr::index).collect();
        Access { array: private, subscripts, at }
    };

    let name = nest.arrays[array].name.clone();
    let cell = (0..ranges.len()).map(|nth| nest.add_counter(format!("{name}_at{nth}"))).collect_vec();
    let mut target = Access { array, subscripts: cell.iter().map(|&axis| Expr::index(axis)).collect(), at };
    scratch.row.iter().for_each(|(place, row)| target.subscripts.insert(*place, Expr::index(row)));
    let store = Node::Assign(Assign::new(target, nest.load(copy(values(&cell), at))));
    let copy_out = cell.iter().zip(ranges).rev().fold(store, |body, (&counter, range)| {
        let condition = Condition::at_most(counter, &range.last);
        let each = Loop::affine(counter, &range.first, condition, vec![body], Default::default());
        Node::Loop(Loop { runs_once: true, ..each })
    });
    change_loops(&mut nest.body, |Loop { counter: own, body, .. }| {
        if *own == counter {
            change_accesses(body, |access| {
                if access.array == array {
                    *access = copy(scratch.within_row(access).indices().unwrap_or_default(), access.at);
                }
            });
            body.extend((!scratch.is_dead).then(|| only_if(last.clone(), vec![copy_out.clone()], at)));
        }
    });
}

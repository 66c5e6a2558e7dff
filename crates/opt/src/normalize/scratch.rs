//! Gives each iteration its own copy of a scratch array.
//!
//! Every iteration must write the same elements, each before reading it. The last iteration then copies them out,
//! if other code can see them.
//! So too where each iteration of a sweep has a row of the array to itself, and only the last sweep's rows are seen.

use ir::{
    Access, Affine, Array, ArrayId, ArrayKind, Assign, Condition, Expr, Loop, Nest, Node, Reference,
    Statement, VarId, change_accesses, walk, walk_mut, written,
};
use isl::{self, Set};
use itertools::Itertools;

use crate::polyhedra::{Range, Solver, axes, primed, priming, values};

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
        let inside =
            nest.statements().values().filter(|it| it.counters().contains(&counter)).cloned().collect_vec();
        let loops =
            inside.first()?.loops.iter().take_while_inclusive(|it| it.counter != counter).cloned().collect();
        let cells = inside.iter().flat_map(|it| it.assign.accesses()).filter(|it| it.array == array);
        let cells: Vec<_> = cells.map(Access::indices).collect::<Option<_>>()?;
        let row = cells.first()?.iter().cloned().find_position(|index| index.mentions(counter));
        let is_shared = |(at, index): &(usize, Affine)| cells.iter().all(|cell| cell[*at] == *index);
        let uses = |it: &Statement| it.assign.accesses().any(|it| it.array == array);
        let is_dead = matches!(nest.arrays[array].kind, ArrayKind::Object { live: false, .. })
            && nest.statements().values().filter(|it| uses(it)).all(|it| it.counters().contains(&counter));
        row.iter().all(is_shared).then_some(Self { array, loops, inside, row, is_dead })
    }

    fn counters(&self) -> Vec<VarId> {
        self.loops.iter().map(|it| it.counter).collect()
    }

    /// Without the subscript of the row.
    fn within_row(&self, access: &Access) -> Access {
        let mut access = access.clone();
        self.row.iter().for_each(|(at, _)| _ = access.subscripts.remove(*at));
        access
    }

    /// Whether a write is made wherever the `reader` runs, as far as data decides.
    fn is_made_for(&self, writer: &Statement, reader: &Statement, nest: &Nest) -> bool {
        let tests = |it: &Statement| it.assign.guard.iter().flat_map(Expr::conjuncts).cloned().collect_vec();
        // The outcome of a branch in the loop's own body stands for the rest of the iteration.
        let is_outcome = |load: &Access| {
            let array = &nest.arrays[load.array];
            array.made_up && array.private_counters() == Some(&self.counters())
        };
        let holds = |test: &Expr| {
            test.parts().count() <= 2 + self.loops.len()
                && test.loads().exactly_one().is_ok_and(is_outcome)
                && tests(reader).contains(test)
        };
        !writer.has_window() && tests(writer).iter().all(holds)
    }

    /// Whether the loop has results of its own, so that this array may be all that keeps its iterations apart.
    fn stands_in_the_way(&self, nest: &Nest) -> bool {
        let counter = self.loops[self.loops.len() - 1].counter;
        let accesses = || self.inside.iter().flat_map(|it| it.assign.accesses());
        let is_scratch = |array| {
            reads_and_writes(&self.inside, array)
                && accesses().all(|it| it.array != array || !it.mentions(counter))
        };
        // Those that copy another scratch array out keep no iterations apart.
        let stores =
            self.inside.iter().filter(|it| !it.loops.iter().any(|it| it.seldom)).map(|it| &it.assign.target);
        let mut results =
            stores.filter(|it| nest.arrays[it.array].is_memory() && !is_scratch(it.array)).peekable();
        is_scratch(self.array) && results.peek().is_some() && results.all(|it| it.mentions(counter))
    }

    /// In which iterations the array has to be stored.
    fn is_seen(&self, nest: &Nest) -> Condition {
        let (own, all) = (self.loops.len() - 1, nest.statements());
        // An outer loop's earlier iterations need no copy either, if nothing else looks and its last one gets this far.
        let is_unseen = |depth: &usize| {
            let outer = &self.loops[*depth];
            users(all.values(), outer, self.array)
                .all(|it| it.counters().contains(&self.loops[own].counter) && runs_alike(it, outer))
        };
        let unseen = (0..own).rev().take_while(is_unseen).chain([own]);
        Condition::all(unseen.map(|depth| self.loops[depth].is_last()))
    }
}

fn users<'a>(
    all: impl Iterator<Item = &'a Statement>,
    around: &Loop,
    array: ArrayId,
) -> impl Iterator<Item = &'a Statement> {
    let counter = around.counter;
    all.filter(move |it| it.counters().contains(&counter) && it.assign.accesses().any(|it| it.array == array))
}

/// Whether the statement runs in the same inner iterations in every iteration of `outer`.
fn runs_alike(statement: &Statement, outer: &Loop) -> bool {
    let own = outer.iterations();
    statement
        .domain
        .conjuncts()
        .iter()
        .all(|part| !part.mentions(outer.counter) || own.conjuncts().contains(part))
}

pub fn privatize_arrays(nest: &mut Nest, solver: &Solver) -> isl::Result<()> {
    let candidates = nest.arrays.ids().filter(|&array| nest.arrays[array].is_memory()).collect_vec();
    let counters = nest.loops().map(|it| it.counter).collect_vec();
    // Inner loops first: the deeper a copy is made, the fewer dependences remain.
    for (&counter, &array) in counters.iter().rev().cartesian_product(&candidates) {
        let scratch =
            may_be_scratch(nest, counter, array).then(|| Scratch::new(nest, counter, array)).flatten();
        if let Some(scratch) = scratch.filter(|it| it.stands_in_the_way(nest))
            && let Some(ranges) = reused_elements(nest, &scratch, solver)?
        {
            privatize(nest, &scratch, &ranges, scratch.is_seen(nest));
        }
    }
    Ok(())
}

/// Rows that hold a recurrence, as the coefficients of a line solver do. Private, they lie side by side in lanes.
pub fn privatize_rows(nest: &mut Nest, solver: &Solver) -> isl::Result<()> {
    let Ok(time) = nest.outermost().map(Loop::header).exactly_one().map_err(drop) else { return Ok(()) };
    for array in nest.arrays.ids() {
        let Some(sweeps) = row_sweeps(nest, &time, array) else { continue };
        let ranges: Vec<_> = sweeps.iter().map(|it| reused_elements(nest, it, solver)).try_collect()?;
        for (sweep, ranges) in
            sweeps.iter().zip(ranges.into_iter().collect::<Option<Vec<_>>>().unwrap_or_default())
        {
            privatize(nest, sweep, &ranges, time.is_last());
        }
    }
    Ok(())
}

/// The loops just inside `time` that use the array, if nothing else does.
fn row_sweeps(nest: &Nest, time: &Loop, array: ArrayId) -> Option<Vec<Scratch>> {
    let all = nest.statements();
    let users = users(all.values(), time, array).collect_vec();
    let recurs = |it: &&Statement| {
        let Statement { assign, loops, .. } = it;
        let [_, _, along] = &loops[..] else { return false };
        assign.target.array == array
            && assign.loads().contains(&assign.target.moved(along.counter, -along.step))
    };
    if !nest.arrays[array].is_memory()
        || !users.iter().any(recurs)
        || !users.iter().all(|it| runs_alike(it, time))
    {
        return None;
    }
    let counters: Vec<_> = users.iter().map(|it| Some(it.loops.get(1)?.counter)).collect::<Option<_>>()?;
    let has_rows = |it: &Scratch| {
        let is_own = |var| !nest.is_counter(var) || var == it.loops[1].counter;
        it.row.as_ref().is_some_and(|(_, row)| row.vars().into_iter().all(is_own))
    };
    counters.into_iter().unique().map(|counter| Scratch::new(nest, counter, array).filter(has_rows)).collect()
}

/// Whether the loop writes the array, and no subscript of it follows the loop's counter.
fn may_be_scratch(nest: &Nest, counter: VarId, array: ArrayId) -> bool {
    nest.loops().filter(|it| it.counter == counter).any(|it| {
        let mut accesses = walk(&it.body).flat_map(Node::accesses);
        written(&it.body).contains(&array) && accesses.all(|it| it.array != array || !it.mentions(counter))
    })
}

/// The box of elements that each iteration of the loop fills for its own use, if it reads no others.
fn reused_elements(nest: &Nest, scratch: &Scratch, solver: &Solver) -> isl::Result<Option<Vec<Range>>> {
    let (inside, outer) = (&scratch.inside, &scratch.counters());
    let references = inside
        .iter()
        .enumerate()
        .flat_map(|(place, it)| it.references().into_iter().map(move |reference| (place, reference)));
    let own = references.filter(|(_, it)| it.access.array == scratch.array);
    let own = own
        .map(|(place, it)| (place, Reference { access: scratch.within_row(&it.access), ..it }))
        .collect_vec();
    let (writes, reads): (Vec<_>, Vec<_>) = own.iter().partition(|(_, it)| it.writes);
    let suitable = own.iter().all(|(_, it)| {
        it.access.indices().is_some() && !outer.iter().any(|&counter| it.access.mentions(counter))
    }) && !writes.is_empty()
        && (scratch.is_dead || writes.iter().all(|(_, it)| it.certain))
        && !scratch.loops.iter().any(Loop::is_irregular);
    if !suitable {
        return Ok(None);
    }
    for (reader, read) in &reads {
        let counters = inside[*reader].counters();
        let mut uncovered = solver.set(&counters, &read.domain)?;
        for (writer, write) in
            writes.iter().filter(|(it, _)| scratch.is_made_for(&inside[*it], &inside[*reader], nest))
        {
            let earlier =
                precedes(&inside[*writer], write, &inside[*reader], read, outer.len(), writer < reader);
            uncovered = uncovered.subtract(&solver.projection(
                &counters,
                &inside[*writer].counters().into_iter().map(primed).collect_vec(),
                &earlier,
            )?)?;
        }
        if !uncovered.is_empty()? {
            return Ok(None);
        }
    }
    let writes = writes.iter().map(|(_, write)| write).collect_vec();
    let ranges: Vec<_> = (0..writes[0].access.subscripts.len())
        .map(|dimension| super::footprint::subscript_range(nest, &writes, dimension, solver))
        .try_collect()?;
    let Some(ranges) = ranges.into_iter().collect::<Option<Vec<_>>>() else { return Ok(None) };
    let plain = ranges.iter().all(|it| it.step == 1 && !it.first.has_select() && !it.last.has_select());
    Ok((plain && (scratch.is_dead || fills(&inside[0], outer, &writes, &ranges, nest, solver)?))
        .then_some(ranges))
}

fn reads_and_writes(statements: &[Statement], array: ArrayId) -> bool {
    statements.iter().any(|it| it.assign.target.array == array)
        && statements.iter().flat_map(|it| it.assign.loads()).any(|it| it.array == array)
}

/// The write, in primed counters, stores the element that the read then loads in the same iteration of the `depth` outer loops.
fn precedes(
    writer: &Statement,
    write: &Reference,
    reader: &Statement,
    read: &Reference,
    depth: usize,
    stands_first: bool,
) -> Condition {
    let counters = writer.counters();
    let prime = priming(&counters);
    let late = reader.loops[..reader.common_depth(writer)].iter().map(Loop::time).collect_vec();
    let early = late.iter().map(|time| time.substitute(&prime)).collect_vec();
    let cell =
        write.access.indices().unwrap_or_default().iter().map(|index| index.substitute(&prime)).collect_vec();
    write.domain.substitute(&prime)
        & Condition::same(&cell, &read.access.indices().unwrap_or_default())
        & Condition::same(&early[..depth], &late)
        & Condition::any([
            Condition::precedes(&early, &late),
            Condition::same(&early, &late) & stands_first.into(),
        ])
}

/// Whether every iteration of the `outer` loops writes the whole box.
fn fills(
    statement: &Statement,
    outer: &[VarId],
    writes: &[&Reference],
    ranges: &[Range],
    nest: &Nest,
    solver: &Solver,
) -> isl::Result<bool> {
    let cell = axes(ranges.len());
    let dimensions = [outer, &cell].concat();
    let iterations = statement.loops[..outer.len()].iter().map(Loop::iterations);
    let whole = Condition::all(
        iterations.chain(ranges.iter().zip(&cell).map(|(range, &at)| range.contains(&at.into()))),
    );
    let mut missed: Set = solver.set(&dimensions, &whole)?;
    for write in writes {
        let stored = write.domain.clone()
            & Condition::same(&values(&cell), &write.access.indices().unwrap_or_default());
        let inner = nest.counters_in(&stored).into_iter().filter(|it| !outer.contains(it)).collect_vec();
        missed = missed.subtract(&solver.projection(&dimensions, &inner, &stored)?)?;
    }
    missed.is_empty()
}

/// The iterations that are `seen` copy their elements out.
fn privatize(nest: &mut Nest, scratch: &Scratch, ranges: &[Range], seen: Condition) {
    let (array, counters) = (scratch.array, scratch.counters());
    let Loop { counter, at, .. } = scratch.loops[counters.len() - 1];
    let shared = &nest.arrays[array];
    let extents = ranges.iter().map(|range| range.last.clone() - &range.first + 1).collect();
    let private = nest.arrays.add(Array {
        extents,
        ..Array::new(&shared.name, shared.element, ArrayKind::Private { counters: counters.clone() })
    });
    let copy = |indices: Vec<Affine>, at| {
        let own = indices.into_iter().zip(ranges).map(|(index, range)| index - &range.first);
        Access {
            array: private,
            subscripts: values(&counters).into_iter().chain(own).map(Expr::index).collect(),
            at,
        }
    };

    let cell = ranges
        .iter()
        .enumerate()
        .map(|(nth, _)| nest.add_counter(format!("{}_at{nth}", nest.arrays[array].name)))
        .collect_vec();
    let mut target = Access { array, subscripts: cell.iter().map(|&it| Expr::index(it)).collect(), at };
    scratch.row.iter().for_each(|(place, row)| target.subscripts.insert(*place, Expr::index(row)));
    let store = Node::Assign(Assign::new(target, nest.load(copy(values(&cell), at))));
    let copy_out = cell.iter().zip(ranges).rev().fold(store, |body, (&counter, range)| {
        let condition = Expr::test(Condition::at_most(counter, &range.last));
        Node::Loop(Loop {
            condition,
            seldom: true,
            body: vec![body],
            ..Loop::new(counter, Expr::index(&range.first), 1, Default::default())
        })
    });
    walk_mut(&mut nest.body, &mut |node| {
        let Node::Loop(it) = node else { return };
        if it.counter == counter {
            change_accesses(&mut it.body, |access| {
                if access.array == array {
                    *access = copy(scratch.within_row(access).indices().unwrap_or_default(), access.at);
                }
            });
            it.body.extend((!scratch.is_dead).then(|| Node::If {
                condition: Expr::test(seen.clone()),
                then: vec![copy_out.clone()],
                otherwise: vec![],
                at,
            }));
        }
    });
}

//! Gives each iteration its own copy of a scratch array.
//!
//! One that is declared in the loop is private already. One from outside becomes so if every iteration
//! writes the same elements, each before reading it. The last iteration then copies them out.

use itertools::Itertools;

use crate::ir::{
    Access, Affine, Array, ArrayId, ArrayKind, Assign, Condition, Expr, Loop, Nest, Node, Reason, Reference,
    Refusal, Statement, VarId, walk, walk_mut, written,
};
use crate::isl::{self, Set};
use crate::polyhedra::{Range, Solver, axes, primed, priming, values};

/// Adds the counters to the subscripts of the arrays that are declared in the nest.
pub fn subscript_local_arrays(nest: &mut Nest) {
    let live_counters = nest.loops().map(|it| it.counter).collect_vec();
    for array in nest.arrays.ids() {
        let Array { kind: ArrayKind::Private { counters }, extents, .. } = &mut nest.arrays[array] else {
            continue;
        };
        if extents.is_empty() {
            continue;
        }
        counters.retain(|counter| live_counters.contains(counter));
        let counters = counters.clone();
        walk_mut(&mut nest.body, &mut |node| {
            node.rewrite_accesses(&mut |access| {
                if access.array == array {
                    access.subscripts.splice(0..0, counters.iter().map(|&counter| Expr::index(counter)));
                }
            });
        });
    }
}

/// Gives a VLA that is declared in the nest the lengths that its subscripts need.
pub fn measure_local_arrays(nest: &mut Nest, solver: &Solver) -> isl::Result<Result<(), Refusal>> {
    let references = nest.statements().values().flat_map(Statement::references).collect_vec();
    for array in nest.arrays.ids() {
        let Some(depth) = nest.arrays[array].private_counters().map(<[_]>::len) else { continue };
        let own = references.iter().filter(|it| it.access.array == array).collect_vec();
        for dimension in
            nest.arrays[array].extents.clone().iter().positions(|extent| extent.as_constant() == Some(0))
        {
            if let Some(open) =
                own.iter().find(|it| it.access.subscripts[depth + dimension].as_index().is_none())
            {
                return Ok(Err(Reason::Unsupported(
                    "a local array of variable length with subscripts that are not affine",
                )
                .at(open.access.at)));
            }
            let range = super::footprint::subscript_range(nest, &own, depth + dimension, solver)?;
            nest.arrays[array].extents[dimension] = range.map_or(1.into(), |range| range.last + 1);
        }
    }
    Ok(Ok(()))
}

pub fn privatize_arrays(nest: &mut Nest, solver: &Solver) -> isl::Result<()> {
    let candidates = nest.arrays.ids().filter(|&array| nest.arrays[array].is_memory()).collect_vec();
    let counters = nest.loops().map(|it| it.counter).collect_vec();
    // Inner loops first: the deeper a copy is made, the fewer dependences remain.
    for (&counter, &array) in counters.iter().rev().cartesian_product(&candidates) {
        if !may_be_scratch(nest, counter, array) {
            continue;
        }
        let inside =
            nest.statements().values().filter(|it| it.counters().contains(&counter)).cloned().collect_vec();
        if let Some(ranges) = reused_elements(nest, &inside, counter, array, solver)? {
            privatize(nest, &inside, counter, array, &ranges);
        }
    }
    Ok(())
}

/// Whether the loop writes the array, and no subscript of it follows the loop's counter.
fn may_be_scratch(nest: &Nest, counter: VarId, array: ArrayId) -> bool {
    nest.loops().filter(|it| it.counter == counter).any(|it| {
        let mut accesses = walk(&it.body).flat_map(Node::accesses);
        written(&it.body).contains(&array) && accesses.all(|it| it.array != array || !it.mentions(counter))
    })
}

/// The box of elements that each iteration of the loop fills for its own use, if that is all that keeps iterations apart.
fn reused_elements(
    nest: &Nest,
    inside: &[Statement],
    counter: VarId,
    array: ArrayId,
    solver: &Solver,
) -> isl::Result<Option<Vec<Range>>> {
    let Some(first) = inside.first() else { return Ok(None) };
    let outer = &first.counters()[..=first.loops.iter().position(|it| it.counter == counter).unwrap_or(0)];
    let references = inside
        .iter()
        .enumerate()
        .flat_map(|(place, it)| it.references().into_iter().map(move |reference| (place, reference)));
    let (own, mut others): (Vec<_>, Vec<_>) = references.partition(|(_, it)| it.access.array == array);
    // Those that copy another scratch array out keep no iterations apart.
    others.retain(|(place, _)| !inside[*place].loops.iter().any(|it| it.seldom));
    let (writes, reads): (Vec<_>, Vec<_>) = own.iter().partition(|(_, it)| it.writes);
    let is_scratch = |array| {
        reads_and_writes(inside, array)
            && inside
                .iter()
                .flat_map(|it| it.assign.accesses())
                .all(|it| it.array != array || !it.mentions(counter))
    };
    let mut results = others
        .iter()
        .filter(|(_, it)| {
            it.writes && nest.arrays[it.access.array].is_memory() && !is_scratch(it.access.array)
        })
        .peekable();
    let suitable = is_scratch(array)
        && results.peek().is_some()
        && results.all(|(_, it)| it.access.mentions(counter))
        && own.iter().all(|(_, it)| {
            it.access.indices().is_some() && !outer.iter().any(|&counter| it.access.mentions(counter))
        })
        && writes.iter().all(|(_, it)| it.certain)
        && !first.loops[..outer.len()].iter().any(Loop::is_irregular);
    if !suitable {
        return Ok(None);
    }
    for (reader, read) in &reads {
        let counters = inside[*reader].counters();
        let mut uncovered = solver.set(&counters, &read.domain)?;
        for (writer, write) in &writes {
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
    Ok((plain && fills(first, outer, &writes, &ranges, nest, solver)?).then_some(ranges))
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

fn privatize(nest: &mut Nest, inside: &[Statement], counter: VarId, array: ArrayId, ranges: &[Range]) {
    let loops =
        inside[0].loops.iter().take_while_inclusive(|it| it.counter != counter).cloned().collect_vec();
    let (counters, at) = (loops.iter().map(|it| it.counter).collect_vec(), loops[loops.len() - 1].at);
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

    // An outer loop's earlier iterations need no copy either, if nothing else looks and its last one gets this far.
    let is_unseen = |depth: &usize| {
        let (outer, all) = (loops[*depth].counter, nest.statements());
        let users = all
            .values()
            .filter(|it| it.counters().contains(&outer) && it.assign.accesses().any(|it| it.array == array));
        let own = loops[*depth].iterations();
        let alike = |it: &Statement| {
            it.domain.conjuncts().iter().all(|part| !part.mentions(outer) || own.conjuncts().contains(part))
        };
        users.into_iter().all(|it| it.counters().contains(&counter) && alike(it))
    };
    let unseen = (0..loops.len() - 1).rev().take_while(is_unseen).chain([loops.len() - 1]);
    let is_last = |it: &Loop| !it.bounds().1.replace(it.counter, &(Affine::from(it.counter) + it.step));
    let last = Condition::all(unseen.map(|depth| is_last(&loops[depth])));
    let cell = ranges
        .iter()
        .enumerate()
        .map(|(nth, _)| nest.add_counter(format!("{}_at{nth}", nest.arrays[array].name)))
        .collect_vec();
    let target = Access { array, subscripts: cell.iter().map(|&it| Expr::index(it)).collect(), at };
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
            walk_mut(&mut it.body, &mut |node| {
                node.rewrite_accesses(&mut |access| {
                    if access.array == array {
                        *access = copy(access.indices().unwrap_or_default(), access.at);
                    }
                });
            });
            it.body.push(Node::If {
                condition: Expr::test(last.clone()),
                then: vec![copy_out.clone()],
                otherwise: vec![],
                at,
            });
        }
    });
}

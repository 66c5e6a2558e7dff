//! Which inner loops give each iteration elements of its own, in each array that they store to.

use std::collections::BTreeSet;

use ir::{Nest, VarId};
use itertools::Itertools;

use crate::sharing::{Sharing, Sharings};
use crate::summary::{Summary, Use};
use crate::value::{Atom, LoopId, OUTER, Value};

/// By their counters. The inspector sees to the outer loop, and to different arrays. Ordered ones go through logs.
pub fn independent_loops(summary: &Summary, sharings: &Sharings, nest: &Nest) -> BTreeSet<VarId> {
    let is_independent = |&id: &LoopId| {
        let inside = summary.uses.iter().filter(|own| own.path.loops().contains(&id));
        let in_memory = inside.filter(|own| nest.arrays[own.array].is_memory());
        in_memory.into_group_map_by(|own| own.array).into_iter().all(|(array, uses)| {
            match sharings.get(&array) {
                Some(Sharing::Summed) => false,
                Some(Sharing::Ordered) => true,
                _ => id == OUTER || uses.iter().all(|own| !own.writes) || are_apart(&uses, id, summary),
            }
        })
    };
    (0..summary.loops.len())
        .map(LoopId)
        .filter(is_independent)
        .map(|id| summary.loops[id.0].counter)
        .collect()
}

/// Whether all uses lie in one window, which moves by its own width or more in each iteration.
fn are_apart(uses: &[&Use], id: LoopId, summary: &Summary) -> bool {
    let windows = uses.iter().map(|own| window(own, id, summary)).collect::<Option<Vec<_>>>();
    windows.is_some_and(|windows| {
        let ends = windows.iter().flat_map(|(_, ends)| ends).minmax().into_option().expect("there are uses");
        let shared = windows.iter().map(|(shared, _)| shared).all_equal_value();
        // A step that is no constant will be tested.
        shared.is_ok_and(|(_, _, step)| step.as_constant().map_or(1, i64::saturating_abs) > ends.1 - ends.0)
    })
}

type Window<'a> = ((&'a [Value], Value, Value), [i64; 2]);

/// The row, the start and the step, and the least and greatest distance from that start within an iteration.
fn window<'a>(own: &'a Use, id: LoopId, summary: &Summary) -> Option<Window<'a>> {
    let (mut start, mut step, mut ends) = (own.offset.clone(), Value::default(), [own.offset.constant(); 2]);
    for atom in own.offset.atoms().unique() {
        let Atom::Iteration(of) = summary.graph.atoms[atom] else { continue };
        if of < id {
            continue;
        }
        let [rest, stride] = start.split(atom);
        start = rest;
        if of == id {
            step = stride;
        } else {
            let stride = stride.as_constant().filter(|own| own.abs() < 1 << 24)?;
            let count =
                summary.loops[of.0].trips.as_ref()?.most.as_constant().filter(|own| *own < 1 << 24)?;
            ends[usize::from(stride > 0)] += stride * (count - 1).max(0);
        }
    }
    let is_fixed = own.row.iter().chain([&start, &step]).all(|part| summary.graph.is_invariant(part, id));
    let start = start.clone() - &start.constant().into();
    (is_fixed && ends[0].abs() < 1 << 50).then_some(((&own.row[..], start, step), ends))
}

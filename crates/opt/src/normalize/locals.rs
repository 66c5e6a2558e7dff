//! Arrays that are declared in the nest, of which each iteration has its own.

use ir::{Array, ArrayKind, Expr, Nest, Reason, Refusal, Statement, change_accesses};
use isl;
use itertools::Itertools;

use crate::polyhedra::Solver;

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
        change_accesses(&mut nest.body, |access| {
            if access.array == array {
                access.subscripts.splice(0..0, counters.iter().map(|&counter| Expr::index(counter)));
            }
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

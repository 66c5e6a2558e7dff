//! Array expansion, for the arrays that are declared inside the nest: each iteration gets its own.
//! ```text
//! for i { double t[m]; t[j] = x }   becomes   for i { t[i][j] = x }
//! ```

use ir::{Array, ArrayKind, Expr, Nest, Reason, Statement, change_accesses};
use itertools::Itertools;

use super::error::Result;
use crate::polyhedra::Solver;

/// Adds the counters to the subscripts of the arrays that are declared in the nest.
pub fn expand_local_arrays(nest: &mut Nest) {
    let live_counters = nest.loops().map(|for_loop| for_loop.counter).collect_vec();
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
pub fn measure_local_arrays(nest: &mut Nest, solver: &Solver) -> Result {
    let references = nest.statements().values().flat_map(Statement::references).collect_vec();
    for array in nest.arrays.ids() {
        let Some(depth) = nest.arrays[array].private_counters().map(<[_]>::len) else { continue };
        let own = references.iter().filter(|reference| reference.access.array == array).collect_vec();
        let extents = nest.arrays[array].extents.clone();
        for dimension in extents.iter().positions(|extent| extent.as_constant() == Some(0)) {
            let mut accesses = own.iter().map(|reference| &reference.access);
            if let Some(open) =
                accesses.find(|access| access.subscripts[depth + dimension].as_index().is_none())
            {
                let what = "a local array of variable length with subscripts that are not affine";
                return Err(Reason::Unsupported(what).at(open.at).into());
            }
            let range = super::footprint::subscript_range(nest, &own, depth + dimension, solver)?;
            nest.arrays[array].extents[dimension] = range.map_or(1.into(), |range| range.last + 1);
        }
    }
    Ok(())
}

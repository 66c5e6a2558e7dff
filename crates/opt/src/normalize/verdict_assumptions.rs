//! The assumptions that a dependence verdict rests on. A guard needs more, since it also has to bound the arrays.

use std::collections::BTreeSet;

use ir::{Assumption, Condition, Nest, Node, Reason, walk, written};
use itertools::Itertools;

use super::error::Result;
use super::requirements::{range_of, sizes_where, subscripts_in_bounds};
use crate::polyhedra::Solver;

/// Drops the assumptions that always hold, and refuses the nest if one never does.
pub fn prune(nest: &mut Nest, solver: &Solver) -> Result {
    let stored = written(&nest.body);
    let (changed, unchanged): (Vec<_>, Vec<_>) =
        walk(&nest.body).flat_map(Node::accesses).partition(|access| stored.contains(&access.array));
    let [changed, unchanged] =
        [changed, unchanged].map(|all| all.iter().map(|access| access.at).collect::<BTreeSet<_>>());
    // The subscripts of an array that is only read cannot make a dependence.
    let matters =
        |assumption: &Assumption| changed.contains(&assumption.at) || !unchanged.contains(&assumption.at);
    // C itself demands that a subscript stays within a declared row, so those are checked but not reported.
    let [recovered, declared] = [true, false].map(|wanted| {
        let describe = |index: &str, length: &str, name: &str| {
            format!("0 <= {index} < {length} in the subscripts of {name}")
        };
        subscripts_in_bounds(nest, |is_recovered, is_written| is_written && is_recovered == wanted, describe)
    });
    let own = std::mem::take(&mut nest.assumptions).into_iter().filter(matters);
    let all = own.chain(recovered).chain(declared.clone());
    for assumption in all.unique_by(|assumption| (assumption.within.clone(), assumption.holds.clone())) {
        let Assumption { within, holds, .. } = &assumption;
        let sizes = (&within.vars() | &holds.vars()).into_iter().filter(|&var| !nest.is_counter(var));
        let within = within.clone() & Condition::all(sizes.map(|size| range_of(nest, size)));
        let broken = sizes_where(nest, solver, &(within.clone() & !holds.clone()))?;
        if broken.is_empty()? {
            continue;
        }
        if sizes_where(nest, solver, &within)?.is_subset(&broken)? {
            return Err(Reason::NeverHolds(assumption.description).at(assumption.at).into());
        }
        if !declared.iter().any(|own| own.at == assumption.at && own.holds == assumption.holds) {
            nest.assumptions.push(assumption);
        }
    }
    Ok(())
}

//! Keeps the assumptions that a verdict rests on. The guard needs more, since it also has to find the arrays' extents.

use std::collections::BTreeSet;

use ir::{Addressing, Assumption, Condition, Nest, Node, Reason, Refusal, Statement, walk, written};
use isl;
use itertools::Itertools;

use super::requirements::{range_of, sizes_where};
use crate::polyhedra::Solver;

/// Drops those that always hold, and refuses the nest if one never does.
pub fn settle(nest: &mut Nest, solver: &Solver) -> isl::Result<Result<(), Refusal>> {
    let stored = written(&nest.body);
    let (changed, unchanged): (Vec<_>, Vec<_>) =
        walk(&nest.body).flat_map(Node::accesses).partition(|it| stored.contains(&it.array));
    let [changed, unchanged] =
        [changed, unchanged].map(|all| all.iter().map(|it| it.at).collect::<BTreeSet<_>>());
    // The subscripts of an array that is only read cannot make a dependence.
    let matters = |it: &Assumption| changed.contains(&it.at) || !unchanged.contains(&it.at);
    // C itself demands that a subscript stays within a declared row, so that goes without saying.
    let [recovered, declared] = [true, false].map(|is_recovered| rows_are_kept(nest, is_recovered));
    let all = std::mem::take(&mut nest.assumptions)
        .into_iter()
        .filter(matters)
        .chain(recovered)
        .chain(declared.clone());
    for assumption in all.unique_by(|it| (it.within.clone(), it.holds.clone())) {
        let Assumption { within, holds, .. } = &assumption;
        let sizes = (&within.vars() | &holds.vars()).into_iter().filter(|&var| !nest.is_counter(var));
        let within = within.clone() & Condition::all(sizes.map(|size| range_of(nest, size)));
        let broken = sizes_where(nest, solver, &(within.clone() & !holds.clone()))?;
        if broken.is_empty()? {
            continue;
        }
        if sizes_where(nest, solver, &within)?.is_subset(&broken)? {
            return Ok(Err(Reason::NeverHolds(assumption.description).at(assumption.at)));
        }
        nest.assumptions.extend(
            Some(assumption)
                .filter(|it| !declared.iter().any(|own| own.at == it.at && own.holds == it.holds)),
        );
    }
    Ok(Ok(()))
}

/// Analysis takes two elements with different subscripts to be different.
fn rows_are_kept(nest: &Nest, is_recovered: bool) -> Vec<Assumption> {
    let (stored, mut assumptions) = (written(&nest.body), Vec::new());
    for reference in nest.statements().values().flat_map(Statement::references) {
        let (access, array) = (&reference.access, &nest.arrays[reference.access.array]);
        let rows = access.subscripts.iter().skip(1).zip(&array.extents);
        let is_wanted = matches!(array.addressing, Addressing::Recovered { .. }) == is_recovered;
        for (subscript, extent) in
            rows.filter(|_| is_wanted && array.is_memory() && stored.contains(&access.array))
        {
            let Some(index) = subscript.as_index() else { continue };
            let [shown, length] = [index, extent].map(|it| it.show(&nest.names()));
            let description = format!("0 <= {shown} < {length} in the subscripts of {}", array.name);
            let holds = Condition::between(0, index, extent.clone() - 1);
            assumptions.push(Assumption {
                within: reference.domain.clone(),
                holds,
                description,
                at: access.at,
            });
        }
    }
    assumptions
}

//! Turns a nest's assumptions into tests on its inputs, for the run-time guard.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use ir::{
    Addressing, Affine, Assumption, Class, Condition, Memory, Nest, Node, Reason, Reference, Refusal,
    SIZE_BITS, VarId, VarKind, walk, written,
};
use isl::{self, Set};
use itertools::Itertools;

use super::boxes::CounterBox;
use super::counters::{CounterResult, final_counters};
use super::overlap::{Region, disjoint_regions};
use super::rounds::{PointerResult, pointer_results};
use super::scatter::Distinct;
use super::transfers::{self, Transfer};
use crate::polyhedra::Solver;

#[derive(Debug, Clone, Default)]
pub struct Requirements {
    /// What must hold, in this order, before the inputs behind pointers may even be read.
    pub reached: Vec<Condition>,
    /// Whether the guard may test a value that the original does not use, and that was never set.
    pub has_optional_inputs: bool,
    /// The 64-bit sizes, which must be within [`SIZE_BITS`] before anything else is computed.
    pub wide_sizes: Vec<(VarId, Condition)>,
    /// Each with what it means in the user's terms.
    pub conditions: Vec<(Condition, String)>,
    pub disjoint: Vec<(Region, Region)>,
    pub distinct: Vec<Distinct>,
    /// Empty unless the nest is for a device.
    pub transfers: Vec<Transfer>,
    pub counter_results: Vec<CounterResult>,
    pub pointer_results: Vec<PointerResult>,
}

pub fn derive(nest: &mut Nest, solver: &Solver) -> isl::Result<Result<Requirements, Refusal>> {
    let references: Vec<_> =
        nest.statements().values().flat_map(|statement| statement.references()).collect();
    assume_rows_are_kept(nest, &references);
    let disjoint = if nest.capabilities.memory == Memory::Disjoint {
        Ok(vec![])
    } else {
        disjoint_regions(nest, solver)?
    };
    let disjoint = match disjoint {
        Ok(pairs) => pairs,
        Err(refusal) => return Ok(Err(refusal)),
    };
    let transfers = match if nest.capabilities.memory == Memory::Copied {
        transfers::find(nest, solver)?
    } else {
        Ok(vec![])
    } {
        Ok(transfers) => transfers,
        Err(refusal) => return Ok(Err(refusal)),
    };
    let sizes = sizes(nest);
    let known = solver.parameters(&[], &Condition::all(sizes.iter().map(|&size| range_of(nest, size))))?;

    let (mut conditions, mut entered) = (Vec::new(), HashMap::new());
    for assumption in std::mem::take(&mut nest.assumptions)
        .into_iter()
        .unique_by(|it| (it.within.clone(), it.holds.clone()))
    {
        let Assumption { within, holds, .. } = &assumption;
        let on_sizes = CounterBox::of(nest, within).and_then(|counters| counters.throughout(nest, holds));
        if on_sizes == Some(Condition::TRUE) {
            continue;
        }
        let reached = match entered.entry(within.clone()) {
            Entry::Occupied(place) => place.into_mut(),
            Entry::Vacant(place) => place.insert(sizes_where(nest, solver, within)?),
        };
        let broken = match &on_sizes {
            Some(test) => solver.parameters(&[], &!test.clone())?.intersect(reached)?,
            None => sizes_where(nest, solver, &(within.clone() & !holds.clone()))?,
        };
        if broken.is_disjoint(&known)? {
            continue;
        }
        if reached.intersect(&known)?.is_subset(&broken)? {
            return Ok(Err(Reason::NeverHolds(assumption.description).at(assumption.at)));
        }
        let test = match on_sizes.filter(Condition::is_linear) {
            Some(test) => Condition::any([test, !solver.test(reached, &known)?]),
            None => !solver.test(&broken, &known)?,
        };
        conditions.push((test, assumption.description.clone()));
        nest.assumptions.push(assumption);
    }
    let counter_results = final_counters(nest, solver)?;
    let wide_sizes = sizes
        .into_iter()
        .filter(|&size| nest.vars[size].ty.bytes == 8)
        .map(|size| (size, range_of(nest, size)))
        .collect();
    let conditions = conditions.into_iter().unique_by(|(condition, _)| condition.clone()).collect();
    Ok(Ok(Requirements {
        wide_sizes,
        conditions,
        disjoint,
        transfers,
        counter_results,
        pointer_results: pointer_results(nest),
        ..Requirements::default()
    }))
}

/// Dependence analysis takes two elements with different subscripts to be different.
fn assume_rows_are_kept(nest: &mut Nest, references: &[Reference]) {
    let stored = written(&nest.body);
    for Reference { access, domain, .. } in references {
        let array = &nest.arrays[access.array];
        // One that is only read has no dependences, and if its rows were recovered its footprint does without them.
        if !array.is_memory()
            || matches!(array.addressing, Addressing::Recovered { .. }) && !stored.contains(&access.array)
        {
            continue;
        }
        for (subscript, extent) in access.subscripts.iter().skip(1).zip(&array.extents) {
            let Some(index) = subscript.as_index() else { continue };
            let description = format!("{} stays within a row of {}", index.show(&nest.names()), array.name);
            let holds = Condition::between(0, index, extent.clone() - 1);
            nest.assumptions.push(Assumption { within: domain.clone(), holds, description, at: access.at });
        }
    }
}

/// The variables other than counters that take part in affine arithmetic.
fn sizes(nest: &Nest) -> Vec<VarId> {
    let computed =
        nest.vars.iter().filter(|(_, var)| matches!(var.kind, VarKind::Derived(_) | VarKind::Extreme { .. }));
    let computed = computed.map(|(id, _)| {
        nest.needs(id).into_iter().filter(|&it| nest.vars[it].ty.is_index()).chain([id]).collect()
    });
    let offsets = nest.arrays.values().filter_map(|array| {
        if let Addressing::Recovered { offset } = &array.addressing { Some(offset.vars()) } else { None }
    });
    let parts = walk(&nest.body).flat_map(Node::inputs).flat_map(|input| input.parts());
    let in_code =
        parts.flat_map(|part| part.as_index().map(Affine::vars).or(part.as_test().map(Condition::vars)));
    let in_extents = nest.arrays.values().flat_map(|array| &array.extents).map(Affine::vars);
    let assumed = nest.assumptions.iter().map(|assumption| assumption.holds.vars());
    in_code
        .chain(computed)
        .chain(offsets)
        .chain(in_extents)
        .chain(assumed)
        .flatten()
        .filter(|&var| !nest.is_counter(var))
        .sorted()
        .dedup()
        .collect()
}

pub(super) fn range_of(nest: &Nest, size: VarId) -> Condition {
    let ty = nest.vars[size].ty;
    let (least, greatest) = match ty.bytes {
        8 => (if ty.class == Class::Unsigned { 0 } else { -(1 << SIZE_BITS) }, 1 << SIZE_BITS),
        _ => ty.range(),
    };
    Condition::between(least as i64, &size.into(), greatest as i64)
}

/// The sizes for which some iteration satisfies the condition.
pub(super) fn sizes_where(nest: &Nest, solver: &Solver, condition: &Condition) -> isl::Result<Set> {
    solver.parameters(&nest.counters_in(condition), condition)
}

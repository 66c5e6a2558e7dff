//! Turns a nest's assumptions into tests on its inputs, for the run-time guard.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use ir::{
    Addressing, Affine, Assumption, Class, Condition, Memory, Nest, Node, Reason, Reference, SIZE_BITS,
    Statement, VarId, VarKind, walk, written,
};
use isl::Set;
use itertools::Itertools;

use super::alias_checks::{Region, disjoint_regions, strided_stores};
use super::error::Result;
use super::exit_values::{CounterResult, counter_exit_values};
use super::periodic::{PointerResult, pointer_results};
use super::scatter::{Distinct, assume_distinct};
use super::transfers::{self, Transfer};
use super::value_ranges::CounterRanges;
use crate::polyhedra::Solver;

#[derive(Debug, Clone, Default)]
pub struct Requirements {
    /// What must hold, in this order, before the inputs behind pointers may even be read.
    pub dereferenceable_if: Vec<Condition>,
    /// The 64-bit sizes, which must be within [`SIZE_BITS`] before anything else is computed.
    pub wide_sizes: Vec<(VarId, Condition)>,
    /// Each with what it means in the user's terms.
    pub conditions: Vec<(Condition, String)>,
    pub disjoint: Vec<(Region, Region)>,
    /// The stored arrays with [strides](ir::Array::strides), in which different subscripts must mean different elements.
    pub injective: Vec<Region>,
    pub distinct: Vec<Distinct>,
    /// Empty unless the nest is for a device.
    pub transfers: Vec<Transfer>,
    pub counter_results: Vec<CounterResult>,
    pub pointer_results: Vec<PointerResult>,
}

pub fn derive(nest: &mut Nest, solver: &Solver) -> Result<Requirements> {
    let distinct = assume_distinct(nest, solver)?;
    // An array that is only read has no dependences, and if it was delinearized its footprint needs no rows either.
    let describe = |index: &str, _: &str, name: &str| format!("{index} stays within a row of {name}");
    let in_bounds =
        subscripts_in_bounds(nest, |is_recovered, is_written| is_written || !is_recovered, describe);
    nest.assumptions.extend(in_bounds);
    let memory = nest.capabilities.memory;
    let disjoint = if memory == Memory::Disjoint { vec![] } else { disjoint_regions(nest, solver)? };
    let injective = strided_stores(nest, solver)?;
    let transfers = if memory == Memory::Copied { transfers::find(nest, solver)? } else { vec![] };
    let sizes = sizes(nest);
    let known = solver.parameters(&[], &Condition::all(sizes.iter().map(|&size| range_of(nest, size))))?;

    let (mut conditions, mut entered) = (Vec::new(), HashMap::new());
    let assumptions = std::mem::take(&mut nest.assumptions).into_iter();
    for assumption in assumptions.unique_by(|own| (own.within.clone(), own.holds.clone())) {
        let Assumption { within, holds, .. } = &assumption;
        let on_sizes = CounterRanges::of(nest, within).and_then(|counters| counters.throughout(nest, holds));
        if on_sizes == Some(Condition::TRUE) {
            continue;
        }
        let runs = match entered.entry(within.clone()) {
            Entry::Occupied(place) => place.into_mut(),
            Entry::Vacant(place) => place.insert(sizes_where(nest, solver, within)?),
        };
        let broken = match &on_sizes {
            Some(test) => solver.parameters(&[], &!test.clone())?.intersect(runs)?,
            None => sizes_where(nest, solver, &(within.clone() & !holds.clone()))?,
        };
        if broken.is_disjoint(&known)? {
            continue;
        }
        if runs.intersect(&known)?.is_subset(&broken)? {
            return Err(Reason::NeverHolds(assumption.description).at(assumption.at).into());
        }
        let test = match on_sizes.filter(Condition::is_linear) {
            Some(test) => Condition::any([test, !solver.test(runs, &known)?]),
            None => !solver.test(&broken, &known)?,
        };
        conditions.push((test, assumption.description.clone()));
        nest.assumptions.push(assumption);
    }
    let is_wide = |&size: &VarId| match &nest.vars[size].kind {
        VarKind::Extreme { scan, .. } => scan.value.widened_from().ty.bytes == 8,
        _ => nest.vars[size].ty.bytes == 8,
    };
    let wide_sizes = sizes.into_iter().filter(is_wide);
    Ok(Requirements {
        wide_sizes: wide_sizes.map(|size| (size, range_of(nest, size))).collect(),
        conditions: conditions.into_iter().unique_by(|(condition, _)| condition.clone()).collect(),
        disjoint,
        injective,
        distinct,
        transfers,
        counter_results: counter_exit_values(nest, solver)?,
        pointer_results: pointer_results(nest),
        ..Requirements::default()
    })
}

/// That inner subscripts stay within their dimensions, since dependence analysis takes different subscripts to mean
/// different elements. `is_wanted` gets whether an array was delinearized and whether it is written. `describe` gets
/// the subscript, the length of its dimension and the array's name.
pub fn subscripts_in_bounds(
    nest: &Nest,
    is_wanted: impl Fn(bool, bool) -> bool,
    describe: fn(&str, &str, &str) -> String,
) -> Vec<Assumption> {
    let (stored, mut assumptions) = (written(&nest.body), Vec::new());
    for Reference { access, domain, .. } in nest.statements().values().flat_map(Statement::references) {
        let array = &nest.arrays[access.array];
        let is_recovered = matches!(array.addressing, Addressing::Recovered { .. });
        if !array.is_memory()
            || !array.strides().is_empty()
            || !is_wanted(is_recovered, stored.contains(&access.array))
        {
            continue;
        }
        for (subscript, extent) in access.subscripts.iter().skip(1).zip(&array.extents) {
            let Some(index) = subscript.as_index() else { continue };
            let description = match nest.notation {
                ir::Notation::C => {
                    describe(&index.show(&nest.names()), &extent.show(&nest.names()), &array.name)
                }
                ir::Notation::Fortran => format!("the subscripts of {} stay within its bounds", array.name),
            };
            let holds = Condition::between(0, index, extent.clone() - 1);
            assumptions.push(Assumption { within: domain.clone(), holds, description, at: access.at });
        }
    }
    assumptions
}

/// The variables other than counters that take part in affine arithmetic.
fn sizes(nest: &Nest) -> Vec<VarId> {
    let computed =
        nest.vars.iter().filter(|(_, var)| matches!(var.kind, VarKind::Derived(_) | VarKind::Extreme { .. }));
    let computed = computed.map(|(id, _)| {
        nest.needs(id).into_iter().filter(|&var| nest.vars[var].ty.is_index()).chain([id]).collect()
    });
    let offsets = nest.arrays.values().filter_map(|array| {
        if let Addressing::Recovered { offset, .. } = &array.addressing { Some(offset.vars()) } else { None }
    });
    let parts = walk(&nest.body).flat_map(Node::inputs).flat_map(|input| input.parts());
    let in_code =
        parts.flat_map(|part| part.as_index().map(Affine::vars).or(part.as_test().map(Condition::vars)));
    let in_extents =
        nest.arrays.values().flat_map(|array| array.extents.iter().chain(array.strides())).map(Affine::vars);
    let assumed = nest.assumptions.iter().map(|assumption| assumption.holds.vars());
    let all = itertools::chain!(in_code, computed, offsets, in_extents, assumed).flatten();
    all.filter(|&var| !nest.is_counter(var)).sorted().dedup().collect()
}

pub fn range_of(nest: &Nest, size: VarId) -> Condition {
    let ty = nest.vars[size].ty;
    let (least, greatest) = match ty.bytes {
        8 => (if ty.class == Class::Unsigned { 0 } else { -(1 << SIZE_BITS) }, 1 << SIZE_BITS),
        _ => ty.range(),
    };
    Condition::between(least as i64, &size.into(), greatest as i64)
}

/// The sizes for which some iteration satisfies the condition.
pub fn sizes_where(nest: &Nest, solver: &Solver, condition: &Condition) -> Result<Set> {
    Ok(solver.parameters(&nest.counters_in(condition), condition)?)
}

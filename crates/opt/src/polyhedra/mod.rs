//! The bridge between the IR's conditions and isl's sets, in both directions.
//!
//! A set is written as a [`Condition`] and a list of the variables that are its dimensions. Every
//! other variable in the condition is a parameter.

mod budget;
mod distances;
mod points;
mod read;
mod write;

use std::cell::Cell;
use std::rc::Rc;

use ir::{Affine, Atom, Condition, VarId};
use isl::{Dim, Map, Set};
use itertools::Itertools;

pub use budget::Budget;
pub use distances::{Distances, Timing};
pub use points::count_points;
pub use read::{Point, Range};

// Variables beyond any that a nest declares.
const PRIMED: usize = 1 << 24;
const AXES: usize = 1 << 25;

/// More than the constant offsets in most subscripts.
const LARGE_SIZE: i64 = 16;

/// The primed copy of a variable, for the second of two iterations.
pub fn primed(var: VarId) -> VarId {
    VarId::new(var.index() + PRIMED)
}

pub fn unprimed(var: VarId) -> VarId {
    VarId::new(var.index() % PRIMED)
}

/// A substitution that primes `counters`.
pub fn priming(counters: &[VarId]) -> impl Fn(VarId) -> Option<Affine> {
    |var| counters.contains(&var).then(|| primed(var).into())
}

/// Variables for the dimensions of a set that has no counters of its own, such as one of distances.
pub fn axes(count: usize) -> Vec<VarId> {
    (AXES..AXES + count).map(VarId::new).collect()
}

pub fn values(vars: &[VarId]) -> Vec<Affine> {
    vars.iter().map(|&var| var.into()).collect()
}

fn name(var: VarId) -> String {
    format!("v{}", var.index())
}

fn tuple(vars: &[VarId]) -> String {
    format!("[{}]", vars.iter().copied().map(name).join(", "))
}

#[derive(Clone)]
pub struct Solver {
    context: isl::Context,
    budget: Rc<Cell<Budget>>,
}

impl Solver {
    pub fn new() -> Self {
        Self::with(Budget::WHOLE)
    }

    pub fn with(budget: Budget) -> Self {
        Self { context: isl::Context::new(budget.first_stage()), budget: Rc::new(Cell::new(budget)) }
    }

    /// Begins a stage with a whole budget.
    pub fn renew(&self) {
        self.context.renew(self.budget().later_stage());
    }

    pub fn budget(&self) -> Budget {
        self.budget.get()
    }

    /// Cuts the budget of this stage and all later ones, if the condition has an equation that makes operations slow.
    pub fn allow_for(&self, condition: &Condition) {
        self.budget.set(condition.values().into_iter().fold(self.budget(), Budget::with_equation));
        self.context.lower_quota(self.budget().later_stage());
    }

    pub fn set(&self, dimensions: &[VarId], condition: &Condition) -> isl::Result<Set> {
        self.relation(&[], dimensions, condition)?.outputs()
    }

    /// The values of `dimensions` for which some values of `hidden` satisfy the condition.
    pub fn projection(
        &self,
        dimensions: &[VarId],
        hidden: &[VarId],
        condition: &Condition,
    ) -> isl::Result<Set> {
        let whole = self.set(&[dimensions, hidden].concat(), condition)?;
        whole.project_out(Dim::Out, dimensions.len() as u32, hidden.len() as u32)
    }

    /// A superset of the [projection](Self::projection), which is cheap to find and to describe even among tiles.
    pub fn over_approximation(
        &self,
        dimensions: &[VarId],
        hidden: &[VarId],
        condition: &Condition,
    ) -> isl::Result<Set> {
        let terms = condition.values().into_iter().flat_map(Affine::terms);
        let floors =
            terms.map(|(atom, _)| atom).filter(|atom| matches!(atom, Atom::Floor(..))).unique().collect_vec();
        let quotients = axes(floors.len()).into_iter().map(primed).collect_vec();
        let named = condition.map_values(&|value| {
            value.terms().fold(value.constant().into(), |sum: Affine, (atom, factor)| {
                let at = floors.iter().position(|own| *own == atom);
                sum + at.map_or(atom.clone().into(), |at| Affine::from(quotients[at])) * factor
            })
        });
        // q = floor(e / s) becomes 0 <= e - s*q < s, and q is then eliminated over the rationals.
        let definitions = floors.iter().zip(&quotients).filter_map(|(atom, &quotient)| {
            let Atom::Floor(dividend, size) = atom else { return None };
            Some(Condition::between(0, &((**dividend).clone() - Affine::from(quotient) * *size), size - 1))
        });
        let whole =
            self.set(&[dimensions, &quotients, hidden].concat(), &(named & Condition::all(definitions)))?;
        whole.remove(Dim::Out, dimensions.len() as u32, (quotients.len() + hidden.len()) as u32)
    }

    /// The values of the parameters for which some values of `hidden` satisfy the condition.
    pub fn parameters(&self, hidden: &[VarId], condition: &Condition) -> isl::Result<Set> {
        self.set(hidden, condition)?.parameters()
    }

    /// All values of the parameters.
    pub fn everywhere(&self) -> isl::Result<Set> {
        self.parameters(&[], &Condition::TRUE)
    }

    /// A test on the parameters, of whether some values of `hidden` satisfy the condition.
    pub fn exists(&self, hidden: &[VarId], condition: &Condition) -> isl::Result<Condition> {
        self.test(&self.parameters(hidden, condition)?, &self.everywhere()?)
    }

    /// `{ from -> results : domain }`.
    pub fn function(&self, from: &[VarId], results: &[Affine], domain: &Condition) -> isl::Result<Map> {
        let to = axes(results.len());
        self.relation(from, &to, &(domain.clone() & Condition::same(&values(&to), results)))
    }

    pub fn is_satisfiable(&self, condition: &Condition) -> isl::Result<bool> {
        Ok(!self.parameters(&[], condition)?.is_empty()?)
    }

    /// Whether `claim` can hold for all large values of `sizes` that `premise` allows, and not just by a coincidence
    /// among them. The `hidden` variables may be chosen, and the other parameters may not.
    pub fn holds_for_large_sizes(
        &self,
        hidden: &[VarId],
        sizes: &[VarId],
        premise: &Condition,
        claim: &Condition,
    ) -> isl::Result<bool> {
        let premise =
            premise.clone() & Condition::all(sizes.iter().map(|&size| Condition::at_most(LARGE_SIZE, size)));
        let (allowed, holding) =
            (self.parameters(hidden, &premise)?, self.parameters(hidden, &(premise & claim.clone()))?);
        Ok(!holding.is_empty()? && allowed.is_subset(&holding)?)
    }

    /// Whether some point of `set`, with its dimensions named by [`axes`], satisfies the condition.
    pub fn admits(&self, set: &Set, condition: &Condition) -> isl::Result<bool> {
        Ok(!set.is_disjoint(&self.set(&axes(set.dimensions(Dim::Out)? as usize), condition)?)?)
    }
}

impl Default for Solver {
    fn default() -> Self {
        Self::new()
    }
}

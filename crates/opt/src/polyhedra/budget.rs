//! How many operations isl may spend on one stage of one nest.

use ir::{Affine, Reason, Refusal};
use itertools::Itertools;

/// A million take about a second. The heaviest stage in PolyBench needs under 600,000.
const QUOTA: u64 = 2_000_000;
/// The most unknowns for which that holds. An operation may be a pivot in a tableau of them all.
const USUAL_WIDTH: u64 = 12;
/// The most strides in one equation for which it holds. With more it is a knapsack problem, and the coefficients grow
/// long.
const USUAL_STRIDES: usize = 3;
/// Ample for a plain nest of two loops.
const LEAST_QUOTA: u64 = 100_000;
const LEAST_KNAPSACK_QUOTA: u64 = 20_000;

#[derive(Clone, Copy)]
pub struct Budget(u64);

impl Budget {
    pub const WHOLE: Self = Self(QUOTA);
    /// For one question among thousands.
    pub const BRIEF: Self = Self(4 * LEAST_QUOTA);

    /// For the loops inside a nest. If the solver gave up on it, it may well do so at each level.
    pub fn inside(self, refusal: Option<&Refusal>) -> Self {
        let gave_up = refusal.is_some_and(|refusal| matches!(refusal.reason, Reason::Solver(_)));
        if gave_up { Self(LEAST_QUOTA.max(self.0 / 4)) } else { self }
    }

    /// For a nest in which two elements meet where `difference` is zero.
    pub(super) fn with_equation(self, difference: &Affine) -> Self {
        let strides =
            difference.terms().map(|(_, factor)| factor.abs()).filter(|&stride| stride > 1).unique().count();
        let share = 4u64.saturating_pow(strides.saturating_sub(USUAL_STRIDES) as u32);
        Self(self.0.min(LEAST_KNAPSACK_QUOTA.max(QUOTA / share)))
    }

    /// Every nest is normalized, also the many that will stay as they are.
    pub(super) fn first_stage(self) -> u64 {
        self.0 / 2
    }

    pub(super) fn later_stage(self) -> u64 {
        self.0
    }

    /// For a stage that has met a relation with so many dimensions and divisions.
    pub(super) fn at_width(self, width: usize) -> u64 {
        self.0 * USUAL_WIDTH.pow(3) / (width as u64).max(USUAL_WIDTH).saturating_pow(3)
    }
}

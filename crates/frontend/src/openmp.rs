//! What the user's OpenMP directives promise of a loop, and how they share its variables.

use std::collections::BTreeMap;
use std::ops::Range;

use ir::Position;

/// A directive that runs the iterations of a loop at the same time.
#[derive(Debug)]
pub struct Directive {
    /// Such as `omp parallel for`.
    pub name: String,
    /// If not, it asks for SIMD lanes alone.
    pub threads: bool,
    /// How many nested loops it applies to.
    pub loops: usize,
    /// How many iterations lanes may hold at once.
    pub safe_length: Option<i64>,
    /// For the variables from outside that the loop names.
    pub sharing: BTreeMap<String, Sharing>,
    /// The first assignment to each of those that no construct protects.
    pub assignments: Vec<(String, Position)>,
    /// The first use of each that `private` leaves without a value, and that the loop never gives one.
    pub unset: Vec<(String, Position)>,
    /// The statements that threads take turns at.
    pub exclusive: Vec<Range<usize>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Sharing {
    Shared,
    /// Each thread has one already, and keeps it from one iteration to the next.
    PerThread,
    /// A local variable of a function that each thread calls.
    OfCaller,
    /// By the clause of this name.
    Private(String),
    /// A counter of a directive's loops, or `linear`.
    Counted,
    /// With this operator.
    Reduction(String),
}

impl Directive {
    pub fn is_exclusive(&self, at: Position) -> bool {
        self.exclusive.iter().any(|span| span.contains(&(at.0 as usize)))
    }
}

//! What the user's OpenMP directives promise of a loop, and how they share its variables.

use std::collections::BTreeMap;
use std::ops::Range;

use ir::Position;

/// A directive that runs the iterations of a loop at the same time.
#[derive(Debug)]
pub struct Directive {
    /// Such as `omp parallel for`.
    pub name: String,
    /// Whether it asks for threads. If not, it asks only for SIMD lanes.
    pub threads: bool,
    /// How many nested loops it applies to.
    pub loops: usize,
    /// The argument of `safelen`.
    pub safe_length: Option<i64>,
    /// For each variable that the loop uses and that is declared outside it.
    pub sharing: BTreeMap<String, Sharing>,
    /// The first assignment to each such variable outside the `exclusive` statements.
    pub assignments: Vec<(String, Position)>,
    /// The first use of each `private` variable that the loop never assigns.
    pub unset: Vec<(String, Position)>,
    /// The statements that one thread runs at a time, as under `critical` or `atomic`.
    pub exclusive: Vec<Range<usize>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Sharing {
    Shared,
    /// Each thread has its own copy without a clause on this loop, as under `threadprivate`.
    PerThread,
    /// A local variable of a function that each thread calls.
    OfCaller,
    /// By this clause: `private`, `firstprivate` or `lastprivate`.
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

//! The counts that the launches of one kernel leave.

use std::iter::Sum;

use machine::occupancy::{Demand, Occupancy, WARP};

use super::branches::{Mask, StackOperation};
use super::settings::Shape;

/// So many operations of the branch stack are kept. Nothing else grows with the run.
const TRACE_LENGTH: usize = 64;

#[derive(Debug, Clone)]
pub struct Run {
    pub launches: u64,
    /// Of all launches together.
    pub blocks: u64,
    pub cycles: u64,
    /// Of the first launch.
    pub grid: Shape,
    pub block: Shape,
    pub demand: Demand,
    pub occupancy: Occupancy,
    /// One for each instruction of the kernel.
    pub tallies: Vec<Tally>,
    pub trace: Option<Trace>,
}

/// What one instruction did in all.
#[derive(Debug, Clone, Default)]
pub struct Tally {
    /// The times that a warp issued it.
    pub issues: u64,
    /// The threads that were active then, whatever their predicate.
    pub threads: u64,
    pub flops: u64,
    /// The times that a branch split a warp.
    pub divergences: u64,
    /// The lines of global and private memory that it touched, and how few neighbouring elements would have.
    pub transactions: u64,
    pub fewest_transactions: u64,
    pub l1_hits: u64,
    pub l2_hits: u64,
    /// Between the L2 and memory.
    pub memory_bytes: u64,
    /// The rounds of shared memory's banks, and those among them that only a conflict made necessary.
    pub bank_passes: u64,
    pub bank_conflicts: u64,
    /// The cycles that warps waited before it, by [`Stall`].
    pub stalls: [u64; Stall::ALL.len()],
}

named_enum! {
    pub enum Stall {
        Memory = "memory",
        Arithmetic = "arithmetic",
        Barrier = "barrier",
        /// It was ready, but its scheduler or its unit was not.
        Issue = "issue",
    }
}

/// The branch stack of one warp, in the first launch in which it is used.
#[derive(Debug, Clone)]
pub struct Trace {
    /// Counted through the grid.
    pub warp: u64,
    launch: u64,
    pub events: Vec<BranchEvent>,
    /// Those that came after the last that is kept.
    pub omitted: u64,
}

#[derive(Debug, Clone, Copy)]
pub struct BranchEvent {
    pub operation: StackOperation,
    /// The instruction that split the warp.
    pub branch: usize,
    /// The threads that run afterwards, and the entries then on the stack.
    pub mask: Mask,
    pub depth: usize,
    pub cycle: u64,
}

impl Run {
    pub fn warps_per_block(&self) -> u64 {
        self.block.count().div_ceil(WARP)
    }

    /// Keeps the event if it is of the first warp to have any.
    pub(super) fn record(&mut self, warp: u64, event: BranchEvent) {
        let launch = self.launches;
        let trace = self.trace.get_or_insert(Trace { warp, launch, events: vec![], omitted: 0 });
        match (trace.warp, trace.launch) == (warp, launch) {
            true if trace.events.len() < TRACE_LENGTH => trace.events.push(event),
            true => trace.omitted += 1,
            false => {}
        }
    }
}

impl Tally {
    /// The share of the lanes that had an active thread.
    pub fn simd_efficiency(&self) -> f64 {
        if self.issues == 0 { 1.0 } else { self.threads as f64 / (self.issues * WARP) as f64 }
    }
}

impl<'a> Sum<&'a Self> for Tally {
    fn sum<I: Iterator<Item = &'a Self>>(tallies: I) -> Self {
        tallies.fold(Self::default(), |all, one| Self {
            issues: all.issues + one.issues,
            threads: all.threads + one.threads,
            flops: all.flops + one.flops,
            divergences: all.divergences + one.divergences,
            transactions: all.transactions + one.transactions,
            fewest_transactions: all.fewest_transactions + one.fewest_transactions,
            l1_hits: all.l1_hits + one.l1_hits,
            l2_hits: all.l2_hits + one.l2_hits,
            memory_bytes: all.memory_bytes + one.memory_bytes,
            bank_passes: all.bank_passes + one.bank_passes,
            bank_conflicts: all.bank_conflicts + one.bank_conflicts,
            stalls: std::array::from_fn(|cause| all.stalls[cause] + one.stalls[cause]),
        })
    }
}

//! The flow from a parsed file to optimized nests. `regions` says which loops are optimized together, and `nest` runs
//! the passes on each such group.

mod dump;
mod nest;
mod offloaded;
mod planning;
mod regions;
pub mod space;
#[cfg(test)]
mod tests;
pub mod tune;
mod user_plan;
pub mod user_steps;

use codegen::gpu;
use frontend::Frontend;
use ir::{Reason, Semantics};
use opt::polyhedra::Budget;
use planner::Goal;

use crate::user_steps::StepLists;
pub use dump::{Dump, Stage};
pub use nest::Analysed;
pub use planning::{Optimized, Unchanged};
pub use regions::{Region, run};
pub use user_steps::Schedule;

#[derive(Clone)]
pub struct Settings {
    pub goal: Goal,
    /// Why all loops of the file stay as they were written, if they do.
    pub obstacle: Option<Reason>,
    pub semantics: Semantics,
    /// Whether the host compiler vectorizes plain loops itself.
    pub host_vectorizes: bool,
    /// What a GPU's kernels may do, or why this file can have none.
    pub device: Result<gpu::Settings, &'static str>,
    pub function: Option<String>,
    pub dump: Option<Stage>,
    /// Whether loops that are sure to stay as they are must be analysed too, for the report.
    pub explains: bool,
    /// Whether code is to be generated, and not only a report.
    pub emits: bool,
    pub step_lists: StepLists,
    pub budget: Budget,
}

/// A file and the settings to optimize it under.
#[derive(Clone, Copy)]
struct Pipeline<'a> {
    frontend: &'a dyn Frontend,
    settings: &'a Settings,
}

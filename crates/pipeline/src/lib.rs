//! The flow from a parsed file to optimized nests. `regions` says which loops go together, and `nest` takes each
//! through the stages.

mod dump;
mod nest;
mod offloaded;
mod planning;
mod regions;
pub mod space;
pub mod steer;
mod steered;
#[cfg(test)]
mod tests;
pub mod tune;

use codegen::gpu::{self};
use ir::{Reason, Semantics};
use opt::polyhedra::Budget;
use planner::Goal;

use crate::steer::Directives;
pub use dump::{Dump, Stage};
pub use nest::Analysed;
pub use planning::{Optimized, Unchanged};
pub use regions::{Region, run};
pub use steer::Schedule;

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
    pub directives: Directives,
    pub budget: Budget,
}

impl Settings {
    /// Whether a search may read past the element that it finds, within the same page.
    fn reads_ahead(&self) -> bool {
        self.goal.target == machine::Target::Cpu && !self.semantics.detects_overreads
    }
}

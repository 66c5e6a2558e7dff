//! The flow from a parsed file to optimized nests. `regions` says which loops go together, and `nest` takes each
//! through the stages.

mod nest;
mod offloaded;
mod regions;
mod steered;

use crate::ir::Reason;
use crate::options::Stage;
use crate::plan::Goal;
use crate::polyhedra::Budget;
use crate::steer::Directives;
use crate::target::gpu::{self};
pub use nest::{Analysed, Dump, Optimized, Unchanged};
pub use regions::{Region, run};

#[derive(Clone)]
pub struct Settings {
    pub goal: Goal,
    /// Why all loops of the file stay as they were written, if they do.
    pub obstacle: Option<Reason>,
    pub signed_overflow_wraps: bool,
    pub sanitizes_threads: bool,
    pub reassociate: bool,
    /// Whether the host compiler vectorizes plain loops itself.
    pub host_vectorizes: bool,
    /// Whether a search may read past the element that it finds, within the same page.
    pub reads_ahead: bool,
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

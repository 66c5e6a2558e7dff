//! Joins the host compiler to the optimizer, once for each way of using it.

mod compare;
mod configuration;
mod containment;
mod describe;
mod device;
mod edits;
mod generate;
mod host;
mod launch;
mod preprocessed;
mod probes;
mod profile;
mod roofs;
mod run;
mod simulate;
mod source;
mod steering;
mod survey;
mod tune;
mod tuning;

use std::panic::AssertUnwindSafe;

use frontend_c::{Dialect, Preprocessed};
use pipeline::Region;
use report::error::{Error, Result, panic_message};

use crate::toolchain::CommandLine;
pub use compare::compare;
pub use describe::Listing;
use edits::{Edit, edited, nested, wrapping};
use generate::{Rewrite, Surroundings, generate};
use host::settings;
pub use launch::{Said, launch};
pub use profile::Trial;
pub use roofs::own_roofs;
pub use simulate::{Experiment, is_length};
pub use source::{Optimized, explain_file, optimize, optimize_file, rewrite_file};
pub use steering::require_loops;
pub use survey::{Survey, Surveyed};
pub use tune::{HotNest, Progress, Request, Tuned, tune};

/// Parsers recurse as deeply as the source nests. Only the pages that are touched take memory.
const STACK_BYTES: usize = 512 << 20;

/// Runs the optimizer on a stack of its own, and turns a panic into an error.
fn isolated<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        thread.map_err(|error| Error::Internal(error.to_string()))?.join().map_err(from_panic)?
    })
}

/// Turns a panic into an error, on this thread.
fn caught<T>(work: impl FnOnce() -> T) -> Result<T> {
    std::panic::catch_unwind(AssertUnwindSafe(work)).map_err(from_panic)
}

fn from_panic(panic: Box<dyn std::any::Any + Send>) -> Error {
    Error::Internal(panic_message(&*panic))
}

fn dialect(line: &CommandLine, has_openmp: bool) -> Dialect {
    Dialect { has_openmp, has_dynamic_rounding: line.has_dynamic_rounding() }
}

fn dumps(regions: &[Region], source: &Preprocessed) -> String {
    let dump = |region: &Region| {
        let (line, dump) = (source.line(region.at()), &region.outcome.as_ref().ok()?.dump);
        (!dump.is_empty()).then(|| format!("{line}:\n{dump}"))
    };
    regions.iter().filter_map(dump).collect()
}

//! Puts optimized nests into a file of C: the user's own, or the preprocessor's output.

mod configuration;
pub mod containment;
mod edits;
mod generate;
pub mod kernels;
pub mod preprocessed;
mod source;
pub mod user_steps;

use frontend_c::Preprocessed;
use pipeline::Region;

use edits::{Edit, edited, nested, wrapping};
pub use generate::{Rewrite, Surroundings, generate};
pub use source::{Optimized, explain_file, optimize, optimize_file, rewrite_file};

/// The IR that `--dump` asked for.
pub fn dumps(regions: &[Region], source: &Preprocessed) -> String {
    let dump = |region: &Region| {
        let (line, dump) = (source.line(region.at()), &region.outcome.as_ref().ok()?.dump);
        (!dump.is_empty()).then(|| format!("{line}:\n{dump}"))
    };
    regions.iter().filter_map(dump).collect()
}

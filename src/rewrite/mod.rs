//! Puts optimized nests into a file of C: the user's own, or the preprocessor's output.

mod configuration;
pub mod containment;
mod edits;
mod generate;
mod kernels;
mod line_table;
mod patched;
mod preprocessed;
mod source;
pub mod user_steps;

pub use edits::Wrap;
use edits::{Edit, edited, nested};
pub use generate::{Code, Rewrite};
pub use source::{Optimized, explain_file, optimize, optimize_file, rewrite};

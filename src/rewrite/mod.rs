//! Puts optimized nests into a file of C: the user's own, or the preprocessor's output.

mod configuration;
pub mod containment;
mod edits;
mod generate;
mod kernels;
pub mod preprocessed;
mod source;
pub mod user_steps;

use edits::{Edit, edited, nested, wrapping};
pub use generate::{Generated, Rewrite, Surroundings, generate};
pub use source::{Optimized, explain_file, optimize, optimize_file, rewrite};

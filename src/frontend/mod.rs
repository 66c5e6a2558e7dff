//! From the host preprocessor's output to the IR. Only this folder names the rucc crates.
//!
//! The tokens that we parse are the host's own, so macros mean to us just what they mean to it.

mod align;
mod casts;
mod constants;
mod declarations;
mod directives;
mod elements;
mod exits;
mod expression;
mod frequency;
mod inline;
mod jumps;
mod library;
mod liveness;
mod loops;
mod mentions;
mod place;
mod pointers;
mod pragmas;
mod preprocessed;
mod roles;
mod rotation;
mod sites;
mod structs;
mod syntax;
mod translate;
mod types;

pub use align::Aligner;
pub use preprocessed::{Macros, Preprocessed};
pub use sites::Site;
pub use syntax::Unit;

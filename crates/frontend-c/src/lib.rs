//! From the host preprocessor's output to the IR. Only this crate uses the rucc crates.
//!
//! The tokens that we parse are the host's own, so macros mean to us just what they mean to it.

mod align;
mod attributes;
mod boundary;
mod buffers;
mod builtins;
mod calls;
mod casts;
mod clauses;
mod constants;
mod declarations;
mod disputed;
mod elements;
mod expression;
mod frequency;
mod function;
mod index;
mod indirect;
mod inline;
mod jumps;
mod library;
mod limits;
mod liveness;
mod loops;
mod lvalue;
mod mentions;
mod objects;
mod openmp;
mod pointers;
mod pragma_scopes;
mod pragmas;
mod preprocessed;
mod probes;
mod program;
mod purity;
mod rotation;
mod sites;
mod structs;
mod syntax;
mod translate;
mod types;
mod underline;
mod unknown;

use frontend::Site;

pub use align::Aligner;
pub use preprocessed::{Macros, Preprocessed};
pub use syntax::{Dialect, Unit};

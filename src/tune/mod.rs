//! Steps that were chosen by measuring: the file that keeps them, and their way back into a build.

mod file;
mod key;
mod replay;
mod stored;
#[cfg(test)]
mod tests;

pub use file::{FILE_NAME, TuningFile};
pub use key::target;
pub use replay::{Misfit, replay};
pub use stored::{Scope, Stored};

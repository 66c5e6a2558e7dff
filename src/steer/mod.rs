//! The user's own steps, from `#pragma loopwright` and `--schedule`.
//!
//! They speak of the nest as it was written, and only the schedule that they end in must be legal. One that is not
//! is refused with two iterations that show why, and with a change that would make it legal if one can be found.

mod directive;
mod distances;
mod draft;
mod names;
mod rejection;
mod remedy;

pub use directive::{Directive, Directives, Excerpt, Origin};
pub use distances::stages;
pub use draft::{Draft, Fault};
pub use names::Names;
pub use rejection::Rejection;

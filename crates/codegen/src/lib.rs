//! From the vector IR, or for VMIPS the loop tree, to text.

mod c;
pub mod cpu;
mod expression;
pub mod gpu;
mod inputs;
pub mod links;
mod names;
pub mod vmips;

pub use inputs::{in_users_terms, place};
pub use names::identifiers;

//! From the loop tree to text.

mod c;
pub mod cpu;

pub use c::identifiers;

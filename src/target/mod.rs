//! From the loop tree to text.

mod c;
pub mod cpu;

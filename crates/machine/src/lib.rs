//! Descriptions of the machines that we generate code for.

pub mod blocking;
pub mod costs;
mod cpu;
pub mod occupancy;
pub mod roofline;
mod target;
pub mod vmips;

pub use cpu::{CACHE_LINE, Cpu, InstructionSet};
pub use target::{Block, Target};

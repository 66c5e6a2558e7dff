//! A GPU like NVIDIA's Fermi: a reader of PTX, and a simulator that runs it in warps.
//!
//! `arithmetic` says what one thread computes, `branches` which threads of a warp run, and `execute` joins the
//! two. `multiprocessor` and `hierarchy` say when that happens, and `gpu` deals out the blocks.

mod arguments;
mod arithmetic;
mod branches;
mod cache;
mod execute;
mod floating;
mod flow;
mod gpu;
mod hierarchy;
mod instruction;
mod memory;
mod multiprocessor;
mod parse;
mod program;
mod run;
mod settings;
#[cfg(test)]
mod tests;

pub use arguments::Arguments;
pub use gpu::{Gpu, Launch};
pub use memory::LARGEST;
pub use parse::Module;
pub use program::Kernel;
pub use run::{BranchEvent, Run, Stall, Tally};
pub use settings::{Settings, Shape};

//! From a schedule to one tree of plain loops, with the parallel, vector and jammed ones marked.

mod buffers;
mod data;
mod grid_tiles;
mod promotion;
mod runs;
mod scan;
mod store_flags;
mod tree;
mod unswitch;

pub use scan::lower;
pub use tree::{Buffer, Code, Loop, Program, Promoted, Stamp};

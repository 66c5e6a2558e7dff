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

use ir::Nest;

use crate::transform::{Marks, Schedule};
pub use scan::lower;
pub use tree::{Buffer, Code, Loop, Program, Promoted, Stamp};

/// Whether [`lower`] may fail for any other reason than the solver's budget, or the vectorizer may decline a step.
pub fn may_refuse(nest: &Nest, schedule: &Schedule) -> bool {
    let is_marked = |marks: &Marks| marks.pipelined || marks.skimmed || marks.is_blocked();
    nest.loops().any(ir::Loop::is_irregular)
        || schedule.headers.values().any(|header| is_marked(&header.marks))
}

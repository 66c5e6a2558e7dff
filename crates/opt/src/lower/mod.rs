//! From a schedule to one tree of plain loops, with the parallel, vector and jammed ones marked.

mod buffers;
mod data;
mod grid_tiles;
mod packing;
mod promotion;
mod runs;
mod scan;
mod store_flags;
mod tree;
mod unswitch;

use ir::Nest;
use isl;

use crate::dependence::Analysis;
use crate::polyhedra::Solver;
use crate::transform::{Marks, Schedule};
pub use tree::{Buffer, Code, Loop, Program, Promoted, Stamp};

/// Whether [`lower`] may fail for any other reason than the solver's budget, or the vectorizer may decline a step.
pub fn may_refuse(nest: &Nest, schedule: &Schedule) -> bool {
    let is_marked = |marks: &Marks| marks.pipelined || marks.skimmed || marks.is_blocked();
    nest.loops().any(ir::Loop::is_irregular)
        || schedule.headers.values().any(|header| is_marked(&header.marks))
}

/// `schedule` has passed the checker.
pub fn lower(nest: &Nest, analysis: &Analysis, schedule: &Schedule, solver: &Solver) -> isl::Result<Program> {
    scan::Scanner::new(nest.clone(), analysis, schedule, solver)?.run()
}

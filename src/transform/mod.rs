//! Schedules, the steps that change them, and the checker that has the last word.
//!
//! A step checks only that it makes sense where it is applied. Whether the result keeps the
//! program's meaning is for [`check`] alone to say.

mod affine;
mod annotate;
mod distribute;
mod fuse;
mod interchange;
mod legality;
mod pack;
mod parse;
mod schedule;
mod skew;
mod split;
mod step;
mod storage;
#[cfg(test)]
mod tests;
mod tile;

pub use legality::{Violation, carries, check, shared_reductions};
pub use pack::{Dimension, Operand, Site};
pub use parse::{ParseError, parse_steps, show_steps};
pub use schedule::{Header, Leaf, LoopId, Marks, Schedule, Tree, leaves};
pub use step::{Context, LoopName, Step, StepError, Sum};
pub use storage::{Cell, Storage, storage};

//! Loop fusion, of two loops in one body.
//!
//! ```text
//! for i: S1; for j: S2   becomes   for i { S1; S2 }
//! ```

use super::schedule::place;
use super::step::{Result, require};
use super::{LoopId, Schedule, Tree};

/// The fused loop is `first`, in the place of `second`. Each statement keeps the range that it had.
pub fn fuse(schedule: &mut Schedule, first: LoopId, second: LoopId) -> Result {
    let siblings = schedule.inside(schedule.parent(first));
    let follows = siblings[place(siblings, first) + 1..].iter().any(|tree| tree.as_loop() == Some(second));
    require(follows, "the second loop must come later in the same body as the first")?;
    let body = schedule.inside(second).to_vec();
    let inside = |&id: &LoopId| schedule.around(id).contains(&second);
    let mut clashing = schedule.loops();
    clashing.retain(|id| schedule.headers[*id].name == schedule.headers[first].name && inside(id));
    // No two loops around one statement share a name.
    for id in clashing {
        schedule.headers[id].name = schedule.headers[second].name.clone();
    }
    let fused = Tree::Loop(first, [schedule.inside(first), &body].concat());
    schedule.replace(first, vec![]);
    schedule.replace(second, vec![fused]);
    Ok(())
}

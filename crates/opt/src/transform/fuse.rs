//! Fusion of two loops of one body.

use super::schedule::place;
use super::step::{Result, require};
use super::{LoopId, Schedule, Tree};

/// The fused loop is `first`, in the place of `second`. Each statement keeps the range that it had.
pub fn fuse(schedule: &mut Schedule, first: LoopId, second: LoopId) -> Result {
    let siblings = schedule.inside(schedule.parent(first));
    let follows = siblings[place(siblings, first) + 1..].iter().any(|tree| tree.as_loop() == Some(second));
    require(follows, "the second loop must come later in the same body as the first")?;
    let body = schedule.inside(second).to_vec();
    let inner_names: Vec<_> = schedule
        .placed_leaves()
        .into_iter()
        .flat_map(|(path, _)| path.into_iter().skip_while(|&id| id != second).skip(1))
        .filter(|&id| schedule.headers[id].name == schedule.headers[first].name)
        .collect();
    // No two loops around one statement share a name.
    for id in inner_names {
        schedule.headers[id].name = schedule.headers[second].name.clone();
    }
    let fused = Tree::Loop(first, [schedule.inside(first), &body].concat());
    schedule.replace(first, vec![]);
    schedule.replace(second, vec![fused]);
    Ok(())
}

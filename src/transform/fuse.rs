//! Fusion of two adjacent loops.

use super::schedule::place;
use super::step::{Result, require};
use super::{LoopId, Schedule, Tree};

/// The fused loop is `first`. Each statement keeps the range that it had.
pub fn fuse(schedule: &mut Schedule, first: LoopId, second: LoopId) -> Result {
    let siblings = schedule.inside(schedule.parent(first));
    let next = siblings.get(place(siblings, first) + 1).and_then(Tree::as_loop);
    require(next == Some(second), "the second loop must directly follow the first")?;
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
    schedule.replace(second, vec![]);
    schedule.inside_mut(first).extend(body);
    Ok(())
}

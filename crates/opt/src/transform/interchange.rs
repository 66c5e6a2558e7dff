//! Loop interchange, of two loops in one perfect nest.
//!
//! ```text
//! for i { for j: S }   becomes   for j { for i: S }
//! ```

use super::schedule::place;
use super::step::{Result, require};
use super::{LoopId, Schedule, Tree};

pub fn interchange(schedule: &mut Schedule, a: LoopId, b: LoopId) -> Result {
    let (outer, inner) = if schedule.depth(a) < schedule.depth(b) { (a, b) } else { (b, a) };
    require(outer != inner && schedule.band(outer).contains(&inner), "the loops are not perfectly nested")?;
    let (high, low) = (schedule.depth(outer), schedule.depth(inner));
    schedule.change_leaves(outer, &mut |leaf| leaf.rows.swap(high, low));
    // The inner one first, while the path to it still stands.
    let parents = [schedule.parent(inner), schedule.parent(outer)];
    for (parent, (old, new)) in parents.into_iter().zip([(inner, outer), (outer, inner)]) {
        let siblings = schedule.inside_mut(parent);
        let index = place(siblings, old);
        if let Tree::Loop(id, _) = &mut siblings[index] {
            *id = new;
        }
    }
    Ok(())
}

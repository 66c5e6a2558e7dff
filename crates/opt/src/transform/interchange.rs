//! Loop interchange, of two loops in one perfect nest.
//!
//! ```text
//! for i { for j: S }   becomes   for j { for i: S }
//! ```

use super::step::{Result, require};
use super::{LoopId, Schedule};

pub fn interchange(schedule: &mut Schedule, a: LoopId, b: LoopId) -> Result {
    let (outer, inner) = if schedule.depth(a) < schedule.depth(b) { (a, b) } else { (b, a) };
    require(outer != inner && schedule.band(outer).contains(&inner), "the loops are not perfectly nested")?;
    let (high, low) = (schedule.depth(outer), schedule.depth(inner));
    schedule.change_leaves(outer, &mut |leaf| leaf.rows.swap(high, low));
    let (mut loops, body) = (schedule.band(outer)[..=low - high].to_vec(), schedule.inside(inner).to_vec());
    loops.swap(0, low - high);
    schedule.replace_by_nest(outer, &loops, body);
    Ok(())
}

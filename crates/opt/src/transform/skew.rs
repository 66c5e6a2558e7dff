//! Skewing, reversal and shifting: the steps that renumber a loop's iterations.
//!
//! ```text
//! for i, j: S(i, j)   skew(j, i, 1)   for i, j: S(i, j - i)
//! ```

use super::step::{Result, require};
use super::{LoopId, Schedule};

/// `inner` becomes `inner + factor * outer`. Within a perfect nest `outer` may also be the deeper one,
/// which turns `inner` into a wavefront.
pub fn skew(schedule: &mut Schedule, inner: LoopId, outer: LoopId, factor: i64) -> Result {
    let related = schedule.around(inner).contains(&outer) || schedule.band(inner)[1..].contains(&outer);
    require(related, "one loop must be inside the other")?;
    let (changed, added) = (schedule.depth(inner), schedule.depth(outer));
    schedule.change_leaves(inner, &mut |leaf| {
        leaf.rows[changed] = leaf.rows[added].clone() * factor + &leaf.rows[changed]
    });
    Ok(())
}

pub fn reverse(schedule: &mut Schedule, id: LoopId) -> Result {
    let depth = schedule.depth(id);
    schedule.change_leaves(id, &mut |leaf| leaf.rows[depth] = -leaf.rows[depth].clone());
    Ok(())
}

pub fn shift(schedule: &mut Schedule, statement: &str, id: LoopId, by: i64) -> Result {
    schedule.require_inside(statement, id)?;
    let depth = schedule.depth(id);
    schedule.change_leaves(id, &mut |leaf| {
        if leaf.belongs_to(statement) {
            leaf.rows[depth] = leaf.rows[depth].clone() + by;
        }
    });
    Ok(())
}

//! Parallelization, pipelining, vectorization, unrolling and unroll-and-jam. They only mark a loop for the back end.
//!
//! ```text
//! for i { for j: S(i, j) }   jam(i, 2)   for i by 2 { for j { S(i, j); S(i + 1, j) } }
//! ```

use super::step::{Result, require};
use super::{LoopId, Schedule, StepError, Tree};

pub fn parallel(schedule: &mut Schedule, id: LoopId) -> Result {
    schedule.headers[id].marks.parallel = true;
    Ok(())
}

pub fn pipeline(schedule: &mut Schedule, id: LoopId) -> Result {
    let last = schedule.inside(id).iter().rev().find_map(Tree::as_loop);
    let inner = last.ok_or(StepError::Misplaced("the loop must hold another"))?;
    schedule.headers[inner].marks.pipelined = true;
    parallel(schedule, id)
}

pub fn vectorize(schedule: &mut Schedule, id: LoopId, vectors: usize) -> Result {
    require(vectors > 0, "a count must be positive")?;
    schedule.headers[id].marks.vectors = Some(vectors);
    Ok(())
}

pub fn jam(schedule: &mut Schedule, id: LoopId, count: usize) -> Result {
    require(count > 0, "a count must be positive")?;
    schedule.headers[id].marks.jam = Some(count);
    Ok(())
}

pub fn unroll(schedule: &mut Schedule, id: LoopId, count: usize) -> Result {
    require(count > 0, "a count must be positive")?;
    schedule.headers[id].marks.unroll = Some(count);
    Ok(())
}

pub fn skim(schedule: &mut Schedule, id: LoopId) -> Result {
    schedule.headers[id].marks.skimmed = true;
    Ok(())
}

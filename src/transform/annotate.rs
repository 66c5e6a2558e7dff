//! The steps that say how a loop is run: on threads, in lanes, jammed or unrolled.

use super::step::{Result, require};
use super::{LoopId, Schedule};

pub fn parallel(schedule: &mut Schedule, id: LoopId) -> Result {
    schedule.headers[id].marks.parallel = true;
    Ok(())
}

pub fn pipeline(schedule: &mut Schedule, id: LoopId) -> Result {
    let band = schedule.band(id);
    require(band.len() > 1, "the loop must hold one loop and nothing else")?;
    schedule.headers[band[1]].marks.pipelined = true;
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

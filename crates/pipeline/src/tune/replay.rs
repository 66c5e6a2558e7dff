//! Applies the steps of a tuning file, or the tuner's own. The checker will say whether they are legal.

use opt::transform::{Context, Schedule, Step, excess};
use planner::Plan;

/// A step that cannot be taken.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{step}: {cause}")]
pub struct Misfit {
    step: String,
    cause: String,
}

pub fn replay(steps: &[Step], context: Context) -> Result<Plan, Misfit> {
    let mut schedule = Schedule::original(context.nest, context.statements);
    for (taken, step) in steps.iter().enumerate() {
        let misfit = |cause: String| Misfit { step: step.to_string(), cause };
        schedule.apply(step, context).map_err(|error| misfit(error.to_string()))?;
        excess(&schedule, taken + 1, context).map_or(Ok(()), |excess| Err(misfit(excess)))?;
    }
    Ok(Plan { schedule, steps: steps.to_vec() })
}

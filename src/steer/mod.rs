//! The user's own steps, from `#pragma loopwright` and `--schedule`.
//!
//! They speak of the nest as it was written, and only the schedule that they end in must be legal. One that is not
//! is refused with two iterations that show why, and with a change that would make it legal if one can be found.

mod directive;
mod distances;
mod draft;
mod names;
mod rejection;
mod remedy;
#[cfg(test)]
mod tests;

pub use directive::{Directive, Directives, Excerpt, Origin};
pub use distances::stages;
pub use draft::Draft;
use draft::Fault;
pub use names::Names;
pub use rejection::Rejection;

use crate::transform::{Clearing, Step, StepError};

/// A list that was refused.
pub enum Failure {
    /// The step at this place names something that a loop after the nest might have.
    Wanting(usize, Rejection),
    Final(Rejection),
}

/// The nest before each step and after the last, where its schedule is legal.
pub fn follow<'a>(start: Draft<'a>, directive: &Directive) -> Result<Vec<Draft<'a>>, Failure> {
    let is_legal = |drafts: &[Draft]| drafts[drafts.len() - 1].check(None);
    let drafts = take_each(start.clone(), directive)?;
    let Err(violation) = is_legal(&drafts) else { return Ok(drafts) };
    let has_set_aside = drafts[drafts.len() - 1].schedule.headers.values().any(|it| it.set_aside);
    let sunk = has_set_aside.then(|| take_each(start.with(Clearing::Sink), directive).ok()).flatten();
    sunk.filter(|it| is_legal(it).is_ok())
        .ok_or_else(|| Failure::Final(Rejection::illegal(&violation, &drafts, directive)))
}

fn take_each<'a>(start: Draft<'a>, directive: &Directive) -> Result<Vec<Draft<'a>>, Failure> {
    let mut drafts = vec![start];
    for (place, step) in directive.steps.iter().enumerate() {
        let next = drafts[place].then([step]).map_err(|fault| {
            let rejection = Rejection::misplaced(&fault, &drafts[place], directive);
            match (fault, step) {
                (Fault::Step(StepError::Unknown(..)), _)
                | (Fault::Step(StepError::Misplaced(_)), Step::Fuse(..)) => {
                    Failure::Wanting(place, rejection)
                }
                _ => Failure::Final(rejection),
            }
        })?;
        drafts.push(next);
    }
    Ok(drafts)
}

//! The user's own steps, from `#pragma loopwright` and `--schedule`.
//!
//! They speak of the nest as it was written, and only the schedule that they end in must be legal. One that is not
//! is refused with two iterations that show why, and with a change that would make it legal if one can be found.

mod directive;
mod distances;
mod draft;
mod names;
mod option;
mod rejection;
mod remedy;
#[cfg(test)]
mod tests;

use opt::transform::{Clearing, Step, StepError};

pub use directive::{Directive, Directives, Excerpt, Origin};
pub use distances::stages;
pub use draft::Draft;
use draft::Fault;
pub use names::Names;
pub use option::Schedule;
pub use rejection::Rejection;

/// A list that was refused.
pub enum Failure {
    /// The step at this place names something that a loop after the nest might have.
    Wanting(usize, Rejection),
    Final(Rejection),
}

/// The nest before each step and after the last, where its schedule is legal.
pub fn follow<'a>(start: Draft<'a>, directive: &Directive) -> Result<Vec<Draft<'a>>, Failure> {
    let is_legal = |drafts: &[Draft]| drafts[drafts.len() - 1].check();
    let drafts = take_each(start.clone(), directive)?;
    let Err(violation) = is_legal(&drafts) else { return Ok(drafts) };
    let has_set_aside = drafts[drafts.len() - 1].schedule.headers.values().any(|it| it.set_aside);
    let mut failures = vec![(violation, drafts)];
    if has_set_aside && let Ok(sunk) = take_each(start.with(Clearing::Sink), directive) {
        let Err(violation) = is_legal(&sunk) else { return Ok(sunk) };
        failures.insert(0, (violation, sunk));
    }
    // The way that got further says more, and of two that got as far the plainer does.
    let furthest = failures.iter().max_by_key(|(violation, drafts)| rejection::blame(violation, drafts));
    let (violation, drafts) = furthest.expect("the first way failed");
    Err(Failure::Final(Rejection::illegal(violation, drafts, directive)))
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

//! The user's own steps, from `#pragma loopwright` and `--schedule`.
//!
//! Steps name the loops as they were written, and only the final schedule must be legal. An illegal one is refused
//! with a witness, two iterations that it would reorder, and if possible with a change that makes it legal.

mod distances;
mod list;
mod names;
mod option;
mod rejection;
mod remedy;
mod snapshot;
#[cfg(test)]
mod tests;

use opt::transform::Perfecting;

pub use distances::step_distances;
pub use list::{Excerpt, StepList, StepLists, StepSource, promise};
pub use names::{Names, statement_at, statement_name};
pub use option::Schedule;
pub use rejection::{Rejection, show_values, verbs};
pub use snapshot::Snapshot;

/// Applies a list, and checks the final schedule. Gives the nest before each step and after the last.
pub fn follow<'a>(start: Snapshot<'a>, list: &StepList) -> Result<Vec<Snapshot<'a>>, Rejection> {
    let is_legal = |history: &[Snapshot]| history[history.len() - 1].check();
    let history = take_each(start.clone(), list)?;
    let Err(violation) = is_legal(&history) else { return Ok(history) };
    let has_set_aside = history[history.len() - 1].schedule.headers.values().any(|header| header.set_aside);
    let mut failures = vec![(violation, history)];
    if has_set_aside && let Ok(sunk) = take_each(start.with(Perfecting::Sink), list) {
        let Err(violation) = is_legal(&sunk) else { return Ok(sunk) };
        failures.insert(0, (violation, sunk));
    }
    // Report the attempt that got further, or on a tie the one by distribution.
    let furthest = failures.iter().max_by_key(|(violation, history)| rejection::blame(violation, history));
    let (violation, history) = furthest.expect("the first way failed");
    Err(Rejection::illegal(violation, history, list))
}

fn take_each<'a>(start: Snapshot<'a>, list: &StepList) -> Result<Vec<Snapshot<'a>>, Rejection> {
    let mut history = vec![start];
    for (place, step) in list.steps.iter().enumerate() {
        let last = &history[place];
        history.push(last.then([step]).map_err(|fault| Rejection::misplaced(&fault, last, list))?);
    }
    Ok(history)
}

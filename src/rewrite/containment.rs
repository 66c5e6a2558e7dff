//! A nest whose code cannot be generated or compiled costs that nest, and not its file.

use frontend_c::Preprocessed;
use ir::{Reason, Refusal};
use pipeline::Region;
use report::error::{Error, Result};

use super::Rewrite;
use crate::isolation::caught;

/// Each may run the compiler. Past these, the nests that are still in doubt stay as they were written.
const MOST_ATTEMPTS: usize = 32;

pub struct Survivors<'a, T> {
    /// What was built with those that are `kept`.
    pub built: T,
    pub kept: Vec<Rewrite<'a>>,
    pub failed: Vec<(Rewrite<'a>, Error)>,
}

/// Builds with all the rewrites, or else with those that halving finds to be sound. Fails if it cannot build with none.
pub fn contained<'a, T>(
    rewrites: &[Rewrite<'a>],
    build: impl Fn(&[Rewrite<'a>]) -> Result<T>,
) -> Result<Survivors<'a, T>> {
    let build = |rewrites: &[Rewrite<'a>]| caught(|| build(rewrites))?;
    let first_error = match build(rewrites) {
        Ok(built) => return Ok(Survivors { built, kept: rewrites.to_vec(), failed: vec![] }),
        Err(error) => error,
    };
    if build(&[]).is_err() {
        return Err(first_error);
    }
    let (mut sound, mut failed, mut attempts) = (Vec::new(), Vec::new(), 0);
    let mut suspects = vec![(rewrites, Some(first_error))];
    while let Some((group, known)) = suspects.pop() {
        attempts += usize::from(known.is_none());
        match known.map_or_else(|| build(group).map(drop), Err) {
            Ok(()) => sound.extend_from_slice(group),
            Err(error) if group.len() == 1 || attempts >= MOST_ATTEMPTS => failed.push((group[0], error)),
            Err(_) => {
                let (earlier, later) = group.split_at(group.len() / 2);
                suspects.extend([(later, None), (earlier, None)]);
            }
        }
    }
    Ok(Survivors { built: build(&sound)?, kept: sound, failed })
}

pub fn failure(source: &Preprocessed, region: &Region, why: &str) -> String {
    format!("{}: the loop stays as it is: {why}", source.line(region.at()))
}

/// A warning for each nest that the optimizer itself failed on.
pub fn internal_errors(source: &Preprocessed, regions: &[Region]) -> Vec<String> {
    let has_failed =
        |region: &&Region| matches!(region.outcome, Err(Refusal { reason: Reason::Internal(_), .. }));
    regions.iter().filter(has_failed).map(|region| failure(source, region, &region.why_not())).collect()
}

//! Times all nests as they were written, in one build and whatever the budget. Those that the planner has made slower
//! are turned off, and so are those that take too little time to repay their code.

use std::time::Duration;

use itertools::Itertools;
use pipeline::tune::{Choice, Timing, Verdict, duel};
use report::error::{Error, Result};

use super::runner::Measured;
use super::session::Session;
use super::tunable::Source;
use crate::program::Build;

/// As written, the cold nests together take at most this share of the optimized run.
const COLD_SHARE: f64 = 0.01;
/// Under this share of the run, a nest's loss is lost in the noise.
const LEAST_SHARE: f64 = 0.002;

/// Each list has an entry for each tunable nest.
pub struct AsWritten {
    pub times: Vec<Duration>,
    /// Where the nest was clearly faster than with the planner's steps.
    pub wins: Vec<Option<Verdict>>,
    /// The number that were newly saved as `off` for being cold.
    pub cold: usize,
}

impl Session<'_> {
    /// `planned` is a run with the planner's steps. None if that build misbehaves, which the search then reports.
    pub(super) fn try_as_written(
        &mut self,
        sources: &[Source],
        planned: &Measured,
        hottest: usize,
    ) -> Result<Option<AsWritten>> {
        (self.progress)("timing the nests as they were written");
        let Ok(build) = self.builder.as_written(&self.runner.probed, sources) else { return Ok(None) };
        let Ok(written) = self.runner.measure(&build, self.limit_after(planned.whole))? else {
            return Ok(None);
        };
        let Ok(apart) = self.runner.measure_all(&build)? else { return Ok(None) };
        let tunables = self.builder.tunables;

        let weight = |nth: &usize| written.nests[*nth].max(apart.nests[*nth]);
        let mut room = planned.whole.mul_f64(COLD_SHARE);
        let fits = |nth: &usize| room.checked_sub(weight(nth)).map(|left| room = left).is_some();
        let cold = (0..tunables.len())
            .filter(|&nth| nth != hottest)
            .sorted_by_key(weight)
            .take_while(fits)
            .collect_vec();
        let mut found = AsWritten { times: written.nests.clone(), wins: vec![None; tunables.len()], cold: 0 };
        let mut turns = Vec::new();
        for (nth, tunable) in tunables.iter().enumerate().filter(|(_, tunable)| tunable.may_cost_code()) {
            let stored = tunable.source.store.stored(&tunable.key)?;
            // A source that is built twice has one entry for both.
            if tunables.iter().positions(|twin| twin.key == tunable.key).all(|twin| cold.contains(&twin)) {
                if stored.is_none() {
                    self.save(nth, &Choice::OFF, "too little of the run to repay its code")?;
                    found.cold += 1;
                }
                continue;
            }
            let is_off = stored == Some(Choice::OFF);
            if !tunable.is_rewritten()
                || planned.nests[nth].max(written.nests[nth]) < planned.whole.mul_f64(LEAST_SHARE)
            {
                continue;
            }
            found.wins[nth] = self.duel(&build, &mut turns, nth, 0)?;
            match found.wins[nth] {
                Some(verdict) if matches!(stored, None | Some(Choice::Planner)) => {
                    self.save(nth, &Choice::OFF, &verdict.to_string())?
                }
                None if is_off && self.duel(&build, &mut turns, nth, 1)?.is_some() => {
                    self.save(nth, &Choice::Planner, "the planner's steps were faster than none")?;
                }
                _ => {}
            }
        }
        Ok(Some(found))
    }

    /// All nests share the `turns`, each of which is a run as written and one as planned. The `challenger` is one of those two.
    fn duel(
        &self,
        written: &Build,
        turns: &mut Vec<[Measured; 2]>,
        nth: usize,
        challenger: usize,
    ) -> Result<Option<Verdict>> {
        let mut taken = 0;
        duel(|is_reversed| {
            if taken == turns.len() {
                let mut builds = [written, &self.builder.best];
                builds.rotate_left(is_reversed.into());
                let [first, second] = builds.map(|build| self.runner.measure(build, self.runner.patience));
                let (Ok(first), Ok(second)) = (first?, second?) else { return Ok(None) };
                turns.push(if is_reversed { [second, first] } else { [first, second] });
            }
            taken += 1;
            // The two whole runs differ in the other nests too.
            let times = [challenger, 1 - challenger].map(|side| turns[taken - 1][side].nests[nth]);
            Ok::<_, Error>(Some(times.map(|nest| Timing { nest, whole: nest })))
        })
    }
}

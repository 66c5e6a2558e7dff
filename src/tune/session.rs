//! Finds the hot nests, shares out the budget among them, and serves as the search's bench for each.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use itertools::Itertools;
use opt::transform::Step;
use pipeline::Optimized;
use pipeline::tune::{Bench, Candidate, Choice, Failure, Flaw, Found, Space, Timing, Verdict, search};
use report::error::{Error, Result};
use tempfile::TempDir;

use super::HotNest;
use super::builder::{Builder, PROGRAM};
use super::runner::{Measured, Runner};
use super::tunable::Tunable;
use crate::isolation::caught;
use crate::timing::Progress;

/// Besides the hottest, a nest is tuned if it has these shares of the time in all nests and of the whole run.
const SHARE_OF_NESTS: f64 = 0.05;
const SHARE_OF_RUN: f64 = 0.01;
/// A nest that gets any of the budget gets enough for this many runs.
const LEAST_RUNS: u32 = 30;
/// A candidate is stopped after this many times what the planner's build took, and a little more.
const SLOWEST: u32 = 3;
const GRACE: Duration = Duration::from_secs(1);
/// With more builds at once, most would be variants of a choice that has since been beaten.
const MAX_BUILDS: usize = 6;

pub struct Session<'a> {
    pub builder: Builder<'a>,
    pub runner: Runner<'a>,
    pub progress: Progress<'a>,
    pub saved_in: Vec<PathBuf>,
}

impl Session<'_> {
    /// The hottest comes first.
    pub fn tune_until(&mut self, deadline: Instant) -> Result<Vec<HotNest>> {
        (self.progress)("finding the hot nests");
        let profile = self.runner.measure(&self.builder.update(|_| true)?, self.runner.patience)?;
        let Measured { whole, nests } = profile.map_err(planner_fails)?;
        let least = nests.iter().sum::<Duration>().mul_f64(SHARE_OF_NESTS).max(whole.mul_f64(SHARE_OF_RUN));
        let ran = nests.into_iter().enumerate().filter(|(_, time)| !time.is_zero());
        let mut hot = ran.sorted_by_key(|(_, time)| *time).rev().collect_vec();
        hot.truncate(hot.partition_point(|(_, time)| *time > least).max(1));

        let mut results = Vec::new();
        for (rank, &(nth, time)) in hot.iter().enumerate() {
            let (tunable, now) = (&self.builder.tunables[nth], Instant::now());
            let left = deadline.saturating_duration_since(now);
            let share = time.div_duration_f64(hot[rank..].iter().map(|(_, time)| *time).sum());
            let found = if rank == 0 || left > whole * LEAST_RUNS / 2 {
                let stored = tunable.source.store.stored(&tunable.key)?;
                let deadline = deadline.min(now + left.mul_f64(share).max(whole * LEAST_RUNS));
                Some(search(&mut NestBench::new(self, nth, deadline, whole), stored)?)
            } else {
                None
            };
            if let Some(Found { choice: choice @ Choice::Steps(_), .. }) = &found
                && rank + 1 < hot.len()
            {
                self.builder.choices[nth] = choice.clone();
                self.builder.update(|source| source.holds(tunable))?;
            }
            let share = time.div_duration_f64(whole).min(1.0);
            results.push(HotNest { name: tunable.name.clone(), share, found });
        }
        Ok(results)
    }
}

fn planner_fails(flaw: Flaw) -> Error {
    let hint = match flaw {
        Flaw::Different(_) => {
            "\nOutput can vary by itself, and --reassociate, -ffast-math and -ffp-contract=fast change the last digits."
        }
        _ => "",
    };
    Error::Refused(format!("the program cannot be tuned, since even with the planner's steps {flaw}{hint}"))
}

struct NestBench<'s, 'a> {
    session: &'s mut Session<'a>,
    nth: usize,
    tunable: &'a Tunable<'a>,
    space: Space<'a>,
    /// The schedules that were admitted, as text.
    seen: HashSet<String>,
    deadline: Instant,
    limit: Duration,
    /// The time with the planner's steps, divided by the best.
    gain: f64,
}

struct Build {
    choice: Choice,
    folder: TempDir,
}

impl<'s, 'a> NestBench<'s, 'a> {
    /// `whole` is what one run of the program takes.
    fn new(session: &'s mut Session<'a>, nth: usize, deadline: Instant, whole: Duration) -> Self {
        let tunable = &session.builder.tunables[nth];
        let (space, limit) = (Space::new(tunable.analysed), whole * SLOWEST + GRACE);
        let mut bench =
            Self { session, nth, tunable, space, seen: HashSet::new(), deadline, limit, gain: 1.0 };
        bench.admits(bench.planned());
        bench
    }

    fn planned(&self) -> &'a [Step] {
        self.tunable.analysed.optimized.as_ref().map_or(&[], Optimized::without_preamble)
    }

    fn announce(&self) {
        (self.session.progress)(&format!("{}: {:.2}x so far", self.tunable.name, self.gain));
    }
}

fn failure(choice: &Choice, flaw: Flaw) -> Failure {
    match choice {
        Choice::Planner => Failure::Fatal(planner_fails(flaw)),
        Choice::Steps(_) => Failure::Discard(choice.clone(), flaw),
    }
}

impl Bench for NestBench<'_, '_> {
    type Build = Build;

    fn around(&self, choice: &Choice) -> Vec<Candidate> {
        self.space.around(if let Choice::Steps(steps) = choice { steps } else { self.planned() })
    }

    fn admits(&mut self, steps: &[Step]) -> bool {
        let analysed = self.tunable.analysed;
        // Print and parse the steps, since a later build sees only their text.
        let Ok(Choice::Steps(steps)) = Choice::parse(&Choice::Steps(steps.to_vec()).to_string()) else {
            return false;
        };
        let Ok(plan) = analysed.replay(&steps) else { return false };
        self.seen.insert(plan.schedule.show(&analysed.nest, &analysed.analysis.statements))
            && (steps.is_empty() || caught(|| analysed.follow(&steps).is_ok()).unwrap_or(false))
    }

    fn capacity(&self) -> usize {
        std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_BUILDS))
    }

    fn build(&mut self, choices: &[Choice]) -> Vec<std::result::Result<Build, Failure>> {
        self.announce();
        let outcome = |(choice, built): (&Choice, Result<TempDir>)| match built {
            Ok(folder) => Ok(Build { choice: choice.clone(), folder }),
            Err(error @ (Error::Compiler { .. } | Error::Internal(_))) => {
                Err(failure(choice, Flaw::Unbuilt(error.gist())))
            }
            Err(error) => Err(Failure::Fatal(error)),
        };
        choices.iter().zip(self.session.builder.variants(self.nth, choices)).map(outcome).collect()
    }

    fn run(&mut self, Build { choice, folder }: &Build) -> std::result::Result<Timing, Failure> {
        self.announce();
        let runner = &self.session.runner;
        let limit = if *choice == Choice::Planner { runner.patience.max(self.limit) } else { self.limit };
        let measured = runner.measure(&folder.path().join(PROGRAM), limit).map_err(Failure::Fatal)?;
        let Measured { whole, nests } = measured.map_err(|flaw| failure(choice, flaw))?;
        Ok(Timing { nest: nests[self.nth], whole })
    }

    fn keep(&mut self, choice: &Choice, verdict: Option<Verdict>) -> Result<()> {
        let store = self.tunable.source.store;
        let result = verdict
            .map_or("nothing was faster than the planner's steps".into(), |verdict| verdict.to_string());
        store.save(&self.tunable.key, choice, &format!("Line {}: {result}.", self.tunable.line))?;
        self.session.saved_in.push(store.path.clone());
        self.gain = verdict.map_or(1.0, Verdict::gain);
        Ok(())
    }

    fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }
}

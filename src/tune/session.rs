//! Finds the hot nests, shares out the budget among them, and serves as the search's bench for each.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use itertools::Itertools;
use opt::transform::Step;
use pipeline::tune::{Bench, Candidate, Choice, Failure, Flaw, Found, Space, Timing, Verdict, search};
use pipeline::{Analysed, Optimized};
use report::error::{Error, Result};

use super::HotNest;
use super::builder::Builder;
use super::runner::{Measured, Runner};
use super::tunable::{Source, Tunable};
use crate::isolation::caught;
use crate::program;
use crate::timing::{Progress, trace};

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
    /// Times each nest under the planner's steps.
    pub fn profile(&mut self) -> Result<std::result::Result<Measured, Flaw>> {
        (self.progress)("finding the hot nests");
        let Builder { tunables, best, .. } = &self.builder;
        if tunables.iter().any(|tunable| tunable.regions[0].analysed().is_none()) {
            let marks =
                tunables.iter().map(|tunable| trace::mark(&tunable.source.planned, tunable.regions[0]));
            self.runner.watch_guards(best, &marks.collect_vec())?;
        }
        self.runner.measure(best, self.runner.patience)
    }

    /// Gives the nests that were worked on, the hottest first, and the number of cold ones that were turned off.
    pub fn tune(
        &mut self,
        sources: &[Source],
        planned: &Measured,
        budget: Duration,
    ) -> Result<(Vec<HotNest>, usize)> {
        let (whole, nests) = (planned.whole, &planned.nests);
        let least = nests.iter().sum::<Duration>().mul_f64(SHARE_OF_NESTS).max(whole.mul_f64(SHARE_OF_RUN));
        let ranked = (0..nests.len()).sorted_by_key(|&nth| nests[nth]).rev().collect_vec();
        let hot = &ranked[..ranked.partition_point(|&nth| nests[nth] > least).max(1)];
        let written = self.try_as_written(sources, planned, hot[0])?;

        let (deadline, mut results) = (Instant::now() + budget, Vec::new());
        for (rank, &nth) in ranked.iter().enumerate() {
            let (tunable, now) = (&self.builder.tunables[nth], Instant::now());
            let (left, as_written) =
                (deadline.saturating_duration_since(now), written.as_ref().and_then(|own| own.wins[nth]));
            let has_tried =
                results.iter().flat_map(|nest: &HotNest| &nest.found).any(|found| found.tried > 0);
            let found = match tunable.regions[0].analysed() {
                _ if rank >= hot.len() && as_written.is_none() => continue,
                _ if rank >= hot.len() => Err("it has too little of the run for a search"),
                None => Err("it has no steps to vary"),
                Some(_) if has_tried && left <= whole * LEAST_RUNS / 2 => Err("the budget did not reach it"),
                Some(analysed) => {
                    let share = nests[nth].div_duration_f64(hot[rank..].iter().map(|&own| nests[own]).sum());
                    let deadline = deadline.min(now + left.mul_f64(share).max(whole * LEAST_RUNS));
                    let stored = tunable.source.store.stored(&tunable.key)?;
                    Ok(search(&mut NestBench::new(self, nth, analysed, deadline, whole), stored)?)
                }
            };
            if let Ok(Found { choice: choice @ Choice::Steps(_), .. }) = &found
                && rank + 1 < hot.len()
            {
                self.builder.choose(&self.runner.probed, nth, choice)?;
            }
            let times =
                written.as_ref().filter(|_| tunable.is_rewritten()).map(|own| [own.times[nth], nests[nth]]);
            let share = nests[nth].div_duration_f64(whole).min(1.0);
            results.push(HotNest { name: tunable.name.clone(), share, times, as_written, found });
        }
        Ok((results, written.map_or(0, |own| own.cold)))
    }

    pub(super) fn save(&mut self, nth: usize, choice: &Choice, why: &str) -> Result<()> {
        let Tunable { source: Source { store, .. }, key, line, .. } = &self.builder.tunables[nth];
        store.save(key, choice, &format!("Line {line}: {why}."))?;
        self.saved_in.push(store.path.clone());
        Ok(())
    }

    /// When to stop a run of the nests as written, if one with the planner's steps took so long.
    pub(super) fn limit_after(&self, planned: Duration) -> Duration {
        planned.max(self.runner.reference.time) * SLOWEST + GRACE
    }
}

pub fn planner_fails(flaw: Flaw) -> Error {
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
    analysed: &'a Analysed,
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
    built: program::Build,
}

impl<'s, 'a> NestBench<'s, 'a> {
    /// `whole` is what one run of the program takes.
    fn new(
        session: &'s mut Session<'a>,
        nth: usize,
        analysed: &'a Analysed,
        deadline: Instant,
        whole: Duration,
    ) -> Self {
        let tunable = &session.builder.tunables[nth];
        let (space, limit) = (Space::new(analysed), whole * SLOWEST + GRACE);
        let mut bench =
            Self { session, nth, tunable, analysed, space, seen: HashSet::new(), deadline, limit, gain: 1.0 };
        // Beside a coarse plan, the same steps alone are another choice.
        if tunable.regions[0].coarse().is_none() {
            bench.admits(bench.planned());
        }
        bench
    }

    fn planned(&self) -> &'a [Step] {
        self.analysed.optimized.as_ref().map_or(&[], Optimized::without_preamble)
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
        let analysed = self.analysed;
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
        let outcome = |(choice, built): (&Choice, Result<program::Build>)| match built {
            Ok(built) => Ok(Build { choice: choice.clone(), built }),
            Err(error @ (Error::Compiler { .. } | Error::Internal(_))) => {
                Err(failure(choice, Flaw::Unbuilt(error.gist())))
            }
            Err(error) => Err(Failure::Fatal(error)),
        };
        let Session { builder, runner, .. } = &self.session;
        choices.iter().zip(builder.variants(&runner.probed, self.nth, choices)).map(outcome).collect()
    }

    fn run(&mut self, Build { choice, built }: &Build) -> std::result::Result<Timing, Failure> {
        self.announce();
        let runner = &self.session.runner;
        let limit = if *choice == Choice::Planner { runner.patience.max(self.limit) } else { self.limit };
        let measured = runner.measure(built, limit).map_err(Failure::Fatal)?;
        let Measured { whole, nests } = measured.map_err(|flaw| failure(choice, flaw))?;
        Ok(Timing { nest: nests[self.nth], whole })
    }

    fn keep(&mut self, choice: &Choice, verdict: Option<Verdict>) -> Result<()> {
        let result = verdict
            .map_or("nothing was faster than the planner's steps".into(), |verdict| verdict.to_string());
        self.session.save(self.nth, choice, &result)?;
        self.gain = verdict.map_or(1.0, Verdict::gain);
        Ok(())
    }

    fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }
}

//! Climbs from the planner's steps to faster ones, one change at a time.
//!
//! A candidate runs once. If that looks good it duels the best so far, and then, since the luckiest of
//! many is bound to look good, the planner's steps afresh. Only then is it kept.

use std::collections::HashMap;
use std::time::Duration;

use opt::transform::Step;
use report::error::Error;

use super::candidates::Candidate;
use super::duel::{MARGIN, Timing, Verdict, duel, median};
use super::file::Choice;

/// The fewest runs in which a candidate can win. There is no use in starting on one with less time.
const RUNS_TO_WIN: u32 = 9;

/// The program and the clock, as the search for one nest sees them.
pub trait Bench {
    type Build;

    /// The candidates that lie one change away.
    fn around(&self, choice: &Choice) -> Vec<Candidate>;
    /// Whether the steps are legal, and give a schedule that was not seen before.
    fn admits(&mut self, steps: &[Step]) -> bool;
    /// How many builds can be made at once.
    fn capacity(&self) -> usize;
    fn build(&mut self, choices: &[Choice]) -> Vec<Result<Self::Build, Failure>>;
    /// Runs it, and checks its output.
    fn run(&mut self, build: &Self::Build) -> Result<Timing, Failure>;
    /// Saves a choice, with how it did against the planner's.
    fn keep(&mut self, choice: &Choice, verdict: Option<Verdict>) -> Result<(), Error>;
    fn time_left(&self) -> Duration;
}

#[derive(Debug)]
pub enum Failure {
    /// The search can go on without this choice, which is never the planner's.
    Discard(Choice, Flaw),
    Fatal(Error),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("it could not be built: {0}")]
    Unbuilt(String),
    #[error("it crashed: {0}")]
    Crashed(String),
    #[error("its result is different: {0}")]
    Different(String),
    #[error("it ran too long")]
    TooLong,
}

/// The end of a search.
#[derive(Debug)]
pub struct Found {
    pub choice: Choice,
    /// None for the planner's steps, and for stored ones that were too close to call.
    pub verdict: Option<Verdict>,
    pub tried: usize,
    pub discarded: Vec<(Choice, Flaw)>,
    /// Whether the time ran out before the candidates did.
    pub was_cut_short: bool,
}

/// `stored` is what an earlier search saved. It stays unless it is beaten.
pub fn search<B: Bench>(bench: &mut B, stored: Option<Choice>) -> Result<Found, Error> {
    let planner = match bench.build(&[Choice::Planner]).remove(0) {
        Ok(build) => build,
        Err(Failure::Fatal(error)) => return Err(error),
        Err(Failure::Discard(_, flaw)) => return Err(Error::Internal(flaw.to_string())),
    };
    let found =
        Found { choice: Choice::Planner, verdict: None, tried: 0, discarded: vec![], was_cut_short: false };
    let mut search = Search { bench, planner, best: None, found, recent: vec![], losses: HashMap::new() };
    if let Some(Choice::Steps(steps)) = stored {
        let resumed = search.resume(steps);
        search.settle(resumed)?;
    }
    search.climb()?;
    if search.best.is_none() {
        search.bench.keep(&Choice::Planner, None)?;
    }
    Ok(search.found)
}

struct Search<'a, B: Bench> {
    bench: &'a mut B,
    planner: B::Build,
    /// The build of `found.choice`, unless that is the planner's.
    best: Option<B::Build>,
    found: Found,
    /// Runs of the best, the latest last.
    recent: Vec<Timing>,
    /// How often each change has failed to gain. One that has just gained counts as less than none.
    losses: HashMap<String, i32>,
}

impl<B: Bench> Search<'_, B> {
    fn resume(&mut self, steps: Vec<Step>) -> Result<(), Failure> {
        if !self.bench.admits(&steps) {
            return Ok(());
        }
        let choice = Choice::Steps(steps);
        let build = self.bench.build(std::slice::from_ref(&choice)).remove(0)?;
        self.bench.run(&build)?;
        let verdict = race(self.bench, &build, &self.planner)?;
        if verdict.is_some() || race(self.bench, &self.planner, &build)?.is_none() {
            (self.best, self.found.choice, self.found.verdict) = (Some(build), choice, verdict);
        }
        Ok(())
    }

    fn climb(&mut self) -> Result<(), Error> {
        let mut queue = self.queue();
        loop {
            let (mut changes, mut choices) = (Vec::new(), Vec::new());
            while choices.len() < self.bench.capacity()
                && let Some(Candidate { change, steps }) = queue.next()
            {
                if self.is_out_of_time() {
                    return Ok(());
                }
                if self.bench.admits(&steps) {
                    changes.push(change);
                    choices.push(Choice::Steps(steps));
                }
            }
            if choices.is_empty() {
                return Ok(());
            }
            let (builds, before) = (self.bench.build(&choices), self.found.choice.clone());
            // The machine may have changed its pace.
            let timing = self.bench.run(self.best.as_ref().unwrap_or(&self.planner));
            let timing = self.settle(timing)?;
            self.recent.extend(timing);
            for (change, choice, build) in itertools::izip!(changes, choices, builds) {
                if self.is_out_of_time() {
                    return Ok(());
                }
                self.found.tried += 1;
                let won = build.and_then(|build| self.challenge(choice, build));
                let won = self.settle(won)? == Some(true);
                let losses = self.losses.entry(change).or_default();
                *losses = if won { -1 } else { (*losses).max(0) + 1 };
            }
            if self.found.choice != before {
                queue = self.queue();
            }
        }
    }

    fn queue(&self) -> std::vec::IntoIter<Candidate> {
        let mut candidates = self.bench.around(&self.found.choice);
        candidates.sort_by_key(|candidate| self.losses.get(&candidate.change).copied().unwrap_or(0));
        candidates.into_iter()
    }

    /// Never before the first candidate, so that even the least budget gives an answer.
    fn is_out_of_time(&mut self) -> bool {
        let needed = self.recent.last().map_or(Duration::ZERO, |timing| timing.whole * RUNS_TO_WIN);
        self.found.was_cut_short = self.found.tried > 0 && self.bench.time_left() <= needed;
        self.found.was_cut_short
    }

    /// Tells whether the candidate is now the best.
    fn challenge(&mut self, choice: Choice, build: B::Build) -> Result<bool, Failure> {
        let first = self.bench.run(&build)?;
        let usual: Vec<_> = self.recent.iter().rev().take(3).map(|timing| timing.nest).collect();
        let is_promising = usual.is_empty() || first.nest < median(&usual).mul_f64(MARGIN);
        if !is_promising || race(self.bench, &build, self.best.as_ref().unwrap_or(&self.planner))?.is_none() {
            return Ok(false);
        }
        let Some(verdict) = race(self.bench, &build, &self.planner)? else { return Ok(false) };
        self.bench.keep(&choice, Some(verdict)).map_err(Failure::Fatal)?;
        (self.best, self.found.choice, self.found.verdict) = (Some(build), choice, Some(verdict));
        self.recent = vec![Timing { nest: verdict.challenger, ..first }];
        Ok(true)
    }

    /// Records a discard. If it is of the best, which passed before, the planner's steps return.
    fn settle<T>(&mut self, outcome: Result<T, Failure>) -> Result<Option<T>, Error> {
        match outcome {
            Ok(value) => return Ok(Some(value)),
            Err(Failure::Fatal(error)) => return Err(error),
            // Something else held it up.
            Err(Failure::Discard(choice, Flaw::TooLong)) if choice == self.found.choice => {}
            Err(Failure::Discard(choice, flaw)) => {
                if choice == self.found.choice {
                    (self.best, self.found.choice, self.found.verdict) = (None, Choice::Planner, None);
                    self.recent.clear();
                    self.bench.keep(&Choice::Planner, None)?;
                }
                self.found.discarded.push((choice, flaw));
            }
        }
        Ok(None)
    }
}

/// A duel between two builds, for as long as there is time.
fn race<B: Bench>(
    bench: &mut B,
    challenger: &B::Build,
    rival: &B::Build,
) -> Result<Option<Verdict>, Failure> {
    duel(|challenger_first| {
        if bench.time_left().is_zero() {
            return Ok(None);
        }
        let order = if challenger_first { [challenger, rival] } else { [rival, challenger] };
        let [first, second] = [bench.run(order[0])?, bench.run(order[1])?];
        Ok(Some(if challenger_first { [first, second] } else { [second, first] }))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use opt::transform::LoopName;

    /// Tunes the size of a strip, on a clock that only its runs advance.
    struct Model {
        /// Milliseconds by size. The planner's size is 8.
        cost: fn(i64) -> f64,
        /// By what share a run may be slower.
        noise: f64,
        random: fastrand::Rng,
        seen: Vec<Vec<Step>>,
        kept: Vec<Choice>,
        left: Duration,
    }

    fn strip(size: i64) -> Vec<Step> {
        vec![Step::Strip(LoopName { name: "i".into(), which: None }, size)]
    }

    fn size_of(choice: &Choice) -> i64 {
        match choice {
            Choice::Steps(steps) => (1..).find(|&size| *steps == strip(size)).unwrap(),
            Choice::Planner => 8,
        }
    }

    impl Model {
        fn new(cost: fn(i64) -> f64, noise: f64, seed: u64) -> Self {
            let (random, left) = (fastrand::Rng::with_seed(seed), Duration::from_secs(1000));
            Self { cost, noise, random, seen: vec![strip(8)], kept: vec![], left }
        }
    }

    impl Bench for Model {
        type Build = i64;

        fn around(&self, choice: &Choice) -> Vec<Candidate> {
            let size = size_of(choice);
            vec![Candidate::new("half", strip((size / 2).max(1))), Candidate::new("twice", strip(size * 2))]
        }

        fn admits(&mut self, steps: &[Step]) -> bool {
            self.seen.push(steps.to_vec());
            self.seen.iter().filter(|seen| *seen == steps).count() == 1
        }

        fn capacity(&self) -> usize {
            2
        }

        fn build(&mut self, choices: &[Choice]) -> Vec<Result<i64, Failure>> {
            choices.iter().map(size_of).map(Ok).collect()
        }

        fn run(&mut self, &size: &i64) -> Result<Timing, Failure> {
            let time =
                Duration::from_secs_f64((self.cost)(size) * (1.0 + self.noise * self.random.f64()) / 1e3);
            self.left = self.left.saturating_sub(time);
            Ok(Timing { nest: time, whole: time })
        }

        fn keep(&mut self, choice: &Choice, _: Option<Verdict>) -> Result<(), Error> {
            self.kept.push(choice.clone());
            Ok(())
        }

        fn time_left(&self) -> Duration {
            self.left
        }
    }

    fn best_at_64(size: i64) -> f64 {
        100.0 + 30.0 * f64::from(size.ilog2().abs_diff(6))
    }

    #[test]
    fn it_climbs_through_noise_and_saves_each_gain() {
        for seed in 0..20 {
            let mut model = Model::new(best_at_64, 0.1, seed);
            assert_eq!(size_of(&search(&mut model, None).unwrap().choice), 64);
            assert_eq!(model.kept, [16, 32, 64].map(|size| Choice::Steps(strip(size))));
        }
    }

    #[test]
    fn noise_alone_hardly_ever_wins() {
        let wins =
            |&seed: &u64| search(&mut Model::new(|_| 100.0, 0.5, seed), None).unwrap().verdict.is_some();
        assert!((0..1000).filter(wins).count() <= 10);
    }

    #[test]
    fn it_stops_within_the_budget() {
        let mut model = Model { left: Duration::from_secs(3), ..Model::new(best_at_64, 0.0, 0) };
        let found = search(&mut model, None).unwrap();
        assert!(found.was_cut_short && size_of(&found.choice) == 16 && !model.left.is_zero(), "{found:?}");
    }

    #[test]
    fn stored_steps_stay_unless_they_are_beaten() {
        let outcome = |cost, left| {
            let mut model = Model { left: Duration::from_secs(left), ..Model::new(cost, 0.0, 0) };
            (size_of(&search(&mut model, Some(Choice::Steps(strip(64)))).unwrap().choice), model.kept)
        };
        assert_eq!(outcome(best_at_64, 1000), (64, vec![]));
        assert_eq!(outcome(|_| 100.0, 1000), (64, vec![]));
        assert_eq!(outcome(|size| if size == 8 { 50.0 } else { 100.0 }, 0), (64, vec![]));
        assert_eq!(outcome(|size| if size == 8 { 50.0 } else { 100.0 }, 1000), (8, vec![Choice::Planner]));
    }
}

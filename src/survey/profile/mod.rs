//! Runs the user's program before and after, and times each nest.
//!
//! Two more runs on one thread, one of them without the steps for lanes, tell what each kind of step gains.

mod builds;

use std::ffi::OsStr;
use std::time::{Duration, Instant};

use itertools::Itertools;
use opt::transform::Step;
use pipeline::{Optimized, Region, Settings, Unchanged};
use report::error::{Error, Result};
use report::profile::{Gain, Profile, Timing};

use super::{Nest, Purpose, SurveyedFile};
use crate::program::{Build, Checks, Program, Recipe, last_lines};
use crate::rewrite::Rewrite;
use crate::timing::probes::{Observed, Probe, Probed, Row, Total};
use crate::timing::trace;
use builds::{Version, is_for_lanes, is_for_locality, without_lanes};

/// For steady times, the fastest of so many runs counts, if they take no longer than this.
const MOST_RUNS: usize = 3;
const ENOUGH: Duration = Duration::from_secs(5);

/// How to run the program.
pub struct Workload {
    pub recipe: Recipe,
    pub checks: Checks,
    /// For each run.
    pub limit: Duration,
}

pub(super) struct Profiler<'a> {
    files: &'a [SurveyedFile<'a>],
    limit: Duration,
    purpose: Purpose,
    probed: Probed<'a>,
    /// One for each probe.
    timed: Vec<TimedNest<'a>>,
    /// The original, the optimized program, and perhaps that without lanes.
    builds: Vec<Build>,
}

/// A nest that has a probe.
struct TimedNest<'a> {
    /// Among all nests.
    index: usize,
    file: &'a SurveyedFile<'a>,
    region: &'a Region<'a>,
    without_lanes: Option<Optimized>,
}

impl<'a> Profiler<'a> {
    /// Gives each of the files' `nests` its timing. The error says why there is no profile.
    pub fn run(
        program: &'a Program,
        workload: &Workload,
        purpose: Purpose,
        files: &'a [SurveyedFile<'a>],
        nests: &mut [Nest<'a>],
    ) -> Result<(Profile, Self)> {
        files.iter().try_for_each(|file| file.source.require_optimized())?;
        let watch = |(index, nest)| TimedNest::new(index, nest, purpose == Purpose::Page);
        let timed = nests.iter().enumerate().filter_map(watch).collect_vec();
        if timed.is_empty() {
            return Err(Error::Refused("the program has no nest to time".into()));
        }
        (program.progress)("building the program");
        let has_scalar = timed.iter().any(|nest| nest.without_lanes.is_some());
        let versions = [Version::Original, Version::Optimized, Version::WithoutLanes];
        let unbuilt = |error: Error| match error {
            Error::Refused(_) => error,
            _ => Error::Refused(format!("the program cannot be built{}", last_lines(&error.to_string()))),
        };
        let probes = timed.iter().map(|nest| Probe::new(nests[nest.index].sizes(), nest.region)).collect();
        let probed = Probed::new(program, &files[0].source.invocation.compiler, probes).map_err(unbuilt)?;
        let mut profiler = Self { files, limit: workload.limit, purpose, probed, timed, builds: vec![] };
        profiler.builds = profiler.build(&versions[..2 + usize::from(has_scalar)]).map_err(unbuilt)?;
        Ok((profiler.measure(nests)?, profiler))
    }

    fn measure(&mut self, nests: &mut [Nest]) -> Result<Profile> {
        let (original, optimized) = ("the original program", "the optimized program");
        let mut before = self.steadily(original, &self.builds[0])?;
        let mut after = self.observe(optimized, &self.builds[1], &trace::tracing())?;
        let marks = self.timed.iter().map(|nest| trace::mark(&nest.file.planned, nest.region)).collect_vec();
        let outcomes = trace::outcomes(&marks, &after.run);
        let learnt =
            self.probed.probes.iter_mut().zip(&outcomes).map(|(probe, own)| probe.learn(own)).collect_vec();
        if learnt.contains(&true) {
            before = self.steadily(original, &self.builds[0])?;
        }
        // The trace slows a nest that is run very often.
        if learnt.contains(&true) || self.purpose == Purpose::Ranking {
            after = self.steadily(optimized, &self.builds[1])?;
        }
        // If these two runs fail, only the split of the gain is missing.
        let (splits_gain, one_thread) = (self.purpose == Purpose::Page, [("OMP_NUM_THREADS", "1".as_ref())]);
        let has_threads = splits_gain && self.timed.iter().any(TimedNest::has_threads);
        let alone = has_threads
            .then(|| self.observe("it on one thread", &self.builds[1], &one_thread).ok())
            .flatten();
        let scalar =
            self.builds.get(2).and_then(|build| self.observe("it without SIMD", build, &one_thread).ok());

        for (nth, (nest, outcomes)) in self.timed.iter().zip(outcomes).enumerate() {
            let seconds = |run: &Option<Observed>| run.as_ref().map(|run| run.totals[nth].seconds);
            let mut timing = timing([&before, &after].map(|run| &run.totals[nth]));
            if Rewrite::of(nest.region).is_some() {
                timing.guard = outcomes;
            }
            if splits_gain && timing.ran_fast() {
                timing.gains =
                    nest.gains(timing.seconds, seconds(&scalar), seconds(&alone)).unwrap_or_default();
            }
            nests[nest.index].timing = Some(timing);
        }
        let (status, mut checks) = (before.run.status, self.probed.program.checks.clone());
        checks.require_files(&before.run)?;
        checks.ignored.push(trace::pattern());
        Ok(Profile {
            seconds: [&before, &after].map(|observed| observed.run.time.as_secs_f64()),
            difference: checks.difference([&before.run, &after.run], ["original", "loopwright"]),
            complaint: (!status.success())
                .then(|| format!("the program ended with {status}{}", last_lines(&before.run.errors))),
        })
    }

    /// The time of each of some nests, if their files are optimized under other settings.
    pub fn trial(&self, nests: &[&Nest], change: fn(&mut Settings)) -> Result<Vec<Option<f64>>> {
        let stand_in = |file: &'_ SurveyedFile<'_>| {
            let mut settings = file.planned.settings.clone();
            change(&mut settings);
            self.stand_in(file, &Rewrite::all(&file.planned.parsed.plan(settings)?.regions))
        };
        let files = nests.iter().map(|nest| nest.file).unique_by(|file| &file.source.key);
        let stand_ins = files.map(|file| Ok((file.source, stand_in(file)?))).collect::<Result<_>>()?;
        let build = self.probed.build(&[stand_ins], Some(&self.builds[1])).remove(0)?;
        let totals = self.steadily("a remedy", &build)?.totals;
        let number = |nest: &&Nest| {
            self.timed
                .iter()
                .position(|own| nest.region.is_some_and(|region| std::ptr::eq(region, own.region)))
        };
        Ok(nests.iter().map(|nest| Some(totals[number(nest)?].seconds)).collect())
    }

    fn steadily(&self, name: &str, build: &Build) -> Result<Observed> {
        let (began, mut runs) = (Instant::now(), vec![self.observe(name, build, &[])?]);
        while self.purpose == Purpose::Ranking
            && runs.len() < MOST_RUNS
            && began.elapsed() + runs[0].run.time < ENOUGH
        {
            runs.push(self.observe(name, build, &[])?);
        }
        Ok(runs.into_iter().min_by_key(|observed| observed.run.time).expect("there is a first"))
    }

    fn observe(&self, name: &str, build: &Build, variables: &[(&str, &OsStr)]) -> Result<Observed> {
        let program = self.probed.program;
        (program.progress)(&format!("running {name}"));
        let observed = self.probed.run(build, variables, self.limit)?.ok_or_else(|| {
            let remedy = program.smaller_problem();
            Error::Refused(format!(
                "{name} was still running after {:?}: {remedy}, or raise --timeout",
                self.limit
            ))
        })?;
        program.require_success(&observed.run, name).map(|()| observed)
    }
}

impl<'a> TimedNest<'a> {
    /// None for a loop so light that a probe would distort its time. That time counts toward the enclosing nest.
    fn new(index: usize, nest: &Nest<'a>, splits_gain: bool) -> Option<Self> {
        let (file, region) = (nest.file, nest.region?);
        let is_wanted = match region.outcome.as_ref().map(|analysed| &analysed.optimized) {
            _ if region.coarse().is_some() => true,
            Ok(Err(Unchanged::Trivial)) => false,
            Ok(Err(Unchanged::Cold)) | Err(_) => file.sites.iter().any(|site| site.at() == region.at()),
            Ok(_) => true,
        };
        if !is_wanted || !file.planned.parsed.unit.can_probe(region.sites) {
            return None;
        }
        let without_lanes = region.optimized().filter(|_| splits_gain).and_then(without_lanes);
        Some(Self { index, file, region, without_lanes })
    }

    fn has_threads(&self) -> bool {
        self.has_step(Step::needs_threads) || self.region.coarse().is_some()
    }

    fn has_step(&self, is_wanted: fn(&Step) -> bool) -> bool {
        self.region.steps().iter().any(is_wanted)
    }

    /// The factors of its speed-up, from its times on one thread: without lanes, and with all steps.
    fn gains(&self, [before, after]: [f64; 2], scalar: Option<f64>, alone: Option<f64>) -> Option<Vec<Gain>> {
        let has_threads = self.has_threads();
        let alone = if has_threads { alone? } else { after };
        let scalar = scalar.filter(|_| self.without_lanes.is_some());
        let mut times = match (self.has_step(is_for_locality), self.has_step(is_for_lanes), scalar) {
            (_, _, Some(scalar)) => vec![("locality", scalar), ("SIMD", alone)],
            (true, true, None) => vec![("locality and SIMD", alone)],
            (true, false, _) => vec![("locality", alone)],
            (false, true, _) => vec![("SIMD", alone)],
            (false, false, _) => vec![],
        };
        times.extend(has_threads.then_some(("threads", after)));
        let gain = |((_, slower), (cause, faster)): ((_, f64), (_, f64))| {
            Some(Gain { cause, factor: slower / faster }).filter(|gain| gain.factor.is_normal())
        };
        [("", before)].into_iter().chain(times).tuple_windows().map(gain).collect()
    }
}

fn timing([before, after]: [&Total; 2]) -> Timing {
    let in_after = |row: &Row| after.rows.iter().find(|other| other.sizes == row.sizes);
    let in_both = before.rows.iter().filter_map(|row| Some([row, in_after(row)?]));
    let longest = in_both.max_by(|a, b| a[0].seconds.total_cmp(&b[0].seconds));
    Timing {
        runs: before.runs,
        is_estimate: before.was_sampled || after.was_sampled,
        seconds: [before.seconds, after.seconds],
        sizes: longest.map(|[row, _]| row.sizes.clone()).unwrap_or_default(),
        sizes_vary: before.rows.len() > 1,
        seconds_a_run: longest.map(|rows| rows.map(|row| row.seconds / row.runs as f64)),
        guard: vec![],
        gains: vec![],
    }
}

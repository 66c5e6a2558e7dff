//! Runs the user's program before and after, and times each nest.
//!
//! Two more runs on one thread, one of them without the steps for lanes, tell what each kind of step gains.

mod builds;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::ops::Range;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use itertools::Itertools;
use opt::transform::Step;
use pipeline::{Optimized, Region, Unchanged};
use report::error::{Error, Result};
use report::profile::{Gain, Profile, Timing};
use toolchain::{CommandLine, Compiler};

use super::{Nest, Planning};
use crate::rewrite::Rewrite;
use crate::timing::Progress;
use crate::timing::probes::{Probe, Probed, Total};
use crate::timing::run::{Run, require_optimized_program};
use builds::{Version, is_for_lanes, is_for_locality, without_lanes};

/// How many of its last lines are shown of what a program or a compiler said as it failed.
const LAST_LINES: usize = 5;

/// How to run the program.
pub struct Trial {
    pub arguments: Vec<OsString>,
    pub input: Option<PathBuf>,
    /// For each run.
    pub limit: Duration,
}

pub struct Profiler<'a> {
    compiler: &'a Compiler,
    line: &'a CommandLine,
    files: &'a [Planning<'a>],
    folder: &'a Path,
    /// Whether to make the two more runs.
    splits_gain: bool,
    nests: Vec<Watched<'a>>,
}

/// A nest that has a probe.
struct Watched<'a> {
    /// Among all nests.
    index: usize,
    file: &'a Planning<'a>,
    region: &'a Region<'a>,
    span: Range<usize>,
    probe: Probe,
    without_lanes: Option<Optimized>,
}

struct Observed {
    run: Run,
    /// Its standard error, with the guards' trace.
    said: String,
    /// One for each probe.
    totals: Vec<Total>,
}

impl<'a> Profiler<'a> {
    pub fn new(
        (compiler, line): (&'a Compiler, &'a CommandLine),
        files: &'a [Planning<'a>],
        folder: &'a Path,
        splits_gain: bool,
    ) -> Self {
        Self { compiler, line, files, folder, splits_gain, nests: vec![] }
    }

    /// Gives each of the files' `nests` its timing. The error says why there is no profile.
    pub fn run(mut self, nests: &mut [Nest<'a>], trial: &Trial, progress: Progress) -> Result<Profile> {
        require_optimized_program(self.line)?;
        self.nests = nests
            .iter()
            .enumerate()
            .filter_map(|(index, it)| Watched::new(index, it, self.splits_gain))
            .collect();
        if self.nests.is_empty() {
            return Err(Error::Refused("the program has no nest to time".into()));
        }
        progress("building the program");
        let has_scalar = self.nests.iter().any(|it| it.without_lanes.is_some());
        let versions = [Version::Original, Version::Optimized, Version::WithoutLanes];
        let unbuilt = |error: Error| {
            Error::Refused(format!("the program cannot be built{}", last_words(&error.to_string())))
        };
        let probed = Probed::new(self.compiler, self.line, self.nests.len(), self.folder).map_err(unbuilt)?;
        let programs = self.build(&probed, &versions[..2 + usize::from(has_scalar)]).map_err(unbuilt)?;
        let observe = |name: &str, program: &Path, is_alone| {
            progress(&format!("running {name}"));
            self.observe(&probed, name, program, is_alone, trial)
        };
        let before = observe("the original program", &programs[0], false)?;
        let after = observe("the optimized program", &programs[1], false)?;
        // The profile stands without these.
        let has_threads = self.splits_gain && self.nests.iter().any(|it| it.has_step(Step::needs_threads));
        let alone = has_threads.then(|| observe("it on one thread", &programs[1], true).ok()).flatten();
        let scalar = programs.get(2).and_then(|program| observe("it without SIMD", program, true).ok());

        let outcomes = self.outcomes(&after.said);
        for (nth, watched) in self.nests.iter().enumerate() {
            let seconds = |run: &Option<Observed>| run.as_ref().map(|it| it.totals[nth].seconds);
            let mut timing = timing([&before, &after].map(|it| &it.totals[nth]));
            timing.guard = outcomes
                .get(&watched.mark())
                .filter(|_| watched.has_step(|_| true))
                .cloned()
                .unwrap_or_default();
            if self.splits_gain && timing.ran_fast() {
                timing.gains =
                    watched.gains(timing.seconds, seconds(&scalar), seconds(&alone)).unwrap_or_default();
            }
            nests[watched.index].timing = Some(timing);
        }
        let status = before.run.status;
        Ok(Profile {
            seconds: [&before, &after].map(|it| it.run.time.as_secs_f64()),
            difference: before.run.difference(&after.run, ["original", "loopwright"]),
            complaint: (!status.success())
                .then(|| format!("the program ended with {status}{}", last_words(&before.said))),
        })
    }

    /// What the guards logged, by their marks: `fast`, or `original: WHY`.
    fn outcomes(&self, said: &str) -> HashMap<String, Vec<String>> {
        // The program may have left a line open, so a mark can follow anything. `data.c` is tried before `a.c`.
        let marks = self.nests.iter().map(Watched::mark).sorted_by_key(|it| Reverse(it.len())).collect_vec();
        let read =
            |line: &str| marks.iter().find_map(|it| Some((it.clone(), line.split_once(it)?.1.to_owned())));
        said.lines().filter(|line| line.contains(": ran ")).filter_map(read).unique().into_group_map()
    }

    fn observe(
        &self,
        probed: &Probed,
        name: &str,
        program: &Path,
        is_alone: bool,
        trial: &Trial,
    ) -> Result<Observed> {
        let [output, errors] = ["output", "errors"].map(|name| self.folder.join(name));
        let input =
            trial.input.as_ref().map(|path| File::open(path).map_err(Error::in_file(path))).transpose()?;
        let mut command = probed.command(program)?;
        command
            .args(&trial.arguments)
            .env("LOOPWRIGHT_TRACE", "1")
            .envs(is_alone.then_some(("OMP_NUM_THREADS", "1")))
            .stdin(input.map_or_else(Stdio::null, Stdio::from))
            .stderr(File::create(&errors).map_err(Error::in_file(&errors))?);
        let run = Run::within(trial.limit, &mut command, &output)?.ok_or_else(|| {
            let remedy = "give it a smaller problem with --arg, or raise --timeout";
            Error::Refused(format!("{name} was still running after {:?}: {remedy}", trial.limit))
        })?;
        let said =
            String::from_utf8_lossy(&std::fs::read(&errors).map_err(Error::in_file(&errors))?).into_owned();
        if run.status.signal().is_some() {
            return Err(Error::Refused(format!("{name} crashed with {}{}", run.status, last_words(&said))));
        }
        Ok(Observed { run, said, totals: probed.totals(self.nests.iter().map(|it| &it.probe))? })
    }
}

impl<'a> Watched<'a> {
    /// None for a loop so light that a probe would weigh on it. Its time goes to the nest that it runs in.
    fn new(index: usize, nest: &Nest<'a>, splits_gain: bool) -> Option<Self> {
        let (file, region) = (nest.file, nest.region?);
        let is_wanted = match region.outcome.as_ref().map(|it| &it.optimized) {
            Ok(Err(Unchanged::Trivial)) => false,
            Ok(Err(Unchanged::Cold)) | Err(_) => file.sites.iter().any(|it| it.at() == region.at()),
            Ok(_) => true,
        };
        let span = file.unit.enclosure(region.sites).filter(|_| is_wanted)?;
        let sizes = nest.countable.as_ref().map_or(&[][..], |it| &it.sizes);
        let probe = Probe::new(sizes, region.outcome.as_ref().ok());
        let without_lanes = Rewrite::of(region).filter(|_| splits_gain).and_then(without_lanes);
        Some(Self { index, file, region, span, probe, without_lanes })
    }

    fn has_step(&self, is_wanted: fn(&Step) -> bool) -> bool {
        self.region.optimized().is_some_and(|(_, it)| it.steps.iter().any(is_wanted))
    }

    /// As the guard's trace begins a line about it.
    fn mark(&self) -> String {
        let line = self.file.unit.source.line(self.region.at());
        format!("{line}: ran ")
    }

    /// The factors of its speed-up, from its times on one thread: without lanes, and with all steps.
    fn gains(&self, [before, after]: [f64; 2], scalar: Option<f64>, alone: Option<f64>) -> Option<Vec<Gain>> {
        let has_threads = self.has_step(Step::needs_threads);
        let alone = if has_threads { alone? } else { after };
        let scalar = scalar.filter(|_| self.without_lanes.is_some());
        let mut stages = match (self.has_step(is_for_locality), self.has_step(is_for_lanes), scalar) {
            (_, _, Some(scalar)) => vec![("locality", scalar), ("SIMD", alone)],
            (true, true, None) => vec![("locality and SIMD", alone)],
            (true, false, _) => vec![("locality", alone)],
            (false, true, _) => vec![("SIMD", alone)],
            (false, false, _) => vec![],
        };
        stages.extend(has_threads.then_some(("threads", after)));
        let gain = |((_, slower), (cause, faster)): ((_, f64), (_, f64))| {
            Some(Gain { cause, factor: slower / faster }).filter(|it| it.factor.is_normal())
        };
        [("", before)].into_iter().chain(stages).tuple_windows().map(gain).collect()
    }
}

fn timing([before, after]: [&Total; 2]) -> Timing {
    let in_both =
        before.rows.iter().filter_map(|row| Some([row, after.rows.iter().find(|it| it.sizes == row.sizes)?]));
    let longest = in_both.max_by(|a, b| a[0].seconds.total_cmp(&b[0].seconds));
    Timing {
        runs: before.runs,
        is_estimate: before.was_sampled || after.was_sampled,
        seconds: [before.seconds, after.seconds],
        sizes: longest.map(|[row, _]| row.sizes.clone()).unwrap_or_default(),
        sizes_vary: before.rows.len() > 1,
        seconds_a_run: longest.map(|rows| rows.map(|it| it.seconds / it.runs as f64)),
        guard: vec![],
        gains: vec![],
    }
}

fn last_words(said: &str) -> String {
    let lines = said.lines().filter(|line| !line.trim().is_empty()).tail(LAST_LINES);
    lines.map(|line| format!("\n  {}", line.chars().take(300).collect::<String>())).collect()
}

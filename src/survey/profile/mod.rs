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

use super::{Nest, SurveyedFile};
use crate::settings::Invocation;
use crate::timing::Progress;
use crate::timing::probes::{Probe, Probed, Row, Total};
use crate::timing::run::{Run, require_optimized_program};
use builds::{Version, is_for_lanes, is_for_locality, without_lanes};

/// How many of its last lines are shown of what a program or a compiler said as it failed.
const LAST_LINES: usize = 5;

/// How to run the program.
pub struct Workload {
    pub arguments: Vec<OsString>,
    pub input: Option<PathBuf>,
    /// For each run.
    pub limit: Duration,
}

pub(super) struct Profiler<'a> {
    pub files: &'a [SurveyedFile<'a>],
    pub folder: &'a Path,
    pub workload: &'a Workload,
    /// Whether to make the two runs on one thread.
    pub splits_gain: bool,
}

/// A nest that has a probe.
struct TimedNest<'a> {
    /// Among all nests.
    index: usize,
    file: &'a SurveyedFile<'a>,
    region: &'a Region<'a>,
    span: Range<usize>,
    probe: Probe,
    without_lanes: Option<Optimized>,
}

struct Observed {
    run: Run,
    /// Its standard error, with the guards' trace.
    stderr: String,
    /// One for each probe.
    totals: Vec<Total>,
}

impl Profiler<'_> {
    /// Gives each of the files' `nests` its timing. The error says why there is no profile.
    pub fn run(&self, invocation: &Invocation, nests: &mut [Nest], progress: Progress) -> Result<Profile> {
        require_optimized_program(&invocation.line)?;
        let watch = |(index, nest)| TimedNest::new(index, nest, self.splits_gain);
        let timed = nests.iter().enumerate().filter_map(watch).collect_vec();
        if timed.is_empty() {
            return Err(Error::Refused("the program has no nest to time".into()));
        }
        progress("building the program");
        let has_scalar = timed.iter().any(|nest| nest.without_lanes.is_some());
        let versions = [Version::Original, Version::Optimized, Version::WithoutLanes];
        let unbuilt = |error: Error| {
            Error::Refused(format!("the program cannot be built{}", last_lines(&error.to_string())))
        };
        let probes = timed.iter().map(|nest| &nest.probe).collect();
        let probed = Probed::new(invocation, probes, self.folder).map_err(unbuilt)?;
        let programs =
            self.build(&probed, &timed, &versions[..2 + usize::from(has_scalar)]).map_err(unbuilt)?;
        let observe = |name: &str, program: &Path, is_alone| {
            progress(&format!("running {name}"));
            self.observe(&probed, name, program, is_alone)
        };
        let before = observe("the original program", &programs[0], false)?;
        let after = observe("the optimized program", &programs[1], false)?;
        // If these two runs fail, only the split of the gain is missing.
        let has_threads = self.splits_gain && timed.iter().any(|nest| nest.has_step(Step::needs_threads));
        let alone = has_threads.then(|| observe("it on one thread", &programs[1], true).ok()).flatten();
        let scalar = programs.get(2).and_then(|program| observe("it without SIMD", program, true).ok());

        let outcomes = guard_outcomes(&timed, &after.stderr);
        for (nth, nest) in timed.iter().enumerate() {
            let seconds = |run: &Option<Observed>| run.as_ref().map(|run| run.totals[nth].seconds);
            let mut timing = timing([&before, &after].map(|run| &run.totals[nth]));
            if !nest.region.steps().is_empty() {
                timing.guard = outcomes.get(&nest.mark()).cloned().unwrap_or_default();
            }
            if self.splits_gain && timing.ran_fast() {
                timing.gains =
                    nest.gains(timing.seconds, seconds(&scalar), seconds(&alone)).unwrap_or_default();
            }
            nests[nest.index].timing = Some(timing);
        }
        let status = before.run.status;
        Ok(Profile {
            seconds: [&before, &after].map(|observed| observed.run.time.as_secs_f64()),
            difference: before.run.difference(&after.run, ["original", "loopwright"]),
            complaint: (!status.success())
                .then(|| format!("the program ended with {status}{}", last_lines(&before.stderr))),
        })
    }

    fn observe(&self, probed: &Probed, name: &str, program: &Path, is_alone: bool) -> Result<Observed> {
        let (workload, errors) = (self.workload, self.folder.join("errors"));
        let input =
            workload.input.as_ref().map(|path| File::open(path).map_err(Error::in_file(path))).transpose()?;
        let mut command = probed.command(program)?;
        command
            .args(&workload.arguments)
            .env("LOOPWRIGHT_TRACE", "1")
            .envs(is_alone.then_some(("OMP_NUM_THREADS", "1")))
            .stdin(input.map_or_else(Stdio::null, Stdio::from))
            .stderr(File::create(&errors).map_err(Error::in_file(&errors))?);
        let run = Run::within(workload.limit, &mut command)?.ok_or_else(|| {
            let remedy = "give it a smaller problem with --arg, or raise --timeout";
            Error::Refused(format!("{name} was still running after {:?}: {remedy}", workload.limit))
        })?;
        let stderr =
            String::from_utf8_lossy(&std::fs::read(&errors).map_err(Error::in_file(&errors))?).into_owned();
        if run.status.signal().is_some() {
            return Err(Error::Refused(format!("{name} crashed with {}{}", run.status, last_lines(&stderr))));
        }
        Ok(Observed { run, stderr, totals: probed.totals()? })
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
        let span = file.planned.parsed.unit.enclosure(region.sites).filter(|_| is_wanted)?;
        let probe = Probe::new(nest.sizes(), region.analysed());
        let without_lanes = region.optimized().filter(|_| splits_gain).and_then(without_lanes);
        Some(Self { index, file, region, span, probe, without_lanes })
    }

    fn has_step(&self, is_wanted: fn(&Step) -> bool) -> bool {
        self.region.steps().iter().any(is_wanted)
    }

    /// How the lines of `LOOPWRIGHT_TRACE` about this nest begin.
    fn mark(&self) -> String {
        self.file.planned.about(self.region, "ran ")
    }

    /// The factors of its speed-up, from its times on one thread: without lanes, and with all steps.
    fn gains(&self, [before, after]: [f64; 2], scalar: Option<f64>, alone: Option<f64>) -> Option<Vec<Gain>> {
        let has_threads = self.has_step(Step::needs_threads) || self.region.coarse().is_some();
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

/// What the run-time checks logged for each nest, by its mark: `fast`, or `original: WHY`.
fn guard_outcomes(nests: &[TimedNest], stderr: &str) -> HashMap<String, Vec<String>> {
    // The program may have left a line open, so a mark can follow anything. `data.c` is tried before `a.c`.
    let marks = nests.iter().map(TimedNest::mark).sorted_by_key(|mark| Reverse(mark.len())).collect_vec();
    let read =
        |line: &str| marks.iter().find_map(|mark| Some((mark.clone(), line.split_once(mark)?.1.into())));
    stderr.lines().filter(|line| line.contains(": ran ")).filter_map(read).unique().into_group_map()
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

fn last_lines(stderr: &str) -> String {
    let lines = stderr.lines().filter(|line| !line.trim().is_empty()).tail(LAST_LINES);
    lines.map(|line| format!("\n  {}", line.chars().take(300).collect::<String>())).collect()
}

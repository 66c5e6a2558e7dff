//! Builds a program with and without the optimizer, and runs both in turns.

mod cause;

use std::time::{Duration, Instant, SystemTime};

use itertools::Itertools;
use report::comparison::{Comparison, Outcome, Times};
use report::error::{Error, Result};

use crate::launcher::{Treatment, ledger};
use crate::planned::Remarks;
use crate::program::{Build, NO_LIMIT, Program, Run, last_lines};
use crate::timing::trace::tracing;

/// Unless the user says how often, each runs between so many times, and until they have taken this long.
const RUNS: [usize; 2] = [3, 10];
const ENOUGH: Duration = Duration::from_secs(3);
/// Under this speed-up, we look whether our code ran at all.
const CLEAR_GAIN: f64 = 1.1;
const MOST_FILES_NAMED: usize = 5;

/// The two builds, and the run that all others must agree with.
struct Pair<'a> {
    program: &'a Program<'a>,
    original: &'a Build,
    optimized: Build,
    reference: Run,
}

pub fn compare(program: &Program, runs: Option<usize>) -> Result<(Comparison, Remarks)> {
    let pair = Pair::new(program)?;
    let mut times = [vec![pair.reference.time], vec![]];
    let (began, mut difference) = (Instant::now(), None);
    for turn in 1.. {
        (program.progress)(&format!("run {turn} of the optimized program"));
        let optimized = run(program, &pair.optimized)?;
        times[1].push(optimized.time);
        difference = pair.difference(&optimized);
        let is_enough =
            runs.map_or(turn >= RUNS[1] || turn >= RUNS[0] && began.elapsed() > ENOUGH, |runs| turn >= runs);
        if difference.is_some() || is_enough {
            break;
        }
        (program.progress)(&format!("run {} of the original", turn + 1));
        times[0].push(run(program, pair.original)?.time);
    }
    let times = times.map(|times| Times::of(&times));
    let records = &pair.optimized.records;
    let mut notes = records.iter().flat_map(|record| record.notes.clone()).unique().collect_vec();
    let outcome = match difference {
        Some(place) => Outcome::Different { place, cause: pair.cause()? },
        None => {
            if times[0].mean < times[1].mean * CLEAR_GAIN {
                notes.extend(pair.idle_nests()?);
            }
            let files = program.checks.files.iter().map(|file| file.display().to_string());
            let names = ["standard output".into()].into_iter().chain(files);
            Outcome::Same {
                sizes: names.zip(program.checks.sizes(&pair.reference)).collect(),
                status: pair.reference.status,
            }
        }
    };
    let summary = program.is_project().then(|| ledger::summary(records));
    Ok((
        Comparison { summary, times, outcome },
        Remarks { dump: pair.optimized.dump, notes, ..Remarks::default() },
    ))
}

fn run(program: &Program, build: &Build) -> Result<Run> {
    Ok(program.run(build, &[], NO_LIMIT)?.expect("there is no limit"))
}

impl<'a> Pair<'a> {
    /// Fails before the longer build if the original gives nothing to compare.
    fn new(program: &'a Program<'a>) -> Result<Self> {
        let original = program.original()?;
        (program.progress)("running the original");
        let built = SystemTime::now();
        let reference = run(program, original)?;
        program.require_success(&reference, "the original program")?;
        program.checks.require_files(&reference)?;
        if program.checks.sizes(&reference).iter().all(|&bytes| bytes == 0) {
            let written = program.files_written(original, built);
            let files = written
                .iter()
                .take(MOST_FILES_NAMED)
                .map(|file| format!(" --output {}", file.display()))
                .join("");
            let remedy = match (reference.output.is_empty(), files.is_empty()) {
                (_, false) => format!("it wrote files, so try{files}"),
                (true, true) => "name the files that it writes with --output".into(),
                (false, true) => "--ignore matches every line".into(),
            };
            let (status, errors) = (reference.status, last_lines(&reference.errors));
            return Err(Error::Refused(format!(
                "there is nothing to compare: the program ended with {status} and no output that counts; {remedy}{errors}"
            )));
        }
        (program.progress)("building with loopwright");
        Ok(Self { program, original, optimized: program.build(Treatment::Optimize, None)?, reference })
    }

    fn difference(&self, run: &Run) -> Option<String> {
        self.program.checks.difference([&self.reference, run], ["original", "loopwright"])
    }

    /// A note if the comparison has put none of our code to the test.
    fn idle_nests(&self) -> Result<Option<String>> {
        if ledger::nests(&self.optimized.records).is_empty() {
            return Ok(Some("no nest was optimized; `loopwright profile` says why".into()));
        }
        (self.program.progress)("looking which nests run");
        let traces = |build, words: &str| {
            let run = self.program.run(build, &tracing(), NO_LIMIT)?.expect("there is no limit");
            Ok::<_, Error>(run.errors.contains(words) || String::from_utf8_lossy(&run.output).contains(words))
        };
        if self.program.is_project() && traces(self.original, ": ran fast\n")? {
            return Err(Error::refused(
                "both runs use the optimized code, so the build must have installed it outside this folder: \
                 have --build and --run keep to the folder, as with `pip install --target`",
            ));
        }
        let note = "no optimized nest was seen to run, so this proves little; try a larger problem, or `loopwright profile`";
        Ok((!traces(&self.optimized, ": ran fast\n")?).then(|| note.into()))
    }
}

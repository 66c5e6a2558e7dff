//! Builds a program with and without the optimizer, and runs both in turns.

mod cause;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use itertools::Itertools;
use report::comparison::{Cause, Comparison, Outcome, Times};
use report::error::{Error, Result};

use crate::launcher::{Treatment, ledger};
use crate::planned::Remarks;
use crate::program::{Build, NO_LIMIT, Program, Run, last_lines};
use crate::timing::trace::{ran_our_code, tracing};

/// Unless the user says how often, each runs between so many times, and until they have taken this long.
const RUNS: [usize; 2] = [3, 10];
const ENOUGH: Duration = Duration::from_secs(3);
/// Under this speed-up, we look whether our code ran at all.
const CLEAR_GAIN: f64 = 1.1;
/// Of `--output` or of `--ignore`.
const MOST_SUGGESTED: usize = 8;

/// The two builds, and the run that all others must agree with.
struct Pair<'a> {
    program: &'a Program<'a>,
    original: &'a Build,
    optimized: Build,
    reference: Run,
}

pub fn compare(program: &Program, runs: Option<usize>) -> Result<(Comparison, Remarks)> {
    let (reference, unchecked) = reference(program)?;
    // The first run has warmed the caches. This one tells before the longer build whether a comparison can work.
    let again = run(program, program.original()?)?;
    if let Some((place, cause)) = variation(program, [&reference, &again]) {
        let outcome = Outcome::Different { place, cause };
        return Ok((Comparison { summary: None, times: None, outcome, caveats: vec![] }, Remarks::default()));
    }
    let pair = Pair::new(program, reference)?;
    let mut times = [vec![again.time], vec![]];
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
    let notes = records.iter().flat_map(|record| record.notes.clone()).unique().collect_vec();
    let caveat = |options| format!("the run also wrote files that were not compared; to add them:{options}");
    let mut caveats = Vec::from_iter(unchecked.map(caveat));
    let outcome = match difference {
        Some(place) => Outcome::Different { place, cause: pair.cause()? },
        None => {
            if times[0].mean < times[1].mean * CLEAR_GAIN {
                caveats.extend(pair.idle_nests()?);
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
        Comparison { summary, times: Some(times), outcome, caveats },
        Remarks { dump: pair.optimized.dump, notes, ..Remarks::default() },
    ))
}

fn run(program: &Program, build: &Build) -> Result<Run> {
    Ok(program.run(build, &[], NO_LIMIT)?.expect("there is no limit"))
}

/// Runs the original, and fails if that gives nothing to compare. Also gives the options that name its other files.
fn reference(program: &Program) -> Result<(Run, Option<String>)> {
    let original = program.original()?;
    (program.progress)("running the original");
    let (built, reference) = (SystemTime::now(), run(program, original)?);
    program.require_success(&reference, "the original program")?;
    program.checks.require_files(&reference)?;
    let is_named = |file: &PathBuf| {
        program.checks.files.iter().any(|own| Path::new(".").join(own) == Path::new(".").join(file))
    };
    let others = program.files_written(original, built).into_iter().filter(|file| !is_named(file));
    let options = others
        .take(MOST_SUGGESTED)
        .map(|file| format!(" --output {}", file.display()))
        .reduce(|all, one| all + &one);
    if program.checks.sizes(&reference).iter().any(|&bytes| bytes > 0) {
        return Ok((reference, options));
    }
    let remedy = match options {
        Some(options) => format!("it wrote files, so try{options}"),
        None if reference.output.is_empty() => "name the files that it writes with --output".into(),
        None => "--ignore matches every line".into(),
    };
    let (status, errors) = (reference.status, last_lines(&reference.errors));
    Err(Error::Refused(format!(
        "there is nothing to compare: the program ended with {status} and no output that counts; {remedy}{errors}"
    )))
}

/// Where two runs of the original differ.
fn variation(program: &Program, runs: [&Run; 2]) -> Option<(String, Cause)> {
    let place = program.checks.difference(runs, ["first run", "later run"])?;
    let patterns = program.checks.patterns_of_differences(runs).into_iter().take(MOST_SUGGESTED);
    let options =
        patterns.filter_map(|pattern| Some(format!(" --ignore {}", shlex::try_quote(&pattern).ok()?)));
    Some((place, Cause::Varies { options: options.collect() }))
}

impl<'a> Pair<'a> {
    fn new(program: &'a Program<'a>, reference: Run) -> Result<Self> {
        (program.progress)("building with loopwright");
        Ok(Self {
            program,
            original: program.original()?,
            optimized: program.build(Treatment::Optimize, None)?,
            reference,
        })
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
        let traces = |build| {
            let run = self.program.run(build, &tracing(), NO_LIMIT)?.expect("there is no limit");
            Ok::<_, Error>(ran_our_code(&run))
        };
        if self.program.is_project() && traces(self.original)? {
            return Err(Error::refused(
                "both runs use the optimized code, so the build must have installed it outside this folder: \
                 have --build and --run keep to the folder, as with `pip install --target`",
            ));
        }
        let note = "no optimized nest was seen to run, so this proves little; try a larger problem, or `loopwright profile`";
        Ok((!traces(&self.optimized)?).then(|| note.into()))
    }
}

//! The loops of one run, hottest first. It gives `profile`'s JSON, and its one screen of text.

use std::fmt;

use itertools::Itertools;
use serde::Serialize;

use crate::LoopReport;
use crate::figures::duration;
use crate::layout::{columns, counted};
use crate::profile::Profile;

/// The text has a loop with this share of either run, as long as there are lines left.
const LEAST_SHARE: f64 = 0.01;
const MOST_LINES: usize = 20;
/// It has a remedy that would speed the run up so much.
const LEAST_GAIN: f64 = 1.02;
/// Of the steps, so many characters.
const STEPS_WIDTH: usize = 48;

#[derive(Serialize)]
pub struct Ranking {
    version: u32,
    seconds: Seconds,
    /// Where the results of the two runs differ.
    pub difference: Option<String>,
    loops: Vec<Loop>,
}

#[derive(Serialize)]
pub struct Seconds {
    pub original: f64,
    pub optimized: f64,
}

/// An outermost nest.
#[derive(Serialize)]
pub struct Loop {
    pub file: String,
    pub line: u32,
    pub function: String,
    pub runs: u64,
    /// Without the time of the other nests that it holds or calls.
    pub seconds: Seconds,
    pub applied: Vec<String>,
    /// None if it gained.
    pub reason: Option<String>,
    pub remedy: Option<Remedy>,
}

#[derive(Serialize)]
pub struct Remedy {
    pub text: String,
    /// For the loop.
    pub gain: f64,
    /// What follows for the optimized run.
    pub whole_gain: f64,
    /// Otherwise the gain is the most that this machine's cores can give.
    pub is_measured: bool,
}

impl LoopReport {
    /// Its steps, after `threads` if those run its body as it was written.
    #[doc(hidden)]
    pub fn done(&self) -> Vec<String> {
        let threads = (!self.on_threads.is_empty()).then(|| "threads".into());
        threads.into_iter().chain(self.applied.clone()).collect()
    }
}

impl Ranking {
    pub fn new(
        Profile { seconds: [original, optimized], difference, .. }: Profile,
        loops: Vec<Loop>,
    ) -> Self {
        Self { version: 1, seconds: Seconds { original, optimized }, difference, loops }
    }

    /// Loops on the program's own threads can add up to more than the run.
    fn whole(&self, side: fn(&Seconds) -> f64) -> f64 {
        side(&self.seconds).max(self.loops.iter().map(|own| side(&own.seconds)).sum())
    }
}

impl Loop {
    fn cells(&self, whole: f64) -> [String; 6] {
        let Seconds { original, optimized } = self.seconds;
        let mut steps = self.applied.iter().filter(|step| *step != "normalize").join(" ");
        if steps.chars().count() > STEPS_WIDTH {
            steps = self
                .applied
                .iter()
                .filter_map(|step| step.split('(').next())
                .filter(|name| *name != "normalize")
                .unique()
                .join(", ");
        }
        let has_gain = !self.applied.is_empty() && (original / optimized).is_normal();
        [
            format!("{:3.0}%", 100.0 * original / whole),
            format!("{:>7}", duration(original)),
            format!("{:>7}", duration(optimized)),
            if has_gain { format!("{:5.2}x", original / optimized) } else { String::new() },
            format!("{}:{} {}", self.file, self.line, self.function),
            if steps.is_empty() { "as written".into() } else { steps },
        ]
    }

    fn remarks(&self) -> Vec<String> {
        let remedy = self.remedy.iter().filter(|own| own.whole_gain >= LEAST_GAIN).map(
            |Remedy { text, gain, whole_gain, is_measured }| {
                let kind = if *is_measured { "measured:" } else { "on threads, up to" };
                format!("try: {text} ({kind} {gain:.1}x here, {whole_gain:.2}x on the run)")
            },
        );
        self.reason.iter().map(|why| format!("why: {why}")).chain(remedy).collect()
    }
}

impl fmt::Display for Ranking {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Seconds { original, optimized } = self.seconds;
        writeln!(
            f,
            "original {}, loopwright {}: {:.2}x\n",
            duration(original),
            duration(optimized),
            original / optimized
        )?;
        let (before, after) = (self.whole(|own| own.original), self.whole(|own| own.optimized));
        let matters =
            |own: &&Loop| (own.seconds.original / before).max(own.seconds.optimized / after) >= LEAST_SHARE;
        let mut lines = 0;
        let fits = |own: &&Loop| {
            lines += 1 + own.remarks().len();
            lines <= MOST_LINES
        };
        let shown = self.loops.iter().filter(matters).take_while(fits).collect_vec();
        let heading = ["time", " before", "  after", "  gain", "loop", "done"].map(String::from);
        let table = columns(
            &[heading].into_iter().chain(shown.iter().map(|own| own.cells(before))).collect_vec(),
            "",
        );
        let remarks = [vec![]].into_iter().chain(shown.iter().map(|own| own.remarks()));
        for (row, remarks) in table.lines().zip(remarks).filter(|_| !shown.is_empty()) {
            writeln!(f, "{row}")?;
            remarks.iter().try_for_each(|remark| writeln!(f, "      {remark}"))?;
        }
        let share = |loops: &mut dyn Iterator<Item = &Loop>| {
            100.0 * loops.fold(0.0, |sum, own| sum + own.seconds.original) / before
        };
        let (of_all, of_shown) = (share(&mut self.loops.iter()), share(&mut shown.iter().copied()));
        let others = counted(self.loops.len() - shown.len(), "other loop");
        writeln!(
            f,
            "\n{:.0}% of the original's time is in {others}, and {:.0}% outside the loops of the sources.",
            (of_all - of_shown).max(0.0),
            (100.0 - of_all).max(0.0)
        )
    }
}

//! `loopwright tune`

use std::fmt::Write;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;
use pipeline::tune::{Choice, Flaw, Found};
use report::error::Result;

use super::{Program, built_with, warn};
use crate::Options;
use crate::tune::{HotNest, Request, Tuned, tune};

#[derive(clap::Args)]
pub struct Arguments {
    /// About how long to search
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = super::seconds)]
    budget: Duration,
    #[command(flatten)]
    program: Program,
}

pub fn run(Arguments { budget, program }: Arguments, options: Options) -> Result<u8> {
    let Program { files, program_arguments, flags } = program;
    let options = Options { flags, ..options };
    // It is drawn only on a terminal.
    let bar = ProgressBar::new(budget.as_millis() as u64).with_style(
        ProgressStyle::with_template("{bar:24} {elapsed:>3} {wide_msg}").expect("the template is valid"),
    );
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_secs(1));
    }
    let began = Instant::now();
    let progress = |doing: &str| {
        bar.set_position(began.elapsed().as_millis() as u64);
        bar.set_message(doing.to_owned());
    };
    let request = Request { files: &files, arguments: &program_arguments, budget, progress: &progress };
    let tuned = tune(&request, &options);
    bar.finish_and_clear();
    let tuned = tuned?;

    let caution = "the program wrote no standard output, so only its exit status was checked";
    warn(tuned.is_silent.then_some(caution));
    for HotNest { name, found, .. } in &tuned.nests {
        let discarded = found.iter().flat_map(|found| &found.discarded);
        let faulty = discarded.filter(|(_, flaw)| *flaw != Flaw::TooLong);
        warn(faulty.map(|(choice, flaw)| format!("{name}: discarded `{choice}`: {flaw}")));
    }
    super::print(summary(&tuned, &options).as_bytes()).map(|()| 0)
}

fn summary(Tuned { nests, saved_in, removed, .. }: &Tuned, options: &Options) -> String {
    let mut text = built_with(options);
    for HotNest { name, share, found } in nests {
        let lines = found.as_ref().map_or(vec!["the budget did not reach it".into()], outcome);
        let _ = writeln!(text, "{name}, {:.0}% of the run\n    {}", share * 100.0, lines.join("\n    "));
    }
    if *removed > 0 {
        let _ = writeln!(text, "stale entries removed: {removed}");
    }
    match saved_in.iter().map(|path| path.display()).join(" and ") {
        files if files.is_empty() => text + "there was nothing new to save\n",
        files => format!("{text}saved in {files}; it takes effect when the sources are next compiled\n"),
    }
}

fn outcome(Found { choice, verdict, tried, discarded, was_cut_short }: &Found) -> Vec<String> {
    let result = match (choice, verdict) {
        (Choice::Planner, _) => "nothing was clearly faster than the planner's steps".into(),
        (_, Some(verdict)) => verdict.to_string(),
        (_, None) => "the steps saved before stay, though they were not clearly faster this time".into(),
    };
    let steps = (*choice != Choice::Planner).then(|| format!("steps: {choice}"));
    let mut count = format!("candidates: {tried} tried");
    let too_long = discarded.iter().filter(|(_, flaw)| *flaw == Flaw::TooLong).count();
    for (number, what) in
        [(too_long, "stopped for running too long"), (discarded.len() - too_long, "discarded")]
    {
        if number > 0 {
            let _ = write!(count, ", {number} {what}");
        }
    }
    count += if *was_cut_short { "; a larger --budget would try more" } else { "; none is left" };
    [result].into_iter().chain(steps).chain([count]).collect()
}

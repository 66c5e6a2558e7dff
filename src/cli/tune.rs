//! `loopwright tune`

use std::ffi::OsString;
use std::fmt::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;
use pipeline::tune::{Choice, Flaw, Found};
use report::error::Result;

use crate::Options;
use crate::tune::{HotNest, Request, Tuned, tune};

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_name = "FILE.c", required = true)]
    files: Vec<PathBuf>,
    /// About how long to search
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = super::seconds)]
    budget: Duration,
    /// An argument for the program; repeat it for more
    #[arg(long = "arg", value_name = "ARGUMENT", allow_hyphen_values = true)]
    program_arguments: Vec<OsString>,
    /// Compiler flags, after -O3 -march=native -ffp-contract=off
    #[arg(last = true)]
    flags: Vec<OsString>,
}

pub fn run(arguments: Arguments, options: Options) -> Result<u8> {
    let Arguments { files, budget, program_arguments, flags } = arguments;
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
    let tuned = tune(
        &Request { files: &files, arguments: &program_arguments, budget, progress: &progress },
        &options,
    );
    bar.finish_and_clear();
    let tuned = tuned?;

    if tuned.is_silent {
        eprintln!(
            "loopwright: warning: the program wrote no standard output, so only its exit status was checked"
        );
    }
    for HotNest { name, found, .. } in &tuned.nests {
        let discarded = found.iter().flat_map(|it| &it.discarded);
        for (choice, flaw) in discarded.filter(|(_, flaw)| *flaw != Flaw::TooLong) {
            eprintln!("loopwright: warning: {name}: discarded `{choice}`: {flaw}");
        }
    }
    super::print(summary(&tuned, &options.compiler).as_bytes()).map(|()| 0)
}

fn summary(Tuned { flags, nests, saved_in, removed, .. }: &Tuned, compiler: &str) -> String {
    let mut text = format!("built with {compiler} {}\n", flags.iter().map(|it| it.display()).join(" "));
    for HotNest { name, share, found } in nests {
        let lines = found.as_ref().map_or(vec!["the budget did not reach it".into()], outcome);
        let _ = writeln!(text, "{name}, {:.0}% of the run\n    {}", share * 100.0, lines.join("\n    "));
    }
    if *removed > 0 {
        let _ = writeln!(text, "stale entries removed: {removed}");
    }
    match saved_in.iter().map(|it| it.display()).join(" and ") {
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

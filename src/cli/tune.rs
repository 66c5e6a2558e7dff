//! `loopwright tune`

use std::fmt::Write;
use std::time::Duration;

use itertools::Itertools;
use pipeline::tune::{Choice, Flaw, Found, Verdict};
use report::error::Result;

use super::program::{self, built_with};
use super::progress::with_bar;
use super::{Handed, warn};
use crate::Options;
use crate::program::Program;
use crate::tune::{HotNest, Tuned, tune};

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// About how long to search
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = super::seconds)]
    budget: Duration,
    #[command(flatten)]
    program: program::Arguments,
}

pub(super) fn run(
    Arguments { budget, program }: Arguments,
    mut options: Options,
    handed: Handed,
) -> Result<u8> {
    let (recipe, checks) = program.read(&mut options, handed);
    let tuned =
        with_bar(budget, |progress| tune(&Program::new(&recipe, &checks, &options, progress)?, budget))?;

    super::remark("", &tuned.notes);
    let caution = "the program gave no output that counts, so only its exit status was checked; --output names its files";
    warn(tuned.is_silent.then_some(caution));
    for HotNest { name, found, .. } in &tuned.nests {
        let discarded = found.iter().flat_map(|found| &found.discarded);
        let faulty = discarded.filter(|(_, flaw)| *flaw != Flaw::TooLong);
        warn(faulty.map(|(choice, flaw)| format!("{name}: discarded `{choice}`: {flaw}")));
    }
    super::print((built_with(&recipe, &options) + &summary(&tuned)).as_bytes()).map(|()| 0)
}

fn summary(Tuned { nests, cold, saved_in, removed, .. }: &Tuned) -> String {
    let mut text = String::new();
    for HotNest { name, share, times, as_written, found } in nests {
        let times = times.map(|times| times.map(|time| time.as_secs_f64() * 1e3));
        let times =
            times.map(|[written, planned]| format!("as written {written:.2} ms, as planned {planned:.2} ms"));
        let lines = match (found, as_written) {
            (Ok(found), _) => outcome(found, *as_written),
            (Err(why), Some(verdict)) => {
                vec![verdict.to_string(), format!("steps: {}", Choice::OFF), (*why).into()]
            }
            (Err(why), None) => vec![(*why).into()],
        };
        let _ = writeln!(
            text,
            "{name}, {:.0}% of the run\n    {}",
            share * 100.0,
            times.into_iter().chain(lines).join("\n    ")
        );
    }
    for (count, what) in [(cold, "cold nests saved as `off`"), (removed, "stale entries removed")] {
        if *count > 0 {
            let _ = writeln!(text, "{what}: {count}");
        }
    }
    match saved_in.iter().map(|path| path.display()).join(" and ") {
        files if files.is_empty() => text + "there was nothing new to save\n",
        files => format!("{text}saved in {files}; it takes effect when the sources are next compiled\n"),
    }
}

fn outcome(
    Found { choice, verdict, tried, discarded, was_cut_short }: &Found,
    as_written: Option<Verdict>,
) -> Vec<String> {
    if *tried == 0 && *choice == Choice::Planner {
        return vec!["no other steps would keep its results".into()];
    }
    let result = match (choice, verdict.or(as_written.filter(|_| *choice == Choice::OFF))) {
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

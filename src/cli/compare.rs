//! `loopwright compare`

use std::ffi::OsString;
use std::path::PathBuf;

use itertools::Itertools;

use crate::Options;
use crate::driver::{Comparison, compare};
use crate::error::Result;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_name = "FILE.c", required = true)]
    files: Vec<PathBuf>,
    /// An argument for the program; repeat it for more
    #[arg(long = "arg", value_name = "ARGUMENT", allow_hyphen_values = true)]
    program_arguments: Vec<OsString>,
    /// Compiler flags, after -O3 -march=native -ffp-contract=off
    #[arg(last = true)]
    flags: Vec<OsString>,
}

pub fn run(arguments: Arguments, options: Options) -> Result<u8> {
    let options = Options { flags: arguments.flags, ..options };
    let comparison = compare(&arguments.files, &arguments.program_arguments, &options)?;
    super::remark(&comparison.said.dump, &comparison.said.notes);
    let [before, after] =
        [&comparison.original, &comparison.optimized].map(|run| run.best_time.as_secs_f64());
    let difference = difference(&comparison);
    let verdict = match &difference {
        Some(difference) => format!("DIFFERENT: {difference}"),
        None => format!(
            "same output ({} bytes) and {}\nspeed-up   {:.2}x",
            comparison.original.output.len(),
            comparison.original.status,
            before / after
        ),
    };
    let flags = comparison.flags.iter().map(|flag| flag.to_string_lossy()).join(" ");
    let compiler = &options.compiler;
    super::print(
        format!(
            "built with {compiler} {flags}\noriginal   {before:.3} s\nloopwright {after:.3} s\n{verdict}\n"
        )
        .as_bytes(),
    )?;
    Ok(difference.is_some().into())
}

fn difference(Comparison { original, optimized, .. }: &Comparison) -> Option<String> {
    if original.status != optimized.status {
        return Some(format!(
            "the original ended with {}, and ours with {}",
            original.status, optimized.status
        ));
    }
    let [before, after] = [original, optimized].map(|run| run.output.split_inclusive(|&byte| byte == b'\n'));
    let (index, lines) =
        before.zip_longest(after).find_position(|lines| lines.as_ref().left() != lines.as_ref().right())?;
    let (before, after) = lines.map_any(String::from_utf8_lossy, String::from_utf8_lossy).or_default();
    Some(format!(
        "line {} of the output\n  original:   {}\n  loopwright: {}",
        index + 1,
        before.trim_end(),
        after.trim_end()
    ))
}

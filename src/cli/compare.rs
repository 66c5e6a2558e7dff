//! `loopwright compare`

use std::ffi::OsString;
use std::path::PathBuf;

use itertools::Itertools;
use report::error::Result;

use crate::Options;
use crate::compare::compare;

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
    let [before, after] = [&comparison.original, &comparison.optimized].map(|run| run.time.as_secs_f64());
    let difference = comparison.original.difference(&comparison.optimized, ["original", "loopwright"]);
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

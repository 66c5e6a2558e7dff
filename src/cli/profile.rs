//! `loopwright profile`

use std::time::Duration;

use report::error::Result;

use super::progress::with_spinner;
use super::{Handed, program};
use crate::Options;
use crate::program::NO_LIMIT;
use crate::survey::{Survey, Workload};

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    program: program::Arguments,
    /// What to write
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// How long each run of the program may take [default: no limit]
    #[arg(long, value_name = "SECONDS", value_parser = super::seconds)]
    timeout: Option<Duration>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub(super) fn run(
    Arguments { program, format, timeout }: Arguments,
    mut options: Options,
    handed: Handed,
) -> Result<u8> {
    super::survey::require_cpu(&options);
    let (recipe, checks) = program.read(&mut options, handed);
    let workload = Some(Workload { recipe, checks, limit: timeout.unwrap_or(NO_LIMIT) });
    let (ranking, remarks) = with_spinner(|progress| {
        Survey { files: &[], options: &options, sizes: Default::default(), workload, progress }.ranking()
    })?;
    super::remark(&remarks.dump, &remarks.notes);
    let hint = "--ignore leaves out lines that vary, and `loopwright compare` finds the cause of others";
    super::warn(
        ranking.difference.iter().map(|place| format!("the two programs differ in {place}\n  {hint}")),
    );
    let result = match format {
        Format::Text => ranking.to_string(),
        Format::Json => format!("{:#}\n", serde_json::json!(ranking)),
    };
    super::print(result.as_bytes()).map(|()| 0)
}

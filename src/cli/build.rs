//! `loopwright build`

use std::ffi::OsString;

use report::error::Result;

use super::Handed;
use crate::Options;
use crate::adopt::build;

#[derive(clap::Args)]
pub struct Arguments {
    /// The build, as you would type it
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    words: Vec<OsString>,
}

pub(super) fn run(Arguments { words }: Arguments, options: &Options, handed: &Handed) -> Result<u8> {
    let (status, summary) = build(&words, handed, &options.tuning)?;
    let summary =
        summary.filter(|summary| status == 0 || summary.files > 0).map(|summary| summary.to_string());
    summary.iter().flat_map(|text| text.lines()).for_each(|line| eprintln!("loopwright: {line}"));
    Ok(status)
}

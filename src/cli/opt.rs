//! `loopwright opt`

use std::ffi::OsString;
use std::path::PathBuf;

use report::error::Result;

use crate::Options;
use crate::rewrite::rewrite_file;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_name = "FILE.c")]
    file: PathBuf,
    /// Where to write it [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// The flags that the file is compiled with
    #[arg(last = true)]
    flags: Vec<OsString>,
}

pub fn run(arguments: Arguments, options: Options) -> Result<u8> {
    let Arguments { file, output, flags } = arguments;
    let output = output.unwrap_or("-".into());
    super::check_output(&output, std::slice::from_ref(&file))?;
    let options = Options { flags, ..options };
    let optimized = rewrite_file(&file, &options)?;
    super::remark(&optimized.dump, &optimized.notes);
    optimized.warnings.iter().for_each(|warning| eprintln!("loopwright: warning: {warning}"));
    super::deliver(&output, &optimized.source).map(|()| 0)
}

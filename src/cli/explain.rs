//! `loopwright explain`

use std::ffi::OsString;
use std::path::PathBuf;

use crate::driver::explain_file;
use crate::error::{Error, Result};
use crate::{Options, Report};

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_name = "FILE.c", required = true)]
    files: Vec<PathBuf>,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// The flags that the files are compiled with
    #[arg(last = true)]
    flags: Vec<OsString>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn run(arguments: Arguments, options: Options) -> Result<u8> {
    let options = Options { flags: arguments.flags, ..options };
    let mut loops = Vec::new();
    for file in &arguments.files {
        let explained = explain_file(file, &options)?;
        super::remark(&explained.dump, &explained.notes);
        loops.extend(explained.report.loops);
    }
    super::require_function(&options, &loops)?;
    let report = Report::new(loops);
    let text = match arguments.format {
        Format::Text => report.to_string(),
        Format::Json => {
            serde_json::to_string_pretty(&report).map_err(|error| Error::Internal(error.to_string()))? + "\n"
        }
    };
    super::print(text.as_bytes()).map(|()| 0)
}

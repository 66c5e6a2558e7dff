//! `loopwright opt`

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::toolchain::write_whole;
use crate::{Options, optimize_file};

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
    let identity = |path: &Path| path.metadata().ok().map(|it| (it.dev(), it.ino()));
    if output.as_ref().is_some_and(|output| identity(output).is_some() && identity(output) == identity(&file))
    {
        return Err(Error::Refused(format!("the output would overwrite the input, {}", file.display())));
    }
    let options = Options { flags, ..options };
    let optimized = optimize_file(&file, &options)?;
    super::require_function(&options, &optimized.report.loops)?;
    super::remark(&optimized.dump, &optimized.notes);
    optimized.warnings.iter().for_each(|warning| eprintln!("loopwright: warning: {warning}"));
    match output.filter(|path| path != Path::new("-")) {
        Some(path) => write_whole(&path, &optimized.source)?,
        None => super::print(&optimized.source)?,
    }
    Ok(0)
}

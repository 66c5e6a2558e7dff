//! `loopwright COMPILER ARGS…`

use std::ffi::OsString;

use report::error::Result;
use toolchain::is_run_by_ccache;

use crate::Options;
use crate::launcher::launch;

pub fn run(command: &[OsString], options: &Options) -> Result<u8> {
    let launched = launch(command, options)?;
    super::remark(&launched.remarks.dump, &launched.remarks.notes);
    super::warn(launched.remarks.warnings);
    super::warn(launched.failure.map(|error| format!("compiled without optimizing loops: {}", error.gist())));
    Ok(launched.status)
}

/// The options of `LOOPWRIGHT_FLAGS` that may be used. ccache does not hash that variable, so it would serve an
/// object made under it to other builds. Failing its `-E` run makes it give up caching and run the command itself.
pub fn unless_cached(standing: Vec<String>, arguments: &[OsString]) -> Vec<String> {
    if standing.is_empty() || !is_run_by_ccache() {
        return standing;
    }
    if arguments.iter().any(|argument| argument == "-E") {
        std::process::exit(1);
    }
    let note = "ccache keeps this object for other builds, so LOOPWRIGHT_FLAGS was not applied to it";
    super::remark("", &[note.into()]);
    vec![]
}

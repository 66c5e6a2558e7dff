//! `loopwright COMPILER ARGS…`

use std::ffi::OsString;

use report::error::Result;
use toolchain::is_run_by_ccache;

use crate::Options;
use crate::launcher::launch;

pub fn run(command: &[OsString], options: &Options) -> Result<u8> {
    let launched = launch(command, options)?;
    super::remark(&launched.said.dump, &launched.said.notes);
    launched.said.warnings.iter().for_each(|warning| eprintln!("loopwright: warning: {warning}"));
    if let Some(failure) = launched.failure {
        eprintln!("loopwright: warning: compiled without optimizing loops: {}", failure.gist());
    }
    Ok(launched.status)
}

/// Those of the options in `LOOPWRIGHT_FLAGS` that may be used. ccache does not know that variable, and would serve an
/// object that was made under it to any build. It caches nothing if the preprocessor fails, and runs the command itself.
pub fn unless_cached(standing: Vec<String>, arguments: &[OsString]) -> Vec<String> {
    if standing.is_empty() || !is_run_by_ccache() {
        return standing;
    }
    if arguments.iter().any(|it| it == "-E") {
        std::process::exit(1);
    }
    super::remark(
        "",
        &["ccache keeps this object for other builds, so LOOPWRIGHT_FLAGS was not applied to it".into()],
    );
    vec![]
}

//! `loopwright COMPILER ARGS…`

use std::ffi::OsString;

use crate::Options;
use crate::driver::launch;
use crate::error::Result;

pub fn run(command: &[OsString], options: &Options) -> Result<u8> {
    let launched = launch(command, options)?;
    super::remark(&launched.said.dump, &launched.said.notes);
    if let Some(failure) = launched.failure {
        let failure = failure.to_string();
        let gist = failure
            .lines()
            .find(|line| line.contains("error"))
            .or(failure.lines().next())
            .unwrap_or_default();
        eprintln!("loopwright: warning: compiled without optimizing loops: {gist}");
    }
    Ok(launched.status)
}

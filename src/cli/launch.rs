//! `loopwright COMPILER ARGS…`

use std::ffi::OsString;

use crate::Options;
use crate::driver::launch;
use crate::error::Result;

pub fn run(command: &[OsString], options: &Options) -> Result<u8> {
    let launched = launch(command, options)?;
    super::remark(&launched.said.dump, &launched.said.notes);
    if let Some(failure) = launched.failure {
        eprintln!("loopwright: warning: compiled without optimizing loops: {}", failure.gist());
    }
    Ok(launched.status)
}

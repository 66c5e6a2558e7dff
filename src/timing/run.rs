//! Builds the user's files into a program and runs it, for the commands that time one.

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use ir::Reason;
use itertools::Itertools;
use report::error::{Error, Result};
use toolchain::{CommandLine, Product, QUIET_FLAG, as_operand};
use wait_timeout::ChildExt;

use crate::Options;

/// The user's flags follow these, and so override them. Fused multiply-adds differ between any two builds.
const DEFAULT_FLAGS: [&str; 3] = ["-O3", "-march=native", "-ffp-contract=off"];

pub struct Run {
    pub output: Vec<u8>,
    pub status: ExitStatus,
    pub time: Duration,
}

impl Run {
    /// Like [`Self::within`], with no standard input or standard error.
    pub fn quietly(limit: Duration, command: &mut Command) -> Result<Option<Self>> {
        Self::within(limit, command.stdin(Stdio::null()).stderr(Stdio::null()))
    }

    /// Runs a program once, with its standard output in a file beside it. None if it had to be stopped.
    pub fn within(limit: Duration, command: &mut Command) -> Result<Option<Self>> {
        let output = &Path::new(command.get_program()).with_file_name("output");
        // One name for all builds, since a program may print its own.
        command.arg0("program").stdout(File::create(output).map_err(Error::in_file(output))?);
        let began = Instant::now();
        let ended = command.spawn().and_then(|mut child| match child.wait_timeout(limit)? {
            None => child.kill().and_then(|()| child.wait()).map(|_| None),
            status => Ok(status),
        });
        let (time, program) = (began.elapsed(), command.get_program().display().to_string());
        let ended = ended.map_err(|source| Error::Launch { program, source })?;
        let read = |status| std::fs::read(output).map(|output| Self { output, status, time });
        ended.map(read).transpose().map_err(Error::in_file(output))
    }

    /// The first place where the other did not do the same. `names` are of the two.
    pub fn difference(&self, other: &Self, names: [&str; 2]) -> Option<String> {
        let show = |place: &str, values: [&str; 2]| {
            let mut lines =
                names.iter().zip(values).map(|(name, value)| format!("  {:11} {value}", format!("{name}:")));
            format!("{place}\n{}", lines.join("\n"))
        };
        if self.status != other.status {
            return Some(show("how it ended", [&self.status.to_string(), &other.status.to_string()]));
        }
        let [before, after] = [self, other].map(|run| run.output.split_inclusive(|&byte| byte == b'\n'));
        let (index, lines) = before
            .zip_longest(after)
            .find_position(|lines| lines.as_ref().left() != lines.as_ref().right())?;
        let (before, after) = lines.map_any(String::from_utf8_lossy, String::from_utf8_lossy).or_default();
        Some(show(&format!("line {} of the output", index + 1), [before.trim_end(), after.trim_end()]))
    }
}

pub fn program_flags(options: &Options) -> Vec<OsString> {
    DEFAULT_FLAGS.iter().map(OsString::from).chain(options.flags.clone()).collect()
}

/// The compiler's arguments that make a program of the files.
pub fn build_command(files: &[PathBuf], options: &Options, program: &Path) -> Result<Vec<OsString>> {
    for file in files {
        std::fs::metadata(file).map_err(Error::in_file(file))?;
    }
    let sources = files.iter().map(|file| as_operand(file).into());
    let rest = [QUIET_FLAG.into(), "-lm".into(), "-o".into(), program.into()];
    Ok(sources.chain(program_flags(options)).chain(rest).collect())
}

pub fn require_optimized_program(line: &CommandLine) -> Result<()> {
    if let Some(option) = line.unknown_option(false) {
        return Err(Error::Refused(format!("no loop would be optimized, since {}", Reason::Option(option))));
    }
    match line.product() == Some(Product::Program) && line.allows_optimizing() {
        true => Ok(()),
        false => Err(Error::Refused("with these flags no program with optimized loops is built".into())),
    }
}

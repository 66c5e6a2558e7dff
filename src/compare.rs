//! Builds a program with and without the optimizer, and runs both.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use ir::Reason;
use report::error::{Error, Result};
use toolchain::{CommandLine, Compiler, Scratch};

use crate::Options;
use crate::launcher::{Said, launch};
use crate::rewrite::user_steps::require_loops;
use crate::timing::run::{Run, build_command, program_flags};

/// A program is run again until it has taken this long.
const ENOUGH: Duration = Duration::from_secs(1);
const MOST_RUNS: usize = 3;

/// The user can interrupt it.
const NO_LIMIT: Duration = Duration::from_secs(u32::MAX as u64);

pub struct Comparison {
    pub flags: Vec<OsString>,
    pub original: Run,
    pub optimized: Run,
    pub said: Said,
}

pub fn compare(files: &[PathBuf], arguments: &[OsString], options: &Options) -> Result<Comparison> {
    let compiler = Compiler::named(&options.compiler)?;
    let folder = Scratch::new()?;
    let [original, optimized] = ["original", "optimized"].map(|name| folder.path().join(name));
    compiler.output(&build_command(files, options, &original)?, None)?;
    let build = build_command(files, options, &optimized)?;
    let line = CommandLine::parse(&build);
    if line.product().is_none() {
        return Err(Error::Refused("with these flags the compiler builds no program".into()));
    }
    let mut launched = launch(&[compiler.words(), &build, &["-w".into()]].concat(), options)?;
    if let Some(failure) = launched.failure {
        return Err(failure);
    }
    let unknown =
        line.unknown_option(false).map(|it| format!("no loop is optimized, since {}", Reason::Option(it)));
    launched.said.notes.extend(unknown.into_iter().chain(launched.said.warnings.drain(..)));
    require_loops(&options.schedules, &launched.said.loop_lines, true)?;
    Ok(Comparison {
        flags: program_flags(options),
        original: measure(&original, arguments)?,
        optimized: measure(&optimized, arguments)?,
        said: launched.said,
    })
}

fn measure(program: &Path, arguments: &[OsString]) -> Result<Run> {
    let run = || {
        let mut command = Command::new(program);
        command.args(arguments).stdin(Stdio::null()).stderr(Stdio::null());
        let ended = Run::within(NO_LIMIT, &mut command, &program.with_extension("out"))?;
        Ok(ended.expect("there is no limit"))
    };
    let (began, mut runs) = (Instant::now(), vec![run()?]);
    while runs.len() < MOST_RUNS && began.elapsed() < ENOUGH {
        runs.push(run()?);
    }
    Ok(runs.into_iter().min_by_key(|it| it.time).expect("there is a first"))
}

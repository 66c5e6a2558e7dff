//! Builds a program with and without the optimizer, and runs both.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use ir::Reason;
use report::error::{Error, Result};
use toolchain::{CommandLine, Compiler, Scratch};

use crate::Options;
use crate::launcher::{Launched, launch};
use crate::planned::Remarks;
use crate::rewrite::user_steps::require_loops;
use crate::timing::run::{Run, build_command};

/// A program is run again until it has taken this long.
const ENOUGH: Duration = Duration::from_secs(1);
const MOST_RUNS: usize = 3;

/// The user can interrupt it.
const NO_LIMIT: Duration = Duration::from_secs(u32::MAX as u64);

pub struct Comparison {
    pub original: Run,
    pub optimized: Run,
    pub remarks: Remarks,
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
    let Launched { failure, mut remarks, .. } =
        launch(&[compiler.words(), &build, &["-w".into()]].concat(), options)?;
    failure.map_or(Ok(()), Err)?;

    let unknown = line.unknown_option(false).map(Reason::Option);
    remarks.notes.extend(unknown.map(|why| format!("no loop is optimized, since {why}")));
    remarks.notes.append(&mut remarks.warnings);
    require_loops(&options.schedules, &remarks.loop_lines, true)?;
    Ok(Comparison {
        original: measure(&original, arguments)?,
        optimized: measure(&optimized, arguments)?,
        remarks,
    })
}

fn measure(program: &Path, arguments: &[OsString]) -> Result<Run> {
    let run =
        || Ok(Run::quietly(NO_LIMIT, Command::new(program).args(arguments))?.expect("there is no limit"));
    let (began, mut runs) = (Instant::now(), vec![run()?]);
    while runs.len() < MOST_RUNS && began.elapsed() < ENOUGH {
        runs.push(run()?);
    }
    Ok(runs.into_iter().min_by_key(|run| run.time).expect("there is a first"))
}

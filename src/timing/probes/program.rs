//! Builds and runs a program that has probes.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::ScopedJoinHandle;

use itertools::Itertools;
use report::error::{Error, Result};
use toolchain::Product;

use super::{DECLARATIONS, Probe, ROWS, SIZES, TOTAL_LENGTH, Total};
use crate::settings::Invocation;

/// The user's command for a program, with what its probes need.
pub struct Probed<'a> {
    invocation: &'a Invocation,
    probes: Vec<&'a Probe>,
    /// The object that the probes call.
    runtime: PathBuf,
    totals: PathBuf,
}

/// The place of a source in the command, its object, and the text to compile to that unless it exists.
pub type Object = (usize, PathBuf, Option<Vec<u8>>);

impl<'a> Probed<'a> {
    /// Its files go in `folder`.
    pub fn new(invocation: &'a Invocation, probes: Vec<&'a Probe>, folder: &Path) -> Result<Self> {
        let [runtime, totals] = ["probes.o", "totals"].map(|name| folder.join(name));
        let constants = format!("enum {{ NESTS = {}, ROWS = {ROWS}, SIZES = {SIZES} }};\n", probes.len());
        let text = constants + DECLARATIONS + include_str!("probe.c");
        let mut arguments = ["-O2", "-w", "-fPIE", "-c", "-xc", "-", "-o"].map(OsString::from).to_vec();
        arguments.push(runtime.clone().into());
        invocation.compiler.output(&arguments, Some(text.as_bytes()))?;
        Ok(Self { invocation, probes, runtime, totals })
    }

    pub fn build(&self, program: &Path, objects: &[Object]) -> Result<()> {
        let Invocation { compiler, line, .. } = self.invocation;
        for (_, object, text) in objects {
            let Some(text) = text else { continue };
            compiler.compile(line, text, Product::Object, object)?;
        }
        let objects = objects.iter().map(|(place, object, _)| (*place, object.clone())).collect_vec();
        compiler.link(line, &objects, &["-xnone".into(), self.runtime.clone().into()], &[], program)
    }

    /// Clears the totals, and gives a command that adds to them.
    pub fn command(&self, program: &Path) -> Result<Command> {
        let bytes = self.probes.len() * TOTAL_LENGTH * size_of::<i64>();
        let cleared = File::create(&self.totals).and_then(|file| file.set_len(bytes as u64));
        cleared.map_err(Error::in_file(&self.totals))?;
        let mut command = Command::new(program);
        command.env("LOOPWRIGHT_TOTALS", &self.totals);
        Ok(command)
    }

    /// One for each probe.
    pub fn totals(&self) -> Result<Vec<Total>> {
        let bytes = std::fs::read(&self.totals).map_err(Error::in_file(&self.totals))?;
        let words = bytes.as_chunks().0.iter().map(|word| i64::from_ne_bytes(*word)).collect_vec();
        let parts = self.probes.iter().zip(words.chunks_exact(TOTAL_LENGTH));
        Ok(parts.map(|(probe, words)| probe.total(words)).collect())
    }
}

/// Runs the compiler for several programs at once.
pub fn side_by_side<Job: Send, Built: Send>(
    jobs: Vec<Job>,
    build: impl Fn(Job) -> Built + Sync,
) -> Vec<Built> {
    std::thread::scope(|scope| {
        let threads = jobs.into_iter().map(|job| scope.spawn(|| build(job))).collect_vec();
        let results = threads.into_iter().map(ScopedJoinHandle::join);
        results.map(|result| result.expect("running the compiler does not panic")).collect()
    })
}

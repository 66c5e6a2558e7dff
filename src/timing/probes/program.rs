//! Builds and runs a program that has probes.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use itertools::Itertools;
use report::error::{Error, Result};
use toolchain::{CommandLine, Compiler, Product};

use super::{DECLARATIONS, Probe, ROWS, SIZES, TOTAL_LENGTH, Total};

/// The user's command for a program, with what its probes need.
pub struct Probed<'a> {
    compiler: &'a Compiler,
    line: &'a CommandLine,
    probes: usize,
    /// The object that the probes call.
    extras: Vec<OsString>,
    totals: PathBuf,
}

impl<'a> Probed<'a> {
    /// Its files go in `folder`.
    pub fn new(compiler: &'a Compiler, line: &'a CommandLine, probes: usize, folder: &Path) -> Result<Self> {
        let [object, totals] = ["probes.o", "totals"].map(|name| folder.join(name));
        let constants = format!("enum {{ NESTS = {probes}, ROWS = {ROWS}, SIZES = {SIZES} }};\n");
        let text = constants + DECLARATIONS + include_str!("probe.c");
        let flags = ["-O2", "-w", "-fPIE", "-c", "-xc", "-", "-o"].map(OsString::from);
        compiler.output(&[&flags[..], &[object.clone().into()]].concat(), Some(text.as_bytes()))?;
        let extras = vec!["-xnone".into(), object.into()];
        Ok(Self { compiler, line, probes, extras, totals })
    }

    pub fn compile(&self, text: &[u8], object: &Path) -> Result<()> {
        self.compiler.compile(self.line, text, Product::Object, object).map(drop)
    }

    /// Each object has the place of its source in the command.
    pub fn link(&self, objects: &[(usize, PathBuf)], program: &Path) -> Result<()> {
        self.compiler.link(self.line, objects, &self.extras, &[], program)
    }

    /// Clears the totals, and gives a command that adds to them.
    pub fn command(&self, program: &Path) -> Result<Command> {
        let bytes = self.probes * TOTAL_LENGTH * size_of::<i64>();
        File::create(&self.totals)
            .and_then(|it| it.set_len(bytes as u64))
            .map_err(Error::in_file(&self.totals))?;
        let mut command = Command::new(program);
        command.env("LOOPWRIGHT_TOTALS", &self.totals);
        Ok(command)
    }

    pub fn totals<'p>(&self, probes: impl Iterator<Item = &'p Probe>) -> Result<Vec<Total>> {
        let bytes = std::fs::read(&self.totals).map_err(Error::in_file(&self.totals))?;
        let words = bytes.as_chunks().0.iter().map(|word| i64::from_ne_bytes(*word)).collect_vec();
        Ok(probes.zip(words.chunks_exact(TOTAL_LENGTH)).map(|(probe, words)| probe.total(words)).collect())
    }
}

/// Runs the compiler for several programs at once.
pub fn side_by_side<Job: Send, Built: Send>(
    jobs: Vec<Job>,
    build: impl Fn(Job) -> Built + Sync,
) -> Vec<Built> {
    std::thread::scope(|scope| {
        let threads = jobs.into_iter().map(|job| scope.spawn(|| build(job))).collect_vec();
        threads.into_iter().map(|it| it.join().expect("running the compiler does not panic")).collect()
    })
}

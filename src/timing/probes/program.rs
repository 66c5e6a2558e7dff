//! Builds and runs a program that has probes.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use itertools::Itertools;
use report::error::{Error, Result};
use toolchain::{Compiler, digest};

use super::{COVERS, DECLARATIONS, Probe, ROWS, RUN_LENGTH, SIZES, TOTAL_LENGTH, Total};
use crate::launcher::{StandIn, Treatment};
use crate::program::{Build, Program, Run, Source};

/// The user's program, with what its probes need.
pub struct Probed<'a> {
    pub program: &'a Program<'a>,
    pub probes: Vec<Probe>,
    /// The object that the probes call.
    runtime: PathBuf,
    totals: PathBuf,
}

/// What to compile in place of each of some sources.
pub type StandIns<'a> = Vec<(&'a Source, StandIn)>;

pub struct Observed {
    pub run: Run,
    /// One for each probe.
    pub totals: Vec<Total>,
}

impl<'a> Probed<'a> {
    pub fn new(program: &'a Program, compiler: &Compiler, probes: Vec<Probe>) -> Result<Self> {
        let [runtime, totals] = ["probes.o", "totals"].map(|name| program.scratch().join(name));
        let constants = format!(
            "enum {{ NESTS = {}, ROWS = {ROWS}, SIZES = {SIZES}, RUN_LENGTH = {RUN_LENGTH} }};\n",
            probes.len()
        );
        let text = constants + DECLARATIONS + include_str!("probe.c");
        let mut arguments = ["-O2", "-w", "-fPIC", "-c", "-xc", "-", "-o"].map(OsString::from).to_vec();
        arguments.push(runtime.clone().into());
        compiler.output(&arguments, Some(text.as_bytes()))?;
        Ok(Self { program, probes, runtime, totals })
    }

    /// A build for each of the `variants`. It has its other sources as the `earlier` build has them, or as written.
    pub fn build(&self, variants: &[StandIns], earlier: Option<&Build>) -> Vec<Result<Build>> {
        let scratch = self.program.scratch();
        let object =
            |(source, stand_in): &(&Source, StandIn)| scratch.join(digest(&(&source.key, stand_in)) + ".o");
        let jobs = variants.iter().flatten().map(|own| (object(own), &own.0.invocation, &own.1));
        let jobs = jobs
            .filter(|(object, ..)| !object.exists())
            .unique_by(|(object, ..)| object.clone())
            .collect_vec();
        let (progress, all) = (self.program.progress, jobs.len());
        let mut failures: BTreeMap<_, _> = on_all_cores(jobs, |nth, (object, invocation, stand_in)| {
            progress(&format!("compiling {} of {all} files with probes", nth + 1));
            stand_in.prepare(invocation, &object).err().map(|error| (object, error))
        })
        .into_iter()
        .flatten()
        .collect();
        let link = |variant: &StandIns| {
            if let Some(error) = variant.iter().find_map(|own| failures.remove(&object(own))) {
                return Err(error);
            }
            let mut objects = earlier.map(|build| build.objects.clone()).unwrap_or_default();
            objects.extend(variant.iter().map(|own| (own.0.key.clone(), object(own))));
            let original = self.program.is_project().then(|| self.program.original()).transpose()?;
            self.program
                .build(Treatment::Substitute { objects, runtime: self.runtime.clone() }, earlier.or(original))
        };
        variants.iter().map(link).collect()
    }

    /// None if it had to be stopped.
    pub fn run(
        &self,
        build: &Build,
        variables: &[(&str, &OsStr)],
        limit: Duration,
    ) -> Result<Option<Observed>> {
        self.clear().map_err(Error::in_file(&self.totals))?;
        let variables = [variables, &[("LOOPWRIGHT_TOTALS", self.totals.as_ref())]].concat();
        let Some(run) = self.program.run(build, &variables, limit)? else { return Ok(None) };
        let bytes = std::fs::read(&self.totals).map_err(Error::in_file(&self.totals))?;
        let words = bytes.as_chunks().0.iter().map(|word| i64::from_ne_bytes(*word)).collect_vec();
        let parts = self.probes.iter().zip(words.chunks_exact(TOTAL_LENGTH));
        Ok(Some(Observed { run, totals: parts.map(|(probe, words)| probe.total(words)).collect() }))
    }

    fn clear(&self) -> std::io::Result<()> {
        let (file, offset) = (File::create(&self.totals)?, |words: usize| (words * size_of::<i64>()) as u64);
        file.set_len(offset(self.probes.len() * TOTAL_LENGTH))?;
        let mut covering = self.probes.iter().positions(|probe| probe.covers);
        covering
            .try_for_each(|nth| file.write_all_at(&1i64.to_ne_bytes(), offset(nth * TOTAL_LENGTH + COVERS)))
    }
}

/// The results come in no order. `work` is also told the number of its job.
fn on_all_cores<Job: Send, Done: Send>(
    jobs: Vec<Job>,
    work: impl Fn(usize, Job) -> Done + Sync,
) -> Vec<Done> {
    let (cores, jobs) = (
        std::thread::available_parallelism().map_or(1, usize::from),
        Mutex::new(jobs.into_iter().enumerate()),
    );
    let next = || jobs.lock().expect("taking a job does not panic").next();
    std::thread::scope(|scope| {
        let worker = || std::iter::from_fn(next).map(|(nth, job)| work(nth, job)).collect_vec();
        let threads = (0..cores).map(|_| scope.spawn(worker)).collect_vec();
        threads
            .into_iter()
            .flat_map(|thread| thread.join().expect("running the compiler does not panic"))
            .collect()
    })
}

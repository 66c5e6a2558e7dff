//! Runs builds of the program, and holds them to what the original printed.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use pipeline::tune::Flaw;
use report::error::{Error, Result};

use super::subjects::Subject;
use crate::timing::probes::Probed;
use crate::timing::run::Run;

pub struct Runner<'a> {
    launcher: Launcher<'a>,
    original: &'a Path,
    /// How long the original, or the planner's build, may take.
    pub patience: Duration,
    pub reference: Run,
}

pub struct Measured {
    pub whole: Duration,
    /// By the number of the probe.
    pub nests: Vec<Duration>,
}

pub struct Launcher<'a> {
    pub arguments: &'a [OsString],
    pub probed: &'a Probed<'a>,
    pub subjects: &'a [Subject<'a>],
    pub output: PathBuf,
}

impl<'a> Runner<'a> {
    pub fn new(launcher: Launcher<'a>, original: &'a Path, patience: Duration) -> Result<Self> {
        let reference = launcher.run(original, patience)?.ok_or_else(|| too_long(patience))?;
        if reference.status.signal().is_some() {
            return Err(Error::Refused(format!("the original program ends with {}", reference.status)));
        }
        Ok(Self { launcher, original, patience, reference })
    }

    pub fn measure(&self, program: &Path, limit: Duration) -> Result<std::result::Result<Measured, Flaw>> {
        let Some(run) = self.launcher.run(program, limit)? else { return Ok(Err(Flaw::TooLong)) };
        if run.status.signal().is_some() {
            return Ok(Err(Flaw::Crashed(run.status.to_string())));
        }
        if let Some(difference) = self.reference.difference(&run, ["original", "loopwright"]) {
            return self.require_repeatable().map(|()| Err(Flaw::Different(difference)));
        }
        let totals = self.launcher.probed.totals(self.launcher.subjects.iter().map(|it| &it.probe))?;
        let nests = totals.iter().map(|it| Duration::from_secs_f64(it.seconds));
        Ok(Ok(Measured { whole: run.time, nests: nests.collect() }))
    }

    /// A difference is no fault of the steps if the original differs from itself.
    fn require_repeatable(&self) -> Result<()> {
        let again =
            self.launcher.run(self.original, self.patience)?.ok_or_else(|| too_long(self.patience))?;
        self.reference.difference(&again, ["first run", "later run"]).map_or(Ok(()), |difference| {
            Err(Error::Refused(format!(
                "the program's own output varies from run to run, so candidates cannot be checked: {difference}\n\
                 Print times and the like to standard error, and give random numbers a fixed seed."
            )))
        })
    }
}

impl Launcher<'_> {
    /// None if it had to be stopped.
    fn run(&self, program: &Path, limit: Duration) -> Result<Option<Run>> {
        let mut command = self.probed.command(program)?;
        command.args(self.arguments).stdin(Stdio::null()).stderr(Stdio::null());
        Run::within(limit, &mut command, &self.output)
    }
}

fn too_long(patience: Duration) -> Error {
    Error::Refused(format!(
        "the original program was still running after {patience:.0?}: give it a smaller problem with --arg, or raise --budget"
    ))
}

//! Runs builds of the program, and checks their output against the original's.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use pipeline::tune::Flaw;
use report::error::{Error, Result};

use crate::timing::probes::Probed;
use crate::timing::run::Run;

pub struct Runner<'a> {
    probed: &'a Probed<'a>,
    arguments: &'a [OsString],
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

impl<'a> Runner<'a> {
    pub fn new(
        probed: &'a Probed,
        arguments: &'a [OsString],
        original: &'a Path,
        patience: Duration,
    ) -> Result<Self> {
        let reference = run_original(probed.command(original)?.args(arguments), patience)?;
        if reference.status.signal().is_some() {
            return Err(Error::Refused(format!("the original program ends with {}", reference.status)));
        }
        Ok(Self { probed, arguments, original, patience, reference })
    }

    pub fn measure(&self, program: &Path, limit: Duration) -> Result<std::result::Result<Measured, Flaw>> {
        let ended = Run::quietly(limit, self.probed.command(program)?.args(self.arguments))?;
        let Some(run) = ended else { return Ok(Err(Flaw::TooLong)) };
        if run.status.signal().is_some() {
            return Ok(Err(Flaw::Crashed(run.status.to_string())));
        }
        if let Some(difference) = self.reference.difference(&run, ["original", "loopwright"]) {
            return self.require_repeatable().map(|()| Err(Flaw::Different(difference)));
        }
        let nests =
            self.probed.totals()?.iter().map(|total| Duration::from_secs_f64(total.seconds)).collect();
        Ok(Ok(Measured { whole: run.time, nests }))
    }

    /// A difference is no fault of the steps if the original differs from itself.
    fn require_repeatable(&self) -> Result<()> {
        let again = run_original(self.probed.command(self.original)?.args(self.arguments), self.patience)?;
        self.reference.difference(&again, ["first run", "later run"]).map_or(Ok(()), |difference| {
            Err(Error::Refused(format!(
                "the program's own output varies from run to run, so candidates cannot be checked: {difference}\n\
                 Print times and the like to standard error, and give random numbers a fixed seed."
            )))
        })
    }
}

fn run_original(command: &mut Command, patience: Duration) -> Result<Run> {
    let remedy = "give it a smaller problem with --arg, or raise --budget";
    let too_long = format!("the original program was still running after {patience:.0?}: {remedy}");
    Run::quietly(patience, command)?.ok_or(Error::Refused(too_long))
}

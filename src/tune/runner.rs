//! Runs builds of the program, and checks their output against the original's.

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use pipeline::tune::Flaw;
use report::error::{Error, Result};

use crate::program::{Build, Program, Run};
use crate::timing::probes::{Observed, Probed};
use crate::timing::trace;

pub struct Runner<'a> {
    pub probed: Probed<'a>,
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
    pub fn new(probed: Probed<'a>, patience: Duration) -> Result<Self> {
        let (program, reference) = (probed.program, run_original(probed.program, patience)?);
        if reference.status.signal().is_some() && !program.is_project() {
            return Err(Error::Refused(format!("the original program ends with {}", reference.status)));
        }
        program.require_success(&reference, "the original program")?;
        program.checks.require_files(&reference)?;
        Ok(Self { probed, patience, reference })
    }

    pub fn measure(&self, build: &Build, limit: Duration) -> Result<std::result::Result<Measured, Flaw>> {
        let Some(Observed { run, totals }) = self.probed.run(build, &[], limit)? else {
            return Ok(Err(Flaw::TooLong));
        };
        if run.status.signal().is_some() {
            return Ok(Err(Flaw::Crashed(run.status.to_string())));
        }
        let checks = self.probed.program.checks;
        if let Some(difference) = checks.difference([&self.reference, &run], ["original", "loopwright"]) {
            return self.require_repeatable().map(|()| Err(Flaw::Different(difference)));
        }
        let nests = totals.iter().map(|total| Duration::from_secs_f64(total.seconds)).collect();
        Ok(Ok(Measured { whole: run.time, nests }))
    }

    /// Finds out which coarse plans run. There is one of the `marks` for each probe.
    pub fn watch_guards(&mut self, build: &Build, marks: &[String]) -> Result<()> {
        if let Some(Observed { run, .. }) = self.probed.run(build, &trace::tracing(), self.patience)? {
            self.probed
                .probes
                .iter_mut()
                .zip(trace::outcomes(marks, &run))
                .for_each(|(probe, own)| _ = probe.learn(&own));
        }
        Ok(())
    }

    /// Also times the nests that run inside others.
    pub fn measure_all(&mut self, build: &Build) -> Result<std::result::Result<Measured, Flaw>> {
        let usual = self.probed.probes.clone();
        self.probed.probes.iter_mut().for_each(|probe| probe.covers = false);
        let measured = self.measure(build, self.patience);
        self.probed.probes = usual;
        measured
    }

    /// A difference is no fault of the steps if the original differs from itself.
    fn require_repeatable(&self) -> Result<()> {
        let (program, again) = (self.probed.program, run_original(self.probed.program, self.patience)?);
        program.checks.difference([&self.reference, &again], ["first run", "later run"]).map_or(Ok(()), |difference| {
            Err(Error::Refused(format!(
                "the program's own output varies from run to run, so candidates cannot be checked: {difference}\n\
                 Leave out such lines with --ignore REGEX, and give random numbers a fixed seed."
            )))
        })
    }
}

fn run_original(program: &Program, patience: Duration) -> Result<Run> {
    let remedy = program.smaller_problem();
    let too_long =
        format!("the original program was still running after {patience:.0?}: {remedy}, or raise --budget");
    program.run(program.original()?, &[], patience)?.ok_or(Error::Refused(too_long))
}

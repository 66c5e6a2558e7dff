//! Runs one of the program's functions on a simulated machine, as `sim` does without settings.

use codegen::vmips::Style;
use report::error::Result;
use report::simulation::fermi::GridSimulation;
use report::simulation::vmips::Simulation;
use sim::Configurable;

use super::Survey;
use crate::simulate::{Attempt, Experiment};

impl Survey<'_> {
    pub fn on_vmips(&self) -> Attempt<Simulation> {
        self.first_that_runs(|experiment| experiment.simulate(Style::Vector))
    }

    pub fn on_fermi(&self) -> Attempt<GridSimulation> {
        self.first_that_runs(Experiment::simulate_grid)
    }

    fn first_that_runs<Settings: Configurable, Run>(
        &self,
        simulate: impl Fn(&Experiment<Settings>) -> Result<Run>,
    ) -> Attempt<Run> {
        let mut reasons = Vec::new();
        for file in self.files {
            (self.progress)(&format!("simulating {}", file.display()));
            let experiment = Experiment::new(file, None, self.options.clone());
            match experiment.and_then(|experiment| simulate(&experiment)) {
                Ok(run) => return Ok(run),
                Err(why) => reasons.push(why.to_string()),
            }
        }
        Err(reasons.join("\n"))
    }
}

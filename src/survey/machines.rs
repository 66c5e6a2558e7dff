//! Runs one of the program's functions on a simulated machine, as `sim` does without settings.

use report::error::Result;
use sim::Configurable;

use super::Survey;
use crate::simulate::{Attempt, Experiment};

impl Survey<'_> {
    /// The run of the first file that has one, or why each has none.
    pub fn simulate<Settings: Configurable, Run>(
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

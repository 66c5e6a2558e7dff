//! Runs a file on a simulated machine. Each machine has a file of its own here, and the others serve them all.

mod fermi;
mod reference;
mod roles;
mod storage;
mod subject;
#[cfg(test)]
mod tests;
mod vmips;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use report::error::{Error, Result};
use report::{Diagnostic, Severity, Source};
use sim::{Configurable, Fault};
use toolchain::Input;

use crate::Options;
use reference::{Inputs, Reference};
use subject::Subject;
pub use vmips::translate as translate_for_vmips;

/// The parameter that gives the vectors' length, or each size of a C function that has no `n` of its own.
pub const LENGTH: &str = "n";

pub fn is_length(name: &str) -> bool {
    [LENGTH, "length"].iter().any(|it| it.eq_ignore_ascii_case(name))
}

/// All that one run depends on.
#[derive(Clone)]
pub struct Experiment<Settings> {
    file: PathBuf,
    source: Arc<Source>,
    /// How C is compiled.
    options: Options,
    pub settings: Settings,
    /// Names in the program, each with its value. A later one overrules an earlier one.
    pub parameters: Vec<(String, String)>,
    /// Registers and memory, each with its first values.
    pub inputs: Vec<(String, String)>,
    /// Those whose last values are wanted.
    pub outputs: Vec<String>,
}

impl<Settings: Configurable> Experiment<Settings> {
    pub fn new(file: &Path, machine_file: Option<&Path>, options: Options) -> Result<Self> {
        let (source, mut settings) = (read(file)?, Settings::default());
        if let Some(machine) = machine_file.map(read).transpose()? {
            settings.read(machine.text()).map_err(shown_in(&machine))?;
        }
        let (parameters, inputs, outputs) = Default::default();
        Ok(Self { file: file.into(), source, options, settings, parameters, inputs, outputs })
    }

    pub fn is_c(&self) -> bool {
        self.file.extension().is_some_and(|it| ["c", "h", "i"].iter().any(|c| it.eq_ignore_ascii_case(c)))
    }

    /// Gives a value to a setting, or else to a name in the program.
    pub fn vary(&mut self, name: &str, value: &str) -> std::result::Result<(), String> {
        let mut words = self.source.text().split(|it: char| !it.is_alphanumeric() && it != '_');
        let is_setting = Settings::SETTERS.iter().any(|(known, _)| known.eq_ignore_ascii_case(name));
        if is_setting || !is_length(name) && !words.any(|it| it.eq_ignore_ascii_case(name)) {
            return self.settings.set(name, value);
        }
        self.parameters.push((name.into(), value.into()));
        Ok(())
    }

    /// Gives `work` the C function, with its nests optimized for `target`.
    fn study<T: Send>(
        &self,
        target: crate::Target,
        work: impl FnOnce(&Subject) -> Result<T> + Send,
    ) -> Result<T> {
        Subject::study(Input::File(&self.file), &Options { target, ..self.options.clone() }, work)
    }

    /// For [`Inputs::given`].
    fn given(&self) -> Vec<(String, String)> {
        [&self.parameters[..], &self.inputs].concat()
    }
}

fn read(file: &Path) -> Result<Arc<Source>> {
    let (name, bytes) = (file.display().to_string(), std::fs::read(file).map_err(Error::in_file(file))?);
    match bytes.contains(&0) {
        true => {
            Err(Error::Refused(format!("{name} has zero bytes, so it is binary or UTF-16; save it as UTF-8")))
        }
        false => Ok(Source::new(name, &bytes)),
    }
}

fn shown_in(source: &Arc<Source>) -> impl Fn(Fault) -> Error {
    |Fault { bytes, message, help }| {
        let diagnostic = Diagnostic::new(Severity::Error, message).label(source.span(bytes), "");
        Error::Simulation(Box::new(help.into_iter().fold(diagnostic, Diagnostic::help)))
    }
}

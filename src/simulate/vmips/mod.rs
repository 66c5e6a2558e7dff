//! Runs assembly or a C function on the vector machine.

mod function;

use std::collections::BTreeMap;
use std::sync::Arc;

use codegen::vmips::Style;
use report::Source;
use report::error::{Error, Result};
use report::simulation::vmips::{Comparison, Simulation};
use sim::vmips::{Estimate, Inspector, Program, Run, Settings, State, assemble};

use super::{Experiment, LENGTH, cannot_set, is_length, printed, shown_in};
pub use function::translate;

impl Experiment<Settings> {
    /// `style` is for C.
    pub fn simulate(&self, style: Style) -> Result<Simulation> {
        match self.is_c() {
            true => self.with_function(|function| function.simulate(style, &self.outputs)),
            false => self.simulate_assembly(),
        }
    }

    /// The instructions of assembly as they were understood, or those that C is compiled to.
    pub fn listing(&self, style: Style) -> Result<String> {
        match self.is_c() {
            true => self.with_function(|function| Ok(function.compile(style).text)),
            false => Ok(self.assemble(&self.numbers()?)?.listing()),
        }
    }

    /// Runs a C function in each style, on the same data.
    pub fn compare(&self) -> Result<Comparison> {
        self.with_function(|function| {
            let [scalar, simd, vector] =
                [Style::Scalar, Style::Simd, Style::Vector].map(|style| function.simulate(style, &[]));
            Ok(Comparison { runs: [scalar?, simd?, vector?] })
        })
    }

    /// The parameters as the assembler takes them.
    fn numbers(&self) -> Result<BTreeMap<String, i64>> {
        let number = |(name, value): &(String, String)| {
            let name = if is_length(name) { LENGTH.into() } else { name.to_lowercase() };
            let wrong = |_| Error::Refused(format!("cannot set `{name}`: `{value}` is not a whole number"));
            value.parse().map_err(wrong).map(|value| (name.clone(), value))
        };
        self.parameters.iter().map(number).collect()
    }

    fn assemble(&self, given: &BTreeMap<String, i64>) -> Result<Program> {
        let (file, program) = (self.source.name(), assemble_for(&self.settings, &self.source, given)?);
        if program.instructions.is_empty() {
            return Err(Error::Refused(format!("{file} has no instructions")));
        }
        match given.keys().find(|name| *name != LENGTH && !program.parameters.contains(name)) {
            Some(name) => Err(Error::Refused(format!("{file} has no parameter `{name}`"))),
            None => Ok(program),
        }
    }

    fn simulate_assembly(&self) -> Result<Simulation> {
        let given = self.numbers()?;
        let (program, settings, source) =
            (self.assemble(&given)?, self.settings.clone(), self.source.clone());
        let mut state = State::new(&program, &settings).map_err(Error::Refused)?;
        let mut inspector = Inspector { program: &program, state: &mut state };
        for (place, values) in &self.inputs {
            inspector.write(place, values).map_err(cannot_set(place))?;
        }
        let run = Run::new(&program, &settings, inspector.state).map_err(shown_in(&self.source))?;
        let values = printed(&self.outputs, |place| inspector.read(place))?;
        let estimate = Estimate::new(&program, &run, &settings, given.get(LENGTH).map(|n| n.unsigned_abs()));
        Ok(Simulation { source, program, settings, run, estimate, values, compiled: None })
    }
}

fn assemble_for(settings: &Settings, source: &Arc<Source>, given: &BTreeMap<String, i64>) -> Result<Program> {
    let mut parameters = BTreeMap::from([("mvl".into(), settings.mvl as i64)]);
    parameters.extend(given.clone());
    let length = given.get(LENGTH).map_or(settings.mvl as u64, |n| n.unsigned_abs());
    assemble(source.text(), length, &parameters).map_err(shown_in(source))
}

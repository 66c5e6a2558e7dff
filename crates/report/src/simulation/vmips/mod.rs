//! What a run on the vector machine showed, and its JSON.

mod comparison;
mod picture;
mod text;
mod timeline;

use std::sync::Arc;

use itertools::Itertools;
use serde_json::json;
use sim::vmips::{Ending, Estimate, Event, Program, Run, Settings, Stall, Value};

use super::{Compiled, Outcome, compose, values_json};
use crate::{Source, Span};
pub use comparison::Comparison;

pub struct Simulation {
    pub source: Arc<Source>,
    pub program: Program,
    pub settings: Settings,
    pub run: Run,
    pub estimate: Estimate,
    /// The registers and memory that were asked for.
    pub values: Vec<(String, Value)>,
    /// None for assembly.
    pub compiled: Option<Compiled>,
}

impl Outcome for Simulation {
    const COLUMNS: &[&str] =
        &["chimes", "chime_cycles", "formula_cycles", "simulated_length", "instructions", "cycles", "mflops"];

    fn text(&self) -> String {
        let sections = [self.convoys(), self.hand_method(), self.stalls(), self.timeline()];
        compose(self.summary(), self.compiled.as_ref(), &sections, &self.values)
    }

    fn json(&self) -> serde_json::Value {
        let Self { run, estimate, .. } = self;
        let convoys = estimate.convoys.iter().map(|convoy| self.mnemonics(&convoy.members));
        let stalls = Stall::ALL.map(|cause| (cause.name().to_owned(), run.stalled(cause).into()));
        let conflicts = estimate.conflicts.iter().map(|conflict| {
            let line = self.line(conflict.index);
            json!({"line": line, "stride": conflict.stride, "banks_used": conflict.banks_used})
        });
        let timeline = run.timeline.iter().map(|&Event { index, unit, start, first_result, end, .. }| {
            let (line, unit) = (self.line(index), unit.name());
            json!({"line": line, "unit": unit, "start": start, "first_result": first_result, "end": end})
        });
        let mut object = json!(estimate);
        object["version"] = json!(1);
        object["instructions"] = json!(run.instructions);
        object["element_operations"] = json!(run.element_operations());
        object["cycles"] = json!(run.cycles);
        object["flops"] = json!(run.flops);
        object["mflops"] = json!(self.mflops());
        object["stalls"] = serde_json::Map::from_iter(stalls).into();
        object["timeline"] = timeline.collect();
        object["convoys"] = convoys.collect();
        object["convoy_endings"] = json!(self.endings());
        object["banks_needed"] = json!(self.settings.banks_needed());
        object["bank_conflicts"] = conflicts.collect();
        object["values"] = values_json(self.values.iter().map(|(name, value)| (name, value)));
        self.compiled.iter().for_each(|compiled| compiled.add_to(&mut object));
        object
    }

    fn compiled(&self) -> Vec<&Compiled> {
        self.compiled.iter().collect()
    }
}

impl Simulation {
    fn mflops(&self) -> f64 {
        self.settings.mflops(self.run.flops as f64, self.run.cycles as f64)
    }

    fn span(&self, index: usize) -> Span {
        self.source.span(self.program.places[index].clone())
    }

    fn line(&self, index: usize) -> u32 {
        self.span(index).start().line
    }

    fn mnemonic(&self, index: usize) -> String {
        self.program.instructions[index].mnemonic()
    }

    fn mnemonics(&self, indices: &[usize]) -> Vec<String> {
        indices.iter().map(|&index| self.mnemonic(index)).collect()
    }

    /// Why each convoy but the last ends.
    fn endings(&self) -> Vec<String> {
        let endings = self.estimate.convoys.iter().tuple_windows().filter_map(|(convoy, next)| {
            let next = self.mnemonic(next.members[0]);
            Some(match convoy.ending? {
                Ending::Unit(unit) => format!("{next} finds no {} unit free", unit.name()),
                Ending::Dependence(producer) => {
                    format!("{next} needs the result of {}, and chaining is off", self.mnemonic(producer))
                }
            })
        });
        endings.collect()
    }
}

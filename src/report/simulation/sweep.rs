//! One program at several values of a setting.

use serde_json::json;

use super::{Simulation, columns};

pub struct Sweep {
    pub name: String,
    pub runs: Vec<(String, Simulation)>,
}

impl Sweep {
    pub fn text(&self) -> String {
        columns(&self.rows(), "")
    }

    /// The names and values have been checked, so none needs quotes.
    pub fn csv(&self) -> String {
        self.rows().iter().map(|row| row.join(",") + "\n").collect()
    }

    pub fn json(&self) -> serde_json::Value {
        let runs =
            self.runs.iter().map(|(value, simulation)| json!({"value": value, "result": simulation.json()}));
        json!({"version": 1, "sweep": self.name, "runs": runs.collect::<Vec<_>>()})
    }

    fn rows(&self) -> Vec<[String; 8]> {
        let heading = [
            &self.name,
            "chimes",
            "chime_cycles",
            "formula_cycles",
            "simulated_length",
            "instructions",
            "cycles",
            "mflops",
        ];
        let rows = self.runs.iter().map(|(value, it)| {
            [
                value.clone(),
                it.estimate.chimes().to_string(),
                it.estimate.chime_cycles().to_string(),
                it.estimate.formula_cycles().to_string(),
                it.estimate.simulated_length.to_string(),
                it.run.instructions.to_string(),
                it.run.cycles.to_string(),
                format!("{:.1}", it.mflops()),
            ]
        });
        [heading.map(String::from)].into_iter().chain(rows).collect()
    }
}

//! One program at several values of a setting.

use itertools::Itertools;
use serde_json::json;

use super::Outcome;
use crate::layout::columns;

pub struct Sweep<Run> {
    pub name: String,
    pub runs: Vec<(String, Run)>,
}

impl<Run: Outcome> Sweep<Run> {
    pub fn text(&self) -> String {
        columns(&self.rows(), "")
    }

    /// The names and values have been checked, so none needs quotes.
    pub fn csv(&self) -> String {
        self.rows().iter().map(|row| row.join(",") + "\n").collect()
    }

    pub fn json(&self) -> serde_json::Value {
        let runs = self.runs.iter().map(|(value, run)| json!({"value": value, "result": run.json()}));
        json!({"version": 1, "sweep": self.name, "runs": runs.collect_vec()})
    }

    fn rows(&self) -> Vec<Vec<String>> {
        let heading = [&*self.name].into_iter().chain(Run::COLUMNS.iter().copied()).map_into().collect();
        let rows = self.runs.iter().map(|(value, run)| [vec![value.clone()], cells(run)].concat());
        [heading].into_iter().chain(rows).collect()
    }
}

fn cells<Run: Outcome>(run: &Run) -> Vec<String> {
    let object = run.json();
    let cell = |name: &str| {
        let nested = name.split_once('_').and_then(|(outer, inner)| object[outer].get(inner));
        let value = nested.unwrap_or(&object[name]);
        match value.as_f64() {
            Some(fraction) if value.is_f64() => format!("{fraction:.0$}", Run::DECIMALS),
            _ => value.to_string(),
        }
    };
    Run::COLUMNS.iter().copied().map(cell).collect()
}

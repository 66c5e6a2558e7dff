//! One C function as scalar, SIMD and vector code.

use itertools::Itertools;
use serde_json::json;

use super::{Outcome, Simulation, SourceCheck};
use crate::layout::columns;

const NAMES: [&str; 3] = ["scalar", "simd", "vector"];

pub struct Comparison {
    /// In the order of [`NAMES`].
    pub runs: [Simulation; 3],
}

impl Comparison {
    fn speedup(&self, own: &Simulation) -> f64 {
        self.runs[0].run.cycles as f64 / own.run.cycles as f64
    }
}

impl Outcome for Comparison {
    const COLUMNS: &[&str] = &[
        "scalar_instructions",
        "simd_instructions",
        "vector_instructions",
        "scalar_cycles",
        "simd_cycles",
        "vector_cycles",
    ];

    fn cells(&self) -> Vec<String> {
        let runs = || self.runs.iter().map(|it| &it.run);
        runs().map(|it| it.instructions).chain(runs().map(|it| it.cycles)).map(|it| it.to_string()).collect()
    }

    fn text(&self) -> String {
        let heading = ["code", "instructions", "cycles", "MFLOPS", "speed-up"].map(String::from);
        let rows = NAMES.iter().zip(&self.runs).map(|(name, it)| {
            // The scalar code's FLOPs are those of the C. Vectors add some for copies, masks and integers.
            let speedup = self.speedup(it);
            let (mflops, speedup) =
                (format!("{:.1}", self.runs[0].mflops() * speedup), format!("{speedup:.2}"));
            [name.to_string(), it.run.instructions.to_string(), it.run.cycles.to_string(), mflops, speedup]
        });
        let worst = self.checks().into_iter().max_by_key(|it| (it.difference.is_some(), it.reordered));
        let table = columns(&[heading].into_iter().chain(rows).collect_vec(), "");
        worst.map(SourceCheck::text).unwrap_or_default() + "\n" + &table
    }

    fn json(&self) -> serde_json::Value {
        let matches = self.checks().iter().all(|it| it.difference.is_none());
        let mut object = json!({"version": 1, "matches_source": matches});
        for (name, run) in NAMES.into_iter().zip(&self.runs) {
            object[name] = run.json();
            object[name]["speedup"] = json!(self.speedup(run));
        }
        object
    }

    fn checks(&self) -> Vec<&SourceCheck> {
        self.runs.iter().flat_map(Simulation::checks).collect()
    }
}

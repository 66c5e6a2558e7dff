//! One C function as scalar, SIMD and vector code.

use itertools::Itertools;
use serde_json::json;

use super::{Compiled, Outcome, Simulation};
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

    fn text(&self) -> String {
        let heading = ["code", "instructions", "cycles", "MFLOPS", "speed-up"].map(String::from);
        let rows = NAMES.iter().zip(&self.runs).map(|(name, code)| {
            // The scalar code's FLOPs are those of the C. Vectors add some for copies, masks and integers.
            let speedup = self.speedup(code);
            let mflops = format!("{:.1}", self.runs[0].mflops() * speedup);
            let [instructions, cycles] =
                [code.run.instructions, code.run.cycles].map(|count| count.to_string());
            [name.to_string(), instructions, cycles, mflops, format!("{speedup:.2}")]
        });
        let worst =
            self.compiled().into_iter().max_by_key(|code| (code.difference.is_some(), code.reordered));
        let table = columns(&[heading].into_iter().chain(rows).collect_vec(), "");
        worst.map(Compiled::verdict).unwrap_or_default() + "\n" + &table
    }

    fn json(&self) -> serde_json::Value {
        let matches = self.compiled().iter().all(|code| code.difference.is_none());
        let mut object = json!({"version": 1, "matches_source": matches});
        for (name, run) in NAMES.into_iter().zip(&self.runs) {
            object[name] = run.json();
            object[name]["speedup"] = json!(self.speedup(run));
        }
        object
    }

    fn compiled(&self) -> Vec<&Compiled> {
        self.runs.iter().flat_map(Simulation::compiled).collect()
    }
}

//! A warp's masks through its branches, for the page.

use itertools::Itertools;
use serde_json::{Value, json};
use sim::fermi::BranchEvent;

use super::{Compiled, GridSimulation, KernelRun, totals};

/// The most operations on the branch stack that are drawn for a kernel.
const ROWS: usize = 18;

impl GridSimulation {
    pub(crate) fn picture(&self) -> Value {
        let (all, cycles) = totals(&self.kernels);
        json!({
            "checks": self.compiled.iter().map(Compiled::verdict).collect_vec(),
            "cycles": cycles,
            "efficiency": all.simd_efficiency(),
            "kernels": self.kernels.iter().filter_map(|kernel| self.masks(kernel)).collect_vec(),
        })
    }

    /// None if no warp splits.
    fn masks(&self, KernelRun { kernel, run }: &KernelRun) -> Option<Value> {
        let trace = run.trace.as_ref().filter(|trace| !trace.events.is_empty())?;
        let row = |event: &BranchEvent| {
            json!({
                "operation": event.operation.name(),
                "branch": self.span(kernel, event.branch).words(),
                "cycle": event.cycle,
                "lanes": event.mask.lanes().collect_vec(),
            })
        };
        Some(json!({
            "name": kernel.name,
            "warp": trace.warp,
            "rows": trace.events.iter().take(ROWS).map(row).collect_vec(),
            "omitted": trace.events.len().saturating_sub(ROWS) as u64 + trace.omitted,
        }))
    }
}

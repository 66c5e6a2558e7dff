//! What a run on the simulated GPU showed, and its JSON.

mod picture;
mod text;

use std::sync::Arc;

use itertools::Itertools;
use serde_json::json;
use sim::Value;
use sim::fermi::{BranchEvent, Kernel, Run, Settings, Stall, Tally};

use super::{Compiled, Outcome, compose, values_json};
use crate::{Source, Span};

pub struct GridSimulation {
    /// The PTX.
    pub source: Arc<Source>,
    pub settings: Settings,
    /// Those that were launched. A C function may launch none.
    pub kernels: Vec<KernelRun>,
    /// The file's kernels that the user may have meant instead.
    pub others: Vec<String>,
    /// Of a kernel that ran on its own. A seeded array has no value.
    pub arguments: Vec<(String, Option<Value>)>,
    /// The memory that was asked for.
    pub values: Vec<(String, Value)>,
    /// None for PTX.
    pub compiled: Option<Compiled>,
}

pub struct KernelRun {
    pub kernel: Kernel,
    pub run: Run,
}

impl Outcome for GridSimulation {
    const COLUMNS: &[&str] = &[
        "blocks",
        "warps_per_block",
        "occupancy",
        "divergent_branches",
        "simd_efficiency",
        "memory_transactions",
        "instructions",
        "cycles",
    ];
    const DECIMALS: usize = 3;

    fn text(&self) -> String {
        let sections = self.kernels.iter().flat_map(|kernel| self.sections(kernel)).collect_vec();
        compose(self.summary(), self.compiled.as_ref(), &sections, &self.values)
    }

    fn json(&self) -> serde_json::Value {
        let mut object = self.counts(&self.kernels);
        let arguments = self.arguments.iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
        object["version"] = 1.into();
        object["peak_double_gflops"] = self.settings.peak_double_gflops().into();
        object["kernels"] = self.kernels.iter().map(|kernel| self.kernel_json(kernel)).collect();
        object["arguments"] = values_json(arguments);
        object["values"] = values_json(self.values.iter().map(|(name, value)| (name, value)));
        self.compiled.iter().for_each(|compiled| compiled.add_to(&mut object));
        object
    }

    fn compiled(&self) -> Vec<&Compiled> {
        self.compiled.iter().collect()
    }
}

impl GridSimulation {
    /// Where the instruction with this number is written.
    pub fn span(&self, kernel: &Kernel, index: usize) -> Span {
        self.source.span(kernel.places[index].clone())
    }

    fn line(&self, kernel: &Kernel, index: usize) -> u32 {
        self.span(kernel, index).start().line
    }

    /// The sums over some kernels. What cannot be summed is of the one that took longest.
    fn counts(&self, kernels: &[KernelRun]) -> serde_json::Value {
        let (all, cycles) = totals(kernels);
        let longest = kernels.iter().map(|kernel| &kernel.run).max_by_key(|run| run.cycles);
        let stalls = Stall::ALL.map(|cause| (cause.name().to_owned(), all.stalls[cause as usize].into()));
        json!({
            "launches": kernels.iter().map(|kernel| kernel.run.launches).sum::<u64>(),
            "blocks": kernels.iter().map(|kernel| kernel.run.blocks).sum::<u64>(),
            "warps_per_block": longest.map_or(0, Run::warps_per_block),
            "occupancy": longest.map_or(0.0, |run| run.occupancy.fraction),
            "occupancy_limit": longest.map(|run| run.occupancy.limit.name()),
            "instructions": all.issues,
            "thread_instructions": all.threads,
            "cycles": cycles,
            "flops": all.flops,
            "gflops": self.settings.rate(all.flops, cycles),
            "divergent_branches": all.divergences,
            "simd_efficiency": all.simd_efficiency(),
            "memory_transactions": all.transactions,
            "fewest_transactions": all.fewest_transactions,
            "l1_hits": all.l1_hits,
            "l2_hits": all.l2_hits,
            "memory_bytes": all.memory_bytes,
            "bank_conflicts": all.bank_conflicts,
            "stalls": serde_json::Map::from_iter(stalls),
        })
    }

    fn kernel_json(&self, launched @ KernelRun { kernel, run }: &KernelRun) -> serde_json::Value {
        let mut object = self.counts(std::slice::from_ref(launched));
        let event = |&BranchEvent { operation, branch, mask, depth, cycle }: &BranchEvent| {
            let (operation, line, mask) = (operation.name(), self.line(kernel, branch), mask.to_string());
            json!({"operation": operation, "line": line, "mask": mask, "depth": depth, "cycle": cycle})
        };
        let trace = run.trace.as_ref().map(|trace| {
            json!({"warp": trace.warp, "events": trace.events.iter().map(event).collect_vec(), "omitted": trace.omitted})
        });
        object["name"] = json!(kernel.name);
        object["grid"] = json!(run.grid.0);
        object["block"] = json!(run.block.0);
        object["registers"] = json!(run.demand.registers);
        object["shared_bytes"] = json!(run.demand.shared_bytes);
        object["resident_blocks"] = json!(run.occupancy.blocks);
        object["branch_stack"] = json!(trace);
        object
    }
}

/// With the cycles.
fn totals(kernels: &[KernelRun]) -> (Tally, u64) {
    let runs = kernels.iter().map(|kernel| &kernel.run);
    (runs.clone().flat_map(|run| &run.tallies).sum(), runs.map(|run| run.cycles).sum())
}

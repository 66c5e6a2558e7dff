//! A run on the GPU, for the terminal.

use std::cmp::Reverse;

use itertools::Itertools;
use sim::fermi::{BranchEvent, Stall, Tally};

use super::{GridSimulation, KernelRun, totals};
use crate::layout::{counted, section};

/// The most instructions that a table lists. It takes the costliest.
const ROWS: usize = 12;

impl GridSimulation {
    pub(super) fn sections(&self, kernel: &KernelRun) -> [String; 4] {
        [self.kernel(kernel), self.accesses(kernel), self.branches(kernel), self.stack(kernel)]
    }

    pub(super) fn summary(&self) -> String {
        let ((all, cycles), settings) = (totals(&self.kernels), &self.settings);
        if self.compiled.is_some() && self.kernels.is_empty() {
            return "No kernel was launched: the host did it all".into();
        }
        let mut lines = vec![format!(
            "{}, {}, {}: {:.1} GFLOP/s and {:.1} GB/s at {:.0} MHz",
            counted(all.issues, "warp instruction"),
            counted(cycles, "cycle"),
            counted(all.flops, "FLOP"),
            settings.rate(all.flops, cycles),
            settings.rate(all.memory_bytes, cycles),
            settings.clock_mhz
        )];
        lines.push(format!(
            "The peaks are {:.1} GFLOP/s in double precision and {:.1} GB/s",
            settings.peak_double_gflops(),
            settings.bandwidth_gbs
        ));
        let scalar = |(name, value): &(_, Option<_>)| Some(format!("{name} = {}", value.as_ref()?));
        let scalars = self.arguments.iter().filter_map(scalar).join(", ");
        let arrays =
            self.arguments.iter().filter(|(_, value)| value.is_none()).map(|(name, _)| name).join(", ");
        let lists = [
            ("Parameters", scalars),
            ("Seeded arrays", arrays),
            ("`--function` chooses another kernel", self.others.join(", ")),
        ];
        lines.extend(
            lists.iter().filter(|(_, list)| !list.is_empty()).map(|(title, list)| format!("{title}: {list}")),
        );
        lines.join("\n")
    }

    fn kernel(&self, KernelRun { kernel, run }: &KernelRun) -> String {
        let (all, fit): (Tally, _) = (run.tallies.iter().sum(), run.occupancy);
        let blocks =
            format!("{} of {}", counted(run.blocks, "block"), counted(run.warps_per_block(), "warp"));
        let shape = match run.launches {
            1 => format!("{} × {} threads", run.grid, run.block),
            launches => format!("in {launches} launches, {} cycles", run.cycles),
        };
        let needs = format!(
            "{} a thread, {} a block",
            counted(run.demand.registers, "register"),
            counted(run.demand.shared_bytes, "shared byte")
        );
        let room =
            format!("{} a multiprocessor, limited by {}", counted(fit.blocks, "block"), fit.limit.name());
        let served = format!("{} by the L1 and {} by the L2", all.l1_hits, all.l2_hits);
        let waits = Stall::ALL.into_iter().zip(all.stalls).filter(|(_, cycles)| *cycles > 0);
        let waits = waits.map(|(cause, cycles)| {
            format!("{} for {}", percent(cycles as f64 / all.stalls.iter().sum::<u64>() as f64), cause.name())
        });
        let splits = counted(all.divergences, "split");
        let rows = [
            ("grid", format!("{blocks} ({shape})")),
            ("needs", needs),
            ("occupancy", format!("{}: {room}", percent(fit.fraction))),
            ("divergence", format!("{splits}, {} of the lanes active", percent(all.simd_efficiency()))),
            ("memory", format!("{}, served {served}", counted(all.transactions, "transaction"))),
            ("warps wait", waits.collect_vec().join(", ")),
        ];
        section(&format!("Kernel {}", kernel.name), &rows.map(|(name, text)| [name.into(), text]))
    }

    fn accesses(&self, kernel: &KernelRun) -> String {
        let cost = |tally: &Tally| tally.transactions + tally.bank_conflicts;
        self.table("Memory accesses", kernel, cost, |tally| {
            let each = |count: u64| count as f64 / tally.issues as f64;
            match tally.transactions {
                0 => format!("{:.1} passes a warp, for bank conflicts", each(tally.bank_passes)),
                all if all == tally.fewest_transactions => {
                    format!("{}, coalesced", counted(all, "transaction"))
                }
                all => format!(
                    "{all} transactions: {:.1} a warp, where {:.1} could do",
                    each(all),
                    each(tally.fewest_transactions)
                ),
            }
        })
    }

    fn branches(&self, kernel: &KernelRun) -> String {
        let remark = |tally: &Tally| format!("{} of {}", tally.divergences, counted(tally.issues, "time"));
        self.table("Divergent branches", kernel, |tally| tally.divergences, remark)
    }

    fn table(
        &self,
        title: &str,
        KernelRun { kernel, run }: &KernelRun,
        cost: impl Fn(&Tally) -> u64,
        remark: impl Fn(&Tally) -> String,
    ) -> String {
        let costly = run.tallies.iter().enumerate().filter(|(_, tally)| cost(tally) > 0).collect_vec();
        let extent = if costly.len() > ROWS {
            format!(" (the costliest {ROWS} of {})", costly.len())
        } else {
            String::new()
        };
        let ranked = costly.into_iter().sorted_by_key(|(_, tally)| Reverse(cost(tally)));
        let shown = ranked.take(ROWS).sorted_by_key(|row| row.0);
        let rows = shown.map(|(index, tally)| {
            [format!("line {}", self.line(kernel, index)), self.span(kernel, index).words(), remark(tally)]
        });
        section(&format!("{title}{extent}"), &rows.collect_vec())
    }

    fn stack(&self, KernelRun { kernel, run }: &KernelRun) -> String {
        let Some(trace) = &run.trace else { return String::new() };
        let most = if self.settings.traced_warp.is_some() { usize::MAX } else { ROWS };
        let row = |&BranchEvent { operation, branch, mask, depth, cycle }: &BranchEvent| {
            let (cycle, line) = (format!("cycle {cycle}"), format!("line {}", self.line(kernel, branch)));
            [cycle, line, operation.to_string(), mask.to_string(), format!("depth {depth}")]
        };
        let rows = trace.events.iter().take(most).map(row).collect_vec();
        let extent = match trace.events.len() as u64 + trace.omitted {
            all if all > rows.len() as u64 => format!("the first {} of {all} operations; ", rows.len()),
            _ => String::new(),
        };
        let title = format!("Branch stack of warp {} ({extent}lane 0 is on the left)", trace.warp);
        section(&title, &rows)
    }
}

fn percent(fraction: f64) -> String {
    format!("{:.0}%", 100.0 * fraction)
}

//! A run on the GPU, for the terminal.

use std::cmp::Reverse;

use itertools::Itertools;
use sim::fermi::{Stall, Tally};

use super::{GridSimulation, KernelRun, totals};
use crate::layout::{counted, section};
use crate::simulation::Compiled;

/// The most instructions that a table lists. It takes the costliest.
const ROWS: usize = 12;

impl GridSimulation {
    pub(super) fn sections(&self) -> String {
        let kernels = self
            .kernels
            .iter()
            .flat_map(|it| [self.kernel(it), self.accesses(it), self.branches(it), self.stack(it)]);
        let values = self.values.iter().map(|(name, value)| format!("{name} = {value}\n")).collect();
        let loops = self.compiled.iter().map(Compiled::section);
        [self.summary()]
            .into_iter()
            .chain(loops)
            .chain(kernels)
            .chain([values])
            .filter(|it| !it.is_empty())
            .join("\n")
    }

    fn summary(&self) -> String {
        let ((all, cycles), settings) = (totals(&self.kernels), &self.settings);
        if let (Some(compiled), []) = (&self.compiled, &self.kernels[..]) {
            return compiled.check.text() + "No kernel was launched: the host did it all\n";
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
        let scalars = self
            .arguments
            .iter()
            .filter_map(|(name, value)| Some(format!("{name} = {}", value.as_ref()?)))
            .join(", ");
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
        self.compiled.iter().map(|it| it.check.text()).join("") + &lines.join("\n") + "\n"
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
        let rows = [
            ("grid", format!("{blocks} ({shape})")),
            ("needs", needs),
            ("occupancy", format!("{}: {room}", percent(fit.fraction))),
            (
                "divergence",
                format!(
                    "{}, {} of the lanes active",
                    counted(all.divergences, "split"),
                    percent(all.simd_efficiency())
                ),
            ),
            ("memory", format!("{}, served {served}", counted(all.transactions, "transaction"))),
            ("warps wait", waits.collect_vec().join(", ")),
        ];
        section(&format!("Kernel {}", kernel.name), &rows.map(|(name, text)| [name.into(), text]))
    }

    fn accesses(&self, it: &KernelRun) -> String {
        let cost = |it: &Tally| it.transactions + it.bank_conflicts;
        self.table("Memory accesses", it, cost, |it| {
            let each = |count: u64| count as f64 / it.issues as f64;
            match it.transactions {
                0 => format!("{:.1} passes a warp, for bank conflicts", each(it.bank_passes)),
                all if all == it.fewest_transactions => format!("{}, coalesced", counted(all, "transaction")),
                all => format!(
                    "{all} transactions: {:.1} a warp, where {:.1} could do",
                    each(all),
                    each(it.fewest_transactions)
                ),
            }
        })
    }

    fn branches(&self, it: &KernelRun) -> String {
        self.table(
            "Divergent branches",
            it,
            |it| it.divergences,
            |it| format!("{} of {}", it.divergences, counted(it.issues, "time")),
        )
    }

    fn table(
        &self,
        title: &str,
        it: &KernelRun,
        cost: impl Fn(&Tally) -> u64,
        remark: impl Fn(&Tally) -> String,
    ) -> String {
        let costly = it.run.tallies.iter().enumerate().filter(|(_, tally)| cost(tally) > 0).collect_vec();
        let extent = if costly.len() > ROWS {
            format!(" (the costliest {ROWS} of {})", costly.len())
        } else {
            String::new()
        };
        let shown = costly
            .into_iter()
            .sorted_by_key(|(_, tally)| Reverse(cost(tally)))
            .take(ROWS)
            .sorted_by_key(|it| it.0);
        let rows = shown.map(|(index, tally)| {
            [
                format!("line {}", self.line(&it.kernel, index)),
                self.span(&it.kernel, index).words(),
                remark(tally),
            ]
        });
        section(&format!("{title}{extent}"), &rows.collect_vec())
    }

    fn stack(&self, KernelRun { kernel, run }: &KernelRun) -> String {
        let Some(trace) = &run.trace else { return String::new() };
        let shown = if self.settings.traced_warp.is_some() {
            trace.events.len()
        } else {
            ROWS.min(trace.events.len())
        };
        let rows = trace.events[..shown].iter().map(|it| {
            let (line, depth) =
                (format!("line {}", self.line(kernel, it.branch)), format!("depth {}", it.depth));
            [format!("cycle {}", it.cycle), line, it.operation.name().into(), it.mask.to_string(), depth]
        });
        let extent = match trace.events.len() as u64 + trace.omitted {
            all if all > shown as u64 => format!("the first {shown} of {all} operations; "),
            _ => String::new(),
        };
        section(
            &format!("Branch stack of warp {} ({extent}lane 0 is on the left)", trace.warp),
            &rows.collect_vec(),
        )
    }
}

fn percent(fraction: f64) -> String {
    format!("{:.0}%", 100.0 * fraction)
}

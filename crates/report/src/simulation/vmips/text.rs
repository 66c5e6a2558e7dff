//! A simulation for the terminal.

use itertools::Itertools;
use sim::vmips::Stall;

use super::Simulation;
use crate::layout::{counted, section};

impl Simulation {
    pub(super) fn summary(&self) -> String {
        let Self { run, estimate, .. } = self;
        let [instructions, cycles, flops] =
            [(run.instructions, "instruction"), (run.cycles, "cycle"), (run.flops, "FLOP")]
                .map(|(count, noun)| counted(count, noun));
        let (mflops, clock) = (self.mflops(), self.settings.clock_mhz);
        let mut lines =
            vec![format!("{instructions}, {cycles}, {flops}: {mflops:.1} MFLOPS at {clock:.0} MHz")];
        if estimate.simulated_length != estimate.length {
            let length = estimate.simulated_length;
            lines.push(format!("That is one strip of {length}, since the program has no loop over strips"));
        }
        let seeded =
            self.program.arrays.iter().filter(|(_, array)| array.is_seeded).map(|(name, _)| name).join(", ");
        if !seeded.is_empty() && self.compiled.is_none() {
            lines.push(format!("Seeded arrays: {seeded}"));
        }
        lines.join("\n")
    }

    pub(super) fn convoys(&self) -> String {
        let (mut rows, mut endings) = (vec![], self.endings().into_iter());
        for (number, convoy) in (1..).zip(&self.estimate.convoys) {
            let members = self.mnemonics(&convoy.members).join(", ");
            let ending = endings.next().map(|why| format!("ends: {why}")).unwrap_or_default();
            let line = format!("line {}", self.line(convoy.members[0]));
            rows.push([number.to_string(), line, members, format!("start-up {}", convoy.startup), ending]);
        }
        section("Convoys", &rows)
    }

    pub(super) fn hand_method(&self) -> String {
        let Self { estimate, settings, .. } = self;
        if estimate.convoys.is_empty() {
            return String::new();
        }
        let (strips, startup, overhead) = (estimate.strips, estimate.startup, settings.loop_overhead);
        let chimes = format!("{} × {}", estimate.chimes, estimate.length.div_ceil(settings.lanes as u64));
        let per_flop =
            estimate.cycles_per_flop.map(|cycles| format!(", {cycles:.2} a FLOP")).unwrap_or_default();
        let length = match strips {
            1 => format!("{} in one strip", estimate.length),
            _ => format!("{} in {strips} strips, the first of {}", estimate.length, estimate.first_strip),
        };
        let (formula, mflops) = (estimate.formula_cycles, estimate.formula_mflops);
        let with_startup = format!("{strips} × {startup} + {chimes} = {} cycles", estimate.convoy_cycles);
        let in_strips = format!("{strips} × ({overhead} + {startup}) + {chimes} = {formula} cycles");
        let mut rows = vec![
            ("elements", length),
            ("chimes", format!("{chimes} = {} cycles{per_flop}", estimate.chime_cycles)),
            ("with start-up", with_startup),
            ("strip-mined", format!("{in_strips}, {mflops:.1} MFLOPS")),
        ];
        if let Some(intensity) = estimate.intensity {
            let (accesses, busy, banks) =
                (settings.accesses_per_cycle(), settings.bank_busy(), settings.banks_needed());
            let (flops, bytes) = (estimate.flops_per_element, estimate.bytes_per_element);
            rows.push(("FLOPs a byte", format!("{flops} / {bytes} = {intensity:.3}")));
            rows.push(("banks needed", format!("{accesses} a cycle × {busy} cycles busy = {banks}")));
        }
        for conflict in &estimate.conflicts {
            let (line, used) = (self.line(conflict.index), counted(conflict.banks_used, "bank"));
            let text = format!("line {line}: a stride of {} uses only {used}", conflict.stride);
            rows.push(("bank conflict", text));
        }
        section("By hand", &rows.into_iter().map(|(name, working)| [name.into(), working]).collect_vec())
    }

    pub(super) fn stalls(&self) -> String {
        let rows = self.run.tallies.iter().enumerate().filter_map(|(index, tally)| {
            let causes = Stall::ALL.into_iter().zip(tally.stalls).filter(|(_, cycles)| *cycles > 0);
            let causes = causes.map(|(cause, cycles)| format!("{cycles} for {}", awaited(cause))).join(", ");
            (!causes.is_empty())
                .then(|| [format!("line {}", self.line(index)), self.span(index).words(), causes])
        });
        section("Cycles spent waiting", &rows.collect_vec())
    }
}

fn awaited(cause: Stall) -> &'static str {
    match cause {
        Stall::Unit => "its unit",
        Stall::Operand => "an operand",
        Stall::Overwrite => "the register that it replaces",
        Stall::Store => "an earlier store",
        Stall::Bank => "banks",
        Stall::Convoy => "the last convoy",
    }
}

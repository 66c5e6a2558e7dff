//! One multiprocessor: the blocks that it holds, its warp schedulers and their scoreboard.

use std::collections::BTreeMap;

use machine::occupancy::WARP;

use super::branches::{Mask, StackOperation};
use super::execute::{Surroundings, Warp};
use super::gpu::Context;
use super::hierarchy::Request;
use super::instruction::{Instruction, Op, Operation};
use super::run::{BranchEvent, Stall};
use super::settings::SIMD_LANES;
use crate::text::Fault;
use crate::types::Type;

/// The cycles in which a scheduler issues one instruction to its lanes.
const ISSUE: u64 = WARP / SIMD_LANES;
const SPECIAL_FUNCTION_UNITS: u64 = 4;

pub struct Multiprocessor {
    number: usize,
    /// The schedulers take them in turn.
    slots: Vec<Option<Resident>>,
    /// The shared memory of each block, by its number.
    blocks: BTreeMap<u64, Vec<u8>>,
    /// The cycle from which each scheduler, and each unit, can take an instruction.
    schedulers: Vec<u64>,
    units: [u64; 3],
}

struct Resident {
    warp: Warp,
    /// When each register has its value, and what a reader waits for until then.
    scoreboard: Vec<(u64, Stall)>,
    /// The cycle from which its last instruction is out of the way.
    since: u64,
    /// When its next instruction's operands are there, and what it waits for. None at a barrier.
    ready: Option<(u64, Stall)>,
    unit: Unit,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    /// Each scheduler has its own, so this one is never busy.
    Lanes,
    LoadStore,
    Special,
}

impl Multiprocessor {
    pub fn new(number: usize, context: &Context) -> Self {
        let slots = (0..context.run.occupancy.warps).map(|_| None).collect();
        let schedulers = vec![0; context.settings.schedulers];
        Self { number, slots, blocks: BTreeMap::new(), schedulers, units: [0; 3] }
    }

    /// Takes the grid's next block, if there is one and room for it.
    pub fn admit(&mut self, now: u64, context: &mut Context) {
        if self.blocks.len() as u64 == context.run.occupancy.blocks {
            return;
        }
        let Some(block) = context.waiting.next() else { return };
        self.blocks.insert(block, vec![0; context.run.demand.shared_bytes as usize]);
        let (launch, free) = (context.launch, self.slots.iter_mut().filter(|slot| slot.is_none()));
        for (number, slot) in (0..context.run.warps_per_block()).zip(free) {
            let (warp, scoreboard) =
                (Warp::new(launch, block, number), vec![(0, Stall::Issue); launch.kernel.registers.len()]);
            let resident =
                slot.insert(Resident { warp, scoreboard, since: now, ready: None, unit: Unit::Lanes });
            resident.prepare(&launch.kernel.instructions[0], (now, Stall::Issue));
        }
    }

    /// The next cycle in which a warp can issue, and that warp's slot. Of several, it has been ready the longest.
    pub fn next(&self) -> Option<(u64, usize)> {
        let issues = self.slots.iter().zip(self.schedulers.iter().cycle()).enumerate().filter_map(
            |(slot, (resident, &scheduler))| {
                let (ready, unit) =
                    (resident.as_ref()?.ready?.0, self.units[resident.as_ref()?.unit as usize]);
                Some((ready.max(scheduler).max(unit), ready, slot))
            },
        );
        issues.min().map(|(cycle, _, slot)| (cycle, slot))
    }

    /// Gives the instruction that it ran.
    pub fn issue(&mut self, slot: usize, now: u64, context: &mut Context) -> Result<usize, Fault> {
        let mut resident = self.slots[slot].take().expect("`next` gave a slot with a warp");
        let (kernel, index, block) =
            (context.launch.kernel, resident.warp.branches.next, resident.warp.block);
        let instruction = &kernel.instructions[index];
        let mut around = Surroundings {
            launch: context.launch,
            global: context.memory,
            shared: self.blocks.entry(block).or_default(),
            parameters: &mut context.parameters,
            touched: &mut context.touched,
        };
        let outcome = resident.warp.execute(instruction, &mut around);
        let mask = outcome.map_err(|why| Fault::new(kernel.places[index].clone(), why))?;
        resident.count(mask, now, context);

        let (done, cause) = self.occupy(resident.unit, slot, index, now, context);
        context.end = context.end.max(done);
        for &register in &instruction.outputs {
            resident.scoreboard[register] = (done.max(resident.scoreboard[register].0), cause);
        }
        resident.since = now + ISSUE;
        resident.advance(mask, now, context);
        if let Some(next) = kernel.instructions.get(resident.warp.branches.next) {
            match instruction.op {
                Op::Barrier if mask != Mask(0) => resident.ready = None,
                // Nothing is fetched until a branch is decided.
                Op::Branch(_) => resident.prepare(next, (done, cause)),
                _ => resident.prepare(next, (resident.since, Stall::Issue)),
            }
            self.slots[slot] = Some(resident);
        }
        if self.slots[slot].as_ref().is_none_or(|resident| resident.ready.is_none()) {
            self.synchronize(block, now + ISSUE, context);
        }
        Ok(index)
    }

    /// Keeps the scheduler and the unit busy. Gives when the result is there, and what a reader waits for.
    fn occupy(
        &mut self,
        unit: Unit,
        slot: usize,
        index: usize,
        now: u64,
        context: &mut Context,
    ) -> (u64, Stall) {
        let (instruction, latency) = (&context.launch.kernel.instructions[index], &context.settings.latency);
        let scheduler = slot % self.schedulers.len();
        self.schedulers[scheduler] = now + ISSUE * if takes_two_lanes(instruction) { 2 } else { 1 };
        match unit {
            Unit::Lanes if instruction.loads_parameter() => (now + ISSUE, Stall::Issue),
            Unit::Lanes => (now + latency.arithmetic, Stall::Arithmetic),
            Unit::Special => {
                self.units[unit as usize] = now + WARP / SPECIAL_FUNCTION_UNITS;
                (now + latency.special, Stall::Arithmetic)
            }
            Unit::LoadStore => {
                let (touched, multiprocessor) = (&context.touched, self.number);
                let request = Request { instruction, touched, multiprocessor, slot, now };
                let cost = context.hierarchy.serve(&request, &mut context.run.tallies[index]);
                self.units[unit as usize] = now + cost.busy;
                (cost.done, Stall::Memory)
            }
        }
    }

    /// Opens the barrier if all of the block's warps that are left wait there, and replaces a block that has none.
    fn synchronize(&mut self, block: u64, now: u64, context: &mut Context) {
        let warps: Vec<_> =
            self.slots.iter_mut().flatten().filter(|resident| resident.warp.block == block).collect();
        if warps.is_empty() {
            self.blocks.remove(&block);
            self.admit(now, context);
        } else if warps.iter().all(|resident| resident.ready.is_none()) {
            let instructions = &context.launch.kernel.instructions;
            warps.into_iter().for_each(|resident| {
                resident.prepare(&instructions[resident.warp.branches.next], (now, Stall::Barrier))
            });
        }
    }
}

impl Resident {
    /// Looks the next instruction up in the scoreboard.
    fn prepare(&mut self, next: &Instruction, earliest: (u64, Stall)) {
        let operands = next.reads().map(|register| self.scoreboard[register]);
        self.ready =
            Some(operands.fold(earliest, |last, operand| if operand.0 > last.0 { operand } else { last }));
        self.unit = match next.op {
            _ if next.access().is_some() && !next.loads_parameter() => Unit::LoadStore,
            Op::Compute(Operation::Function(_) | Operation::Divide | Operation::Remainder, _) => {
                Unit::Special
            }
            _ => Unit::Lanes,
        };
    }

    fn count(&self, mask: Mask, now: u64, context: &mut Context) {
        let (index, (ready, cause)) = (self.warp.branches.next, self.ready.unwrap_or((now, Stall::Issue)));
        let tally = &mut context.run.tallies[index];
        tally.issues += 1;
        tally.threads += self.warp.branches.active.count();
        tally.flops += mask.count() * context.launch.kernel.instructions[index].flops();
        tally.stalls[cause as usize] += ready.saturating_sub(self.since);
        tally.stalls[Stall::Issue as usize] += now.saturating_sub(ready.max(self.since));
    }

    /// Moves the warp past an instruction in which the threads of `mask` took part.
    fn advance(&mut self, mask: Mask, now: u64, context: &mut Context) {
        let (kernel, branches) = (context.launch.kernel, &mut self.warp.branches);
        let (index, warp) =
            (branches.next, self.warp.block * context.run.warps_per_block() + self.warp.number);
        let mut pushed = None;
        match kernel.instructions[index].op {
            Op::Branch(target) if branches.branch(mask, target, kernel.joins[index]) => {
                context.run.tallies[index].divergences += 1;
                pushed = Some((StackOperation::Push, index));
            }
            Op::Branch(_) => {}
            _ => branches.next += 1,
        }
        while let Some((operation, branch)) = pushed.take().or_else(|| branches.rejoin()) {
            if context.settings.traced_warp.is_none_or(|traced| traced == warp) {
                let (mask, depth) = (branches.active, branches.depth());
                context.run.record(warp, BranchEvent { operation, branch, mask, depth, cycle: now });
            }
        }
    }
}

/// Arithmetic on 64 bits goes at half the rate.
fn takes_two_lanes(instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::Compute(..)) && instruction.ty.bits == Type::F64.bits
}

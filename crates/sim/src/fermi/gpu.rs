//! The whole chip, and its block scheduler.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use machine::occupancy::{Demand, Resource};

use super::execute::Touch;
use super::hierarchy::Hierarchy;
use super::memory::Memory;
use super::multiprocessor::Multiprocessor;
use super::run::{Run, Tally};
use super::{Kernel, Module, Settings, Shape};
use crate::data::store;
use crate::text::Fault;

/// For each thread, if a kernel has shared memory of open size and the user gives none.
const DYNAMIC_SHARED: u64 = 16;

pub struct Gpu<'a> {
    settings: &'a Settings,
    pub memory: Memory,
    hierarchy: Hierarchy<'a>,
    clock: u64,
    instructions: u64,
}

pub struct Launch<'a> {
    pub kernel: &'a Kernel,
    pub grid: Shape,
    pub block: Shape,
    /// The bits of each parameter.
    pub arguments: Vec<u64>,
}

/// What the multiprocessors share during a launch.
pub(super) struct Context<'a, 'gpu> {
    pub settings: &'a Settings,
    pub launch: &'a Launch<'a>,
    pub memory: &'a mut Memory,
    pub hierarchy: &'a mut Hierarchy<'gpu>,
    pub run: &'a mut Run,
    pub parameters: Vec<u8>,
    /// The blocks that no multiprocessor has taken yet.
    pub waiting: Range<u64>,
    /// The accesses of the last instruction.
    pub touched: Vec<Touch>,
    /// The cycle by which all that was issued is complete.
    pub end: u64,
}

impl<'a> Gpu<'a> {
    pub fn new(settings: &'a Settings, module: &Module) -> Self {
        let (memory, hierarchy) = (Memory(module.variables.clone()), Hierarchy::new(settings));
        Self { settings, memory, hierarchy, clock: 0, instructions: 0 }
    }

    /// The empty record for launches like this one. It fails if a multiprocessor cannot hold the block.
    pub fn prepare(&self, &Launch { kernel, grid, block, .. }: &Launch) -> Result<Run, String> {
        let (name, threads, limits) = (&kernel.name, block.count(), &self.settings.limits);
        if let Some(required) = kernel.required_block.filter(|required| *required != block) {
            return Err(format!("`{name}` is written for a block of {required} threads, not {block}"));
        }
        if let Some(largest) = kernel.largest_block.filter(|largest| largest.count() < threads) {
            return Err(format!("`{name}` allows a block of {largest} threads, not {block}"));
        }
        let open = if kernel.has_dynamic_shared { DYNAMIC_SHARED * threads } else { 0 };
        let shared_bytes = kernel.shared_bytes + self.settings.dynamic_shared.unwrap_or(open);
        let demand = |registers| Demand { threads, registers, shared_bytes };
        // An assembler would spill until the blocks that the kernel asks for fit.
        let fits = |registers: &u64| {
            let fit = limits.occupancy(demand(*registers));
            fit.limit != Resource::Registers || fit.blocks >= kernel.resident_blocks.unwrap_or(1)
        };
        let estimate = (1..=kernel.pressure.min(limits.thread_registers)).rev().find(fits);
        let demand = demand(self.settings.registers.or(estimate).unwrap_or(1));
        let (occupancy, tallies) =
            (limits.occupancy(demand), vec![Tally::default(); kernel.instructions.len()]);
        if occupancy.blocks == 0 {
            return Err(format!(
                "a multiprocessor lacks the {} for a block of `{name}`: {threads} threads with {} registers each, \
                 and {shared_bytes} shared bytes",
                occupancy.limit.name(),
                demand.registers
            ));
        }
        Ok(Run { launches: 0, blocks: 0, cycles: 0, grid, block, demand, occupancy, tallies, trace: None })
    }

    /// Runs a grid to its end, and adds its counts to `run`.
    pub fn launch(&mut self, launch: &Launch, run: &mut Run) -> Result<(), Fault> {
        let (settings, kernel, start) = (self.settings, launch.kernel, self.clock);
        let mut parameters = vec![0; kernel.parameter_bytes() as usize];
        for (parameter, &bits) in kernel.parameters.iter().zip(&launch.arguments) {
            store(&mut parameters[parameter.bytes.start as usize..parameter.bytes.end as usize], bits);
        }
        self.hierarchy.begin_launch();
        let (memory, hierarchy, waiting) = (&mut self.memory, &mut self.hierarchy, 0..launch.grid.count());
        let (touched, end) = (vec![], start);
        let mut context =
            Context { settings, launch, memory, hierarchy, run, parameters, waiting, touched, end };
        let mut multiprocessors: Vec<_> =
            (0..settings.multiprocessors).map(|number| Multiprocessor::new(number, &context)).collect();
        // The blocks are dealt out in turn. Later ones go wherever one has ended.
        for _ in 0..context.run.occupancy.blocks {
            multiprocessors.iter_mut().for_each(|multiprocessor| multiprocessor.admit(start, &mut context));
        }
        let turn = |(number, multiprocessor): (usize, &Multiprocessor)| {
            multiprocessor.next().map(|(cycle, slot)| Reverse((cycle, number, slot)))
        };
        let mut turns: BinaryHeap<_> = (0..).zip(&multiprocessors).filter_map(turn).collect();
        while let Some(Reverse((cycle, number, slot))) = turns.pop() {
            let index = multiprocessors[number].issue(slot, cycle, &mut context)?;
            self.instructions += 1;
            if self.instructions > settings.instruction_limit {
                let message = format!("still running after {} instructions", settings.instruction_limit);
                return Err(Fault::new(kernel.places[index].clone(), message).help(
                    "if the kernel does end, give smaller sizes or raise the setting `instruction_limit`",
                ));
            }
            turns.extend(turn((number, &multiprocessors[number])));
        }
        self.clock = context.end.max(context.hierarchy.drained());
        run.launches += 1;
        run.blocks += launch.grid.count();
        run.cycles += self.clock - start;
        Ok(())
    }
}

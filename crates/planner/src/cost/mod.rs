//! The cost model: the cycles that a schedule takes on a machine. It needs no solver, and does not ask what is legal.
//!
//! `iterations` finds how often each loop runs for each statement. `arithmetic` and `memory` price that for one
//! thread, and this file shares it out. All machines go through the same terms, with their own [`Costs`].

mod arithmetic;
mod iterations;
mod memory;

use std::cell::RefCell;
use std::collections::HashMap;

use ir::{Condition, Nest, StatementId, VarId};
use itertools::Itertools;
use machine::costs::Costs;
use machine::{CACHE_LINE, Cpu, Target};
use opt::dependence::Analysis;
use opt::transform::{Leaf, LoopId, Schedule};

use crate::stride::Stride;
use iterations::{Level, Placed};

/// In cycles from start to end, so that what threads share counts once.
#[derive(Debug, Clone, Copy, Default)]
pub struct Cost {
    /// Operations, moves between lanes, and waits for the results of earlier iterations.
    pub arithmetic: f64,
    /// Filling the caches, or a device's accesses to its memory.
    pub memory: f64,
    /// Starting threads or kernels.
    pub starts: f64,
    /// What the same work would take in full vectors on all threads, with each element fetched once but
    /// none reused in a register.
    pub ideal: f64,
}

impl Cost {
    pub fn cycles(&self) -> f64 {
        self.arithmetic + self.memory + self.starts
    }
}

/// A part of a schedule that can be followed through steps: all but some leaves, which the steps leave alone.
#[derive(Clone, Default, PartialEq)]
pub struct Scope {
    pub outside: Vec<String>,
    /// How many loops are around it.
    pub depth: usize,
}

impl Scope {
    pub fn holds(&self, leaf: &Leaf) -> bool {
        !self.outside.contains(&leaf.name)
    }
}

pub struct Model<'a> {
    nest: &'a Nest,
    analysis: &'a Analysis,
    cpu: Cpu,
    pub(crate) costs: Costs,
    /// Whether the code is the host compiler's, which unrolls short loops and pairs scalar stores that lie side by side.
    is_hosts: bool,
    /// What an unknown size is taken to be, unless it is one of those below.
    nominal: i64,
    window_sizes: Vec<VarId>,
    /// The trips of a statement's own loops, for each piece of it that has been met.
    pieces: RefCell<HashMap<(StatementId, Condition), Vec<f64>>>,
}

impl<'a> Model<'a> {
    pub fn new(nest: &'a Nest, analysis: &'a Analysis, target: Target, cpu: Cpu, threads: bool) -> Self {
        let costs = Costs::of(target, &cpu);
        let costs = if threads { costs } else { Costs { threads: 1.0, memory_threads: 1.0, ..costs } };
        let nominal = iterations::nominal_size(nest, analysis);
        let window_sizes = iterations::window_sizes(nest, analysis);
        Self {
            nest,
            analysis,
            cpu,
            costs,
            is_hosts: false,
            nominal,
            window_sizes,
            pieces: RefCell::default(),
        }
    }

    pub(crate) fn for_host(self) -> Self {
        Self { is_hosts: !self.costs.caches.is_empty(), ..self }
    }

    /// What unknown sizes are taken to be, if the loops around these leaves have any.
    pub fn nominal_size<'l>(&self, leaves: impl IntoIterator<Item = &'l Leaf>) -> Option<i64> {
        let mut loops = leaves.into_iter().flat_map(|leaf| &self.analysis.statements[leaf.statement].loops);
        let is_size = |var| !self.nest.is_counter(var);
        loops
            .any(|source| source.data_bounds.is_some() || source.iterations().vars().into_iter().any(is_size))
            .then_some(self.nominal)
    }

    /// Whether a candidate is clearly cheaper than its rival. A large saving of arithmetic counts even where waits for
    /// memory hide it, since it remains at sizes that fit the caches.
    pub fn prefers(&self, cost: &Cost, rival: &Cost) -> bool {
        let share = 1.0 - self.costs.resolution;
        cost.cycles() < share * rival.cycles()
            || cost.cycles() < rival.cycles() && cost.arithmetic < share.powi(3) * rival.arithmetic
    }

    pub fn estimate(&self, schedule: &Schedule, scope: &Scope) -> Cost {
        let (placed, costs) = (self.place(schedule, scope), &self.costs);
        let (arithmetic, memory) = (self.arithmetic(&placed), self.memory(&placed, scope.depth));
        let ideal = placed.iter().map(|own| self.ideal_arithmetic(own)).sum::<f64>() / costs.threads;
        let mut total = Cost { ideal: ideal + memory.compulsory / costs.memory_threads, ..Cost::default() };
        let regions =
            (0..placed.len()).into_group_map_by(|&at| self.region(&placed[at], &placed, scope.depth));
        for (region, members) in regions.into_iter().sorted() {
            let (mut alone, mut shared) = (Cost::default(), Cost::default());
            for at in members {
                let (own, threads) = (&placed[at], self.speedup(&placed[at]));
                alone.arithmetic += arithmetic[at];
                alone.memory += memory.cycles[at];
                shared.arithmetic += arithmetic[at] / threads;
                shared.memory += memory.cycles[at] / threads.min(costs.memory_threads);
                let starts = region.map_or(0.0, |(outer, _)| starts(own, outer.len()));
                shared.starts = shared.starts.max(starts * costs.thread_start);
            }
            // On a CPU, the caller runs a parallel loop alone if it turns out too small.
            let part = if costs.launches || shared.cycles() < alone.cycles() { shared } else { alone };
            total.arithmetic += part.arithmetic;
            total.memory += part.memory;
            total.starts += part.starts;
        }
        total
    }

    /// The [operations](ir::Assign::operations) of the whole nest, at the sizes that its costs are for.
    pub fn work(&self, schedule: &Schedule) -> f64 {
        self.place(schedule, &Scope::default())
            .iter()
            .map(|own| own.count() * own.assign.operations() as f64)
            .sum()
    }

    /// What is started together with the leaf, if it needs a start: the loops that start it, and its parallel loop.
    /// The `depth` loops around the scope count as launching kernels, whether or not they hold a grid yet.
    fn region<'p>(
        &self,
        own: &'p Placed,
        all: &[Placed],
        depth: usize,
    ) -> Option<(&'p [LoopId], Option<LoopId>)> {
        if let Some(level) = own.level_of(|marks| marks.parallel) {
            return Some((&own.path[..level], Some(own.path[level])));
        }
        let grids = all.iter().filter(|other| other.level_of(|marks| marks.parallel).is_some());
        let shared = grids.map(|other| own.path.iter().zip(&other.path).take_while(|(a, b)| a == b).count());
        self.costs.launches.then(|| (&own.path[..shared.fold(depth, usize::max).min(own.path.len())], None))
    }

    /// How many threads are busy with the leaf, on average.
    fn speedup(&self, own: &Placed) -> f64 {
        let parallel = own.levels.iter().filter(|level| level.marks.parallel);
        // Threads gain nothing from sharing the lines that they write.
        let target = &own.assign.target;
        let line = CACHE_LINE as f64 / f64::from(self.nest.arrays[target.array].element.bytes);
        let is_shared = |level: &Level| {
            !self.costs.caches.is_empty() && level.direction.stride(self.nest, target) == Stride::Forward
        };
        let chunks = parallel
            .map(|level| level.trips / level.together.max(if is_shared(level) { line } else { 1.0 }))
            .product::<f64>();
        let threads = chunks.min(self.costs.threads).max(1.0);
        let Some(level) = own.level_of(|marks| marks.pipelined) else { return threads };
        // Each thread of a pipeline begins a tile after the one before it.
        let stages = own.levels[level].trips;
        let (threads, tiles) = (threads.min(stages), chunks * stages);
        (tiles / (tiles / threads + threads - 1.0)).max(1.0)
    }
}

/// How often the loop at `level` is started.
fn starts(own: &Placed, level: usize) -> f64 {
    own.entries(level) * own.levels[..level].iter().map(|level| level.stretch).product::<f64>()
}

//! How accesses move along a loop of the schedule, and what that costs in SIMD lanes.

use std::collections::BTreeMap;

use ir::{Access, Affine, Expr, ExprKind, VarId};
use itertools::Itertools;
use opt::transform::{Leaf, LoopId};

use super::Planner;

/// What an element costs that is moved to or from a lane of its own, where an addition costs 1: from another
/// row, from wherever a subscript leads, and beside that of the next lane.
const SINGLE_LANE: f64 = 3.0;
const LOOKED_UP_LANE: f64 = 2.0;
const NEAR_LANE: f64 = 1.5;
/// That of a small integer without shuffles, or of one of a struct's members, which the host can store together.
const AWKWARD_LANE: f64 = 5.0;
const LIBRARY_CALL: f64 = 30.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stride {
    Still,
    Forward,
    Backward,
    /// Within one row, skipping elements.
    Skipping,
    /// From row to row, or in no pattern.
    Far,
}

impl Planner<'_> {
    pub fn stride(&self, leaf: &Leaf, access: &Access, along: LoopId) -> Stride {
        match self.changes(leaf, access, along).as_deref() {
            Some(all) if all.iter().all(|&change| change == 0) => Stride::Still,
            Some([outer @ .., last]) if outer.iter().all(|&change| change == 0) => match last {
                1 => Stride::Forward,
                -1 => Stride::Backward,
                _ => Stride::Skipping,
            },
            _ => Stride::Far,
        }
    }

    /// Whether it moves to the next element, or to the same member of the next small struct.
    pub fn is_along_row(&self, leaf: &Leaf, access: &Access, along: LoopId) -> bool {
        let distance =
            self.changes(leaf, access, along).and_then(|it| self.nest.arrays[access.array].distance(&it));
        self.stride(leaf, access, along) == Stride::Forward
            || distance.is_some_and(|it| (1..=4).contains(&it))
    }

    /// How the subscripts change in one step of the loop, if always alike.
    fn changes(&self, leaf: &Leaf, access: &Access, along: LoopId) -> Option<Vec<i64>> {
        let Some(direction) = self.direction(leaf, self.schedule.depth(along)) else { return Some(vec![]) };
        let moves = direction.iter().filter(|(_, by)| **by != 0).collect_vec();
        let change =
            |subscript: &Expr| moves.iter().map(|&(&counter, by)| Some(subscript.slope(counter)? * by)).sum();
        let changes: Option<Vec<i64>> = access.subscripts.iter().map(change).collect();
        // A temporary changes with all that it was computed from.
        let is_temporary = |load: &Access| !self.nest.arrays[load.array].is_memory();
        changes.filter(|_| !access.subscripts.iter().flat_map(Expr::loads).any(is_temporary))
    }

    /// What one lane's element costs beyond its share of a plain load or store.
    fn transfer_cost(&self, leaf: &Leaf, access: &Access, stores: bool, along: LoopId, lanes: usize) -> f64 {
        let changes = self.changes(leaf, access, along);
        let array = &self.nest.arrays[access.array];
        let near = changes.as_ref().and_then(|it| array.distance(it));
        let stores_apart = || {
            let leaves = self.leaves(along).into_iter();
            let targets = leaves.map(|leaf| (&self.statement(&leaf).assign.target, leaf));
            let apart = targets
                .filter(|(it, leaf)| matches!(self.stride(leaf, it, along), Stride::Skipping | Stride::Far));
            apart.map(|it| it.0).unique().collect_vec()
        };
        let fills_gaps =
            |by| stores_apart().iter().filter(|it| it.array == access.array).count() as i64 == by;
        match (
            self.stride(leaf, access, along),
            near.filter(|&by| self.goal.cpu.shuffles(by, array.element, lanes, self.nest.semantics)),
        ) {
            (Stride::Still | Stride::Forward, _) => 0.0,
            (_, Some(-1)) => 1.0 / lanes as f64,
            (_, Some(by)) if !stores || fills_gaps(by) => 2.0 * by.abs() as f64 / lanes as f64,
            (_, Some(_)) if stores_apart().len() == 1 => NEAR_LANE,
            (_, Some(_)) => AWKWARD_LANE,
            (Stride::Backward | Stride::Skipping, _) if array.element.bytes < 4 => AWKWARD_LANE,
            (Stride::Far, _) if changes.is_some() => SINGLE_LANE,
            _ => LOOKED_UP_LANE,
        }
    }

    /// How the counters change in one step of the loop at `level`, if the leaf extends along it.
    pub fn direction(&self, leaf: &Leaf, level: usize) -> Option<BTreeMap<VarId, i64>> {
        let loops = &self.statement(leaf).loops;
        let rows = leaf.rows.iter().enumerate().filter(|(_, row)| row.is_linear()).collect_vec();
        let mut changes = BTreeMap::<VarId, i64>::new();
        let missing = |row: &Affine, at: usize, changes: &BTreeMap<VarId, i64>| {
            i64::from(at == level)
                - changes.iter().map(|(&counter, by)| row.slope(counter).unwrap_or(0) * by).sum::<i64>()
        };
        while changes.len() < loops.len() {
            let (counter, by) = rows.iter().find_map(|&(at, row)| {
                let open = loops
                    .iter()
                    .map(|it| it.counter)
                    .filter(|it| row.mentions(*it) && !changes.contains_key(it));
                let counter = open.exactly_one().ok()?;
                Some((counter, missing(row, at, &changes) / row.slope(counter)?))
            })?;
            changes.insert(counter, by);
        }
        let consistent = rows.iter().all(|&(at, row)| missing(row, at, &changes) == 0);
        let step = loops.iter().filter(|it| changes[&it.counter] != 0).map(|it| it.step.abs()).max()?;
        consistent.then(|| changes.into_iter().map(|(counter, by)| (counter, by * step)).collect())
    }

    /// The strides of the leaf's distinct reads and of its write, in the program's own memory.
    pub fn strides(&self, leaf: &Leaf, along: LoopId) -> Vec<Stride> {
        self.memory_accesses(leaf).into_iter().map(|access| self.stride(leaf, access, along)).collect()
    }

    pub fn memory_accesses(&self, leaf: &Leaf) -> Vec<&Access> {
        let assign = &self.statement(leaf).assign;
        let all = assign.loads().unique().chain([&assign.target]);
        all.filter(|access| self.nest.arrays[access.array].is_memory()).collect()
    }

    pub fn scalar_cost(&self, leaves: &[Leaf]) -> f64 {
        leaves.iter().map(|leaf| self.statement(leaf).assign.operations() as f64).sum()
    }

    /// The cost of one iteration if `along` runs in lanes. What does not move along `inner` is loaded only once.
    pub fn vector_cost(&self, leaves: &[Leaf], along: LoopId, inner: Option<LoopId>) -> f64 {
        let Some(lanes) = self.lanes(along).filter(|_| !self.is_short(along)) else { return f64::INFINITY };
        let lanes =
            if self.is_innermost(along) && self.has_small_integers(leaves) { 2 * lanes } else { lanes };
        let singly =
            |leaf: &Leaf| {
                let moving = |access: &&Access| {
                    inner.is_none_or(|inner| self.stride(leaf, access, inner) != Stride::Still)
                };
                let calls =
                    self.statement(leaf).assign.inputs().flat_map(Expr::parts).filter(
                        |part| matches!(part.kind, ExprKind::Call(function, _) if !function.has_lanes()),
                    );
                let target = &self.statement(leaf).assign.target;
                let accesses = self.memory_accesses(leaf).into_iter().filter(moving);
                let transfers =
                    accesses.map(|it| self.transfer_cost(leaf, it, std::ptr::eq(it, target), along, lanes));
                transfers.sum::<f64>() + calls.count() as f64 * (LIBRARY_CALL + SINGLE_LANE)
            };
        self.scalar_cost(leaves) / lanes as f64 + leaves.iter().map(singly).sum::<f64>()
    }

    /// Whether lanes along `along` would clearly beat scalar code.
    pub fn pays_to_vectorize(&self, leaves: &[Leaf], along: LoopId, inner: Option<LoopId>) -> bool {
        clearly_beats(self.vector_cost(leaves, along, inner), self.scalar_cost(leaves))
    }

    /// Whether the leaves stand a good chance of running in lanes of 16 bits or fewer.
    pub fn has_small_integers(&self, leaves: &[Leaf]) -> bool {
        leaves.iter().all(|leaf| {
            self.statement(leaf).assign.types().iter().all(|ty| ty.is_index())
                && self.memory_accesses(leaf).iter().all(|it| self.nest.arrays[it.array].element.bytes <= 2)
        })
    }
}

/// The costs are rough, so lanes are chosen only by a wide margin.
pub fn clearly_beats(cost: f64, rival: f64) -> bool {
    cost < 0.6 * rival
}

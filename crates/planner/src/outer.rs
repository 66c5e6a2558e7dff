//! A free loop around others: threads, and lanes or jamming across it where the inner loops are sequential.
//!
//! This speeds up ordered sums and recurrences along lines without reordering anything.

use ir::{Access, Affine, Expr, ExprKind};
use itertools::Itertools;
use opt::transform::{Leaf, LoopId, Marks, Step};

use super::stride::{Stride, clearly_beats};
use super::{Outcome, Planner, ensure};

/// What moving one lane to or from memory costs while the arithmetic waits on a recurrence anyway.
const RELAYED_LANE: f64 = 1.5;
/// So many of them pass in that wait. Further ones cost twice as much.
const HIDDEN_TRANSFERS: f64 = 6.0;
/// The processor itself overlaps chains of fewer steps than this.
const LONG_CHAIN: i64 = 8;
/// One vector leaves the units idle, and the rows of four overflow the registers.
pub const RELAYED_VECTORS: usize = 2;

impl Planner<'_> {
    pub fn plan_outer(&mut self, id: LoopId) -> Outcome {
        ensure(!self.carries(id)?)?;
        let _ = self.thread(id);
        self.steady_windows(id)?;
        let innermost = |leaf: &Leaf| self.path(id, leaf).pop().unwrap_or(id);
        let bodies = self.hot_leaves(id).into_iter().into_group_map_by(innermost);
        let (mut across, mut further_in, mut sequential, mut recurs) = (0.0, 0.0, true, false);
        for (&inner, leaves) in bodies.iter().sorted_by_key(|(inner, _)| **inner) {
            let (plain, relayed) =
                (self.vector_cost(leaves, id, Some(inner)), self.relayed_cost(leaves, id, inner));
            across += plain.min(relayed);
            recurs |= relayed < plain;
            let mut best = self.scalar_cost(leaves);
            for other in self.path(id, &leaves[0]).into_iter().skip(1) {
                if !self.is_short(other)
                    && !self.is_window_row(&leaves[0], id, other)
                    && !self.carries(other)?
                {
                    best = best.min(self.vector_cost(leaves, other, Some(inner)));
                    sequential = false;
                }
            }
            further_in += best;
        }
        if clearly_beats(across, further_in) {
            let leaves = bodies.values().flatten();
            let contiguous = leaves
                .flat_map(|leaf| self.strides(leaf, id))
                .all(|it| matches!(it, Stride::Still | Stride::Forward));
            let few =
                self.trips(id).zip(self.lanes(id)).is_some_and(|(trips, lanes)| trips < 4 * lanes as i64);
            let steps = |leaf: &Leaf| {
                self.path(id, leaf)[1..]
                    .iter()
                    .map(|&it| self.trips(it).unwrap_or(LONG_CHAIN))
                    .fold(1, i64::saturating_mul)
            };
            let waits = bodies.values().flatten().any(|leaf| steps(leaf) >= LONG_CHAIN);
            let vectors = if contiguous && waits && !few {
                self.chains(id).min(4)
            } else if recurs {
                RELAYED_VECTORS
            } else {
                1
            };
            return self.apply(Step::Vectorize(self.name(id), vectors));
        }
        if sequential && !self.is_short(id) && bodies.keys().any(|&inner| !self.is_short(inner)) {
            return self.apply(Step::Jam(self.name(id), self.chains(id)));
        }
        self.plan_inside(Some(id));
        self.jam_ordered_sums(id);
        Ok(())
    }

    /// The loops inside have their lanes, but an ordered sum beside them still waits on itself.
    fn jam_ordered_sums(&mut self, id: LoopId) {
        let loops = self.children(Some(id));
        let waits = |&inner: &LoopId| {
            self.schedule.headers[inner].marks == Marks::default()
                && !self.is_short(inner)
                && self.carries(inner).unwrap_or(false)
        };
        if !self.is_short(id)
            && loops.iter().all(|&it| self.is_innermost(it))
            && loops.iter().any(waits)
            && self.chains(id) >= 4
        {
            self.jam_if_legal(id, 4);
        }
    }

    /// Whether `inner` runs along one row of a window that slides with `id`. Such rows are seldom long.
    fn is_window_row(&self, leaf: &Leaf, id: LoopId, inner: LoopId) -> bool {
        let mut strides = self.strides(leaf, id).into_iter().zip(self.strides(leaf, inner));
        self.path(id, leaf).len() > 2
            && self.trips(inner).is_none()
            && strides.contains(&(Stride::Forward, Stride::Forward))
    }

    /// Makes the inner loops that slide along with `id`, as in `for (k = j - 2; k <= j + 2; k++)`, stand still.
    fn steady_windows(&mut self, id: LoopId) -> Outcome {
        for leaf in self.leaves(id) {
            let (loops, depth) = (&self.statement(&leaf).loops, self.schedule.depth(id));
            for (inner, level) in self.path(id, &leaf).into_iter().zip(depth..).skip(1) {
                let Some([outer, it]) = loops.get(depth).zip(loops.get(level)).map(<[_; 2]>::from) else {
                    continue;
                };
                let follows = |ends: Vec<Affine>| ends.iter().any(|end| end.slope(outer.counter) == Some(1));
                let slides = it.step == 1
                    && outer.step == 1
                    && follows(it.bounds().0.lower_limits())
                    && it.limit().is_some_and(|limit| follows(limit.upper_limits()));
                let rows = &self.leaves(inner)[0].rows;
                if slides && rows[depth] == outer.counter.into() && rows[level] == it.counter.into() {
                    self.apply(Step::Skew { inner: self.name(inner), outer: self.name(id), factor: -1 })?;
                }
            }
        }
        Ok(())
    }

    /// The cost of one iteration in lanes `across` rows, where each step of `inner` hands its vectors to the next.
    pub fn relayed_cost(&self, leaves: &[Leaf], across: LoopId, inner: LoopId) -> f64 {
        let Some(lanes) = self.lanes(across).filter(|_| !self.is_short(across) && !self.is_short(inner))
        else {
            return f64::INFINITY;
        };
        let accesses = leaves
            .iter()
            .flat_map(|leaf| self.memory_accesses(leaf).into_iter().map(move |access| (leaf, access)));
        let scattered = accesses.filter(|(leaf, access)| {
            self.stride(leaf, access, across) == Stride::Far
                && self.stride(leaf, access, inner) != Stride::Still
        });
        let scattered = scattered.unique_by(|(_, access)| *access).collect_vec();
        let moved = |leaf: &Leaf, access: &Access, along: LoopId| {
            let (mut access, steps) =
                (access.clone(), self.direction(leaf, self.schedule.depth(along)).unwrap_or_default());
            access.substitute(&|var| Some(Affine::from(var) + *steps.get(&var)?));
            access
        };
        let is_written =
            |access: &Access| leaves.iter().any(|leaf| self.statement(leaf).assign.target == *access);
        let is_read =
            |access: &Access| leaves.iter().any(|leaf| self.statement(leaf).assign.loads().contains(access));
        let is_relayed = |(leaf, access): &&(&Leaf, &Access)| {
            let next = moved(leaf, access, inner);
            is_read(access)
                && [moved(leaf, &next, across), next]
                    .iter()
                    .any(|it| scattered.iter().any(|(_, own)| *own == it))
        };
        let relayed = scattered.iter().filter(is_relayed).count();
        let transfers: usize =
            scattered.iter().map(|(_, it)| usize::from(is_read(it)) + usize::from(is_written(it))).sum();
        let calls = leaves.iter().any(|leaf| {
            self.statement(leaf)
                .assign
                .inputs()
                .flat_map(Expr::parts)
                .any(|part| matches!(part.kind, ExprKind::Call(function, _) if !function.is_cheap()))
        });
        if relayed == 0 || calls {
            return f64::INFINITY;
        }
        let moved = (transfers - relayed) as f64;
        self.scalar_cost(leaves) / lanes as f64
            + moved * RELAYED_LANE
            + (moved - HIDDEN_TRANSFERS).max(0.0) * RELAYED_LANE
    }

    /// How many iterations of `id` to interleave: enough to hide latency, without running out of registers.
    pub fn chains(&self, id: LoopId) -> usize {
        let hot = self.hot_leaves(id);
        let streams = hot
            .iter()
            .flat_map(|leaf| self.memory_accesses(leaf))
            .map(|access| access.array)
            .unique()
            .count();
        match self.scalar_cost(&hot) {
            cost if cost > 60.0 => 2,
            _ if hot.len() > 1 || streams > 3 => 4,
            _ => 8,
        }
    }
}

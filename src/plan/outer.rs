//! A free loop around others: threads, and lanes or jamming across it where the inner loops are sequential.
//!
//! This speeds up ordered sums and recurrences along lines without reordering anything.

use itertools::Itertools;

use super::stride::Stride;
use super::{Outcome, Planner, ensure};
use crate::transform::{Leaf, LoopId, Step};

impl Planner<'_> {
    pub fn plan_outer(&mut self, id: LoopId) -> Outcome {
        ensure(!self.carries(id)?)?;
        let _ = self.thread(id);
        let innermost = |leaf: &Leaf| self.path(id, leaf).pop().unwrap_or(id);
        let bodies = self.hot_leaves(id).into_iter().into_group_map_by(innermost);
        let (mut across, mut further_in, mut sequential) = (0.0, 0.0, true);
        for (&inner, leaves) in bodies.iter().sorted_by_key(|(inner, _)| **inner) {
            across += self.vector_cost(leaves, id, Some(inner));
            let mut best = self.scalar_cost(leaves);
            for other in self.path(id, &leaves[0]).into_iter().skip(1) {
                if !self.is_short(other) && !self.carries(other)? {
                    best = best.min(self.vector_cost(leaves, other, Some(inner)));
                    sequential = false;
                }
            }
            further_in += best;
        }
        if across < 0.6 * further_in {
            let leaves = bodies.values().flatten();
            let contiguous = leaves
                .flat_map(|leaf| self.strides(leaf, id))
                .all(|it| matches!(it, Stride::Still | Stride::Forward));
            let few =
                self.trips(id).zip(self.lanes(id)).is_some_and(|(trips, lanes)| trips < 4 * lanes as i64);
            let waits = bodies.keys().any(|&inner| !self.is_short(inner));
            let vectors = if contiguous && waits && !few { self.chains(id).min(4) } else { 1 };
            return self.apply(Step::Vectorize(self.name(id), vectors));
        }
        if sequential && !self.is_short(id) && bodies.keys().any(|&inner| !self.is_short(inner)) {
            return self.apply(Step::Jam(self.name(id), self.chains(id)));
        }
        self.plan_inside(Some(id));
        Ok(())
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

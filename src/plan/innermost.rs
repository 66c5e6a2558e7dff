//! A loop with no loop inside: frees it of carried dependences where it can, and runs it in lanes.

use itertools::Itertools;

use super::stride::Stride;
use super::{Declined, Outcome, Planner, ensure};
use crate::ir::{Condition, ExprKind};
use crate::transform::{LoopId, Step};

impl Planner<'_> {
    pub fn plan_innermost(&mut self, id: LoopId) -> Outcome {
        ensure(self.is_innermost(id))?;
        let leaves = self.leaves(id);
        if leaves.iter().all(|leaf| self.direction(leaf, self.schedule.depth(id)).is_none()) {
            return Ok(());
        }
        let alike = leaves.iter().all(|leaf| self.run_alike(leaf, &leaves[0]));
        let carries = self.carries(id)?;
        if carries || !alike {
            let remedies: [fn(&mut Self, LoopId) -> Outcome; 3] =
                [Self::align, Self::plan_components, Self::plan_around_pivot];
            if remedies.into_iter().any(|remedy| self.attempt(id, |this| remedy(this, id)).is_ok()) {
                return Ok(());
            }
            if carries {
                // The search for a minimum can still be shared.
                let _ = ensure(self.schedule.depth(id) == 0).and_then(|()| self.thread(id));
                return Ok(());
            }
        }
        // The host makes a lone copy or fill a call of its library, which is hard to beat.
        let only_moves = |leaf| {
            matches!(self.statement(leaf).assign.value.kind, ExprKind::Load(_))
                || self.statement(leaf).assign.operations() == 1
        };
        let depth = self.schedule.depth(id);
        if depth == 0 && leaves.iter().all(only_moves) {
            return Ok(());
        }
        let count =
            |wanted| leaves.iter().flat_map(|leaf| self.strides(leaf, id)).filter(|it| *it == wanted).count();
        if count(Stride::Backward) > count(Stride::Forward) {
            self.apply(Step::Reverse(self.name(id)))?;
        }
        let leaves = self.leaves(id);
        if self.pays_to_vectorize(&leaves, id, None, self.scalar_cost(&leaves)) {
            // Several sums hide the latency of each.
            let sums = leaves.iter().map(|leaf| &self.statement(leaf).assign).any(|it| {
                it.value.ty.is_float() && self.nest.is_accumulator(&it.target) && it.accumulation().is_some()
            });
            let _ = self.mark(
                id,
                Step::Vectorize(self.name(id), if sums && self.scalar_cost(&leaves) < 20.0 { 4 } else { 1 }),
            );
        }
        // Any deeper, and it is seldom long enough to be worth asking at run time.
        if depth <= 1 && !self.is_tiled(id) {
            let _ = self.thread(id);
        }
        Ok(())
    }

    /// Shifts statements until each dependence stays within an iteration, and peels the ragged ends.
    fn align(&mut self, id: LoopId) -> Outcome {
        let leaves = self.leaves(id);
        ensure(leaves.len() > 1 && leaves.iter().all(|leaf| self.run_alike(leaf, &leaves[0])))?;
        let mut shifts = vec![0; leaves.len()];
        for edge in self.edges(id, 1)?.iter().sorted_by_key(|edge| edge.sink) {
            if edge.admits(|_| Condition::TRUE)? {
                shifts[edge.sink] =
                    shifts[edge.source] - edge.distance().filter(|&gap| gap <= 8).ok_or(Declined)?;
            }
        }
        for (leaf, &by) in leaves.iter().zip(&shifts).filter(|(_, by)| **by != 0) {
            self.apply(Step::Shift { statement: leaf.name.clone(), along: self.name(id), by })?;
        }
        let spread = -shifts.iter().copied().min().unwrap_or(0);
        ensure(spread > 0 && !self.carries(id)?)?;
        let rest = *self.replace(id, |name| Step::Peel(name, spread))?.last().ok_or(Declined)?;
        let middle = self.replace(rest, |name| Step::Peel(name, -spread))?[0];
        let leaves = self.leaves(middle);
        ensure(self.pays_to_vectorize(&leaves, middle, None, self.scalar_cost(&leaves)))?;
        self.apply(Step::Vectorize(self.name(middle), 1))?;
        let _ = self.thread(middle);
        Ok(())
    }
}

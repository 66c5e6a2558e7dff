//! Loops whose iterations data decides: sparse rows, and loops under a branch. They stay where they are.

use super::stride::Stride;
use super::{Outcome, Planner, ensure};
use crate::transform::{Leaf, LoopId, Step};

impl Planner<'_> {
    pub fn plan_irregular(&mut self, id: LoopId) -> Outcome {
        let (leaves, depth) = (self.leaves(id), self.schedule.depth(id));
        let loops =
            || leaves.iter().flat_map(|leaf| self.statement(leaf).loops.iter().enumerate().skip(depth));
        let has_window = loops().any(|(level, it)| level == depth && it.window.is_some());
        let is_guarded = loops().all(|(level, it)| level > depth || it.guarded);
        ensure(loops().any(|(level, it)| it.window.is_some() || level > depth && it.guarded && !is_guarded))?;
        if loops().all(|(_, it)| it.window.is_none())
            && self.attempt(id, |this| this.plan_guarded_columns(id)).is_ok()
        {
            return Ok(());
        }
        if !has_window {
            let _ = self.thread(id);
            if self.attempt(id, |this| this.vectorize_across_windows(id)).is_ok() {
                return Ok(());
            }
        } else if self.is_innermost(id)
            && !self.carries(id)?
            && self.pays_to_vectorize(&leaves, id, None, self.scalar_cost(&leaves))
        {
            return self.mark(id, Step::Vectorize(self.name(id), 1));
        }
        self.children(Some(id)).into_iter().for_each(|inner| self.plan_loop(inner));
        Ok(())
    }

    /// Lanes can go through a sparse row together if it is the same row for all, as for the columns of a dense operand.
    fn vectorize_across_windows(&mut self, id: LoopId) -> Outcome {
        let (hot, depth) = (self.hot_leaves(id), self.schedule.depth(id));
        for leaf in self.leaves(id) {
            let loops = &self.statement(&leaf).loops;
            let mut ends = loops.iter().flat_map(|it| it.window.iter().flat_map(|ends| ends.iter()));
            ensure(
                !loops.iter().any(|it| it.guarded) && !ends.any(|end| end.mentions(loops[depth].counter)),
            )?;
        }
        let inner = self.path(id, &hot[0]).pop();
        ensure(!self.carries(id)? && self.pays_to_vectorize(&hot, id, inner, self.scalar_cost(&hot)))?;
        self.apply(Step::Vectorize(self.name(id), 2))
    }

    /// Loops that go down the columns which a test picks are still worth running in lanes across those.
    fn plan_guarded_columns(&mut self, id: LoopId) -> Outcome {
        let is_column = |leaf: &Leaf| {
            let (inner, across) = (self.path(id, leaf).pop().unwrap_or(id), self.strides(leaf, id));
            self.strides(leaf, inner).contains(&Stride::Far)
                && across.iter().all(|it| matches!(it, Stride::Still | Stride::Forward))
        };
        ensure(self.hot_leaves(id).iter().all(is_column))?;
        self.plan_outer(id)?;
        ensure(self.schedule.headers[id].marks.vectors.is_some())
    }
}

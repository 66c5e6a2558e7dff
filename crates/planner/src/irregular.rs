//! Loops whose iterations data decides: sparse rows, and loops under a branch. They stay where they are.

use ir::Statement;
use opt::transform::{Leaf, LoopId, Step};

use super::stride::Stride;
use super::{Outcome, Planner, ensure};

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
            let remedies: [fn(&mut Self, LoopId) -> Outcome; 2] =
                [Self::plan_terms_apart, Self::plan_totals_apart];
            if remedies.into_iter().any(|remedy| self.attempt(id, |this| remedy(this, id)).is_ok()) {
                return Ok(());
            }
            let _ = self.thread(id);
            if self.attempt(id, |this| this.vectorize_alike(id)).is_ok() {
                return Ok(());
            }
        } else if self.is_innermost(id) && !self.carries(id)? && self.pays_to_vectorize(&leaves, id, None) {
            return self.mark(id, Step::Vectorize(self.name(id), 1));
        }
        self.plan_loops(self.children(Some(id)));
        Ok(())
    }

    /// Lanes can go through a sparse row or a branch together if it is the same for all of them.
    fn vectorize_alike(&mut self, id: LoopId) -> Outcome {
        let (hot, depth) = (self.hot_leaves(id), self.schedule.depth(id));
        for leaf in self.leaves(id) {
            let Statement { assign, loops, .. } = self.statement(&leaf);
            let ends = loops.iter().flat_map(|it| it.window.iter().flat_map(|ends| ends.iter()));
            let guard = assign.guard.iter().filter(|_| loops.iter().any(|it| it.guarded));
            ensure(guard.clone().all(|it| it.loads().next().is_none()))?;
            ensure(!ends.chain(guard).any(|it| it.mentions(loops[depth].counter)))?;
        }
        let mut strides = hot.iter().flat_map(|leaf| self.strides(leaf, id));
        ensure(strides.all(|it| matches!(it, Stride::Still | Stride::Forward)))?;
        let inner = self.path(id, &hot[0]).pop();
        ensure(!self.carries(id)? && self.pays_to_vectorize(&hot, id, inner))?;
        self.apply(Step::Vectorize(self.name(id), 4))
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

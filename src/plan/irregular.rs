//! Loops whose iterations data decides: sparse rows, and loops under a branch. They stay where they are.

use super::{Outcome, Planner, ensure};
use crate::transform::{LoopId, Step};

impl Planner<'_> {
    pub fn plan_irregular(&mut self, id: LoopId) -> Outcome {
        let (leaves, depth) = (self.leaves(id), self.schedule.depth(id));
        let loops =
            || leaves.iter().flat_map(|leaf| self.statement(leaf).loops.iter().enumerate().skip(depth));
        let has_window = loops().any(|(level, it)| level == depth && it.window.is_some());
        let is_guarded = loops().all(|(level, it)| level > depth || it.guarded);
        ensure(loops().any(|(level, it)| it.window.is_some() || level > depth && it.guarded && !is_guarded))?;
        if !has_window {
            let _ = self.thread(id);
        } else if self.is_innermost(id)
            && !self.carries(id)?
            && self.pays_to_vectorize(&leaves, id, None, self.scalar_cost(&leaves))
        {
            return self.mark(id, Step::Vectorize(self.name(id), 1));
        }
        self.children(Some(id)).into_iter().for_each(|inner| self.plan_loop(inner));
        Ok(())
    }
}

//! Loops whose iterations data decides: sparse rows, and loops under a branch. They stay where they are.

use ir::Statement;
use machine::blocking::CHAINS;
use opt::transform::{Leaf, LoopId, Step};

use crate::Planner;
use crate::declined::{Outcome, ensure};
use crate::stride::Stride;

impl Planner<'_> {
    /// Whether a loop inside has bounds that depend on data, or stands under a branch that this one does not.
    pub fn holds_irregular(&self, id: LoopId) -> bool {
        let (leaves, depth) = (self.leaves(id), self.schedule.depth(id));
        let loops = || leaves.iter().map(|leaf| self.statement(leaf).loops.get(depth..).unwrap_or_default());
        let is_guarded = loops().filter_map(<[_]>::first).all(|own| own.guarded);
        loops()
            .flat_map(|loops| loops.iter().skip(1))
            .any(|inner| inner.data_bounds.is_some() || inner.guarded && !is_guarded)
    }

    pub fn plan_around_irregular(&mut self, id: LoopId) -> Outcome {
        let _ = self.thread(id);
        self.plan_loops(self.children(Some(id)));
        Ok(())
    }

    pub fn vectorize_sparse_row(&mut self, id: LoopId) -> Outcome {
        ensure(self.is_innermost(id))?;
        self.require_parallel(id).inspect_err(|why| self.deny(id, crate::Resource::Lanes, why))?;
        self.vectorize(id)
    }

    /// Lanes can go through a sparse row or a branch together if it is the same for all of them. Loops that go down
    /// the columns which a test picks are worth running in lanes even if it is not.
    pub fn vectorize_irregular(&mut self, id: LoopId) -> Outcome {
        let (leaves, hot, depth) = (self.leaves(id), self.hot_leaves(id), self.schedule.depth(id));
        ensure(self.are_contiguous(&hot, id))?;
        let is_column =
            |leaf: &Leaf| self.strides(leaf, self.innermost_around(id, leaf)).contains(&Stride::Far);
        if hot.iter().all(is_column) && !leaves.iter().any(|leaf| self.statement(leaf).has_data_bounds()) {
            return self.vectorize_outer(id);
        }
        for Statement { assign, loops, .. } in leaves.iter().map(|leaf| self.statement(leaf)) {
            let ends = loops.iter().flat_map(|own| own.data_bounds.iter().flat_map(|ends| ends.iter()));
            let guard = assign.guard.iter().filter(|_| loops.iter().any(|own| own.guarded));
            ensure(guard.clone().all(|test| test.loads().next().is_none()))?;
            ensure(!ends.chain(guard).any(|value| value.mentions(loops[depth].counter)))?;
        }
        self.require_parallel(id).and(self.has_lanes(id))?;
        let _ = self.thread(id);
        self.apply(Step::Vectorize(self.name(id), CHAINS))
    }
}

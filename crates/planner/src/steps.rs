//! The steps in the terms that strategies use: by the loops' ids, and giving the loops that they make.

use ir::{Affine, VarId};
use opt::transform::{Context, LoopId, LoopName, Step, Sum};

use crate::declined::{Declined, Outcome, require};
use crate::{Planner, Resource};

impl Planner<'_> {
    pub fn apply(&mut self, step: Step) -> Outcome {
        let context = Context { nest: self.nest, statements: &self.analysis.statements, solver: self.solver };
        self.schedule.apply(&step, context)?;
        self.steps.push(step);
        Ok(())
    }

    /// Applies a step that replaces `id`, and gives the loops that take its place.
    pub fn replace(&mut self, id: LoopId, step: impl FnOnce(LoopName) -> Step) -> Outcome<Vec<LoopId>> {
        let parent = self.schedule.parent(id);
        let before = self.children(parent);
        self.apply(step(self.name(id)))?;
        Ok(self.children(parent).into_iter().filter(|new| !before.contains(new)).collect())
    }

    /// Splits a loop before `size * block + offset`, where `block` is the value of the loop `blocks` around it.
    pub fn split_by_block(
        &mut self,
        id: LoopId,
        blocks: LoopId,
        size: i64,
        offset: i64,
    ) -> Outcome<[LoopId; 2]> {
        let at = Sum::new(&(Affine::from(VarId::new(0)) * size + offset), &|_| {
            self.schedule.headers[blocks].name.clone()
        });
        self.replace(id, |name| Step::Split(name, at))?.try_into().map_err(|_| Declined::Form)
    }

    /// Tiles loops of one band, and gives the loops over blocks in the same order.
    pub fn tile(&mut self, sizes: &[(LoopId, i64)]) -> Outcome<Vec<LoopId>> {
        let top = sizes.iter().map(|&(id, _)| self.schedule.depth(id)).min().ok_or(Declined::Form)?;
        self.apply(match sizes {
            &[(id, size)] => Step::Strip(self.name(id), size),
            _ => Step::Tile(sizes.iter().map(|&(id, size)| (self.name(id), size)).collect()),
        })?;
        Ok(self.schedule.around(sizes[0].0)[top..top + sizes.len()].to_vec())
    }

    /// Brings adjacent loops of one band into the given order.
    pub fn permute(&mut self, order: &[LoopId]) -> Outcome {
        for (place, &wanted) in order.iter().enumerate() {
            let outermost = order[place..]
                .iter()
                .copied()
                .min_by_key(|&id| self.schedule.depth(id))
                .ok_or(Declined::Form)?;
            if outermost != wanted {
                self.apply(Step::Interchange(self.name(outermost), self.name(wanted)))?;
            }
        }
        Ok(())
    }

    /// Puts a loop on threads, if there are any to spare and it carries no dependence that binds them.
    pub fn thread(&mut self, id: LoopId) -> Outcome {
        self.try_threads(id).inspect_err(|why| self.deny(id, Resource::Threads, why))
    }

    fn try_threads(&mut self, id: LoopId) -> Outcome {
        require(self.goal.threads, Declined::NoThreads)?;
        require(self.has_threads_for(id), Declined::Form)?;
        require(!self.has_data_bounds(id), Declined::DataBounds)?;
        // Threads can share the search for a minimum.
        let searches = self.analysis.reducibles.iter().any(|reducible| reducible.is_ordered());
        self.require_parallel(id).or_else(|why| require(searches, why))?;
        require(!self.is_short(id), Declined::Short)?;
        // Where a size is unknown, the program decides when it gets there.
        let step = Step::Parallel(self.name(id));
        let is_open = self.model.nominal_size(&self.leaves(id)).is_some();
        require(is_open || self.gains(id, &step), Declined::LittleWork)?;
        self.mark(id, step)
    }

    /// Tells whether one of the loops took the threads.
    pub fn thread_first(&mut self, loops: &[LoopId]) -> bool {
        loops.iter().any(|&id| self.thread(id).is_ok())
    }

    /// The iterations of `first` follow one another through `second`, each on a thread.
    pub fn pipeline(&mut self, first: LoopId, second: LoopId) -> Outcome {
        if self.has_threads_for(first) {
            self.permute(&[first, second])?;
            self.apply(Step::Pipeline(self.name(first)))?;
        }
        Ok(())
    }

    pub fn jam_if_legal(&mut self, id: LoopId, rows: usize) {
        let _ = self.attempt(id, |this| this.apply(Step::Jam(this.name(id), rows)));
    }

    /// Applies a step that shares out a loop's iterations. Only the checker knows whether its reductions can follow.
    pub fn mark(&mut self, id: LoopId, step: Step) -> Outcome {
        if self.analysis.reducibles.is_empty() {
            self.apply(step)
        } else {
            self.attempt(id, |this| this.apply(step))
        }
    }
}

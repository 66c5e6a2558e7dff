//! Fuses neighbouring nests that sweep the same array alike, so that it is fetched only once.

use std::collections::BTreeSet;

use opt::transform::{LoopId, Step};

use super::{Declined, Outcome, Planner, ensure};

impl Planner<'_> {
    pub fn fuse_inside(&mut self, parent: Option<LoopId>) {
        let mut loops = self.children(parent).into_iter();
        let Some(mut first) = loops.next() else { return };
        for second in loops {
            if self.attempt_across(first, second, |this| this.fuse(first, second)).is_err() {
                first = second;
            }
        }
    }

    fn fuse(&mut self, first: LoopId, second: LoopId) -> Outcome {
        let (upper, lower) = self.perfect_band(first).zip(self.perfect_band(second)).ok_or(Declined)?;
        let [above, below] = [first, second].map(|id| self.leaves(id));
        ensure(
            above.iter().chain(&below).all(|leaf| self.run_alike(leaf, &above[0])) && !self.is_tiled(first),
        )?;
        let depth = self.schedule.depth(first);
        let mut loops = above.iter().chain(&below).flat_map(|leaf| &self.statement(leaf).loops[depth..]);
        ensure(!loops.any(|it| it.is_irregular()))?;
        let arrays = |leaves: &[_]| {
            leaves
                .iter()
                .flat_map(|leaf| self.memory_accesses(leaf))
                .map(|it| it.array)
                .collect::<BTreeSet<_>>()
        };
        ensure(!arrays(&above).is_disjoint(&arrays(&below)))?;
        for (&kept, merged) in upper.iter().zip(lower) {
            self.apply(Step::Fuse(self.name(kept), self.name(merged)))?;
        }
        (0..upper.len()).try_for_each(|level| ensure(self.is_free(&upper, level)?))
    }
}

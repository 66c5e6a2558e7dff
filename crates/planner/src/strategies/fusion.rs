//! Loop fusion of neighbouring nests that sweep the same array alike, so that it is fetched only once.
//!
//! ```text
//! for i: a[i] = b[i] + 1;  for i: c[i] = a[i] * 2
//! for i: { a[i] = b[i] + 1;  c[i] = a[i] * 2 }
//! ```

use std::collections::BTreeSet;

use opt::transform::{LoopId, Step};

use crate::Planner;
use crate::declined::{Declined, Outcome, ensure};

impl Planner<'_> {
    pub fn fuse_inside(&mut self, parent: Option<LoopId>) {
        let mut loops = self.children(parent).into_iter();
        let Some(mut first) = loops.next() else { return };
        for second in loops {
            if self.attempt_across([first, second], |this| this.fuse(first, second)).is_err() {
                first = second;
            }
        }
    }

    fn fuse(&mut self, first: LoopId, second: LoopId) -> Outcome {
        let (upper, lower) = self.perfect_band(first).zip(self.perfect_band(second)).ok_or(Declined::Form)?;
        let [above, below] = [first, second].map(|id| self.leaves(id));
        ensure(
            above.iter().chain(&below).all(|leaf| self.run_alike(leaf, &above[0])) && !self.is_tiled(first),
        )?;
        let depth = self.schedule.depth(first);
        let mut loops =
            above.iter().chain(&below).flat_map(|leaf| self.statement(leaf).loops.iter().skip(depth));
        ensure(!loops.any(ir::Loop::is_irregular))?;
        let arrays = |leaves: &[_]| {
            leaves
                .iter()
                .flat_map(|leaf| self.memory_accesses(leaf))
                .map(|access| access.array)
                .collect::<BTreeSet<_>>()
        };
        ensure(!arrays(&above).is_disjoint(&arrays(&below)))?;
        for (&fused, merged) in upper.iter().zip(lower) {
            self.apply(Step::Fuse(self.name(fused), self.name(merged)))?;
        }
        (0..upper.len()).try_for_each(|level| ensure(self.is_parallel(&upper, level)?))
    }
}

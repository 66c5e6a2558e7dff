//! A loop that takes a sum along each row of a matrix and also adds the row to a vector, as a gradient does.
//!
//! Taken apart, the two would fetch the matrix twice. So each thread takes the sums of a block of rows,
//! then follows the block before it through the vector while its rows are still in the cache.

use ir::ArrayId;
use itertools::Itertools;
use opt::transform::{Leaf, LoopId, Step};

use super::stride::Stride;
use super::{Declined, Outcome, Planner, ensure};

const ROWS: i64 = 32;
const COLUMNS: i64 = 512;

impl Planner<'_> {
    /// Does the same where the sums and the update were written as two loops.
    pub fn joins_in_one_pass(&mut self, sums: LoopId, updates: LoopId) -> bool {
        let matrices = [sums, updates].map(|id| self.matrices(id, &self.hottest(id)));
        let same_rows = [sums, updates].map(|id| {
            let loops = &self.statement(&self.hottest(id)).loops;
            loops.get(self.schedule.depth(id)..).filter(|own| own.len() == 2).and_then(|own| own[0].trips())
        });
        if !matrices[0].iter().any(|it| matrices[1].contains(it)) || !same_rows.iter().all_equal() {
            return false;
        }
        // What stands between the two is moved too.
        let statements = self.analysis.statements.ids().collect_vec();
        self.attempt_on(&statements, |this| {
            ensure(!this.carries(sums)? && this.carries(updates)?)?;
            this.apply(Step::Fuse(this.name(sums), this.name(updates)))?;
            this.plan_one_pass(sums)
        })
        .is_ok()
    }

    /// The arrays of which the leaf takes a new row in each iteration of `id`.
    fn matrices(&self, id: LoopId, leaf: &Leaf) -> Vec<ArrayId> {
        let reads = self.memory_accesses(leaf).into_iter();
        reads
            .filter(|read| self.stride(leaf, read, id) == Stride::Far)
            .map(|read| read.array)
            .unique()
            .collect()
    }

    pub fn plan_one_pass(&mut self, id: LoopId) -> Outcome {
        let hot = self.hot_leaves(id);
        ensure(hot.len() > 1 && !self.is_tiled(id) && hot.iter().all(|leaf| self.path(id, leaf).len() == 2))?;
        ensure(!hot.iter().flat_map(|leaf| self.matrices(id, leaf)).all_unique() && self.carries(id)?)?;
        let (updates, totals): (Vec<_>, Vec<_>) =
            self.bound_leaves(id)?.into_iter().partition(|leaf| hot.contains(leaf));
        ensure(!updates.is_empty() && updates.len() < hot.len())?;

        let mut id = id;
        if !totals.is_empty() {
            [id, _] = self.part_in_two(id, &totals)?;
        }
        let blocks = self.tile(&[(id, ROWS)])?[0];
        let [sums, rows] = self.part_in_two(id, &updates)?;
        let band = self.perfect_band(rows).ok_or(Declined)?;
        ensure(self.is_free(&band, 1)?)?;
        let strips = self.tile(&[(band[1], COLUMNS)])?[0];
        self.permute(&[strips, rows])?;
        if self.has_threads_for(blocks) {
            self.apply(Step::Pipeline(self.name(blocks)))?;
        }
        self.plan_loop(sums);
        self.plan_loop(rows);
        Ok(())
    }
}

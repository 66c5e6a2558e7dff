//! A pipelined array reduction, beside statements that read the same rows of a matrix.
//!
//! Distributed, the two would fetch the matrix twice. So each thread runs the parallel statements for a block of rows,
//! then follows the block before it through the vector while its rows are still in the cache.
//!
//! ```text
//! for i: { for j: s[i] += a[i][j] * x[j];  for j: y[j] += a[i][j] * s[i] }
//! pipelined for blocks: { for i, j: s[i] += …;  for strips, i, j: y[j] += … }
//! ```

use ir::ArrayId;
use itertools::Itertools;
use machine::blocking::REUSED_BLOCK;
use opt::transform::{Leaf, LoopId, Step};

use crate::Planner;
use crate::declined::{Declined, Outcome, ensure};
use crate::stride::Stride;

impl Planner<'_> {
    /// Does the same where the parallel statements and the reduction were written as two loops.
    pub fn fuse_reduction(&mut self, loops: &[LoopId]) -> Outcome {
        let [sums, updates] = *loops else { return Err(Declined::Form) };
        let matrices = [sums, updates].map(|id| self.matrices(id, &self.hottest(id)));
        let rows = [sums, updates].map(|id| {
            let loops = &self.statement(&self.hottest(id)).loops;
            loops.get(self.schedule.depth(id)..).filter(|own| own.len() == 2).and_then(|own| own[0].trips())
        });
        ensure(matrices[0].iter().any(|array| matrices[1].contains(array)) && rows[0] == rows[1])?;
        ensure(!self.carries(sums)? && self.carries(updates)?)?;
        self.apply(Step::Fuse(self.name(sums), self.name(updates)))?;
        self.pipeline_reduction(sums)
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

    pub fn pipeline_reduction(&mut self, id: LoopId) -> Outcome {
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
        let blocks = self.tile(&[(id, REUSED_BLOCK[0])])?[0];
        let [sums, rows] = self.part_in_two(id, &updates)?;
        let band = self.perfect_band(rows).ok_or(Declined::Form)?;
        ensure(self.is_parallel(&band, 1)?)?;
        let strips = self.tile(&[(band[1], REUSED_BLOCK[1])])?[0];
        self.permute(&[strips, rows])?;
        if self.has_threads_for(blocks) {
            self.apply(Step::Pipeline(self.name(blocks)))?;
        }
        self.plan_loop(sums);
        self.plan_loop(rows);
        Ok(())
    }
}

//! Dynamic programs over intervals: each cell folds in pairs of cells from its own row and column.
//!
//! The pairs that lie outside a tile are all finished when the tile begins, and make a contraction.

use itertools::Itertools;
use opt::transform::{Leaf, LoopId};

use super::stride::Stride;
use super::{Declined, Outcome, Planner, ensure};

const TILE: [i64; 2] = [48, 64];

impl Planner<'_> {
    /// `rows` and `columns` are permutable, and hold the loop that folds.
    pub fn tile_intervals(&mut self, rows: LoopId, columns: LoopId) -> Outcome {
        let leaf = self.hottest(rows);
        let [_, _, mut fold] = self.path(rows, &leaf)[..] else { return Err(Declined) };
        let is_free_to_reorder = self
            .analysis
            .reducibles
            .iter()
            .any(|it| !it.is_ordered() && it.statements.contains(&leaf.statement));
        ensure(
            is_free_to_reorder
                && self.stride(&leaf, &self.statement(&leaf).assign.target, fold) == Stride::Still,
        )?;
        let reaches = [rows, columns].map(|along| self.reach(&leaf, along, fold));
        let blocks = self.tile(&[(rows, TILE[0]), (columns, TILE[1])])?;
        let mut near = Vec::new();
        for ((reach, &block), size) in reaches.into_iter().zip(&blocks).zip(TILE).rev() {
            // An operand is in the tile where `sign * fold + offset` has come to the tile's first value.
            let (sign, offset) = reach.ok_or(Declined)?;
            let (size, offset) = if sign > 0 { (size, -offset) } else { (-size, offset + 1) };
            let parts = self.split_by_block(fold, block, size, offset)?;
            near.push(self.hottest(parts[usize::from(sign > 0)]));
            fold = parts[usize::from(sign < 0)];
        }
        self.pipeline(blocks[0], blocks[1])?;
        let [rest] = self.plan_contraction_of(rows, &self.hottest(fold), true)?[..] else {
            return Err(Declined);
        };
        // What comes from the tile's earlier rows still serves a whole row at once.
        let _ = self.attempt(rest, |this| {
            let (own, _) = this.isolate(*this.path(rest, &near[1]).get(1).ok_or(Declined)?, &near[1])?;
            let [columns, fold] = this.schedule.band(own)[..] else { return Err(Declined) };
            this.permute(&[fold, columns])?;
            this.apply(this.vectorize(columns)?)
        });
        Ok(())
    }

    /// The value of `along` at which an operand was written, as `sign * fold + offset`.
    fn reach(&self, leaf: &Leaf, along: LoopId, fold: LoopId) -> Option<(i64, i64)> {
        let assign = &self.statement(leaf).assign;
        let [row, folding] = [along, fold].map(|id| leaf.rows[self.schedule.depth(id)].clone());
        let written = assign.target.indices()?;
        let reads =
            assign.loads().filter(|read| read.array == assign.target.array).filter_map(|read| read.indices());
        let pairs = reads.flat_map(|read| written.iter().cloned().zip(read)).cartesian_product([1, -1]);
        pairs.cartesian_product([1, -1]).find_map(|(((own, read), direction), sign)| {
            let at = read * direction + (row.clone() - own * direction).as_constant()?;
            Some((sign, (at - folding.clone() * sign).as_constant()?))
        })
    }
}

//! Index-set splitting of a reduction at the edges of its tile, where each cell of a table folds in cells from its own
//! row and column. The terms from outside the tile are all finished when it begins, and make a contraction.
//!
//! ```text
//! for i, j: for k: t[i][j] = min(t[i][j], t[i][k] + t[k][j])
//! for tiles: { for i, j, k outside the tile: …;  for i, j, k within it: … }
//! ```

use itertools::Itertools;
use machine::blocking::SPLIT_REDUCTION_TILE as TILE;
use opt::transform::{Leaf, LoopId};

use crate::Planner;
use crate::declined::{Declined, Outcome, ensure};

impl Planner<'_> {
    /// `rows` and `columns` are permutable, and hold the loop that folds.
    pub fn tile_and_split_reduction(&mut self, rows: LoopId, columns: LoopId) -> Outcome {
        let leaf = self.hottest(rows);
        let [_, _, mut fold] = self.path(rows, &leaf)[..] else { return Err(Declined::Form) };
        let may_reorder = self
            .analysis
            .reducibles
            .iter()
            .any(|reducible| !reducible.is_ordered() && reducible.statements.contains(&leaf.statement));
        ensure(may_reorder && self.accumulates(&leaf, fold))?;
        let reaches = [rows, columns].map(|along| self.reach(&leaf, along, fold));
        let blocks = self.tile(&[(rows, TILE[0]), (columns, TILE[1])])?;
        let mut near = Vec::new();
        for ((reach, &block), size) in reaches.into_iter().zip(&blocks).zip(TILE).rev() {
            // An operand is in the tile where `sign * fold + offset` has come to the tile's first value.
            let (sign, offset) = reach.ok_or(Declined::Form)?;
            let (size, offset) = if sign > 0 { (size, -offset) } else { (-size, offset + 1) };
            let parts = self.split_by_block(fold, block, size, offset)?;
            near.push(self.hottest(parts[usize::from(sign > 0)]));
            fold = parts[usize::from(sign < 0)];
        }
        self.pipeline(blocks[0], blocks[1])?;
        let [rest] = self.plan_contraction_of(rows, &self.hottest(fold), true)?[..] else {
            return Err(Declined::Form);
        };
        // What comes from the tile's earlier rows still serves a whole row at once.
        let _ = self.attempt(rest, |this| {
            let (own, _) =
                this.isolate(*this.path(rest, &near[1]).get(1).ok_or(Declined::Form)?, &near[1])?;
            let [columns, fold] = this.schedule.band(own)[..] else { return Err(Declined::Form) };
            this.permute(&[fold, columns])?;
            this.vectorize(columns)
        });
        Ok(())
    }

    /// The value of `along` at which an operand was written, as `sign * fold + offset`.
    fn reach(&self, leaf: &Leaf, along: LoopId, fold: LoopId) -> Option<(i64, i64)> {
        let assign = self.assign(leaf);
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

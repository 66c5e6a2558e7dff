//! Tiling of factorizations and triangular solves: off the diagonal, each of their tiles is a plain contraction.
//!
//! ```text
//! for i, j, k < min(i, j): a[i][j] -= a[i][k] * a[k][j]
//! pipelined for tiles of i, j: { for blocks of k before the diagonal: a contraction;  the block on the diagonal }
//! ```

use ir::{Affine, VarId};
use itertools::Itertools;
use machine::blocking::{BLOCK_ROWS, STRIP_COLUMNS};
use opt::transform::{Leaf, LoopId, Step, Sum};

use crate::Planner;
use crate::declined::{Declined, Outcome, ensure};
use crate::stride::Stride;

impl Planner<'_> {
    /// A parallel loop over right-hand sides, around one solve or several.
    pub fn plan_solves(&mut self, id: LoopId) -> Outcome {
        let leaf = self.hottest(id);
        let path = self.path(id, &leaf);
        ensure(path.len() == 3 && !self.is_tiled(id) && self.roles(&leaf, &path).is_some())?;
        ensure(self.feeds_back(id, &leaf) && !self.carries(id)?)?;
        let hot = self.hot_leaves(id);
        let mut solved = hot.iter().map(|leaf| {
            self.attempt(id, |this| {
                let (own, others) = this.isolate(id, leaf)?;
                this.tile_solver(own).map(|()| others)
            })
        });
        let others = solved.find_map(Result::ok).ok_or(Declined::Form)?;
        self.plan_loops(others);
        Ok(())
    }

    /// Whether an operand of the leaf is a result of the loop.
    pub fn feeds_back(&self, id: LoopId, leaf: &Leaf) -> bool {
        let written = self.leaves(id).iter().map(|other| self.assign(other).target.array).collect_vec();
        let target = &self.assign(leaf).target;
        self.memory_accesses(leaf).iter().any(|read| *read != target && written.contains(&read.array))
    }

    pub fn tile_solver(&mut self, id: LoopId) -> Outcome {
        // The host unrolls the solve of a small block, which tiles would undo.
        ensure(!self.path(id, &self.hottest(id)).into_iter().any(|inner| self.is_short(inner)))?;
        let band = self.make_permutable(id)?;
        let leaf = self.hottest(band[0]);
        let stride = |along: &LoopId| self.stride(&leaf, &self.assign(&leaf).target, *along);
        let order = band
            .iter()
            .copied()
            .sorted_by_key(|id| [Stride::Still, Stride::Forward].map(|kind| stride(id) == kind));
        let order = order.collect_vec();
        ensure(
            order.iter().filter(|id| stride(id) == Stride::Still).count() == 1
                && (2..=3).contains(&order.len()),
        )?;
        self.permute(&order)?;
        let has_sides = order.len() == 3 && self.is_parallel(&order, 0)?;
        let size = if order.len() == 3 { BLOCK_ROWS } else { STRIP_COLUMNS };
        let blocks = self.tile(&order.iter().map(|&id| (id, size)).collect_vec())?;
        let (&depth, outer) = blocks.split_last().ok_or(Declined::Form)?;
        let diagonal =
            Affine::least(outer[usize::from(has_sides)..].iter().map(|id| VarId::new(id.index()).into()));
        let diagonal =
            Sum::new(&diagonal, &|var| self.schedule.headers[LoopId::new(var.index())].name.clone());
        let parts = self.replace(depth, |name| Step::Split(name, diagonal))?;
        ensure(parts.len() == 2)?;
        if has_sides {
            let _ = self.thread(outer[0]);
        } else if let [rows, columns] = *outer {
            self.pipeline(rows, columns)?;
            let _ = self.attempt(parts[1], |this| this.interleave_solves(parts[1], columns, size));
        }
        parts.into_iter().for_each(|part| self.plan_inside(Some(part)));
        Ok(())
    }

    /// Below the diagonal, the rows of a tile are independent, which helps if each is a series of sums.
    fn interleave_solves(&mut self, depth: LoopId, columns: LoopId, size: i64) -> Outcome {
        let (leaf, rows) = (self.hottest(depth), *self.children(Some(depth)).first().ok_or(Declined::Form)?);
        let [_, along, _] = self.path(rows, &leaf)[..] else { return Err(Declined::Form) };
        ensure(self.strides(&leaf, along).contains(&Stride::Far))?;
        self.split_by_block(rows, columns, size, size).map(drop)
    }
}

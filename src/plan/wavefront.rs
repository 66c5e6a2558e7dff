//! Nests whose outer loops all carry dependences: stencils in time, factorizations and dynamic programs.
//!
//! Their loops are made permutable and tiled, and the tiles of each diagonal run on threads.

use itertools::Itertools;

use super::contraction::BLOCK_ROWS;
use super::stride::Stride;
use super::{Declined, Outcome, Planner, ensure};
use crate::ir::{Affine, VarId};

use crate::transform::{LoopId, Step, Sum};

impl Planner<'_> {
    pub fn plan_wavefront(&mut self, id: LoopId) -> Outcome {
        ensure(!self.is_tiled(id) && !self.is_short(id) && self.carries(id)?)?;
        let leaf = self.hottest(id);
        let (path, band) = (self.path(id, &leaf), self.schedule.band(id));
        for level in 1..band.len() {
            // Threads can have that loop to themselves.
            ensure(!self.is_free(&band, level)?)?;
        }
        let target = &self.statement(&leaf).assign.target;
        let repeats = self
            .hot_leaves(id)
            .iter()
            .flat_map(|leaf| self.strides(leaf, id))
            .all(|stride| stride == Stride::Still);
        let reductions =
            path.iter().filter(|&&along| self.stride(&leaf, target, along) == Stride::Still).count();
        if repeats {
            return self.tile_in_time(id);
        }
        let written = self.leaves(id).iter().map(|it| self.statement(it).assign.target.array).collect_vec();
        let feeds_back =
            self.memory_accesses(&leaf).iter().any(|read| *read != target && written.contains(&read.array));
        if reductions == 1 && feeds_back && self.attempt(id, |this| this.tile_solver(id)).is_ok() {
            return Ok(());
        }
        ensure(band.len() >= 2 && !self.is_short(band[1]) && self.carries(band[1])?)?;
        let band = if self.is_permutable(&band[..2])? { band } else { self.make_permutable(id)? };
        let sizes = if self.is_innermost(band[1]) { [64, 1024] } else { [64, 64] };
        let blocks = self.tile(&[(band[0], sizes[0]), (band[1], sizes[1])])?;
        self.run_diagonals(blocks[0], blocks[1])?;
        self.plan_loop(band[0]);
        Ok(())
    }

    /// A tile takes several steps in time while its part of the grid stays in the cache.
    fn tile_in_time(&mut self, id: LoopId) -> Outcome {
        for leaf in self.hot_leaves(id) {
            let innermost = *self.path(id, &leaf).last().ok_or(Declined)?;
            let strides = self.strides(&leaf, innermost);
            let target = &self.statement(&leaf).assign.target;
            let sums = self.nest.arrays[target.array].is_memory()
                && self.stride(&leaf, target, innermost) == Stride::Still;
            ensure(!sums && !strides.contains(&Stride::Far))?;
        }
        let band = self.make_permutable(id)?;
        let sizes: &[i64] = match band.len() {
            2 => &[64, 4096],
            3 => &[16, 32, 1024],
            4 => &[8, 16, 16, 1024],
            _ => return Err(Declined),
        };
        let blocks = self.tile(&band.iter().copied().zip(sizes.iter().copied()).collect_vec())?;
        self.run_diagonals(blocks[0], blocks[1])?;
        self.plan_loop(band[1]);
        Ok(())
    }

    /// Off the diagonal, a tile of a factorization or a triangular solve is a plain contraction.
    fn tile_solver(&mut self, id: LoopId) -> Outcome {
        let band = self.make_permutable(id)?;
        let leaf = self.hottest(band[0]);
        let stride = |along: &LoopId| self.stride(&leaf, &self.statement(&leaf).assign.target, *along);
        let order = band
            .iter()
            .copied()
            .sorted_by_key(|id| [Stride::Still, Stride::Forward].map(|it| stride(id) == it));
        let order = order.collect_vec();
        ensure(
            order.iter().filter(|id| stride(id) == Stride::Still).count() == 1
                && (2..=3).contains(&order.len()),
        )?;
        self.permute(&order)?;
        let size = if order.len() == 3 { BLOCK_ROWS } else { 128 };
        let blocks = self.tile(&order.iter().map(|&id| (id, size)).collect_vec())?;
        let (&depth, outer) = blocks.split_last().ok_or(Declined)?;
        let diagonal = Affine::least(outer.iter().map(|id| VarId::new(id.index()).into()));
        let diagonal =
            Sum::new(&diagonal, &|var| self.schedule.headers[LoopId::new(var.index())].name.clone());
        let parts = self.replace(depth, |name| Step::Split(name, diagonal))?;
        ensure(parts.len() == 2)?;
        if let [first, second] = *outer {
            self.run_diagonals(first, second)?;
        }
        parts.into_iter().for_each(|part| self.plan_inside(Some(part)));
        Ok(())
    }

    fn run_diagonals(&mut self, first: LoopId, second: LoopId) -> Outcome {
        if self.has_threads_for(first) {
            self.apply(Step::Skew { inner: self.name(first), outer: self.name(second), factor: 1 })?;
            self.thread(second)?;
        }
        Ok(())
    }
}

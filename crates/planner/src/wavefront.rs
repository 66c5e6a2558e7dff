//! Nests whose outer loops all carry dependences: stencils in time, factorizations and dynamic programs.
//!
//! Their loops are made permutable and tiled, and the rows of tiles run on threads, one behind the other.

use itertools::Itertools;
use opt::transform::{LoopId, Step};

use super::stride::Stride;
use super::{Declined, Outcome, Planner, ensure};

/// The points in one row of a tile.
const ROW: i64 = 1024;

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
        if reductions == 1
            && self.feeds_back(id, &leaf)
            && self.attempt(id, |this| this.tile_solver(id)).is_ok()
        {
            return Ok(());
        }
        ensure(band.len() >= 2 || path.len() == 2 && self.stride(&leaf, target, path[1]) != Stride::Still)?;
        ensure(!self.is_short(path[1]) && self.carries(path[1])?)?;
        let band =
            if band.len() >= 2 && self.is_permutable(&band[..2])? { band } else { self.make_permutable(id)? };
        if self.attempt(band[0], |this| this.tile_intervals(band[0], band[1])).is_ok() {
            return Ok(());
        }
        let sizes = match reductions {
            _ if self.is_innermost(band[1]) => [64, ROW],
            // Each point of such a tile is a whole row of a volume.
            0 => [4, 32],
            _ => [64, 64],
        };
        let blocks = self.tile(&[(band[0], sizes[0]), (band[1], sizes[1])])?;
        self.pipeline(blocks[0], blocks[1])?;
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
        let along_row = |this: &Self, id| {
            let leaf = this.hottest(id);
            this.path(id, &leaf).pop().map(|innermost| this.strides(&leaf, innermost))
        };
        let is_long = self.path(id, &self.hottest(id)).into_iter().map(|it| !self.is_short(it)).collect_vec();
        let (strides, whole) = (along_row(self, id), self.make_permutable(id)?);
        // isl's scheduler may stretch a loop, which costs more than the tiles gain.
        ensure(along_row(self, whole[0]) == strides)?;
        // Short loops, over colours or components, stay whole within a tile.
        let band = whole.iter().zip(is_long).filter_map(|(&it, is_long)| is_long.then_some(it)).collect_vec();
        let mut sizes = self.time_tile(&band)?;
        // A pipeline needs several tiles in time.
        sizes[0] = self.trips(band[0]).map_or(sizes[0], |steps| sizes[0].min((steps + 3) / 4));
        let blocks = self.tile(&band.iter().copied().zip(sizes).collect_vec())?;
        // There are usually more tiles across space than through time, which evens out the threads' shares.
        self.pipeline(blocks[1], blocks[0])?;
        self.plan_loop(band[1]);
        Ok(())
    }

    /// Rows long enough to hide their ends, and as many of them as fit in the second-level cache. A lone row fits in the first.
    fn time_tile(&self, band: &[LoopId]) -> Outcome<Vec<i64>> {
        let (cpu, hot) = (&self.goal.cpu, self.hot_leaves(band[0]));
        let arrays = hot.iter().flat_map(|leaf| self.memory_accesses(leaf)).map(|it| it.array).unique();
        let point: usize = arrays.map(|array| usize::from(self.nest.arrays[array].element.bytes)).sum();
        let fitting = |cache: usize| 1i64 << (cache / point.max(1)).max(1).ilog2();
        let rows = fitting(cpu.level2_cache) / ROW;
        // The rows of a volume are seldom that long.
        let side = (4 * rows).isqrt().max(12);
        // A tile's sides lean by a point or two each step, so that more steps would reuse little. Fewer also
        // give a pipeline more stages.
        match band.len() {
            2 => Ok(vec![64, fitting(cpu.level1_cache).max(ROW)]),
            3 => Ok(vec![8, rows.max(32), ROW]),
            4 => Ok(vec![side / 2, side, side, ROW]),
            _ => Err(Declined),
        }
    }

    /// The iterations of `first` follow one another through `second`, each on a thread.
    pub fn pipeline(&mut self, first: LoopId, second: LoopId) -> Outcome {
        if self.has_threads_for(first) {
            self.permute(&[first, second])?;
            self.apply(Step::Pipeline(self.name(first)))?;
        }
        Ok(())
    }
}

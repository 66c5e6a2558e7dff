//! Skewed tiling of nests whose outer loops all carry dependences: stencils in time and dynamic programs. The rows of
//! tiles run on threads, one behind the other.
//!
//! ```text
//! for t, i: a[i] = f(a[i - 1], a[i + 1])
//! pipelined for tiles of (t, t + i): for t, i in the tile: a[i] = f(a[i - 1], a[i + 1])
//! ```

use itertools::Itertools;
use machine::blocking::{WAVEFRONT_ROW, WAVEFRONT_ROWS, WAVEFRONT_VOLUME};
use opt::transform::LoopId;

use crate::Planner;
use crate::declined::{Declined, Outcome, ensure};
use crate::stride::Stride;

impl Planner<'_> {
    pub fn plan_wavefront(&mut self, id: LoopId) -> Outcome {
        ensure(!self.is_tiled(id) && !self.is_short(id) && self.carries(id)?)?;
        let leaf = self.hottest(id);
        let (path, band) = (self.path(id, &leaf), self.schedule.band(id));
        for level in 1..band.len() {
            // Threads can have that loop to themselves.
            ensure(!self.is_parallel(&band, level)?)?;
        }
        let repeats = self
            .hot_leaves(id)
            .iter()
            .flat_map(|leaf| self.strides(leaf, id))
            .all(|stride| stride == Stride::Still);
        let reductions = path.iter().filter(|&&along| self.accumulates(&leaf, along)).count();
        if repeats {
            return self.tile_in_time(id);
        }
        if reductions == 1
            && self.feeds_back(id, &leaf)
            && self.attempt(id, |this| this.tile_solver(id)).is_ok()
        {
            return Ok(());
        }
        ensure(band.len() >= 2 || path.len() == 2 && !self.accumulates(&leaf, path[1]))?;
        ensure(!self.is_short(path[1]) && self.carries(path[1])?)?;
        let band =
            if band.len() >= 2 && self.is_permutable(&band[..2])? { band } else { self.make_permutable(id)? };
        if self.attempt(band[0], |this| this.tile_and_split_reduction(band[0], band[1])).is_ok() {
            return Ok(());
        }
        let sizes = match reductions {
            _ if self.is_innermost(band[1]) => [WAVEFRONT_ROWS, WAVEFRONT_ROW],
            0 => WAVEFRONT_VOLUME,
            _ => [WAVEFRONT_ROWS; 2],
        };
        let blocks = self.tile(&[(band[0], sizes[0]), (band[1], sizes[1])])?;
        self.pipeline(blocks[0], blocks[1])?;
        self.plan_loop(band[0]);
        Ok(())
    }

    /// A tile takes several steps in time while its part of the grid stays in the cache.
    fn tile_in_time(&mut self, id: LoopId) -> Outcome {
        for leaf in self.hot_leaves(id) {
            let innermost = *self.path(id, &leaf).last().ok_or(Declined::Form)?;
            let strides = self.strides(&leaf, innermost);
            let sums = self.nest.arrays[self.assign(&leaf).target.array].is_memory()
                && self.accumulates(&leaf, innermost);
            ensure(!sums && !strides.contains(&Stride::Far))?;
        }
        let along_row = |this: &Self, id| {
            let leaf = this.hottest(id);
            this.path(id, &leaf).pop().map(|innermost| this.strides(&leaf, innermost))
        };
        let is_long =
            self.path(id, &self.hottest(id)).into_iter().map(|inner| !self.is_short(inner)).collect_vec();
        let (strides, whole) = (along_row(self, id), self.make_permutable(id)?);
        // isl's scheduler may stretch a loop, which costs more than the tiles gain.
        ensure(along_row(self, whole[0]) == strides)?;
        // Short loops, over colours or components, stay whole within a tile.
        let band = whole.iter().zip(is_long).filter_map(|(&id, is_long)| is_long.then_some(id)).collect_vec();
        let hot = self.hot_leaves(band[0]);
        let arrays =
            hot.iter().flat_map(|leaf| self.memory_accesses(leaf)).map(|access| access.array).unique();
        let point = arrays.map(|array| usize::from(self.nest.arrays[array].element.bytes)).sum();
        let mut sizes = self.goal.cpu.time_tile(band.len(), point).ok_or(Declined::Form)?;
        // A pipeline needs several tiles in time.
        sizes[0] = self.trips(band[0]).map_or(sizes[0], |steps| sizes[0].min((steps + 3) / 4));
        let blocks = self.tile(&band.iter().copied().zip(sizes).collect_vec())?;
        // There are usually more tiles across space than through time, which evens out the threads' shares.
        self.pipeline(blocks[1], blocks[0])?;
        self.plan_loop(band[1]);
        Ok(())
    }
}

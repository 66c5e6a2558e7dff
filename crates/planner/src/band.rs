//! A perfect nest: orders its loops by stride, and finds the ones for threads, lanes and jamming.

use ir::{Access, Affine, Condition};
use itertools::Itertools;
use opt::transform::{Leaf, LoopId, Step};

use super::outer::RELAYED_VECTORS;
use super::stride::{Stride, clearly_beats};
use super::{Declined, Outcome, Planner, ensure};

/// Where threads must share every row, each takes some strips of so many elements.
const STRIP: i64 = 128;
const STRIPS: i64 = 16;
const TRANSPOSED_TILE: i64 = 32;

impl Planner<'_> {
    pub fn plan_band(&mut self, id: LoopId) -> Outcome {
        let band =
            self.perfect_band(id).filter(|band| !band.iter().any(|&it| self.is_short(it))).ok_or(Declined)?;
        let hot = self.hot_leaves(id);
        // A product that was cut into blocks by hand has its register tiles further in.
        ensure(
            (1..band.len()).all(|level| self.is_tiled(id) || self.roles(&hot[0], &band[level..]).is_none()),
        )?;
        let band = self.order_by_stride(&band, &hot);
        let (&inner, outer) = band.split_last().ok_or(Declined)?;
        let &next = outer.last().ok_or(Declined)?;
        let hot = self.hot_leaves(inner);
        let recurs = self.carries(inner)?;
        let split = |this: &mut Self| {
            this.thread_first(outer);
            this.plan_around_pivot(inner)
        };
        if recurs && !self.carries(band[0])? && self.attempt(band[0], split).is_ok() {
            return Ok(());
        }
        if recurs && band[0] == id && band.len() > 2 && self.carries(id)? {
            // Taken one iteration of this loop at a time, the others may come apart.
            return Err(Declined);
        }
        // Statements that only feed one another can be parted instead.
        let recurs = recurs && !self.bound_leaves(inner)?.is_empty();
        if recurs && self.is_tiled(inner) && self.carries(next)? && !self.carries(band[0])? {
            return self.plan_outer(band[0]);
        }
        // A recurrence along each row is for lanes across the rows, where that pays.
        if recurs && !self.carries(next)? {
            self.thread_first(&outer[..outer.len() - 1]);
            return self.plan_outer(next);
        }
        if self.is_tiled(inner) || self.attempt(band[0], |this| this.tile_transposed(&band, &hot)).is_err() {
            let shared = self.thread_first(outer);
            if !shared && !self.is_tiled(inner) {
                let _ = self.attempt(band[0], |this| this.share_columns(&band));
            }
        }
        self.plan_rows(next, inner, recurs);
        Ok(())
    }

    /// Plans the innermost loop of a band, and takes several iterations of the `next` together where that gains.
    fn plan_rows(&mut self, next: LoopId, inner: LoopId, recurs: bool) {
        let accumulates =
            |leaf: &Leaf| self.stride(leaf, &self.statement(leaf).assign.target, next) == Stride::Still;
        // The host has instructions for sums of small integers, but finds them only in a plain loop.
        let hot = self.hot_leaves(inner);
        let reuses = hot.iter().all(accumulates) && !self.has_small_integers(&hot);
        self.plan_loop(inner);
        let scalar =
            self.children(Some(next)).iter().all(|&it| self.schedule.headers[it].marks.vectors.is_none());
        if recurs && scalar {
            let _ = self.attempt(next, |this| this.interleave_rows(next));
        } else if reuses {
            self.jam_if_legal(next, 4);
        } else if let Some(rows) = self.rows_that_share_loads(next) {
            self.jam_if_legal(next, rows);
        }
    }

    /// How many `rows` of a light stencil to take together, so that each is loaded once for all of its neighbours.
    fn rows_that_share_loads(&self, rows: LoopId) -> Option<usize> {
        let [leaf] = &self.leaves(rows)[..] else { return None };
        let (assign, steps) =
            (&self.statement(leaf).assign, self.direction(leaf, self.schedule.depth(rows))?);
        let is_shared = |read: &Access| {
            let below = steps.iter().fold(read.clone(), |read, (&counter, by)| read.moved(counter, 2 * by));
            below != *read && assign.loads().contains(&below)
        };
        let in_lanes =
            self.children(Some(rows)).iter().all(|&it| self.schedule.headers[it].marks.vectors == Some(1));
        let pays =
            in_lanes && self.is_tiled(rows) && assign.value.ty.is_float() && assign.loads().any(is_shared);
        // The planes of a volume take registers for their addresses.
        pays.then_some(if assign.target.subscripts.len() > 2 { 2 } else { 4 })
    }

    /// Moves the loop with the shortest strides innermost, if that is legal. Gives the new order.
    fn order_by_stride(&mut self, band: &[LoopId], hot: &[Leaf]) -> Vec<LoopId> {
        let price = |stride| match stride {
            Stride::Still => 0,
            Stride::Forward | Stride::Backward => 1,
            Stride::Skipping => 3,
            Stride::Far => 8,
        };
        // Standing still is cheap only for a read: a write that does so chains the iterations.
        let cost = |id: LoopId| {
            let strides = hot.iter().map(|leaf| self.strides(leaf, id));
            strides
                .map(|all| {
                    all.iter().copied().map(price).sum::<i32>()
                        + 4 * i32::from(all.last() == Some(&Stride::Still))
                })
                .sum::<i32>()
        };
        let advances = |id: &LoopId| {
            hot.iter().flat_map(|leaf| self.strides(leaf, *id)).any(|stride| stride != Stride::Still)
        };
        let best = band.iter().rev().copied().filter(advances).min_by_key(|&id| cost(id));
        let order = band.iter().copied().filter(|&id| Some(id) != best).chain(best).collect_vec();
        if self.attempt(band[0], |this| this.permute(&order)).is_ok() { order } else { band.to_vec() }
    }

    /// Where one access runs along rows and another along columns, square tiles serve both.
    fn tile_transposed(&mut self, band: &[LoopId], hot: &[Leaf]) -> Outcome {
        let (&inner, outer) = band.split_last().ok_or(Declined)?;
        let crosses = |across: LoopId| {
            hot.iter().any(|leaf| {
                self.strides(leaf, inner)
                    .into_iter()
                    .zip(self.strides(leaf, across))
                    .contains(&(Stride::Far, Stride::Forward))
            })
        };
        let across = outer.iter().copied().rfind(|&id| crosses(id)).ok_or(Declined)?;
        let blocks = self.tile(&[(across, TRANSPOSED_TILE), (inner, TRANSPOSED_TILE)])?;
        let candidates =
            self.schedule.around(blocks[1]).into_iter().filter(|id| outer.contains(id)).chain(blocks);
        self.thread_first(&candidates.collect_vec());
        Ok(())
    }

    /// Only the innermost loop is free, so each thread takes a strip of it through all of the others.
    fn share_columns(&mut self, band: &[LoopId]) -> Outcome {
        let &inner = band.last().ok_or(Declined)?;
        ensure(self.has_threads_for(band[0]) && self.is_free(band, band.len() - 1)?)?;
        let strips = self.tile(&[(inner, STRIP)])?[0];
        self.apply(Step::Share { blocks: self.name(strips), around: self.name(band[0]), longest: STRIPS })
    }

    /// Runs the recurrences of several rows at once, each far enough behind the row before it.
    fn interleave_rows(&mut self, rows: LoopId) -> Outcome {
        if let [_, inner] = self.schedule.band(rows)[..] {
            let collides = |factor: i64| {
                self.has_distance(rows, 2, |distance: &[Affine]| {
                    Condition::less(0, &distance[0])
                        & Condition::at_most(distance[0].clone() * factor + &distance[1], 0)
                })
            };
            if let Some(factor @ 1..) =
                (0..4).find(|&factor| collides(factor).is_ok_and(|collides| !collides))
            {
                self.apply(Step::Skew { inner: self.name(inner), outer: self.name(rows), factor })?;
            }
            let leaves = self.leaves(inner);
            let diagonals = |this: &mut Self| {
                ensure(clearly_beats(this.relayed_cost(&leaves, rows, inner), this.scalar_cost(&leaves)))?;
                this.apply(Step::Vectorize(this.name(rows), RELAYED_VECTORS))
            };
            if self.attempt(rows, diagonals).is_ok() {
                return Ok(());
            }
        }
        self.apply(Step::Jam(self.name(rows), self.chains(rows)))
    }
}

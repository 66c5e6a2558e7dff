//! Loop interchange in a perfect nest, with threads outside, lanes inside, and unroll-and-jam between them.
//!
//! ```text
//! for j, i: a[i][j] += b[i][j]
//! parallel for i: vector for j: a[i][j] += b[i][j]
//! ```

use ir::Access;
use itertools::Itertools;
use machine::blocking::{CHAINS, RECURRENCE_VECTORS, SHARED_STRIPS, STRIP_COLUMNS, TRANSPOSED_TILE};
use opt::transform::{Leaf, LoopId, Step};

use crate::Planner;
use crate::declined::{Declined, Outcome, ensure};
use crate::stride::{Stride, has_small_integers};

impl Planner<'_> {
    pub fn plan_band(&mut self, id: LoopId) -> Outcome {
        let band = self
            .perfect_band(id)
            .filter(|band| !band.iter().any(|&inner| self.is_short(inner)))
            .ok_or(Declined::Form)?;
        let hot = self.hot_leaves(id);
        // A product that was cut into blocks by hand has its register tiles further in.
        ensure(
            (1..band.len()).all(|level| self.is_tiled(id) || self.roles(&hot[0], &band[level..]).is_none()),
        )?;
        let band = self.reorder(&band, &hot);
        let (&inner, outer) = band.split_last().ok_or(Declined::Form)?;
        let &next = outer.last().ok_or(Declined::Form)?;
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
            return Err(Declined::Form);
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
        // The host has instructions for sums of small integers, but finds them only in a plain loop.
        let hot = self.hot_leaves(inner);
        let reuses = hot.iter().all(|leaf| self.accumulates(leaf, next))
            && !hot.iter().all(|leaf| has_small_integers(self.nest, self.assign(leaf)));
        self.plan_loop(inner);
        let scalar = self
            .children(Some(next))
            .iter()
            .all(|&inner| self.schedule.headers[inner].marks.vectors.is_none());
        if recurs && scalar {
            let _ = self.interleave_rows(next);
        } else if reuses {
            self.jam_if_legal(next, CHAINS);
        } else if let Some(rows) = self.rows_that_share_loads(next) {
            self.jam_if_legal(next, rows);
        }
    }

    /// How many `rows` of a light stencil to take together, so that each is loaded once for all of its neighbours.
    fn rows_that_share_loads(&self, rows: LoopId) -> Option<usize> {
        let [leaf] = &self.leaves(rows)[..] else { return None };
        let (assign, direction) = (self.assign(leaf), self.direction(leaf, rows));
        let is_shared = |read: &Access| {
            let below = direction.moved(read, 2);
            below != *read && assign.loads().contains(&below)
        };
        let in_lanes = self
            .children(Some(rows))
            .iter()
            .all(|&inner| self.schedule.headers[inner].marks.vectors == Some(1));
        let pays =
            in_lanes && self.is_tiled(rows) && assign.value.ty.is_float() && assign.loads().any(is_shared);
        // The planes of a volume take registers for their addresses.
        pays.then_some(if assign.target.subscripts.len() > 2 { CHAINS / 2 } else { CHAINS })
    }

    /// Moves the loop innermost with which the band is cheapest, if that is legal. Gives the new order.
    fn reorder(&mut self, band: &[LoopId], hot: &[Leaf]) -> Vec<LoopId> {
        let order = |inner| band.iter().copied().filter(|&id| id != inner).chain([inner]).collect_vec();
        // Another order is to bring addresses together.
        let strides = |id| hot.iter().flat_map(|leaf| self.strides(leaf, id)).collect_vec();
        let far = |id| strides(id).into_iter().filter(|&stride| stride == Stride::Far).count();
        let advances = |&id: &LoopId| strides(id).iter().any(|&stride| stride != Stride::Still);
        let mut choices = band.iter().rev().copied().filter(advances).collect_vec();
        let most = choices.first().map(|&inner| far(inner));
        choices.retain(|&id| Some(far(id)) <= most);
        let best = self.cheapest(band[0], &choices, |this, inner| {
            let has_lanes =
                !hot.iter().any(|leaf| this.accumulates(leaf, inner)) && this.are_contiguous(hot, inner);
            this.permute(&order(inner))?;
            if has_lanes { this.apply(Step::Vectorize(this.name(inner), 1)) } else { Ok(()) }
        });
        let permute = |order: Vec<_>| self.attempt(band[0], |this| this.permute(&order)).map(|()| order);
        best.map(order).and_then(permute).unwrap_or(band.to_vec())
    }

    /// Where one access runs along rows and another along columns, square tiles serve both.
    fn tile_transposed(&mut self, band: &[LoopId], hot: &[Leaf]) -> Outcome {
        let (&inner, outer) = band.split_last().ok_or(Declined::Form)?;
        let crosses = |across: LoopId| {
            hot.iter().any(|leaf| {
                self.strides(leaf, inner)
                    .into_iter()
                    .zip(self.strides(leaf, across))
                    .contains(&(Stride::Far, Stride::Forward))
            })
        };
        let across = outer.iter().copied().rfind(|&id| crosses(id)).ok_or(Declined::Form)?;
        let blocks = self.tile(&[(across, TRANSPOSED_TILE), (inner, TRANSPOSED_TILE)])?;
        let candidates =
            self.schedule.around(blocks[1]).into_iter().filter(|id| outer.contains(id)).chain(blocks);
        self.thread_first(&candidates.collect_vec());
        Ok(())
    }

    /// Only the innermost loop is parallel, so each thread takes a strip of it through all of the others.
    fn share_columns(&mut self, band: &[LoopId]) -> Outcome {
        let &inner = band.last().ok_or(Declined::Form)?;
        ensure(self.has_threads_for(band[0]) && self.is_parallel(band, band.len() - 1)?)?;
        let strips = self.tile(&[(inner, STRIP_COLUMNS)])?[0];
        self.apply(Step::Share {
            blocks: self.name(strips),
            around: self.name(band[0]),
            longest: SHARED_STRIPS,
        })
    }

    /// Runs the recurrences of several rows at once, each far enough behind the row before it.
    fn interleave_rows(&mut self, rows: LoopId) -> Outcome {
        let inner = if let [_, inner] = self.schedule.band(rows)[..] { Some(inner) } else { None };
        let skew = inner
            .and_then(|inner| Some((inner, self.parallelizing_skew(rows).filter(|&factor| factor > 0)?)));
        let interleave = |step: Step| {
            move |this: &mut Self, _| {
                if let Some((inner, factor)) = skew {
                    this.apply(Step::Skew { inner: this.name(inner), outer: this.name(rows), factor })?;
                }
                this.apply(step)
            }
        };
        let lanes = inner.and(self.lanes(rows)).map(|_| Step::Vectorize(self.name(rows), RECURRENCE_VECTORS));
        let jam = ("unroll and jam", interleave(Step::Jam(self.name(rows), self.chains(rows))));
        self.choose(
            rows,
            lanes.map(|step| ("outer-loop lanes", interleave(step))).into_iter().chain([jam]).collect(),
        )
    }
}

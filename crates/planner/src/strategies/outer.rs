//! Outer-loop vectorization and unroll-and-jam of a parallel loop around sequential ones. They speed up ordered sums
//! and recurrences without reordering anything.
//!
//! ```text
//! for j: for i: s[j] += a[i][j]
//! for j by 8: for i: s[j..j + 8] += a[i][j..j + 8]
//! ```

use ir::Affine;
use itertools::Itertools;
use machine::blocking::{CHAINS, LARGE_BODY, LONG_CHAIN, RECURRENCE_VECTORS};
use opt::transform::{Leaf, LoopId, Marks, Step};

use crate::Planner;
use crate::declined::{Outcome, ensure};
use crate::stride::Stride;

impl Planner<'_> {
    /// Ranks the three strategies of this file alone.
    pub fn plan_outer(&mut self, id: LoopId) -> Outcome {
        let strategies: [(_, super::Propose); 3] = [
            ("inner loops", Self::plan_inner_loops),
            ("unroll and jam", Self::jam_outer),
            ("outer-loop lanes", Self::vectorize_outer),
        ];
        self.choose(id, strategies.into()).or(Ok(()))
    }

    pub fn plan_inner_loops(&mut self, id: LoopId) -> Outcome {
        let _ = self.thread(id);
        self.plan_inside(Some(id));
        if !self.carries(id).unwrap_or(true) && !self.is_sequential_inside(id).unwrap_or(true) {
            self.jam_ordered_sums(id);
        }
        Ok(())
    }

    pub fn vectorize_outer(&mut self, id: LoopId) -> Outcome {
        // Long rows that only stream are best in lanes of their own.
        let streams = |leaf: &Leaf| {
            let inner = self.innermost_around(id, leaf);
            self.has_lanes(inner).is_ok()
                && self.stride(leaf, &self.assign(leaf).target, inner) == Stride::Forward
                && self.are_contiguous(&self.leaves(inner), inner)
                && self.require_parallel(inner).is_ok()
        };
        let hot = self.hot_leaves(id);
        ensure(!hot.iter().all(streams))?;
        // Nor is such a row scattered for the sake of another loop, which may be far shorter than its nominal size,
        // unless that loop is a recurrence.
        let is_scattered = |leaf: &Leaf| {
            streams(leaf)
                && !self.is_short(self.innermost_around(id, leaf))
                && self.stride(leaf, &self.assign(leaf).target, id) == Stride::Far
        };
        let is_free = |leaf: &Leaf| {
            let inner = self.innermost_around(id, leaf);
            let only_sums = |bound: Vec<Leaf>| {
                bound
                    .iter()
                    .all(|own| self.assign(own).accumulation().is_some() && self.accumulates(own, inner))
            };
            self.require_parallel(inner).is_ok() || self.bound_leaves(inner).is_ok_and(only_sums)
        };
        ensure(!(hot.iter().any(is_scattered) && hot.iter().all(is_free)))?;
        self.has_lanes(id).and_then(|()| self.require_parallel(id))?;
        let _ = self.thread(id);
        self.steady_windows(id)?;
        let hot = self.hot_leaves(id);
        let is_few =
            self.trips(id).zip(self.lanes(id)).is_some_and(|(trips, lanes)| trips < (CHAINS * lanes) as i64);
        let waits = |leaf: &Leaf| {
            let trips =
                self.path(id, leaf).into_iter().skip(1).map(|inner| self.trips(inner).unwrap_or(LONG_CHAIN));
            trips.fold(1, i64::saturating_mul) >= LONG_CHAIN
        };
        // A step reads from another row what the step before it has touched.
        let recurs = |leaf: &Leaf| {
            let inner = self.innermost_around(id, leaf);
            let is_touched = |next| hot.iter().any(|other| self.memory_accesses(other).contains(&&next));
            let mut reads =
                self.assign(leaf).loads().filter(|read| self.stride(leaf, read, id) == Stride::Far);
            !self.is_short(inner)
                && reads.any(|read| {
                    self.stride(leaf, read, inner) != Stride::Still
                        && is_touched(self.direction(leaf, inner).moved(read, 1))
                })
        };
        let vectors = match () {
            _ if self.are_contiguous(&hot, id) && hot.iter().any(waits) && !is_few => {
                self.chains(id).min(CHAINS)
            }
            _ if hot.iter().any(recurs) => RECURRENCE_VECTORS,
            _ => 1,
        };
        self.apply(Step::Vectorize(self.name(id), vectors))
    }

    pub fn jam_outer(&mut self, id: LoopId) -> Outcome {
        let is_long = |leaf: &Leaf| !self.is_short(self.innermost_around(id, leaf));
        ensure(!self.is_short(id) && self.hot_leaves(id).iter().any(is_long))?;
        // Lanes do the same for less, if they can be loaded whole.
        ensure(self.has_lanes(id).is_err() || !self.are_contiguous(&self.hot_leaves(id), id))?;
        self.require_parallel(id)?;
        ensure(self.is_sequential_inside(id)?)?;
        let _ = self.thread(id);
        self.steady_windows(id)?;
        self.apply(Step::Jam(self.name(id), self.chains(id)))
    }

    /// Whether each long loop between this one and its hot leaves carries a dependence.
    fn is_sequential_inside(&self, id: LoopId) -> Outcome<bool> {
        for inner in self.hot_leaves(id).iter().flat_map(|leaf| self.path(id, leaf).split_off(1)).unique() {
            if !self.is_short(inner) && !self.carries(inner)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The loops inside have their lanes, but an ordered sum beside them still waits on itself.
    fn jam_ordered_sums(&mut self, id: LoopId) {
        let loops = self.children(Some(id));
        let waits = |&inner: &LoopId| {
            self.schedule.headers[inner].marks == Marks::default()
                && !self.is_short(inner)
                && self.carries(inner).unwrap_or(false)
        };
        if !self.is_short(id)
            && loops.iter().all(|&inner| self.is_innermost(inner))
            && loops.iter().any(waits)
            && self.chains(id) >= CHAINS
        {
            self.jam_if_legal(id, CHAINS);
        }
    }

    /// Makes the inner loops that slide along with `id`, as in `for (k = j - 2; k <= j + 2; k++)`, stand still.
    fn steady_windows(&mut self, id: LoopId) -> Outcome {
        for leaf in self.leaves(id) {
            let (loops, depth) = (&self.statement(&leaf).loops, self.schedule.depth(id));
            for (inner, level) in self.path(id, &leaf).into_iter().zip(depth..).skip(1) {
                let Some([outer, window]) = loops.get(depth).zip(loops.get(level)).map(<[_; 2]>::from) else {
                    continue;
                };
                let follows = |ends: Vec<Affine>| ends.iter().any(|end| end.slope(outer.counter) == Some(1));
                let slides = window.step == 1
                    && outer.step == 1
                    && follows(window.bounds().0.lower_limits())
                    && window.limit().is_some_and(|limit| follows(limit.upper_limits()));
                let rows = &self.leaves(inner)[0].rows;
                if slides && rows[depth] == outer.counter.into() && rows[level] == window.counter.into() {
                    self.apply(Step::Skew { inner: self.name(inner), outer: self.name(id), factor: -1 })?;
                }
            }
        }
        Ok(())
    }

    /// How many iterations of `id` to interleave: enough to hide latency, without running out of registers.
    pub fn chains(&self, id: LoopId) -> usize {
        let hot = self.hot_leaves(id);
        let streams = hot
            .iter()
            .flat_map(|leaf| self.memory_accesses(leaf))
            .map(|access| access.array)
            .unique()
            .count();
        match self.operations(&hot) {
            operations if operations > LARGE_BODY => CHAINS / 2,
            _ if hot.len() > 1 || streams > 3 => CHAINS,
            _ => 2 * CHAINS,
        }
    }
}

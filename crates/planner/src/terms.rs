//! A sum that must keep its order, in a loop whose other work need not.
//!
//! The terms of a strip are computed in lanes and kept, and then added up one by one.

use itertools::Itertools;
use opt::transform::{Leaf, LoopId, Step};

use super::{Outcome, Planner, ensure};

/// Long enough to hide the ends of a strip, and short enough for the first-level cache.
const STRIP: i64 = 256;
/// One that threads share has to repay their meeting.
const SHARED_STRIP: i64 = 16384;
/// The additions wait for one another as long as a dozen operations take, so with less free work there is no gain.
const LEAST_FREE_WORK: f64 = 24.0;

impl Planner<'_> {
    pub fn plan_terms_apart(&mut self, id: LoopId) -> Outcome {
        let is_flat =
            self.leaves(id).iter().all(|leaf| self.path(id, leaf)[1..].iter().all(|&it| self.is_short(it)));
        ensure(is_flat && !self.is_tiled(id) && !self.is_short(id) && self.carries(id)?)?;
        let bound = self.bound_leaves(id)?;
        // A branch that the sum stands under may be seldom taken, and lanes would take it always.
        let guard = |leaf: &Leaf| self.statement(leaf).assign.guard.as_ref();
        let waits = |leaf: &Leaf| {
            bound.iter().any(|own| own == leaf || guard(own).is_some() && guard(own) == guard(leaf))
        };
        let later = self.with_dependents(id, waits)?;
        let free = self.leaves(id).into_iter().filter(|leaf| !later.contains(leaf)).collect_vec();
        let in_all = |leaf: &Leaf| {
            let trips: i64 = self.path(id, leaf)[1..].iter().filter_map(|&it| self.trips(it)).product();
            (trips * self.statement(leaf).assign.operations()) as f64
        };
        let cost: f64 = free.iter().map(in_all).sum();
        let rest: f64 = later.iter().filter(|leaf| guard(leaf).is_none()).map(in_all).sum();
        ensure(!later.is_empty() && cost >= LEAST_FREE_WORK.max(rest))?;
        let in_lanes = self.pays_to_vectorize(&free, id, None);
        let on_threads = self.has_threads_for(id) && (self.schedule.depth(id) == 0 || !in_lanes);
        ensure(in_lanes || on_threads)?;

        self.tile(&[(id, if on_threads { SHARED_STRIP } else { STRIP })])?;
        let [terms, _] = self.part_in_two(id, &later)?;
        if in_lanes {
            self.apply(Step::Vectorize(self.name(terms), 1))?;
        }
        if on_threads { self.thread(terms) } else { Ok(()) }
    }
}

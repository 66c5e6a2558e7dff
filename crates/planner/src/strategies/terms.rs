//! Strip mining and scalar expansion around a sum that must keep its order, where its terms need not.
//!
//! ```text
//! for i: s += f(a[i])
//! for strips: { vector for i: t[i] = f(a[i]);  for i: s += t[i] }
//! ```

use itertools::Itertools;
use machine::blocking::{SHARED_TERMS, TERMS};
use machine::costs::HEAVY_TERM;
use opt::transform::{Leaf, LoopId, Step};

use crate::Planner;
use crate::declined::{Outcome, ensure};

impl Planner<'_> {
    pub fn plan_terms_apart(&mut self, id: LoopId) -> Outcome {
        let is_flat = self
            .leaves(id)
            .iter()
            .all(|leaf| self.path(id, leaf)[1..].iter().all(|&inner| self.is_short(inner)));
        ensure(is_flat && !self.is_tiled(id) && !self.is_short(id) && self.carries(id)?)?;
        let bound = self.bound_leaves(id)?;
        // A branch that the sum stands under may be seldom taken, and lanes would take it always.
        let guard = |leaf: &Leaf| self.assign(leaf).guard.as_ref();
        let waits = |leaf: &Leaf| {
            bound.iter().any(|own| own == leaf || guard(own).is_some() && guard(own) == guard(leaf))
        };
        let later = self.with_dependents(id, waits)?;
        let terms = self.leaves(id).into_iter().filter(|leaf| !later.contains(leaf)).collect_vec();
        let in_all = |leaf: &Leaf| {
            let trips: i64 = self.path(id, leaf)[1..].iter().filter_map(|&inner| self.trips(inner)).product();
            trips * self.assign(leaf).operations()
        };
        let rest: i64 = later.iter().filter(|leaf| guard(leaf).is_none()).map(in_all).sum();
        ensure(!later.is_empty() && terms.iter().map(in_all).sum::<i64>() >= HEAVY_TERM.max(rest))?;
        let vectorize = |this: &mut Self, terms| {
            this.has_lanes(terms).and_then(|()| this.apply(Step::Vectorize(this.name(terms), 1)))
        };
        let mut cycles = |in_lanes: bool| {
            let apart = self.cost_if(id, |this| {
                let [terms, _] = this.part_in_two(id, &later)?;
                if in_lanes { vectorize(this, terms) } else { Ok(()) }
            });
            apart.map_or(f64::INFINITY, |cost| cost.cycles())
        };
        let in_lanes = cycles(true) < cycles(false);
        let on_threads = self.has_threads_for(id) && (self.schedule.depth(id) == 0 || !in_lanes);
        ensure(in_lanes || on_threads)?;

        self.tile(&[(id, if on_threads { SHARED_TERMS } else { TERMS })])?;
        let [terms, _] = self.part_in_two(id, &later)?;
        if in_lanes {
            vectorize(self, terms)?;
        }
        if on_threads { self.thread(terms) } else { Ok(()) }
    }
}

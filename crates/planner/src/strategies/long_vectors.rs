//! Strategies for the vector machine, which has no caches and no threads.

use ir::Loop;
use itertools::Itertools;
use machine::vmips::Lanes;
use opt::transform::{Leaf, LoopId, Step};

use crate::declined::{Declined, Outcome, ensure, require};
use crate::stride::Stride;
use crate::{Planner, Resource};

impl Planner<'_> {
    /// Whether the machine has the instructions to run the leaf in vectors along `id`.
    pub fn fits_vectors(&self, leaf: &Leaf, id: LoopId) -> Outcome {
        let (statement, steps) = (self.statement(leaf), self.direction(leaf, id).0);
        let moving = steps.keys().copied().collect_vec();
        // The lanes go through the loops inside together.
        let mut inner = statement.loops.iter().filter(|own| !moving.contains(&own.counter));
        let diverges = |inner: &Loop| {
            let mut ends = inner.data_bounds.iter().flat_map(|ends| ends.iter());
            ends.any(|end| moving.iter().any(|&own| end.mentions(own)))
                || moving.iter().any(|&own| inner.iterations().mentions(own))
        };
        ensure(!moving.is_empty() && (self.is_innermost(id) || !inner.any(diverges)))?;
        let rising = moving.iter().copied().exactly_one().ok().filter(|counter| steps[counter] == 1);
        let lanes = Lanes::before_lowering(self.nest, moving, rising, self.analysis.unordered_cells());
        ensure(self.is_innermost(id) || lanes.integer_sums(&[&statement.assign]) == 0)?;
        let body = self.leaves(id).iter().map(|leaf| self.assign(leaf)).collect_vec();
        lanes.statement(&statement.assign, &body).map_err(Declined::NoInstruction)
    }

    pub fn vectorize_whole(&mut self, id: LoopId) -> Outcome {
        let is_parallel =
            self.require_parallel(id).inspect_err(|why| self.deny(id, Resource::Lanes, why)).is_ok();
        let strides = self.leaves(id).iter().flat_map(|leaf| self.strides(leaf, id)).collect_vec();
        let goes_back = strides.contains(&Stride::Backward) && !strides.contains(&Stride::Forward);
        if goes_back && !self.has_data_bounds(id) && is_parallel {
            self.apply(Step::Reverse(self.name(id)))?;
        }
        self.vectorize(id)
    }

    /// With recurrences along both of two loops, the points of a diagonal may still be independent.
    /// Without a skew, this turns a triangle round.
    pub fn vectorize_diagonals(&mut self, id: LoopId) -> Outcome {
        let [_, inner] = self.perfect_band(id).ok_or(Declined::Form)?[..] else { return Err(Declined::Form) };
        let factor = self.parallelizing_skew(id).ok_or(Declined::Dependence)?;
        if factor > 0 {
            self.apply(Step::Skew { inner: self.name(inner), outer: self.name(id), factor })?;
        }
        self.permute(&[inner, id])?;
        self.vectorize_whole(id)
    }

    /// Sets apart what keeps the loop out of vectors: a statement that they cannot run, or one beside an inner loop.
    pub fn vectorize_parts(&mut self, id: LoopId) -> Outcome {
        let (mut apart, hot) = (self.leaves(id), self.hot_leaves(id));
        apart.retain(|leaf| {
            if self.is_innermost(id) { self.fits_vectors(leaf, id).is_err() } else { !hot.contains(leaf) }
        });
        let (copies, taken) = (self.set_apart(id, &apart)?, self.steps.len());
        self.plan_loops(copies);
        require(self.steps.len() > taken, Declined::NoGain)
    }
}

//! The vector machine has no caches and no threads, and any stride is as good as another. All that counts is that the
//! statements which run most often do so in long vectors.

use ir::{Affine, Condition, Expr, ExprKind, Loop, Nest, Reason};
use itertools::Itertools;
use machine::vmips::Lanes;
use opt::transform::{Leaf, LoopId, Step};

use super::stride::Stride;
use super::{Declined, Outcome, Planner, ensure};

/// The start-up of a vector costs more than so few scalar iterations.
const TOO_SHORT: i64 = 2;
const MAX_SKEW: i64 = 4;

/// Such a nest relies on the host to go on with the user's own loop. The loops inside it can still be planned.
pub fn require_no_host(nest: &Nest) -> Result<(), Reason> {
    match (&nest.exit, &nest.rotation) {
        (Some(_), _) => Err(Reason::Unsupported("a way out that data decide")),
        (_, Some(_)) => Err(Reason::Unsupported("pointers that change places")),
        _ => Ok(()),
    }
}

impl Planner<'_> {
    pub fn plan_vectors(&mut self, id: LoopId) {
        if self.is_innermost(id) {
            let ways: [fn(&mut Self, LoopId) -> Outcome; 7] = [
                Self::vectorize_whole,
                Self::run_in_step,
                Self::plan_around_pivot,
                Self::plan_around_crossing,
                Self::plan_within_distance,
                Self::plan_by_direction,
                Self::vectorize_some,
            ];
            let ways = if self.has_window(id) { &ways[..1] } else { &ways };
            let _ = ways.iter().any(|way| self.attempt(id, |this| way(this, id)).is_ok());
            return;
        }
        let ways: [fn(&mut Self, LoopId) -> Outcome; 4] =
            [Self::vectorize_inside, Self::vectorize_whole, Self::vectorize_diagonals, Self::vectorize_parts];
        let hot = self.hot_leaves(id);
        let succeeds = |way: fn(&mut Self, LoopId) -> Outcome| {
            self.attempt(id, |this| way(this, id).and_then(|()| ensure(this.are_in_long_vectors(&hot))))
                .is_ok()
        };
        if !ways.into_iter().any(succeeds) {
            let _ = self.vectorize_inside(id);
        }
    }

    /// The step that puts a loop in vectors, if the machine has the instructions for that.
    pub fn vector_step(&self, id: LoopId) -> Outcome<Step> {
        ensure(self.trips(id).is_none_or(|trips| trips > TOO_SHORT) && self.unfit_leaves(id).is_empty())?;
        Ok(Step::Vectorize(self.name(id), 1))
    }

    fn unfit_leaves(&self, id: LoopId) -> Vec<Leaf> {
        let (leaves, depth) = (self.leaves(id), self.schedule.depth(id));
        let body = leaves.iter().map(|leaf| &self.statement(leaf).assign).collect_vec();
        let fits = |leaf: &Leaf| {
            let (statement, steps) = (self.statement(leaf), self.direction(leaf, depth)?);
            let moving = steps.iter().filter(|(_, by)| **by != 0).map(|(counter, _)| *counter).collect_vec();
            // The lanes go through the loops inside together.
            let mut inner = statement.loops.iter().filter(|it| !moving.contains(&it.counter));
            let parts = |it: &Loop| {
                let mut ends = it.window.iter().flat_map(|ends| ends.iter());
                it.window.is_some() && ends.any(|end| moving.iter().any(|&own| end.mentions(own)))
                    || moving.iter().any(|&own| it.iterations().mentions(own))
            };
            (self.is_innermost(id) || !inner.any(parts)).then_some(())?;
            let rising = moving.iter().copied().exactly_one().ok().filter(|it| steps[it] == 1);
            let totals = self.analysis.unordered_cells();
            let lanes = Lanes::before_lowering(self.nest, moving, rising, totals);
            (self.is_innermost(id) || lanes.integer_sums(&[&statement.assign]) == 0).then_some(())?;
            lanes.statement(&statement.assign, &body).ok()
        };
        leaves.iter().filter(|leaf| fits(leaf).is_none()).cloned().collect()
    }

    /// Whether all that come of these leaves run in vectors, but for single iterations that were split off.
    fn are_in_long_vectors(&self, leaves: &[Leaf]) -> bool {
        let is_long = |id: &LoopId| self.schedule.headers[*id].marks.vectors.is_some() && !self.is_short(*id);
        let placed = self.schedule.placed_leaves();
        leaves.iter().all(|wanted| {
            placed.iter().any(|(path, leaf)| leaf.statement == wanted.statement && path.iter().any(is_long))
        })
    }

    fn vectorize_whole(&mut self, id: LoopId) -> Outcome {
        self.vector_step(id)?;
        let strides = self.leaves(id).iter().flat_map(|leaf| self.strides(leaf, id)).collect_vec();
        let goes_back = strides.contains(&Stride::Backward) && !strides.contains(&Stride::Forward);
        if goes_back && !self.has_window(id) && !self.carries(id)? {
            self.apply(Step::Reverse(self.name(id)))?;
        }
        self.apply(self.vector_step(id)?)
    }

    /// Parts the statements that vectors can run from those that they cannot.
    fn vectorize_some(&mut self, id: LoopId) -> Outcome {
        let copies = self.set_apart(id, &self.unfit_leaves(id))?;
        let ways: [fn(&mut Self, LoopId) -> Outcome; 2] = [Self::vectorize_whole, Self::run_in_step];
        let is_arithmetic = |it: &Expr| it.ty.is_float() && matches!(it.kind, ExprKind::Binary(..));
        let does_work = |this: &Self, copy| {
            this.leaves(copy).iter().any(|it| this.statement(it).assign.value.parts().any(is_arithmetic))
        };
        let mut gains = false;
        for copy in copies {
            let is_worth_it = does_work(self, copy);
            gains |=
                ways.into_iter().any(|way| self.attempt(copy, |this| way(this, copy)).is_ok()) && is_worth_it;
        }
        ensure(gains)
    }

    fn vectorize_inside(&mut self, id: LoopId) -> Outcome {
        self.plan_inside(Some(id));
        Ok(())
    }

    /// With recurrences along both of two loops, the points of a diagonal may still be free of one another.
    /// Without a skew, this turns a triangle round.
    fn vectorize_diagonals(&mut self, id: LoopId) -> Outcome {
        let [_, inner] = self.perfect_band(id).ok_or(Declined)?[..] else { return Err(Declined) };
        ensure(!self.has_window(id) && !self.has_window(inner))?;
        let collides = |factor: i64| {
            self.has_distance(id, 2, |distance: &[Affine]| {
                Condition::less(0, &distance[0])
                    & Condition::at_most(distance[0].clone() * factor + &distance[1], 0)
            })
        };
        let factor =
            (0..=MAX_SKEW).find(|&it| collides(it).is_ok_and(|collides| !collides)).ok_or(Declined)?;
        if factor > 0 {
            self.apply(Step::Skew { inner: self.name(inner), outer: self.name(id), factor })?;
        }
        self.permute(&[inner, id])?;
        self.vectorize_whole(id)
    }

    /// A statement beside an inner loop may be all that keeps the loop around both out of vectors.
    fn vectorize_parts(&mut self, id: LoopId) -> Outcome {
        let hot = self.hot_leaves(id);
        let light = self.leaves(id).into_iter().filter(|leaf| !hot.contains(leaf)).collect_vec();
        self.set_apart(id, &light)?.into_iter().for_each(|copy| self.plan_vectors(copy));
        Ok(())
    }
}

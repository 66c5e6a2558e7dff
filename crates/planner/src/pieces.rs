//! Cuts the iterations of an innermost loop into pieces within which no dependence binds lanes.

use ir::{Affine, Condition, Loop};
use itertools::Itertools;
use machine::Target;
use opt::transform::{Leaf, LoopId, Step, Sum};

use super::{Declined, Outcome, Planner, ensure};

/// Shorter strips would cost more to enter than the host's own vectors do.
const STRIPS: [i64; 4] = [2048, 256, 64, 32];

/// On the vector machine these still repay their start-up.
const SHORT_STRIPS: [i64; 3] = [16, 8, 4];

/// A store, and an access to the same array under another spelling.
struct Rivals {
    written: Vec<Affine>,
    other: Vec<Affine>,
    /// Whether the other is made first, in one iteration.
    other_leads: bool,
}

impl Planner<'_> {
    /// Where a store runs up an array and an access runs down it, as in `a[i] = a[n - i]`, splits where they meet.
    pub fn plan_around_crossing(&mut self, id: LoopId) -> Outcome {
        let (leaves, it) = self.as_written(id)?;
        self.vectorize(id)?;
        let meeting = |rivals: &Rivals| {
            rivals.written.iter().zip(&rivals.other).find_map(|(written, other)| {
                let slope = written.slope(it.counter).filter(|&slope| slope != 0)?;
                let apart = (other.clone() - written).replace(it.counter, &0.into());
                let twice_the_time = apart * (slope * it.step).signum();
                (other.slope(it.counter)? == -slope).then(|| twice_the_time.floor(2 * slope.abs()))
            })
        };
        let meeting = self.rivals(&leaves).iter().find_map(meeting).ok_or(Declined)?;
        let halves = self.split_at(id, &(meeting + 1))?;
        ensure(halves.len() == 2)?;
        for half in halves {
            ensure(!self.carries(half)?)?;
            self.plan_loop(half);
        }
        Ok(())
    }

    /// Where all dependences span many iterations, runs strips of fewer.
    pub fn plan_within_distance(&mut self, id: LoopId) -> Outcome {
        ensure(!self.is_tiled(id) && self.carries(id)?)?;
        self.vectorize(id)?;
        let is_free = |&size: &i64| {
            self.has_distance(id, 1, |distance| Condition::between(1, &distance[0], size - 1))
                .is_ok_and(|near| !near)
        };
        let short = if self.goal.target == Target::Vmips { &SHORT_STRIPS[..] } else { &[] };
        let size = STRIPS.iter().chain(short).copied().rev().take_while(is_free).last().ok_or(Declined)?;
        self.tile(&[(id, size)])?;
        self.apply(self.vectorize(id)?)
    }

    /// Where sizes decide which way a dependence leads, as in `a[i] = a[i + k]`, one of two loops takes all
    /// iterations: that in lanes if it leads down the body or out of the loop.
    pub fn plan_by_direction(&mut self, id: LoopId) -> Outcome {
        let (leaves, it) = self.as_written(id)?;
        self.vectorize(id)?;
        let [first, last] =
            [it.bounds().0.clone(), it.limit().ok_or(Declined)?].map(|end| end * it.step.signum());
        ensure(first.is_linear() && last.is_linear())?;
        let leads_down = |Rivals { written, other, other_leads }: &Rivals| {
            let mut ways = Vec::new();
            for (written, other) in written.iter().zip(other) {
                let ahead = Some(other.clone() - written)
                    .filter(|ahead| ahead.is_linear() && !ahead.mentions(it.counter))?;
                let slope = written.slope(it.counter)?;

                let ahead = ahead * if *other_leads == (slope * it.step > 0) { 1 } else { -1 };
                // A constant distance is not worth a second loop for the few iterations that lie within it.
                if slope == 0 || ahead.as_constant().is_none() {
                    ways.push(Condition::less(&ahead, (first.clone() - &last) * slope.abs()));
                }
                ways.push(Condition::at_most(i64::from(slope == 0), ahead));
            }
            Some(Condition::any(ways))
        };
        let safe = self.rivals(&leaves).iter().map(leads_down).collect::<Option<Vec<_>>>().ok_or(Declined)?;
        let safe = Some(Condition::all(safe)).filter(|it| it.as_constant().is_none()).ok_or(Declined)?;

        // Each choice doubles the cases that the solver has to tell apart.
        ensure(safe.conjuncts().iter().filter(|it| matches!(it, Condition::Any(_))).count() <= 2)?;
        let [in_lanes, _] = self.split_at(id, &Affine::select(safe, last + 1, first))?[..] else {
            return Err(Declined);
        };
        self.apply(self.vectorize(in_lanes)?)
    }

    /// The leaves and the user's loop, if `id` is the whole of that and has not been turned or skewed.
    pub fn as_written(&self, id: LoopId) -> Outcome<(Vec<Leaf>, Loop)> {
        let (leaves, depth) = (self.leaves(id), self.schedule.depth(id));
        let it = self.statement(&leaves[0]).loops.last().ok_or(Declined)?;
        ensure(leaves.iter().all(|leaf| leaf.rows[depth] == it.time() && leaf.filter == Condition::TRUE))?;
        ensure(self.carries(id)?)?;
        Ok((leaves, it.header()))
    }

    fn split_at(&mut self, id: LoopId, at: &Affine) -> Outcome<Vec<LoopId>> {
        let at = Sum::new(at, &self.nest.names());
        self.replace(id, |name| Step::Split(name, at))
    }

    fn rivals(&self, leaves: &[Leaf]) -> Vec<Rivals> {
        let assigns = || leaves.iter().map(|leaf| &self.statement(leaf).assign).enumerate();
        let accesses =
            assigns().flat_map(|(place, assign)| assign.accesses().map(move |access| (place, access)));
        let pairs =
            accesses.cartesian_product(assigns().collect_vec()).filter(|((_, other), (_, assign))| {
                other.array == assign.target.array && **other != assign.target
            });
        let rivals = pairs.filter_map(|((place, other), (own, assign))| {
            Some(Rivals {
                written: assign.target.indices()?,
                other: other.indices()?,
                other_leads: place <= own,
            })
        });
        rivals.collect()
    }
}

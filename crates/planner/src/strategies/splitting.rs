//! Index-set splitting, strip mining and versioning: cut a loop into pieces within which no dependence binds lanes.
//!
//! ```text
//! for i < n: a[i] = a[n - i]
//! vector for i <= n / 2: a[i] = a[n - i];  vector for i > n / 2: a[i] = a[n - i]
//! ```

use ir::{Affine, Condition, Loop};
use itertools::Itertools;
use machine::blocking::{SHORT_STRIPS, STRIPS};
use opt::transform::{Leaf, LoopId, Step, Sum};

use crate::Planner;
use crate::declined::{Declined, Outcome, ensure};
use crate::stride::Stride;

/// A store, and an access to the same array under another spelling.
struct Rivals {
    written: Vec<Affine>,
    other: Vec<Affine>,
    /// Whether the other is made first, in one iteration.
    other_leads: bool,
}

impl Planner<'_> {
    /// Where all iterations read an element that one of them writes, splits the loop around that one.
    pub fn plan_around_pivot(&mut self, id: LoopId) -> Outcome {
        let (parts, single) = self.split_around_pivot(id)?;
        self.plan_loops(parts);
        self.plan_inside(Some(single));
        Ok(())
    }

    /// Gives the loops before and after the pivot, and that of its one iteration.
    pub fn split_around_pivot(&mut self, id: LoopId) -> Outcome<(Vec<LoopId>, LoopId)> {
        let leaf = self.hottest(id);
        let pivot =
            self.pivot(id, &leaf).filter(|_| leaf.filter.conjuncts().len() < 4).ok_or(Declined::Form)?;
        ensure(self.carries(id)?)?;
        let mut parts = self.split_at(id, &pivot)?;
        let rest = parts.pop().ok_or(Declined::Form)?;
        let mut rest = self.split_at(rest, &(pivot + 1))?;
        ensure(rest.len() == 2)?;
        let single = rest.remove(0);
        parts.extend(rest);
        for &part in &parts {
            ensure(!self.carries(part)?)?;
        }
        Ok((parts, single))
    }

    /// The value of the loop at which the leaf writes what a read that stands still along it reads.
    fn pivot(&self, id: LoopId, leaf: &Leaf) -> Option<Affine> {
        let (assign, depth) = (self.assign(leaf), self.schedule.depth(id));
        let written = assign.target.indices()?;
        let (dimension, offset) = written
            .iter()
            .enumerate()
            .find_map(|(at, index)| Some((at, (index.clone() - &leaf.rows[depth]).as_constant()?)))?;
        let mut reads = assign.loads().filter(|read| read.array == assign.target.array);
        let pivot = reads
            .find(|read| self.stride(leaf, read, id) == Stride::Still)?
            .indices()?
            .swap_remove(dimension)
            - offset;
        let outer = pivot
            .vars()
            .into_iter()
            .all(|var| !self.nest.is_counter(var) || leaf.rows[..depth].contains(&var.into()));
        outer.then_some(pivot)
    }

    /// Where a store runs up an array and an access runs down it, as in `a[i] = a[n - i]`, splits where they meet.
    pub fn plan_around_crossing(&mut self, id: LoopId) -> Outcome {
        let (leaves, source) = self.as_written(id)?;
        self.has_lanes(id)?;
        let meeting = |rivals: &Rivals| {
            rivals.written.iter().zip(&rivals.other).find_map(|(written, other)| {
                let slope = written.slope(source.counter).filter(|&slope| slope != 0)?;
                let apart = (other.clone() - written).replace(source.counter, &0.into());
                let twice_the_time = apart * (slope * source.step).signum();
                (other.slope(source.counter)? == -slope).then(|| twice_the_time.floor(2 * slope.abs()))
            })
        };
        let meeting = self.rivals(&leaves).iter().find_map(meeting).ok_or(Declined::Form)?;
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
        self.has_lanes(id)?;
        let is_parallel = |&size: &i64| {
            self.has_distance(id, 1, |distance| Condition::between(1, &distance[0], size - 1))
                .is_ok_and(|near| !near)
        };
        let short = if self.nest.capabilities.long_vectors { &SHORT_STRIPS[..] } else { &[] };
        let size =
            STRIPS.iter().chain(short).copied().rev().take_while(is_parallel).last().ok_or(Declined::Form)?;
        self.tile(&[(id, size)])?;
        self.vectorize(id)
    }

    /// Where sizes decide which way a dependence leads, as in `a[i] = a[i + k]`, one of two loops takes all
    /// iterations: that in lanes if it leads down the body or out of the loop.
    pub fn plan_by_direction(&mut self, id: LoopId) -> Outcome {
        let (leaves, source) = self.as_written(id)?;
        self.has_lanes(id)?;
        let [first, last] = [source.bounds().0.clone(), source.limit().ok_or(Declined::Form)?]
            .map(|end| end * source.step.signum());
        ensure(first.is_linear() && last.is_linear())?;
        let leads_down = |Rivals { written, other, other_leads }: &Rivals| {
            let mut ways = Vec::new();
            for (written, other) in written.iter().zip(other) {
                let ahead = Some(other.clone() - written)
                    .filter(|ahead| ahead.is_linear() && !ahead.mentions(source.counter))?;
                let slope = written.slope(source.counter)?;

                let ahead = ahead * if *other_leads == (slope * source.step > 0) { 1 } else { -1 };
                // A constant distance is not worth a second loop for the few iterations that lie within it.
                if slope == 0 || ahead.as_constant().is_none() {
                    ways.push(Condition::less(&ahead, (first.clone() - &last) * slope.abs()));
                }
                ways.push(Condition::at_most(i64::from(slope == 0), ahead));
            }
            Some(Condition::any(ways))
        };
        let safe =
            self.rivals(&leaves).iter().map(leads_down).collect::<Option<Vec<_>>>().ok_or(Declined::Form)?;
        let safe =
            Some(Condition::all(safe)).filter(|safe| safe.as_constant().is_none()).ok_or(Declined::Form)?;

        // Each choice doubles the cases that the solver has to tell apart.
        ensure(safe.conjuncts().iter().filter(|part| matches!(part, Condition::Any(_))).count() <= 2)?;
        let [in_lanes, _] = self.split_at(id, &Affine::select(safe, last + 1, first))?[..] else {
            return Err(Declined::Form);
        };
        self.vectorize(in_lanes)
    }

    /// The leaves and the user's loop, if `id` is the whole of that and has not been turned or skewed.
    pub fn as_written(&self, id: LoopId) -> Outcome<(Vec<Leaf>, Loop)> {
        let (leaves, depth) = (self.leaves(id), self.schedule.depth(id));
        let source = self.statement(&leaves[0]).loops.last().ok_or(Declined::Form)?;
        ensure(
            leaves.iter().all(|leaf| leaf.rows[depth] == source.time() && leaf.filter == Condition::TRUE),
        )?;
        ensure(self.carries(id)?)?;
        Ok((leaves, source.header()))
    }

    fn split_at(&mut self, id: LoopId, at: &Affine) -> Outcome<Vec<LoopId>> {
        let at = Sum::new(at, &self.nest.names());
        self.replace(id, |name| Step::Split(name, at))
    }

    fn rivals(&self, leaves: &[Leaf]) -> Vec<Rivals> {
        let assigns = || leaves.iter().map(|leaf| self.assign(leaf)).enumerate();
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

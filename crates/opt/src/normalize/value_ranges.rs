//! Value ranges: most iteration domains are boxes, over which the extremes of an affine value need no solver.

use std::collections::BTreeMap;

use ir::{Affine, Condition, Loop, Nest, VarId};

/// The least and the greatest value of each counter, in terms of sizes alone.
pub struct CounterRanges(BTreeMap<VarId, [Affine; 2]>);

impl CounterRanges {
    /// None unless the domain is just that, together with conditions on sizes.
    pub fn of(nest: &Nest, domain: &Condition) -> Option<Self> {
        let mut ends = BTreeMap::<VarId, [Option<Affine>; 2]>::new();
        for part in domain.conjuncts() {
            let counters = part.vars().into_iter().filter(|&var| nest.is_counter(var)).collect::<Vec<_>>();
            let (counter, slack) = match (&counters[..], part) {
                ([], _) => continue,
                (&[counter], Condition::NonNegative(slack)) => (counter, slack),
                _ => return None,
            };
            let slope = slack.slope(counter).filter(|slope| slope.abs() == 1)?;
            let end = &mut ends.entry(counter).or_default()[usize::from(slope < 0)];
            let all = end.take().into_iter().chain([slack.replace(counter, &0.into()) * -slope]);
            *end = Some(if slope > 0 { Affine::greatest(all) } else { Affine::least(all) });
        }
        let closed = ends.into_iter().map(|(counter, [first, last])| Some((counter, [first?, last?])));
        closed.collect::<Option<_>>().map(Self)
    }

    /// The least and the greatest that a value takes, if the box is not empty.
    pub fn extremes(&self, nest: &Nest, value: &Affine) -> Option<[Affine; 2]> {
        let mut extremes = [value.clone(), value.clone()];
        for counter in value.vars().into_iter().filter(|&var| nest.is_counter(var)) {
            let (ends, falls) = (self.0.get(&counter)?, usize::from(value.slope(counter)? < 0));
            extremes = [0, 1].map(|which| extremes[which].replace(counter, &ends[which ^ falls]));
        }
        Some(extremes)
    }

    /// The same condition for all of a box that is not empty, as one on sizes.
    pub fn throughout(&self, nest: &Nest, condition: &Condition) -> Option<Condition> {
        let at_worst = |part: &Condition| match part {
            _ if nest.counters_in(part).is_empty() => Some(part.clone()),
            Condition::NonNegative(slack) => {
                self.extremes(nest, slack).map(|[least, _]| Condition::at_most(0, least))
            }
            _ => None,
        };
        condition.conjuncts().iter().map(at_worst).collect::<Option<Vec<_>>>().map(Condition::all)
    }
}

/// The value at that end of the loop where it is least, for a `sign` of -1, or greatest, for 1.
pub fn push_to_end(value: Affine, for_loop: &Loop, sign: i64) -> Option<Affine> {
    let is_at_limit = value.slope(for_loop.counter)? * sign * for_loop.step > 0;
    let end = if is_at_limit { for_loop.limit()? } else { for_loop.bounds().0.clone() };
    Some(value.replace(for_loop.counter, &end))
}

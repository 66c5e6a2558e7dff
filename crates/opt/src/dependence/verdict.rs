//! What the dependences mean for one loop as it was written.

use std::collections::BTreeSet;

use ir::{Access, ArrayId, Condition, VarId, written};
use isl;
use itertools::Itertools;

use super::{Finding, Kind, Study, Witness, common_times};
use crate::polyhedra::primed;

pub enum Verdict<'a> {
    Parallel,
    Reduction,
    /// With the plainest of the dependences that make it so.
    Sequential(&'a Finding, Witness),
    /// What stands in the way may or may not happen, as this does.
    Possible(&'a Finding),
}

pub struct Judgement<'a> {
    pub verdict: Verdict<'a>,
    /// The scalars and scratch arrays of which each iteration can have its own.
    pub private: BTreeSet<ArrayId>,
    /// What the loop still carries then.
    pub carried: Vec<&'a Finding>,
}

impl Study {
    pub fn judge(&self, counter: VarId) -> Judgement<'_> {
        let (arrays, scalars) = (&self.nest().arrays, &self.written.scalars[&counter]);
        let declared = arrays.iter().filter(|(_, it)| it.is_private_to(counter));
        let mut private: BTreeSet<_> =
            declared.map(|(id, _)| id).chain(scalars.private.iter().copied()).collect();
        // Where no value passes from one iteration to the next, it only matters which one writes last.
        let matters = |it: &&Finding| {
            it.dependence.kind == Kind::Output || !scalars.written_first.contains(&it.array())
        };
        let mut carried = self
            .carried_by(counter)
            .filter(|it| !private.contains(&it.array()))
            .filter(matters)
            .collect_vec();

        let in_the_way: BTreeSet<_> =
            carried.iter().filter(|it| !it.is_reduction).map(|it| it.array()).collect();
        let stored = self.nest().loops().filter(|it| it.counter == counter).flat_map(|it| written(&it.body));
        let has_results = stored.into_iter().any(|it| arrays[it].is_memory() && !in_the_way.contains(&it));
        self.solver.renew();
        if has_results && in_the_way.iter().all(|&it| self.is_scratch(it, counter).unwrap_or(false)) {
            carried.retain(|it| !in_the_way.contains(&it.array()));
            private.extend(in_the_way);
        }
        Judgement { verdict: self.verdict(&carried), private, carried }
    }

    fn verdict<'a>(&self, carried: &[&'a Finding]) -> Verdict<'a> {
        let blocking = carried.iter().copied().filter(|it| !it.is_reduction).collect_vec();
        // Of a running sum, the sum itself is the thing to show.
        let is_scalar = |it: &Finding| self.nest().arrays[it.array()].is_scalar();
        let is_cause = |it: &&Finding| {
            !it.is_reduction
                || is_scalar(it)
                    && blocking
                        .iter()
                        .any(|other| other.array() == it.array() && other.dependence.is_proved())
        };
        let causes = carried.iter().copied().filter(is_cause).sorted_by_cached_key(|it| self.obscurity(it));
        // A test before the loop is likely to rule out a negative size.
        let is_natural = |(_, witness): &(_, Witness)| witness.parameters.iter().all(|size| size.1 >= 0);
        match (
            causes.filter_map(|it| Some((it, self.witness(it)?))).find_or_first(is_natural),
            blocking.first(),
        ) {
            (Some((finding, witness)), _) => Verdict::Sequential(finding, witness),
            (None, Some(first)) => Verdict::Possible(first),
            (None, None) if carried.is_empty() => Verdict::Parallel,
            (None, None) => Verdict::Reduction,
        }
    }

    /// Least for a value that really passes to a near iteration.
    pub fn obscurity(&self, finding: &Finding) -> impl Ord + use<> {
        let (statements, ends) = (&self.analysis.statements, &finding.dependence);
        let stores_again = |id, access: &Access| {
            let assign = &statements[id].assign;
            assign.guard.is_none() && assign.target == *access
        };
        let is_overwritten = self.statements_in(finding.counter()).any(|id| {
            id < ends.sink.statement && stores_again(id, &ends.sink.reference.access)
                || id > ends.source.statement && stores_again(id, &ends.source.reference.access)
        });
        (ends.kind != Kind::Flow, is_overwritten, finding.distance[finding.level].is_none())
    }

    /// Whether all iterations write the same elements, and each reads only what it has written itself.
    fn is_scratch(&self, array: ArrayId, counter: VarId) -> isl::Result<bool> {
        let statements = &self.analysis.statements;
        let references = self
            .statements_in(counter)
            .flat_map(|id| statements[id].references().into_iter().map(move |it| (id, it)));
        let (writes, reads): (Vec<_>, Vec<_>) =
            references.filter(|(_, it)| it.access.array == array).partition(|(_, it)| it.writes);
        let own = self
            .nest()
            .loops()
            .find(|it| it.counter == counter)
            .map_or(Condition::TRUE, |it| it.iterations());
        let is_alike = |part: &Condition| !part.mentions(counter) || own.conjuncts().contains(part);
        let is_regular = writes.iter().all(|(_, it)| {
            it.certain && !it.access.mentions(counter) && it.domain.conjuncts().iter().all(is_alike)
        });
        if reads.is_empty() || !is_regular {
            return Ok(false);
        }
        for (reader, read) in reads {
            let twins = statements[reader].counters().into_iter().map(primed).collect_vec();
            let mut unwritten = self.solver.set(&statements[reader].counters(), &read.domain)?;
            let flows = self.analysis.dependences.iter().filter(|it| {
                it.kind == Kind::Flow
                    && it.is_proved()
                    && it.sink.statement == reader
                    && it.sink.reference.access == read.access
            });
            for flow in flows {
                let writer = &statements[flow.source.statement];
                let Some(level) = writer.counters().iter().position(|&own| own == counter) else { continue };
                let (early, late) = common_times(writer, &statements[reader]);
                let within = flow.condition.clone() & Condition::same(&early[..=level], &late);
                unwritten =
                    unwritten.subtract(&self.solver.projection(&twins, &writer.counters(), &within)?)?;
            }
            if !unwritten.is_empty()? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

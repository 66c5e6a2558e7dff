//! What the dependences mean for one loop as it was written.

use std::collections::BTreeSet;

use ir::{Access, ArrayId, Condition, Loop, VarId, written};
use itertools::Itertools;

use super::{Finding, Kind, Study, Witness, common_times};
use crate::polyhedra::primed;

pub enum Verdict<'a> {
    Parallel,
    Reduction,
    /// With the clearest of the dependences that make it so.
    Sequential(&'a Finding, Witness),
    /// A dependence such as this one may or may not occur, depending on data.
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
        let declared = arrays.ids_where(|array| array.is_private_to(counter));
        let mut private: BTreeSet<_> = declared.chain(scalars.private.iter().copied()).collect();
        // Where no value passes from one iteration to the next, it only matters which one writes last.
        let matters = |finding: &&Finding| {
            finding.dependence.kind == Kind::Output || !scalars.written_first.contains(&finding.array())
        };
        let mut carried = self.carried_by(counter).filter(matters).collect_vec();
        carried.retain(|finding| !private.contains(&finding.array()));

        let blocking: BTreeSet<_> =
            carried.iter().filter(|finding| !finding.is_reduction).map(|finding| finding.array()).collect();
        let header = self.nest().loops().find(|header| header.counter == counter).expect("it counts a loop");
        let is_result = |array: &ArrayId| arrays[*array].is_memory() && !blocking.contains(array);
        let has_results = written(&header.body).iter().any(is_result);
        self.solver.renew();
        if has_results && blocking.iter().all(|&array| self.is_scratch(array, header).unwrap_or(false)) {
            carried.retain(|finding| !blocking.contains(&finding.array()));
            private.extend(blocking);
        }
        Judgement { verdict: self.verdict(&carried), private, carried }
    }

    fn verdict<'a>(&self, carried: &[&'a Finding]) -> Verdict<'a> {
        let blocking = carried.iter().copied().filter(|finding| !finding.is_reduction).collect_vec();
        // Of a prefix sum, show the dependence of the sum itself.
        let is_scalar = |finding: &Finding| self.nest().arrays[finding.array()].is_scalar();
        let is_cause = |finding: &&Finding| {
            !finding.is_reduction
                || is_scalar(finding)
                    && blocking
                        .iter()
                        .any(|other| other.array() == finding.array() && other.dependence.is_proved())
        };
        let causes =
            carried.iter().copied().filter(is_cause).sorted_by_cached_key(|finding| self.obscurity(finding));
        // A test before the loop is likely to rule out a negative size.
        let is_natural = |(_, witness): &(_, Witness)| witness.parameters.iter().all(|size| size.1 >= 0);
        let witnessed = causes.filter_map(|finding| Some((finding, self.witness(finding)?)));
        match (witnessed.find_or_first(is_natural), blocking.first()) {
            (Some((finding, witness)), _) => Verdict::Sequential(finding, witness),
            (None, Some(first)) => Verdict::Possible(first),
            (None, None) if carried.is_empty() => Verdict::Parallel,
            (None, None) => Verdict::Reduction,
        }
    }

    /// A key to sort by. It is least for a flow dependence at a constant distance whose value is not overwritten on the
    /// way.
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

    /// Whether the array can be privatized: all iterations write the same elements, and each reads only what it wrote.
    fn is_scratch(&self, array: ArrayId, header: &Loop) -> isl::Result<bool> {
        let (statements, counter) = (&self.analysis.statements, header.counter);
        let references = self
            .statements_in(counter)
            .flat_map(|id| statements[id].references().into_iter().map(move |reference| (id, reference)));
        let (writes, reads): (Vec<_>, Vec<_>) = references
            .filter(|(_, reference)| reference.access.array == array)
            .partition(|(_, reference)| reference.writes);
        let is_regular = writes.iter().all(|(_, write)| {
            write.certain && !write.access.mentions(counter) && header.runs_alike(&write.domain)
        });
        if reads.is_empty() || !is_regular {
            return Ok(false);
        }
        for (reader, read) in reads {
            let reader_primed = statements[reader].counters().into_iter().map(primed).collect_vec();
            let mut unwritten = self.solver.set(&statements[reader].counters(), &read.domain)?;
            let flows = self.analysis.dependences.iter().filter(|flow| {
                flow.kind == Kind::Flow
                    && flow.is_proved()
                    && flow.sink.statement == reader
                    && flow.sink.reference.access == read.access
            });
            for flow in flows {
                let writer = &statements[flow.source.statement];
                let Some(level) = writer.counters().iter().position(|&own| own == counter) else { continue };
                // unwritten -= { r : some w in the same iteration of the loop writes what r reads }
                let (early, late) = common_times(writer, &statements[reader]);
                let within = flow.condition.clone() & Condition::same(&early[..=level], &late);
                let written = self.solver.projection(&reader_primed, &writer.counters(), &within)?;
                unwritten = unwritten.subtract(&written)?;
            }
            if !unwritten.is_empty()? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

//! A loop's dependences, its cycles, and the pairs of references that never meet.

use std::cmp::Ordering;
use std::iter::repeat_n;

use itertools::Itertools;
use opt::dependence::{End, Finding, Proof};
use report::{Cycle, Dependence, Independence};

use super::{Subject, ends};

impl Subject<'_> {
    pub fn dependences(&self) -> Vec<Dependence> {
        let counter = self.for_loop.counter;
        let within = self.study.findings.iter().filter(|found| !found.carried && found.counter() == counter);
        // The IR may have made several statements of one.
        let joins_two = |found: &&Finding| {
            let [source, sink] = ends(found).map(|end| self.number(end.statement));
            source != sink && !self.study.written.scalars[&counter].inductions.contains(&found.array())
        };
        let all = self.judgement.carried.iter().copied().chain(within.filter(joins_two));
        all.filter(|found| !self.nest.arrays[found.array()].synthetic)
            .sorted_by_key(|found| (!found.carried, found.dependence.kind, found.dependence.source.statement))
            .map(|found| self.dependence(found))
            .unique_by(|dep| (dep.kind, dep.variable.clone(), dep.source, dep.sink, dep.distance.clone()))
            .collect()
    }

    fn dependence(&self, finding: &Finding) -> Dependence {
        let ends = ends(finding);
        // The distance is 0 in the loops outside the studied nest.
        let outside = self.depth.saturating_sub(finding.level);
        let witness = self.study.witness(finding);
        let [source, sink] = ends.map(|end| self.span(end).words());
        let example = witness.as_ref().map_or(format!("{source} and {sink} may meet"), |witness| {
            let [first, second] = self.iterations(witness);
            format!("{source} at {first}, then {sink} at {second}{}", self.sizes(witness))
        });
        let directions = finding.direction.iter().map(|orders| direction(orders));
        Dependence {
            kind: finding.dependence.kind.name(),
            variable: self.array(ends[1]).name.clone(),
            carried: finding.carried,
            source: self.span(ends[0]).start(),
            sink: self.span(ends[1]).start(),
            distance: repeat_n(Some(0), outside).chain(finding.distance.iter().copied()).collect(),
            direction: repeat_n("=", outside).chain(directions).collect(),
            witness: witness.map(|witness| self.named(&witness)),
            statements: ends.map(|end| self.statement_name(end.statement)),
            example,
        }
    }

    pub fn cycles(&self) -> Vec<Cycle> {
        let cycles =
            self.study.cycles(self.for_loop.counter, &self.judgement).into_iter().map(|cycle| Cycle {
                statements: cycle.statements.iter().map(|&id| self.statement_name(id)).unique().collect(),
                recurrence: cycle.is_recurrence,
                proved: cycle.is_proved,
            });
        cycles.unique().collect()
    }

    pub fn independences(&self) -> Vec<Independence> {
        let all = self.study.analysis.independences.iter();
        let own = all.filter(|pair| !pair.is_plain() && self.is_own_pair(pair.ends.each_ref()));
        let described = own.map(|pair| {
            let [first, second] = pair.ends.each_ref().map(|end| self.span(end).words());
            let (test, detail) = match &pair.proof {
                Proof::Gcd(working) => ("gcd", working.to_string()),
                Proof::Banerjee(working) => ("banerjee", working.to_string()),
                Proof::Exact => ("exact", format!("{first} and {second} never meet in two iterations")),
            };
            let variable = self.array(&pair.ends[0]).name.clone();
            Independence { variable, test, detail, references: [first, second] }
        });
        described.unique().collect()
    }

    /// Whether both ends are elements of one of the user's arrays, and this is the innermost loop around both.
    pub fn is_own_pair(&self, ends: [&End; 2]) -> bool {
        let [first, second] = ends.map(|end| &self.study.analysis.statements[end.statement]);
        let array = self.array(ends[0]);
        !array.synthetic
            && !array.is_scalar()
            && first.counters()[..first.common_depth(second)].last() == Some(&self.for_loop.counter)
    }
}

fn direction(orders: &[Ordering]) -> &'static str {
    use Ordering::{Equal, Greater, Less};
    match orders {
        [Less] => "<",
        [Equal] => "=",
        [Greater] => ">",
        [Less, Equal] => "<=",
        [Equal, Greater] => ">=",
        [Less, Greater] => "!=",
        _ => "*",
    }
}

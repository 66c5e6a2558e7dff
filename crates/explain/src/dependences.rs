//! A loop's dependences, its cycles, and the pairs of references that never meet.

use std::cmp::Ordering;
use std::iter::repeat_n;

use itertools::Itertools;
use opt::dependence::{End, Finding, Proof};
use report::{Cycle, Dependence, Independence};

use super::Subject;

impl Subject<'_> {
    pub fn dependences(&self) -> Vec<Dependence> {
        let within = self.study.findings.iter().filter(|it| !it.carried && it.counter() == self.it.counter);
        // The IR may have made several statements of one.
        let joins_two = |it: &&Finding| {
            let is_induction = self.study.written.scalars[&self.it.counter].inductions.contains(&it.array());
            !is_induction
                && self.number(it.dependence.source.statement) != self.number(it.dependence.sink.statement)
        };
        let all = self.judgement.carried.iter().copied().chain(within.filter(joins_two));
        let order = |it: &&Finding| (!it.carried, it.dependence.kind, it.dependence.source.statement);
        let own = all
            .filter(|it| !self.nest.arrays[it.array()].made_up)
            .sorted_by_key(order)
            .map(|it| self.dependence(it));
        own.unique_by(|it| (it.kind, it.variable.clone(), it.source, it.sink, it.distance.clone())).collect()
    }

    fn dependence(&self, finding: &Finding) -> Dependence {
        let ends = [&finding.dependence.source, &finding.dependence.sink];
        // The loops around the study stand still.
        let outside = self.depth.saturating_sub(finding.level);
        let witness = self.study.witness(finding);
        let [source, sink] = ends.map(|end| self.span(end).words());
        let example = witness.as_ref().map_or(format!("{source} and {sink} may meet"), |it| {
            format!(
                "{source} at {}, then {sink} at {}{}",
                self.values(&it.source),
                self.values(&it.sink),
                self.sizes(it)
            )
        });
        Dependence {
            kind: finding.dependence.kind.name(),
            variable: self.array(ends[1]).name.clone(),
            carried: finding.carried,
            source: self.span(ends[0]).start(),
            sink: self.span(ends[1]).start(),
            distance: repeat_n(Some(0), outside).chain(finding.distance.iter().copied()).collect(),
            direction: repeat_n("=", outside)
                .chain(finding.direction.iter().map(|it| direction(it)))
                .collect(),
            witness: witness.map(|it| self.named(&it)),
            statements: ends.map(|end| self.statement_name(end.statement)),
            example,
        }
    }

    pub fn cycles(&self) -> Vec<Cycle> {
        let cycles = self.study.cycles(self.it.counter, &self.judgement).into_iter().map(|it| Cycle {
            statements: it.statements.iter().map(|&id| self.statement_name(id)).unique().collect(),
            recurrence: it.is_recurrence,
            proved: it.is_proved,
        });
        cycles.unique().collect()
    }

    pub fn independences(&self) -> Vec<Independence> {
        let own = self
            .study
            .analysis
            .independences
            .iter()
            .filter(|it| !it.is_plain() && self.is_own_pair(it.ends.each_ref()));
        let described = own.map(|it| {
            let [first, second] = it.ends.each_ref().map(|end| self.span(end).words());
            let (test, detail) = match &it.proof {
                Proof::Gcd(working) => ("gcd", working.to_string()),
                Proof::Banerjee(working) => ("banerjee", working.to_string()),
                Proof::Exact => ("exact", format!("{first} and {second} never meet in two iterations")),
            };
            Independence {
                variable: self.array(&it.ends[0]).name.clone(),
                test,
                detail,
                references: [first, second],
            }
        });
        described.unique().collect()
    }

    /// Whether both are elements of the user's array, and this is the innermost loop around both.
    pub fn is_own_pair(&self, ends: [&End; 2]) -> bool {
        let [first, second] = ends.map(|end| &self.study.analysis.statements[end.statement]);
        let array = self.array(ends[0]);
        !array.made_up
            && !array.is_scalar()
            && first.counters()[..first.common_depth(second)].last() == Some(&self.it.counter)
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

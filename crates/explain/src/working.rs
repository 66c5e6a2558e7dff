//! The three tests on each pair of references, written out as a student would.

use std::hash::Hash;

use ir::VarId;
use itertools::Itertools;
use opt::dependence::End;
use opt::polyhedra::primed;
use report::{Working, WorkingStep, list};

use super::Subject;

impl Subject<'_> {
    pub fn working(&self) -> Vec<Working> {
        let analysis = &self.study.analysis;
        // A write's test against itself is worth showing only if its array is never read.
        let array = |end: &End| end.reference.access.array;
        let is_redundant = |[first, second]: &[End; 2]| {
            let mut all = analysis.statements.values().flat_map(|stmt| stmt.assign.loads());
            key(first) == key(second) && all.any(|load| load.array == array(first))
        };
        let apart = analysis.independences.iter().map(|pair| &pair.ends).filter(|ends| !is_redundant(ends));
        let dependent = analysis.dependences.iter().map(|dependence| [&dependence.source, &dependence.sink]);
        let pairs = dependent.chain(apart.map(<[End; 2]>::each_ref));
        let own = pairs.filter(|&ends| self.is_own_pair(ends));
        let ordered = own.map(|ends| if key(ends[0]) <= key(ends[1]) { ends } else { [ends[1], ends[0]] });
        let distinct = ordered.sorted_by_key(|ends| ends.map(key)).unique_by(|ends| ends.map(key));
        distinct.map(|ends| self.pair(ends)).collect()
    }

    fn pair(&self, [first, second]: [&End; 2]) -> Working {
        let (ends, mut subscripts) = self.study.analysis.working(first, second);
        let references = ends.map(|end| self.span(end).words());
        let step = |test, detail| WorkingStep { test, detail };
        let (rank, name) = (ends[0].reference.access.subscripts.len(), |var| self.primed_name(var));
        let written =
            |dimension| self.nest.written_dimension(ends[0].reference.access.array, dimension, rank);
        let which = |dimension: usize| {
            if rank > 1 { format!("subscript {}: ", written(dimension) + 1) } else { String::new() }
        };
        subscripts.sort_by_key(|tests| written(tests.dimension));
        let mut steps = Vec::new();
        for tests in &subscripts {
            let renumbered = tests.gcd.renumbered.iter().map(|&var| name(var)).collect_vec();
            let legend = match renumbered.is_empty() {
                true => String::new(),
                false => format!(", with {} counting iterations from 0", list(&renumbered, "and")),
            };
            let equation = format!("{} = {}{legend}", tests.gcd.terms.show(&name), tests.gcd.constant);
            steps.push(step("equation", which(tests.dimension) + &equation));
        }
        let gcds =
            subscripts.iter().map(|tests| (tests, "gcd", tests.gcd.to_string(), tests.gcd.disproves()));
        let bounds = subscripts
            .iter()
            .map(|own| (own, "banerjee", own.banerjee.to_string(), own.banerjee.disproves()));
        for (subscript, test, detail, disproves) in gcds.chain(bounds) {
            let conclusion = if disproves { ", so they are independent" } else { "" };
            steps.push(step(test, which(subscript.dimension) + &detail + conclusion));
            if disproves {
                return Working { references, steps };
            }
        }
        steps.extend(self.solutions(ends).into_iter().map(|detail| step("exact", detail)));
        Working { references, steps }
    }

    /// What the exact test makes of a pair that the others could not separate.
    fn solutions(&self, ends: [&End; 2]) -> Vec<String> {
        let sought = ends.map(key);
        let own = self.study.findings.iter().filter(|finding| {
            let [source, sink] = super::ends(finding).map(key);
            sought == [source, sink] || sought == [sink, source]
        });
        let solutions = own.map(|finding| {
            let scope = match finding.carried {
                true => format!("carried by {}", self.nest.vars[finding.counter()].name),
                false => "within an iteration".into(),
            };
            let kind = finding.dependence.kind.name();
            let Some(witness) = self.study.witness(finding) else {
                return format!("{kind} dependence {scope} cannot be ruled out");
            };
            let [source, sink] = self.iterations(&witness);
            format!("{kind} dependence {scope}, first from ({source}) to ({sink}){}", self.sizes(&witness))
        });
        let none = match ends[0].statement == ends[1].statement {
            true => "no solution within the bounds joins two iterations, so they are independent",
            false => "there is no solution within the bounds, so they are independent",
        };
        solutions.pad_using(1, |_| none.into()).collect()
    }

    /// A counter of the second reference has a prime.
    fn primed_name(&self, var: VarId) -> String {
        match self.nest.vars.iter().find(|&(own, _)| primed(own) == var) {
            Some((_, twin)) => format!("{}'", twin.name),
            None => self.nest.vars[var].name.clone(),
        }
    }
}

/// Identifies a reference, and sorts references in execution order.
fn key(end: &End) -> impl Ord + Copy + Hash + use<> {
    (end.statement, end.reference.writes, end.reference.access.at)
}

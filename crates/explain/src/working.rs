//! The three tests on each pair of references, written out as a student would.

use ir::VarId;
use itertools::Itertools;
use opt::dependence::End;
use opt::polyhedra::primed;
use report::{Working, WorkingStep, list};

use super::Subject;

impl Subject<'_> {
    pub fn working(&self) -> Vec<Working> {
        let analysis = &self.study.analysis;
        // A write against itself is worth showing only where its array has nothing else to show.
        let array = |end: &End| end.reference.access.array;
        let is_dull = |[first, second]: &[End; 2]| {
            let mut all = analysis.statements.values().flat_map(|it| it.assign.loads());
            key(first) == key(second) && all.any(|it| it.array == array(first))
        };
        let apart = analysis
            .independences
            .iter()
            .map(|it| &it.ends)
            .filter(|it| !is_dull(it))
            .map(|it| it.each_ref());
        let pairs = analysis.dependences.iter().map(|it| [&it.source, &it.sink]).chain(apart);
        let own = pairs.filter(|&ends| self.is_own_pair(ends));
        let ordered = own.map(|ends| if key(ends[0]) <= key(ends[1]) { ends } else { [ends[1], ends[0]] });
        ordered
            .sorted_by_key(|ends| ends.map(key))
            .dedup_by(|a, b| a.map(key) == b.map(key))
            .map(|ends| self.pair(ends))
            .collect()
    }

    fn pair(&self, [first, second]: [&End; 2]) -> Working {
        let (ends, subscripts) = self.study.analysis.working(first, second);
        let references = ends.map(|end| self.span(end).words());
        let step = |test, detail| WorkingStep { test, detail };
        let (rank, name) = (ends[0].reference.access.subscripts.len(), |var| self.primed_name(var));
        let which = |dimension: usize| {
            if rank > 1 { format!("subscript {}: ", dimension + 1) } else { String::new() }
        };
        let mut steps = Vec::new();
        for it in &subscripts {
            let renumbered = it.gcd.renumbered.iter().map(|&var| name(var)).collect_vec();
            let legend = match renumbered.is_empty() {
                true => String::new(),
                false => format!(", with {} counting iterations from 0", list(&renumbered, "and")),
            };
            let equation = format!("{} = {}{legend}", it.gcd.terms.show(&name), it.gcd.constant);
            steps.push(step("equation", which(it.dimension) + &equation));
        }
        let gcds = subscripts.iter().map(|it| ("gcd", it.dimension, it.gcd.to_string(), it.gcd.disproves()));
        let bounds = subscripts
            .iter()
            .map(|it| ("banerjee", it.dimension, it.banerjee.to_string(), it.banerjee.disproves()));
        for (test, dimension, detail, disproves) in gcds.chain(bounds) {
            let conclusion = if disproves { ", so they are independent" } else { "" };
            steps.push(step(test, which(dimension) + &detail + conclusion));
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
        let own = self.study.findings.iter().filter(|it| {
            let [source, sink] = [&it.dependence.source, &it.dependence.sink].map(key);
            sought == [source, sink] || sought == [sink, source]
        });
        let solutions = own.map(|it| {
            let scope = match it.carried {
                true => format!("carried by {}", self.nest.vars[it.counter()].name),
                false => "within an iteration".into(),
            };
            let kind = it.dependence.kind.name();
            let Some(witness) = self.study.witness(it) else {
                return format!("{kind} dependence {scope} cannot be ruled out");
            };
            let [source, sink] = [&witness.source, &witness.sink].map(|it| self.values(it));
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

/// Tells one reference from all others, and sorts them as they run.
fn key(end: &End) -> impl Ord + Copy + use<> {
    (end.statement, end.reference.writes, end.reference.access.at)
}

//! The cycles in the dependence graph of a loop's statements. Without one, distribution would give parallel loops.

use std::collections::BTreeSet;

use ir::{StatementId, VarId};
use itertools::Itertools;
use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;

use super::{Finding, Judgement, Kind, Study};

pub struct Cycle {
    pub statements: BTreeSet<StatementId>,
    /// Whether flow dependences alone close a cycle in it. Otherwise renaming or expansion would break it.
    pub is_recurrence: bool,
    /// Whether it is there whatever the data.
    pub is_proved: bool,
}

impl Study {
    /// The strongly connected components that hold a dependence which the loop carries.
    pub fn cycles(&self, counter: VarId, judgement: &Judgement) -> Vec<Cycle> {
        let inside = self.findings.iter().filter(|finding| finding.lies_in(counter));
        let within = inside.filter(|finding| !finding.is_carried_by(counter));
        let edges = within.chain(judgement.carried.iter().copied()).collect_vec();
        let components = |keep: &dyn Fn(&Finding) -> bool| {
            let ends = |finding: &&Finding| finding.dependence.statements();
            let graph =
                DiGraphMap::<_, ()>::from_edges(edges.iter().filter(|finding| keep(finding)).map(ends));
            let closing = judgement.carried.iter().filter(|finding| keep(finding)).map(ends).collect_vec();
            let all = tarjan_scc(&graph).into_iter().map(BTreeSet::from_iter);
            all.filter(|own| closing.iter().any(|(from, to)| own.contains(from) && own.contains(to)))
                .sorted()
                .collect_vec()
        };
        let recurrences = components(&|finding| finding.dependence.kind == Kind::Flow);
        let proved = components(&|finding| finding.dependence.is_proved());
        let cycle = |statements: BTreeSet<_>| Cycle {
            is_recurrence: recurrences.iter().any(|component| component.is_subset(&statements)),
            is_proved: proved.iter().any(|component| component.is_subset(&statements)),
            statements,
        };
        components(&|_| true).into_iter().map(cycle).collect()
    }
}

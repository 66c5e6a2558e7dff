//! The cycles among a loop's statements. Without one, each statement could have a parallel loop of its own.

use std::collections::BTreeSet;

use ir::{StatementId, VarId};
use itertools::Itertools;
use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;

use super::{Finding, Judgement, Kind, Study};

pub struct Cycle {
    pub statements: BTreeSet<StatementId>,
    /// Whether values flow all the way round some part of it. Otherwise more storage would break it.
    pub is_recurrence: bool,
    /// Whether it is there whatever the data.
    pub is_proved: bool,
}

impl Study {
    /// The strongly connected components that hold a dependence which the loop carries.
    pub fn cycles(&self, counter: VarId, judgement: &Judgement) -> Vec<Cycle> {
        let within =
            self.findings.iter().filter(|it| it.lies_in(counter) && !(it.carried && it.counter() == counter));
        let edges = within.chain(judgement.carried.iter().copied()).collect_vec();
        let components = |keep: &dyn Fn(&Finding) -> bool| {
            let ends = |it: &&Finding| (it.dependence.source.statement, it.dependence.sink.statement);
            let graph = DiGraphMap::<_, ()>::from_edges(edges.iter().filter(|it| keep(it)).map(ends));
            let closing = judgement.carried.iter().filter(|it| keep(it)).map(ends).collect_vec();
            let all = tarjan_scc(&graph).into_iter().map(BTreeSet::from_iter);
            all.filter(|own| closing.iter().any(|(from, to)| own.contains(from) && own.contains(to)))
                .sorted()
                .collect_vec()
        };
        let recurrences = components(&|it| it.dependence.kind == Kind::Flow);
        let proved = components(&|it| it.dependence.is_proved());
        let cycle = |statements: BTreeSet<_>| Cycle {
            is_recurrence: recurrences.iter().any(|it| it.is_subset(&statements)),
            is_proved: proved.iter().any(|it| it.is_subset(&statements)),
            statements,
        };
        components(&|_| true).into_iter().map(cycle).collect()
    }
}

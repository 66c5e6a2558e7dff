//! What would make a loop parallel. Each piece of advice is confirmed by analysing the loop without the obstacle.

use ir::{Position, Reason, Refusal, written};
use itertools::Itertools;
use opt::dependence::{Finding, Verdict};
use report::{Statement, list};

use super::{Subject, ends, is_irregular, study};

impl Subject<'_> {
    pub fn advice(&self, has_threads: bool) -> Option<String> {
        let obstacles = &self.study.written.obstacles;
        let has_several = self.written_statements().count() > 1;
        match self.judgement.verdict {
            _ if !obstacles.is_empty() => self.without_obstacles(obstacles),
            // The planner has parallelized this outer loop by other means, as in a factorization.
            Verdict::Sequential(..) if has_threads && !self.site.inner.is_empty() => None,
            Verdict::Sequential(..) if has_several => self.without_one_statement(),
            Verdict::Possible(_) => self.with_distinct_indices(has_threads),
            _ => None,
        }
    }

    /// The study leaves obstacles out, so its verdict is already the one without them.
    fn without_obstacles(&self, obstacles: &[Refusal]) -> Option<String> {
        let name = |obstacle: &Refusal| {
            let line = self.places.reference(obstacle.at).start().line;
            match &obstacle.reason {
                Reason::Call(function) => format!("the call of `{function}` on line {line}"),
                Reason::Jump(word) | Reason::InputOutput(word) => format!("the `{word}` on line {line}"),
                _ => format!("line {line}"),
            }
        };
        let names = obstacles.iter().map(name).unique().collect_vec();
        Some(all_in_the_way(&names, self.parallelism()?))
    }

    fn without_one_statement(&self) -> Option<String> {
        let blocking =
            self.blocking().map(|finding| ends(finding).map(|end| self.number(end.statement))).collect_vec();
        let &[source, sink] = blocking.first()?;
        let is_in_all = |number: &usize| blocking.iter().all(|numbers| numbers.contains(number));
        [sink, source].into_iter().dedup().filter(is_in_all).find_map(|number| {
            let bytes = self.study.written.statements.get(number)?;
            let at = Position(bytes.start as u32);
            let rest = study(self.places, self.site, Some(at), self.study.budget()).ok();
            let rest = rest.filter(|study| study.written.obstacles.is_empty())?;
            let parallelism = Subject::new(self.site, self.depth, &rest, self.places)?.parallelism()?;
            let Statement { text, place, .. } = self.statement(number, bytes);
            Some(all_in_the_way(&[format!("`{text}` on line {}", place.line)], parallelism))
        })
    }

    fn with_distinct_indices(&self, has_threads: bool) -> Option<String> {
        let is_scatter =
            |finding| ends(finding).into_iter().any(is_irregular) && self.study.may_stay_apart(finding);
        let arrays = self.names(self.blocking().map(Finding::array));
        let rest = if self.judgement.carried.iter().any(|finding| finding.is_reduction) {
            "a reduction"
        } else {
            "parallel"
        };
        self.blocking().all(is_scatter).then(|| {
            let arrays = list(&arrays, "or");
            let counter = self.site.counter.iter().filter(|_| !has_threads && !self.site.in_openmp);
            let directive = self.places.frontend.notation().directive("loopwright");
            let promise = counter.map(|counter| format!("; `{directive} independent({counter})` promises that")).join("");
            format!("nothing else stands in the way: if no two iterations reach one element of {arrays}, the loop is {rest}{promise}")
        })
    }

    fn blocking(&self) -> impl Iterator<Item = &Finding> {
        self.judgement.carried.iter().copied().filter(|finding| !finding.is_reduction)
    }

    /// The verdict in words, if the loop is a reduction, or is parallel and still stores to memory.
    fn parallelism(&self) -> Option<&'static str> {
        let has_results = written(&self.for_loop.body).into_iter().any(|id| self.nest.arrays[id].is_memory());
        match self.judgement.verdict {
            Verdict::Parallel if has_results => Some("parallel"),
            Verdict::Reduction => Some("a reduction"),
            _ => None,
        }
    }
}

fn all_in_the_way(names: &[String], parallelism: &str) -> String {
    let all = list(names, "and");
    match names {
        [_] => format!("{all} is all that stands in the way: without it, the loop is {parallelism}"),
        _ => format!("{all} are all that stand in the way: without them, the loop is {parallelism}"),
    }
}

//! What would free a loop. Nothing is said that an analysis without the obstacle has not borne out.

use ir::{Position, Reason, Refusal, written};
use itertools::Itertools;
use opt::dependence::{Finding, Verdict};
use report::{Statement, list};

use super::{Subject, study};

impl Subject<'_> {
    pub fn advice(&self, has_threads: bool) -> Option<String> {
        let obstacles = &self.study.written.obstacles;
        let has_several = self.written_statements().count() > 1;
        match self.judgement.verdict {
            _ if !obstacles.is_empty() => self.without_obstacles(obstacles),
            // The planner has found its own way around an outer loop, as in a factorization.
            Verdict::Sequential(..) if has_threads && !self.site.inner.is_empty() => None,
            Verdict::Sequential(..) if has_several => self.without_one_statement(),
            Verdict::Possible(_) => self.without_doubt(has_threads),
            _ => None,
        }
    }

    /// The study has done without them already.
    fn without_obstacles(&self, obstacles: &[Refusal]) -> Option<String> {
        let name = |it: &Refusal| {
            let line = self.places.reference(it.at).start().line;
            match &it.reason {
                Reason::Call(function) => format!("the call of `{function}` on line {line}"),
                Reason::Jump(word) => format!("the `{word}` on line {line}"),
                _ => format!("line {line}"),
            }
        };
        let names = obstacles.iter().map(name).unique().collect_vec();
        Some(all_in_the_way(&names, self.freedom()?))
    }

    fn without_one_statement(&self) -> Option<String> {
        let ends =
            |it: &Finding| [&it.dependence.sink, &it.dependence.source].map(|end| self.number(end.statement));
        let blocking = self.blocking().map(ends).collect_vec();
        let in_all = blocking
            .first()?
            .iter()
            .dedup()
            .filter(|number| blocking.iter().all(|ends| ends.contains(number)));
        in_all.copied().find_map(|number| {
            let bytes = self.study.written.statements.get(number)?;
            let at = Position(bytes.start as u32);
            let rest = study(self.places.frontend, self.site, Some(at), self.study.budget())
                .ok()
                .filter(|it| it.written.obstacles.is_empty())?;
            let freedom = Subject::new(self.site, self.depth, &rest, self.places)?.freedom()?;
            let Statement { text, place, .. } = self.statement(number, bytes);
            Some(all_in_the_way(&[format!("`{text}` on line {}", place.line)], freedom))
        })
    }

    fn without_doubt(&self, has_threads: bool) -> Option<String> {
        let is_scatter = |it: &Finding| {
            [&it.dependence.source, &it.dependence.sink]
                .iter()
                .any(|end| end.reference.access.indices().is_none())
        };
        let arrays = self.names(self.blocking().map(Finding::array));
        let rest =
            if self.judgement.carried.iter().any(|it| it.is_reduction) { "a reduction" } else { "parallel" };
        self.blocking().all(is_scatter).then(|| {
            let arrays = list(&arrays, "or");
            let counter = self.site.counter.iter().filter(|_| !has_threads && !self.site.in_openmp);
            let promise = counter.map(|it| format!("; `#pragma loopwright independent({it})` promises that")).join("");
            format!("nothing else stands in the way: if no two iterations reach one element of {arrays}, the loop is {rest}{promise}")
        })
    }

    fn blocking(&self) -> impl Iterator<Item = &Finding> {
        self.judgement.carried.iter().copied().filter(|it| !it.is_reduction)
    }

    /// What the loop is, if it is free and has something to show for it.
    fn freedom(&self) -> Option<&'static str> {
        let has_results = written(&self.it.body).into_iter().any(|it| self.nest.arrays[it].is_memory());
        match self.judgement.verdict {
            Verdict::Parallel if has_results => Some("parallel"),
            Verdict::Reduction => Some("a reduction"),
            _ => None,
        }
    }
}

fn all_in_the_way(names: &[String], freedom: &str) -> String {
    match names {
        [only] => format!("{only} is all that stands in the way: without it, the loop is {freedom}"),
        _ => format!(
            "{} are all that stand in the way: without them, the loop is {freedom}",
            list(names, "and")
        ),
    }
}

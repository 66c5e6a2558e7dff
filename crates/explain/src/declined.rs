//! Words for the planner's reasons to give a nest no threads, or a loop no lanes.

use itertools::Itertools;
use opt::dependence::Verdict;
use pipeline::Analysed;
use planner::{Declined, Resource};
use report::list;

use super::{Outcome, Subject};

impl Outcome<'_> {
    pub fn declined(&self, subject: &Subject, analysed: &Analysed) -> Vec<String> {
        let (at, own, search) = (subject.site.at(), self.placements_in(subject.site), analysed.search());
        if own.is_empty() || !subject.study.written.obstacles.is_empty() {
            return vec![];
        }
        let why = |of| {
            let denials = search.denials.iter().filter(|denial| denial.at == at && denial.of == of);
            let first = denials
                .map(|denial| &denial.why)
                .sorted_by_key(|why| (**why != Declined::NoThreads, **why != Declined::Dependence));
            first
                .filter_map(|why| self.words(why, subject, analysed))
                .next()
                .unwrap_or(Declined::NoGain.to_string())
        };
        let is_outermost = self.region.sites.iter().any(|site| site.at() == at);
        let lacks_threads =
            is_outermost && self.settings.goal.threads && !own.iter().any(|own| own.on_threads);
        let lacks_lanes = subject.site.inner.is_empty() && !own.iter().any(|own| own.in_lanes);
        let noun = if self.settings.goal.target == machine::Target::Vmips { "vectors" } else { "lanes" };
        match (lacks_threads.then(|| why(Resource::Threads)), lacks_lanes.then(|| why(Resource::Lanes))) {
            (Some(threads), Some(lanes)) if threads == lanes => vec![format!("no threads or lanes: {lanes}")],
            (threads, lanes) => {
                let lanes = lanes.map(|why| format!("no {noun}: {why}"));
                threads.map(|why| format!("no threads: {why}")).into_iter().chain(lanes).collect()
            }
        }
    }

    /// In the terms of the loop as it was written. None for what concerns only the planner's own rewriting of it.
    fn words(&self, why: &Declined, subject: &Subject, analysed: &Analysed) -> Option<String> {
        Some(match why {
            Declined::Form | Declined::Step(_) | Declined::Illegal(_) => return None,
            Declined::Dependence => return self.dependence(subject),
            Declined::NoThreads if subject.site.in_openmp => {
                "it is inside the program's own OpenMP construct".into()
            }
            Declined::NoThreads if analysed.nest.exit.is_none() => Declined::LittleWork.to_string(),
            Declined::Scattered(at) => {
                let access = subject.places.reference(*at).words();
                format!("the elements of {access} lie apart, and moving them costs more than lanes save")
            }
            _ => why.to_string(),
        })
    }

    fn dependence(&self, subject: &Subject) -> Option<String> {
        let Subject { nest, judgement, .. } = subject;
        match judgement.verdict {
            Verdict::Parallel => None,
            Verdict::Sequential(found, _) => {
                Some(format!("it carries a dependence on {}", nest.arrays[found.array()].name))
            }
            Verdict::Possible(found) => {
                Some(format!("it may carry a dependence on {}", nest.arrays[found.array()].name))
            }
            Verdict::Reduction => {
                let arrays = judgement.carried.iter().map(|found| found.array());
                let reals = subject.names(arrays.filter(|&array| nest.arrays[array].element.is_float()));
                let why = format!(
                    "another order of the floating-point operations could change {}",
                    list(&reals, "and")
                );
                (!reals.is_empty() && !self.settings.semantics.reassociate).then_some(why)
            }
        }
    }
}

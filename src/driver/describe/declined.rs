//! Why the planner gave a nest no threads or a loop no lanes, going by the analysis and the final schedule.

use ir::{Access, Assign, Expr, ExprKind, Loop, Nest};
use itertools::Itertools;
use machine::vmips::Lanes;
use opt::dependence::Verdict;
use pipeline::Analysed;
use planner::SHORT;
use report::list;

use super::{Outcome, Subject};

const NO_GAIN: &str = "the planner expects too little gain";

impl Outcome<'_> {
    pub fn declined(&self, subject: &Subject) -> Vec<String> {
        let own = self.placements.iter().filter(|it| it.is_in(subject.site)).collect_vec();
        let it = own.iter().flat_map(|it| &it.statement.loops).find(|it| it.at == subject.site.at());
        let (Ok(analysed), Some(it), []) = (&self.region.outcome, it, &subject.study.written.obstacles[..])
        else {
            return vec![];
        };
        let case =
            Case { subject, analysed, it, assigns: own.iter().map(|it| &it.statement.assign).collect() };
        let is_outermost = self.region.sites.iter().any(|it| it.at() == subject.site.at());
        let lacks_threads = is_outermost && self.settings.goal.threads && !own.iter().any(|it| it.on_threads);
        let lacks_lanes = subject.site.inner.is_empty() && !own.iter().any(|it| it.in_lanes);
        let noun = if analysed.nest.capabilities.long_vectors { "vectors" } else { "lanes" };
        match (lacks_threads.then(|| case.against_threads()), lacks_lanes.then(|| case.against_lanes())) {
            (Some(threads), Some(lanes)) if threads == lanes => vec![format!("no threads or lanes: {lanes}")],
            (threads, lanes) => {
                let lanes = lanes.map(|why| format!("no {noun}: {why}"));
                threads.map(|why| format!("no threads: {why}")).into_iter().chain(lanes).collect()
            }
        }
    }
}

/// A loop as it was written, and as the planner saw it.
struct Case<'a> {
    subject: &'a Subject<'a>,
    analysed: &'a Analysed,
    it: &'a Loop,
    assigns: Vec<&'a Assign>,
}

impl Case<'_> {
    fn against_threads(&self) -> String {
        let Subject { site, study, .. } = self.subject;
        if site.in_openmp {
            return "it is inside the program's own OpenMP construct".into();
        }
        if !self.analysed.goal.threads {
            return "it does too little work to repay starting them".into();
        }
        let mut inner = site.inner.iter().filter_map(|it| study.loop_at(it.at()));
        let inside = match inner.any(|it| study.judge(it.counter).carried.is_empty()) {
            true => ", and the planner expects too little from the parallel loops inside it",
            false => "",
        };
        self.order().map(|why| why + inside).or_else(|| self.plainness()).unwrap_or(NO_GAIN.into())
    }

    fn against_lanes(&self) -> String {
        let Analysed { nest, goal, .. } = self.analysed;
        if nest.capabilities.long_vectors {
            return self.order().or_else(|| self.missing_instruction()).unwrap_or(NO_GAIN.into());
        }
        let unfit = self.assigns.iter().flat_map(|it| it.types()).find(|&ty| goal.cpu.lanes([ty]).is_none());
        let call =
            self.assigns.iter().flat_map(|it| it.inputs()).flat_map(Expr::parts).find_map(|part| match part
                .kind
            {
                ExprKind::Call(function, _) if !function.has_lanes() => Some(function.name),
                _ => None,
            });
        let scattered =
            self.assigns.iter().flat_map(|it| it.accesses()).find(|it| is_scattered(it, self.it, nest));
        let scattered = scattered.map(|it| self.subject.places.reference(it.at).words());
        self.order()
            .or_else(|| self.plainness())
            .or(unfit.map(|ty| format!("no vector holds `{}`", ty.name)))
            .or(call.map(|name| format!("each lane would have to call `{name}` by itself")))
            .or(scattered.map(|it| {
                format!("the elements of {it} lie apart, and moving them costs more than lanes save")
            }))
            .unwrap_or(NO_GAIN.into())
    }

    /// What the vector machine would need for this loop.
    fn missing_instruction(&self) -> Option<String> {
        let lanes = Lanes::before_lowering(
            &self.analysed.nest,
            vec![self.it.counter],
            None,
            self.analysed.analysis.unordered_cells(),
        );
        self.assigns.iter().find_map(|it| lanes.statement(it, &self.assigns).err())
    }

    /// What keeps the iterations in their order, if anything does.
    fn order(&self) -> Option<String> {
        let Subject { nest, judgement, .. } = self.subject;
        match judgement.verdict {
            Verdict::Parallel => None,
            Verdict::Sequential(it, _) => {
                Some(format!("it carries a dependence on {}", nest.arrays[it.array()].name))
            }
            Verdict::Possible(it) => {
                Some(format!("it may carry a dependence on {}", nest.arrays[it.array()].name))
            }
            Verdict::Reduction => {
                let arrays = judgement.carried.iter().map(|it| it.array());
                let reals = self.subject.names(arrays.filter(|&it| nest.arrays[it].element.is_float()));
                let why = format!(
                    "another order of the floating-point operations could change {}",
                    list(&reals, "and")
                );
                (!reals.is_empty() && !self.analysed.nest.semantics.reassociate).then_some(why)
            }
        }
    }

    /// Whether the loop is too short or too plain for any step.
    fn plainness(&self) -> Option<String> {
        let nest = &self.analysed.nest;
        let only_moves = |it: &&Assign| {
            let is_contiguous = !it.accesses().any(|access| is_scattered(access, self.it, nest));
            it.guard.is_none() && is_contiguous && (it.value.as_load().is_some() || it.operations() == 1)
        };
        match self.it.trips().and_then(|it| it.as_constant()) {
            Some(..=SHORT) => Some("it has too few iterations".into()),
            _ => (nest.loops().count() == 1 && self.assigns.iter().all(only_moves))
                .then(|| "it only copies or fills, which the C library does best".into()),
        }
    }
}

/// Whether successive iterations reach elements that are neither the same nor neighbours.
fn is_scattered(access: &Access, along: &Loop, nest: &Nest) -> bool {
    let steps: Option<Vec<_>> =
        access.subscripts.iter().map(|it| Some(it.slope(along.counter)? * along.step)).collect();
    let array = &nest.arrays[access.array];
    array.is_memory()
        && steps.and_then(|steps| array.distance(&steps)).is_none_or(|distance| distance.abs() > 1)
}

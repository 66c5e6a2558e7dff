//! What the optimizer did to a region, and whether it would do more under `--reassociate`.

use std::cell::OnceCell;

use frontend::{Frontend, Site};
use ir::{Position, Statement};
use machine::Target;
use opt::transform::{Marks, Step};
use pipeline::tune::{Stored, replay};
use pipeline::{self, Analysed, Region, Settings, Unchanged};
use planner::Search;
use report::{Candidate, LoopReport};

use super::verdict::with_line;
use super::{Places, Subject, assumptions};

pub struct Outcome<'a> {
    pub region: &'a Region<'a>,
    pub settings: &'a Settings,
    frontend: &'a dyn Frontend,
    /// None unless the planner had the choice.
    search: Option<&'a Search>,
    pub placements: Vec<Placement>,
    reassociated: OnceCell<Vec<Placement>>,
}

/// How a statement runs in the end, or a piece of one.
pub struct Placement {
    pub statement: Statement,
    pub on_threads: bool,
    pub in_lanes: bool,
}

impl Placement {
    pub fn is_in(&self, site: &Site) -> bool {
        self.statement.loops.iter().any(|source| source.at == site.at())
    }

    fn innermost(&self) -> Option<Position> {
        self.statement.loops.last().map(|source| source.at)
    }
}

impl<'a> Outcome<'a> {
    pub fn new(region: &'a Region<'a>, frontend: &'a dyn Frontend, settings: &'a Settings) -> Self {
        let search = planned(region).map(|(analysed, _)| analysed.search());
        Self {
            region,
            settings,
            frontend,
            search,
            placements: placements(region),
            reassociated: OnceCell::new(),
        }
    }

    pub fn describe(&self, report: &mut LoopReport, site: &Site, subject: Option<&Subject>, places: &Places) {
        let first = &self.region.sites[0];
        match &self.region.outcome {
            Err(refusal) => {
                report.unchanged = Some(with_line(refusal, site, places)).filter(|why| *why != report.reason)
            }
            Ok(analysed) if site.at() == first.at() => self.describe_steps(report, analysed),
            Ok(_) if self.region.sites.iter().any(|own| own.at() == site.at()) => {
                report.joined = Some(places.reference(first.at()).start().line);
            }
            Ok(_) => {}
        }
        // These speak of the CPU's threads and lanes.
        if let Some(subject) = subject
            .filter(|_| !self.region.outcome.as_ref().is_ok_and(|analysed| analysed.goal.target.is_gpu()))
        {
            report.declined = self.search.iter().flat_map(|search| self.declined(subject, search)).collect();
            report.advice.extend(self.reassociation(subject));
        }
    }

    fn describe_steps(&self, report: &mut LoopReport, analysed: &Analysed) {
        report.tuned.clone_from(&self.region.tuned);
        report.kernels = self
            .region
            .mapping
            .iter()
            .flat_map(|mapping| &mapping.kernels)
            .map(ToString::to_string)
            .collect();
        report.off_device.clone_from(&self.region.off_device);
        report.steering =
            self.region.user_steps.iter().flatten().find_map(|steered| steered.explained.clone());
        if let Some((search, (_, taken))) = self.search.zip(planned(self.region)) {
            let describe = |candidate: &planner::Candidate| Candidate {
                strategy: candidate.strategy,
                steps: candidate.steps.iter().map(ToString::to_string).collect(),
                cycles: candidate.cost.cycles().round(),
                chosen: candidate.steps == taken,
            };
            report.candidates = search.candidates.iter().map(describe).collect();
            report.nominal_size = search.nominal_size;
        }
        match &analysed.optimized {
            Ok(optimized) => {
                report.applied = optimized.steps.iter().map(ToString::to_string).collect();
                report.guard = assumptions::guard(analysed);
                let declined = self.region.kernel().into_iter().flat_map(|kernel| kernel.declined);
                report.unchanged = declined.map(|step| step.to_string()).reduce(|all, one| all + "; " + &one);
            }
            Err(why) => report.unchanged = Some(why.to_string()),
        }
    }

    /// Plans the region again, if the order of a floating-point sum may be what holds the loop back.
    fn reassociation(&self, subject: &Subject) -> Option<String> {
        let at = Some(subject.site.at());
        let before =
            self.placements.iter().filter(|placement| placement.innermost() == at).collect::<Vec<_>>();
        let is_own = |id| subject.study.analysis.statements[id].loops.last().map(|source| source.at) == at;
        let is_held = !self.settings.semantics.reassociate
            && !before.is_empty()
            && before.iter().any(|placement| !placement.in_lanes);
        if !is_held
            || subject.judgement.carried.is_empty()
            || !subject.study.needs_reassociation().into_iter().any(is_own)
        {
            return None;
        }
        let after = self.reassociated.get_or_init(|| {
            let semantics = ir::Semantics { reassociate: true, ..self.settings.semantics };
            let settings = Settings { semantics, emits: false, dump: None, ..self.settings.clone() };
            let regions = pipeline::run(self.frontend, self.region.sites, &settings, &mut Stored::default());
            regions.iter().flat_map(placements).collect()
        });
        let after = after.iter().filter(|placement| placement.innermost() == at).collect::<Vec<_>>();
        let gains = |has: fn(&Placement) -> bool| {
            !after.is_empty()
                && after.iter().all(|placement| has(placement))
                && !before.iter().all(|placement| has(placement))
        };
        let how = match (gains(|placement| placement.in_lanes), gains(|placement| placement.on_threads)) {
            (true, true) => "in SIMD lanes and on threads",
            (true, false) if self.settings.goal.target == Target::Vmips => "in vectors",
            (true, false) => "in SIMD lanes",
            (false, true) => "on threads",
            (false, false) => return None,
        };
        Some(format!("with `--reassociate` it runs {how}, and its rounding may change"))
    }
}

/// The nest and its steps, if the planner had the choice.
fn planned<'r>(region: &'r Region) -> Option<(&'r Analysed, &'r [Step])> {
    let analysed =
        region.outcome.as_ref().ok().filter(|_| region.tuned.is_none() && region.user_steps.is_none())?;
    match &analysed.optimized {
        Ok(optimized) => Some((analysed, optimized.without_preamble())),
        Err(why) => matches!(why, Unchanged::NoGain).then_some((analysed, &[])),
    }
}

fn placements(region: &Region) -> Vec<Placement> {
    let Some((analysed, steps)) = planned(region) else { return vec![] };
    analysed.solver.renew();
    let Ok(plan) = replay(steps, analysed.context()) else { return vec![] };
    let leaves = plan.schedule.placed_leaves().into_iter().map(|(path, leaf)| {
        let is_marked = |has: fn(&Marks) -> bool| plan.schedule.marks(&path).into_iter().any(has);
        Placement {
            statement: analysed.analysis.statements[leaf.statement].clone(),
            on_threads: is_marked(|marks| marks.parallel),
            in_lanes: is_marked(|marks| marks.vectors.is_some()),
        }
    });
    leaves.collect()
}

//! What the optimizer did to a region, and whether it would do more under `--reassociate`.

use std::cell::OnceCell;

use frontend_c::{Site, Unit};
use ir::{Position, Statement};
use opt::transform::Marks;
use pipeline::tune::{Stored, replay};
use pipeline::{self, Analysed, Region, Settings, Unchanged};
use report::LoopReport;

use super::verdict::with_line;
use super::{Places, Subject, assumptions};
use crate::Target;

pub struct Outcome<'a> {
    pub region: &'a Region<'a>,
    pub settings: &'a Settings,
    unit: &'a Unit<'a>,
    /// Empty unless the planner had the choice.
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
        self.statement.loops.iter().any(|it| it.at == site.at())
    }

    fn innermost(&self) -> Option<Position> {
        self.statement.loops.last().map(|it| it.at)
    }
}

impl<'a> Outcome<'a> {
    pub fn new(region: &'a Region<'a>, unit: &'a Unit<'a>, settings: &'a Settings) -> Self {
        Self { region, settings, unit, placements: placements(region), reassociated: OnceCell::new() }
    }

    pub fn describe(&self, report: &mut LoopReport, site: &Site, subject: Option<&Subject>, places: &Places) {
        let first = &self.region.sites[0];
        match &self.region.outcome {
            Err(refusal) => {
                report.unchanged = Some(with_line(refusal, site, places)).filter(|it| *it != report.reason)
            }
            Ok(analysed) if site.at() == first.at() => self.describe_steps(report, analysed),
            Ok(_) if self.region.sites.iter().any(|it| it.at() == site.at()) => {
                report.joined = Some(places.reference(first.at()).start().line);
            }
            Ok(_) => {}
        }
        // These speak of the CPU's threads and lanes.
        if let Some(subject) =
            subject.filter(|_| !self.region.outcome.as_ref().is_ok_and(|it| it.goal.target.is_gpu()))
        {
            report.declined = self.declined(subject);
            report.advice.extend(self.reassociation(subject));
        }
    }

    fn describe_steps(&self, report: &mut LoopReport, analysed: &Analysed) {
        report.tuned.clone_from(&self.region.tuned);
        report.kernels =
            self.region.mapping.iter().flat_map(|it| &it.kernels).map(ToString::to_string).collect();
        report.off_device.clone_from(&self.region.off_device);
        report.steering = self.region.steered.iter().flatten().find_map(|it| it.explained.clone());
        match &analysed.optimized {
            Ok(optimized) => {
                report.applied = optimized.steps.iter().map(ToString::to_string).collect();
                report.guard = assumptions::guard(analysed);
            }
            Err(why) => report.unchanged = Some(why.to_string()),
        }
    }

    /// Plans the region again, if the order of a floating-point sum may be what holds the loop back.
    fn reassociation(&self, subject: &Subject) -> Option<String> {
        let at = Some(subject.site.at());
        let before = self.placements.iter().filter(|it| it.innermost() == at).collect::<Vec<_>>();
        let is_own = |id| subject.study.analysis.statements[id].loops.last().map(|it| it.at) == at;
        let is_held = !self.settings.semantics.reassociate
            && !before.is_empty()
            && before.iter().any(|it| !it.in_lanes);
        if !is_held
            || subject.judgement.carried.is_empty()
            || !subject.study.held_by_rounding().into_iter().any(is_own)
        {
            return None;
        }
        let after = self.reassociated.get_or_init(|| {
            let semantics = ir::Semantics { reassociate: true, ..self.settings.semantics };
            let settings = Settings { semantics, emits: false, dump: None, ..self.settings.clone() };
            let regions = pipeline::run(self.unit, self.region.sites, &settings, &mut Stored::default());
            regions.iter().flat_map(placements).collect()
        });
        let after = after.iter().filter(|it| it.innermost() == at).collect::<Vec<_>>();
        let gains = |has: fn(&Placement) -> bool| {
            !after.is_empty() && after.iter().all(|it| has(it)) && !before.iter().all(|it| has(it))
        };
        let how = match (gains(|it| it.in_lanes), gains(|it| it.on_threads)) {
            (true, true) => "in SIMD lanes and on threads",
            (true, false) if self.settings.goal.target == Target::Vmips => "in vectors",
            (true, false) => "in SIMD lanes",
            (false, true) => "on threads",
            (false, false) => return None,
        };
        Some(format!("with `--reassociate` it runs {how}, and its rounding may change"))
    }
}

fn placements(region: &Region) -> Vec<Placement> {
    let Some(analysed) =
        region.outcome.as_ref().ok().filter(|_| region.tuned.is_none() && region.steered.is_none())
    else {
        return vec![];
    };
    let steps = match &analysed.optimized {
        Ok(optimized) => optimized.moves(),
        Err(Unchanged::NoGain) => &[],
        Err(_) => return vec![],
    };
    analysed.solver.renew();
    let Ok(plan) = replay(steps, analysed.context()) else { return vec![] };
    let leaves = plan.schedule.placed_leaves().into_iter().map(|(path, leaf)| {
        let is_marked = |has: fn(&Marks) -> bool| plan.schedule.marks(&path).into_iter().any(has);
        Placement {
            statement: analysed.analysis.statements[leaf.statement].clone(),
            on_threads: is_marked(|it| it.parallel),
            in_lanes: is_marked(|it| it.vectors.is_some()),
        }
    });
    leaves.collect()
}

//! The flow from a parsed file to optimized nests: normalize, analyse, plan, check, lower.

use std::fmt::Write;
use std::ops::Range;

use crate::dependence::{Analysis, analyze};
use crate::frontend::{Site, Unit};
use crate::ir::{Nest, Reason, Refusal, Work};
use crate::lower::{Program, lower};
use crate::normalize::{Requirements, normalize, simplify};
use crate::options::Stage;
use crate::plan::{Goal, is_one_recurrence, may_fuse, plan};
use crate::polyhedra::Solver;
use crate::transform::{Step, Violation, check};

/// A nest that can do no more operations than this is not worth its code.
const TRIVIAL_WORK: i64 = 400;
/// Nor are threads, up to this.
const SINGLE_THREAD_WORK: i64 = 10_000;

pub struct Settings {
    pub goal: Goal,
    pub signed_overflow_wraps: bool,
    pub reassociate: bool,
    pub function: Option<String>,
    pub dump: Option<Stage>,
    /// Whether loops that are sure to stay as they are must be analysed too, for the report.
    pub explains: bool,
}

/// What became of one loop, or of several that follow one another.
pub struct Region<'a> {
    pub sites: &'a [Site],
    /// If they were refused, the loops inside them follow as regions of their own.
    pub outcome: Result<Analysed, Refusal>,
}

pub struct Analysed {
    pub nest: Nest,
    pub requirements: Requirements,
    pub analysis: Analysis,
    pub solver: Solver,
    pub optimized: Result<Optimized, Unchanged>,
    /// The IR after the stage that the settings name.
    pub dump: String,
}

pub struct Optimized {
    pub steps: Vec<Step>,
    pub program: Program,
}

/// Why a nest that was understood stays as it was written.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Unchanged {
    #[error("it does too little work to gain")]
    Trivial,
    #[error("no step was found that would make it faster")]
    NoGain,
    #[error("the plan was not carried out: {0}")]
    Abandoned(#[from] Violation),
}

impl Region<'_> {
    pub fn span(&self) -> Range<usize> {
        self.sites[0].span.start..self.sites[self.sites.len() - 1].span.end
    }

    pub fn optimized(&self) -> Option<(&Analysed, &Optimized)> {
        self.outcome.as_ref().ok().and_then(|it| Some((it, it.optimized.as_ref().ok()?)))
    }
}

/// The regions of `sites` in source order.
pub fn run<'a>(unit: &Unit, mut sites: &'a [Site], settings: &Settings) -> Vec<Region<'a>> {
    let mut regions = Vec::new();
    while let Some(first) = sites.first() {
        if settings.function.as_ref().is_some_and(|wanted| *wanted != first.function) {
            sites = &sites[1..];
            continue;
        }
        let region = fused(unit, sites, settings).unwrap_or_else(|| region(unit, &sites[..1], settings));
        let inner = if region.outcome.is_err() { run(unit, &first.inner, settings) } else { vec![] };
        sites = &sites[region.sites.len()..];
        regions.extend([region].into_iter().chain(inner));
    }
    regions
}

/// The first few sites as one region, if the plan then fuses the first two. Otherwise one guard for all would only fail more often.
fn fused<'a>(unit: &Unit, sites: &'a [Site], settings: &Settings) -> Option<Region<'a>> {
    let alone = |site: &Site| unit.translate(std::slice::from_ref(site)).ok();
    let joins = |pair: &&[Site]| {
        pair[1].follows_sibling && alone(&pair[0]).zip(alone(&pair[1])).is_some_and(|(a, b)| may_fuse(&a, &b))
    };
    let longest = sites.windows(2).take(3).take_while(joins).count() + 1;
    (2..=longest).rev().map(|count| region(unit, &sites[..count], settings)).find(|region| {
        let fusions = region
            .optimized()
            .map_or(0, |(_, it)| it.steps.iter().filter(|step| matches!(step, Step::Fuse(..))).count());
        region.outcome.as_ref().is_ok_and(|it| {
            fusions * region.sites.len() >= it.nest.loops().count() * (region.sites.len() - 1)
        })
    })
}

fn region<'a>(unit: &Unit, sites: &'a [Site], settings: &Settings) -> Region<'a> {
    Region { sites, outcome: analyse(unit, sites, settings) }
}

fn analyse(unit: &Unit, sites: &[Site], settings: &Settings) -> Result<Analysed, Refusal> {
    let (solver, mut dump) = (Solver::new(), String::new());
    let mut show = |stage, text: &dyn Fn() -> String| {
        if settings.dump == Some(stage) {
            let _ = writeln!(dump, "{}", text());
        }
    };
    let mut nest = Nest {
        signed_overflow_wraps: settings.signed_overflow_wraps,
        reassociate: settings.reassociate,
        ..unit.translate(sites)?
    };
    show(Stage::Frontend, &|| nest.to_string());
    simplify(&mut nest)?;
    if !settings.explains && is_one_recurrence(&nest) {
        return Err(Reason::NotAnalysed.at(sites[0].at()));
    }
    let (nest, requirements) = normalize(nest, &solver)?;
    show(Stage::Normalize, &|| nest.to_string());
    solver.renew();
    let analysis =
        analyze(&nest, &solver).map_err(|error| Reason::Solver(error.to_string()).at(sites[0].at()))?;
    show(Stage::Dependence, &|| analysis.show(&nest));

    let optimized = (|| {
        let work = Work::of(analysis.statements.values(), &nest).as_constant().unwrap_or(i64::MAX);
        if work <= TRIVIAL_WORK {
            return Err(Unchanged::Trivial);
        }
        solver.renew();
        // The user's own threads already have the cores.
        let goal = Goal {
            threads: settings.goal.threads && !sites[0].in_openmp && work > SINGLE_THREAD_WORK,
            ..settings.goal.clone()
        };
        let plan = plan(&nest, &analysis, &goal, &solver).ok_or(Unchanged::NoGain)?;
        show(Stage::Plan, &|| plan.steps.iter().map(|step| format!("{step}\n")).collect());
        show(Stage::Transform, &|| plan.schedule.show(&nest, &analysis.statements));
        solver.renew();
        check(&plan.schedule, None, &analysis, &solver)?;
        solver.renew();
        let program = lower(&nest, &analysis, &plan.schedule, &solver).map_err(Violation::from)?;
        show(Stage::Lower, &|| program.to_string());
        Ok(Optimized { steps: plan.steps, program })
    })();
    Ok(Analysed { nest, requirements, analysis, solver, optimized, dump })
}

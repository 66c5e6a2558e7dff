//! The flow for one nest: normalize, analyse, plan, check, lower.

use frontend_c::{Site, Unit};
use ir::{Capabilities, Nest, Reason, Refusal, Shape};
use machine::Target;
use opt::dependence::{Analysis, analyze};
use opt::normalize::{Requirements, count_up_to_exit, normalize, simplify};
use opt::polyhedra::Solver;
use opt::transform::Step;
use planner::{Goal, require_no_host};

use crate::planning::{Optimized, Screening, Unchanged, goal_for};
use crate::steer::Names;
use crate::{Dump, Settings, Stage};

/// Who gives a nest's steps.
#[derive(Clone, Copy)]
pub enum Chooser<'a> {
    Planner,
    TuningFile(&'a [Step]),
    User(&'a [Step]),
}

pub struct Analysed {
    pub nest: Nest,
    pub requirements: Requirements,
    pub analysis: Analysis,
    pub solver: Solver,
    pub goal: Goal,
    pub optimized: Result<Optimized, Unchanged>,
    /// The IR after the stage that the settings name.
    pub dump: String,
}

/// A loop that is refused whole may still be run up to its way out.
pub fn analyse(
    unit: &Unit,
    sites: &[Site],
    settings: &Settings,
    chooser: Chooser,
) -> Result<Analysed, Refusal> {
    if let Some(obstacle) = &settings.obstacle {
        return Err(obstacle.clone().at(sites[0].at()));
    }
    analyse_as(unit, sites, settings, chooser).or_else(|refusal| {
        let may_search = sites.len() == 1 && settings.reads_ahead() && chooser.shape() != Shape::Kept;
        let under_way = unit.under_way(&sites[0]).filter(|_| may_search);
        under_way.and_then(|site| analyse_as(unit, &[site], settings, chooser).ok()).ok_or(refusal)
    })
}

fn analyse_as(
    unit: &Unit,
    sites: &[Site],
    settings: &Settings,
    chooser: Chooser,
) -> Result<Analysed, Refusal> {
    let (solver, mut dump) = (Solver::with(settings.budget), Dump::new(settings.dump));
    let mut nest = Nest {
        semantics: settings.semantics,
        capabilities: Capabilities {
            host_vectorizes: settings.host_vectorizes,
            ..settings.goal.target.capabilities(&settings.goal.cpu)
        },
        shape: chooser.shape(),
        ..unit.translate(sites)?
    };
    settings.directives.make_promises(&mut nest);
    dump.after(Stage::Frontend, || nest.to_string());
    if sites[0].is_under_way {
        count_up_to_exit(&mut nest, sites[0].at(), unit.header_kind(&sites[0]))?;
    }
    simplify(&mut nest)?;
    if settings.goal.target == Target::Vmips {
        require_no_host(&nest).map_err(|reason| reason.at(sites[0].at()))?;
    }
    let screening = Screening::of(&nest, &|| unit.is_aside(&sites[0]));
    if !settings.explains && matches!(chooser, Chooser::Planner) && screening.is_hopeless() {
        return Err(Reason::NotAnalysed.at(sites[0].at()));
    }
    let (nest, requirements) = normalize(nest, &solver)?;
    dump.after(Stage::Normalize, || nest.to_string());
    solver.renew();
    let analysis =
        analyze(&nest, &solver).map_err(|error| Reason::Solver(error.to_string()).at(sites[0].at()))?;
    dump.after(Stage::Dependence, || analysis.show(&nest));

    let goal = goal_for(&nest, &analysis, &settings.goal, sites[0].in_openmp);
    let optimized = Err(Unchanged::Off);
    let mut it = Analysed { nest, requirements, analysis, solver, goal, optimized, dump: String::new() };
    it.optimized = match chooser {
        Chooser::Planner => it.optimize(screening, settings.emits, &mut dump),
        Chooser::TuningFile(steps) => it.follow(steps, &mut dump),
        Chooser::User(_) => Err(Unchanged::Off),
    };
    // With these in front, the steps give the same code when the user gives them back.
    if let Ok(Optimized { steps, .. }) = &mut it.optimized {
        steps.retain(|step| !step.is_preamble());
        let is_plain = Names::new(unit, sites, &[]).agree_on(steps, &it.nest, &it.analysis.statements);
        let hints = settings.directives.hints(&sites[0]).iter().cloned();
        steps.splice(0..0, (!is_plain).then_some(Step::Normalize).into_iter().chain(hints));
    }
    Ok(Analysed { dump: dump.text, ..it })
}

impl Chooser<'_> {
    fn shape(self) -> Shape {
        match self {
            Self::User(steps) if !steps.contains(&Step::Normalize) => Shape::Kept,
            _ => Shape::Unchanged,
        }
    }
}

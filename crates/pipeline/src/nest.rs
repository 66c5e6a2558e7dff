//! The flow for one nest: normalize, analyse, plan, check, lower.

use frontend::{Frontend, Site};
use ir::{Capabilities, Header, Nest, Reason, Refusal, Shape};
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
    frontend: &dyn Frontend,
    sites: &[Site],
    settings: &Settings,
    chooser: Chooser,
) -> Result<Analysed, Refusal> {
    if let Some(obstacle) = &settings.obstacle {
        return Err(obstacle.clone().at(sites[0].at()));
    }
    analyse_as(frontend, sites, None, settings, chooser).or_else(|refusal| {
        let may_search = sites.len() == 1 && settings.reads_ahead() && chooser.shape() != Shape::Kept;
        let under_way = frontend.under_way(&sites[0]).filter(|_| may_search);
        under_way
            .and_then(|(site, header)| analyse_as(frontend, &[site], Some(header), settings, chooser).ok())
            .ok_or(refusal)
    })
}

/// `under_way` says what kind of loop it is, if it is to be run up to its way out.
fn analyse_as(
    frontend: &dyn Frontend,
    sites: &[Site],
    under_way: Option<Header>,
    settings: &Settings,
    chooser: Chooser,
) -> Result<Analysed, Refusal> {
    let (solver, mut dump, at) = (Solver::with(settings.budget), Dump::new(settings.dump), sites[0].at());
    let mut nest = translate(frontend, sites, settings, chooser)?;
    dump.after(Stage::Frontend, || nest.to_string());

    under_way.map_or(Ok(()), |header| count_up_to_exit(&mut nest, at, header))?;
    simplify(&mut nest)?;
    if settings.goal.target == Target::Vmips {
        require_no_host(&nest).map_err(|reason| reason.at(at))?;
    }
    let screening = Screening::of(&nest, &|| frontend.is_cold(&sites[0]));
    if !settings.explains && matches!(chooser, Chooser::Planner) && screening.is_hopeless() {
        return Err(Reason::NotAnalysed.at(at));
    }
    let (nest, requirements) = normalize(nest, &solver)?;
    dump.after(Stage::Normalize, || nest.to_string());

    solver.renew();
    let analysis = analyze(&nest, &solver).map_err(|error| Reason::Solver(error.to_string()).at(at))?;
    dump.after(Stage::Dependence, || analysis.show(&nest));

    let (goal, optimized) =
        (goal_for(&nest, &analysis, &settings.goal, sites[0].in_openmp), Err(Unchanged::Off));
    let mut analysed =
        Analysed { nest, requirements, analysis, solver, goal, optimized, dump: String::new() };
    analysed.optimized = match chooser {
        Chooser::Planner => analysed.optimize(screening, settings.emits, &mut dump),
        Chooser::TuningFile(steps) => analysed.follow(steps, &mut dump),
        Chooser::User(_) => Err(Unchanged::Off),
    };
    add_preamble(&mut analysed, frontend, sites, settings);
    Ok(Analysed { dump: dump.text, ..analysed })
}

fn translate(
    frontend: &dyn Frontend,
    sites: &[Site],
    settings: &Settings,
    chooser: Chooser,
) -> Result<Nest, Refusal> {
    let Settings { goal, semantics, host_vectorizes, .. } = settings;
    let capabilities =
        Capabilities { host_vectorizes: *host_vectorizes, ..goal.target.capabilities(&goal.cpu) };
    let mut nest =
        Nest { semantics: *semantics, capabilities, shape: chooser.shape(), ..frontend.translate(sites)? };
    settings.directives.make_promises(&mut nest);
    Ok(nest)
}

/// With these in front, the steps give the same code when the user gives them back.
fn add_preamble(analysed: &mut Analysed, frontend: &dyn Frontend, sites: &[Site], settings: &Settings) {
    let Analysed { optimized: Ok(Optimized { steps, .. }), nest, analysis, .. } = analysed else { return };
    steps.retain(|step| !step.is_preamble());
    let is_plain = Names::new(frontend, sites, &[]).agree_on(steps, nest, &analysis.statements);
    let hints = settings.directives.hints(&sites[0]).iter().cloned();
    steps.splice(0..0, (!is_plain).then_some(Step::Normalize).into_iter().chain(hints));
}

impl Chooser<'_> {
    fn shape(self) -> Shape {
        match self {
            Self::User(steps) if !steps.contains(&Step::Normalize) => Shape::Kept,
            _ => Shape::Unchanged,
        }
    }
}

//! The flow for one nest: normalize, analyse, plan, check, lower.

use frontend_c::{Site, Unit};
use ir::{Capabilities, Nest, Reason, Refusal, Shape, Work};
use machine::Target;
use opt::dependence::{Analysis, analyze};
use opt::lower::{Program, lower, may_refuse};
use opt::normalize::{Requirements, normalize, simplify};
use opt::polyhedra::Solver;
use opt::transform::{Context, Schedule, Step, Violation, check};
use planner::{Goal, Plan, is_one_light_loop, is_one_recurrence, plan, require_no_host};

use super::Settings;
use crate::steer::Names;
use crate::tune::{Misfit, replay};
use crate::{Dump, Stage};

/// A nest that can do no more operations than this is not worth its code.
const TRIVIAL_WORK: i64 = 400;
/// Nor are threads, up to this.
const SINGLE_THREAD_WORK: i64 = 10_000;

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

pub struct Optimized {
    pub steps: Vec<Step>,
    /// None if only a report is wanted, and lowering would have added nothing to it.
    pub program: Option<Program>,
}

/// Why a nest that was understood stays as it was written.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Unchanged {
    #[error("it does too little work to gain")]
    Trivial,
    #[error("it is light, and stands in one of many branches or beside the reading of input")]
    Cold,
    #[error("no step was found that would make it faster")]
    NoGain,
    #[error("the plan was not carried out: {0}")]
    Abandoned(#[from] Violation),
    #[error("its steps are `off`")]
    Off,
    #[error(transparent)]
    Misfit(#[from] Misfit),
    #[error("this nest can have no threads")]
    NoThreads,
    #[error("its heaviest statements are in no loop that a grid of threads could share")]
    NoGrid,
    #[error(transparent)]
    Unmapped(Reason),
}

impl Optimized {
    /// The steps of the planner or of a tuning file, without those that only a user needs in front of them.
    pub fn moves(&self) -> &[Step] {
        &self.steps[self.steps.partition_point(Step::is_preamble)..]
    }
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
    simplify(&mut nest)?;
    if settings.goal.target == Target::Vmips {
        require_no_host(&nest).map_err(|reason| reason.at(sites[0].at()))?;
    }
    let is_cold = settings.host_vectorizes && is_one_light_loop(&nest) && unit.is_aside(&sites[0]);
    if !settings.explains && matches!(chooser, Chooser::Planner) && (is_cold || is_one_recurrence(&nest)) {
        return Err(Reason::NotAnalysed.at(sites[0].at()));
    }
    let (nest, requirements) = normalize(nest, &solver)?;
    dump.after(Stage::Normalize, || nest.to_string());
    solver.renew();
    let analysis =
        analyze(&nest, &solver).map_err(|error| Reason::Solver(error.to_string()).at(sites[0].at()))?;
    dump.after(Stage::Dependence, || analysis.show(&nest));

    let work = Work::of(analysis.statements.values(), &nest).as_constant().unwrap_or(i64::MAX);
    // The user's own threads already have the cores.
    let goal = Goal {
        threads: settings.goal.threads
            && nest.exit.is_none()
            && (settings.goal.target.is_gpu() || !sites[0].in_openmp && work > SINGLE_THREAD_WORK),
        ..settings.goal.clone()
    };
    let optimized = Err(Unchanged::Off);
    let mut it = Analysed { nest, requirements, analysis, solver, goal, optimized, dump: String::new() };
    it.optimized = match chooser {
        Chooser::Planner if is_cold => Err(Unchanged::Cold),
        Chooser::Planner => it.plan().and_then(|plan| it.carry_out(plan, settings.emits, &mut dump)),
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

impl Analysed {
    pub fn plan(&self) -> Result<Plan, Unchanged> {
        let work = Work::of(self.analysis.statements.values(), &self.nest).as_constant();
        if work.is_some_and(|work| work <= TRIVIAL_WORK) && self.goal.target.is_built_by_host() {
            return Err(Unchanged::Trivial);
        }
        self.solver.renew();
        plan(&self.nest, &self.analysis, &self.goal, &self.solver).ok_or(Unchanged::NoGain)
    }

    /// What steps that are not the planner's make of the nest.
    pub fn follow(&self, steps: &[Step], dump: &mut Dump) -> Result<Optimized, Unchanged> {
        if steps.is_empty() {
            return Err(Unchanged::Off);
        }
        self.solver.renew();
        let optimized = self.carry_out(replay(steps, self.context())?, true, dump)?;
        if optimized.program.iter().any(Program::uses_threads) && !self.obeys_parallel() {
            return Err(Unchanged::NoThreads);
        }
        Ok(optimized)
    }

    /// The vector machine has no threads, but runs an innermost loop that is marked for them in vectors.
    fn obeys_parallel(&self) -> bool {
        self.goal.threads || self.nest.capabilities.long_vectors
    }

    /// The loop tree of the nest as it stands.
    pub fn without_steps(&self) -> Option<Program> {
        let Self { nest, analysis, solver, .. } = self;
        solver.renew();
        lower(nest, analysis, &Schedule::original(nest, &analysis.statements), solver).ok()
    }

    pub fn context(&self) -> Context<'_> {
        Context { nest: &self.nest, statements: &self.analysis.statements, solver: &self.solver }
    }

    fn carry_out(&self, plan: Plan, emits: bool, dump: &mut Dump) -> Result<Optimized, Unchanged> {
        let Self { nest, analysis, solver, .. } = self;
        dump.after(Stage::Plan, || plan.steps.iter().map(|step| format!("{step}\n")).collect());
        dump.after(Stage::Transform, || plan.schedule.show(nest, &analysis.statements));
        solver.renew();
        check(&plan.schedule, None, nest, analysis, solver)?;
        if !emits && dump.stage != Some(Stage::Lower) && !may_refuse(nest, &plan.schedule) {
            return Ok(Optimized { steps: plan.steps, program: None });
        }
        solver.renew();
        let program = lower(nest, analysis, &plan.schedule, solver).map_err(Violation::from)?;
        dump.after(Stage::Lower, || program.to_string());
        Ok(Optimized { steps: plan.steps, program: Some(program) })
    }
}

//! The second half of the flow for one nest: plan, check, lower.

use ir::{Nest, Reason, Work};
use machine::costs::{SINGLE_THREAD_WORK, TRIVIAL_WORK};
use opt::dependence::Analysis;
use opt::lower::{Program, lower, may_refuse};
use opt::transform::{Context, Schedule, Step, Violation, check};
use planner::{Goal, Plan, Search, is_one_light_loop, is_one_recurrence, search};

use crate::tune::{Misfit, replay};
use crate::{Analysed, Dump, Stage};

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
    pub fn without_preamble(&self) -> &[Step] {
        &self.steps[self.steps.partition_point(Step::is_preamble)..]
    }
}

/// What can be told of a nest before the solver sees it.
#[derive(Clone, Copy)]
pub struct Screening {
    is_cold: bool,
    is_recurrence: bool,
}

impl Screening {
    /// `is_aside` tells whether the code around the nest suggests that it runs seldom.
    pub fn of(nest: &Nest, is_aside: &dyn Fn() -> bool) -> Self {
        let is_cold = nest.capabilities.host_vectorizes && is_one_light_loop(nest) && is_aside();
        Self { is_cold, is_recurrence: is_one_recurrence(nest) }
    }

    pub fn is_hopeless(self) -> bool {
        self.is_cold || self.is_recurrence
    }
}

/// The file's goal, without threads where this nest can have none. `in_openmp` says that the user's own have the cores.
pub fn goal_for(nest: &Nest, analysis: &Analysis, goal: &Goal, in_openmp: bool) -> Goal {
    let work = Work::of(analysis.statements.values(), nest).as_constant().unwrap_or(i64::MAX);
    let threads = goal.threads
        && nest.exit.is_none()
        && (goal.target.is_gpu() || !in_openmp && work > SINGLE_THREAD_WORK);
    Goal { threads, ..goal.clone() }
}

impl Analysed {
    /// What the planner makes of the nest.
    pub(crate) fn optimize(
        &self,
        screening: Screening,
        emits: bool,
        dump: &mut Dump,
    ) -> Result<Optimized, Unchanged> {
        if screening.is_cold {
            return Err(Unchanged::Cold);
        }
        self.carry_out(self.plan()?, emits, dump)
    }

    pub fn plan(&self) -> Result<Plan, Unchanged> {
        let work = Work::of(self.analysis.statements.values(), &self.nest).as_constant();
        if work.is_some_and(|work| work <= TRIVIAL_WORK) && self.goal.target.is_built_by_host() {
            return Err(Unchanged::Trivial);
        }
        self.search().plan.clone().ok_or(Unchanged::NoGain)
    }

    /// The planner's candidates and reasons.
    pub fn search(&self) -> &Search {
        self.search.get_or_init(|| {
            self.solver.renew();
            search(&self.nest, &self.analysis, &self.goal, &self.solver)
        })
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
        if !emits
            && !matches!(dump.stage, Some(Stage::Lower | Stage::Vector))
            && !may_refuse(nest, &plan.schedule)
        {
            return Ok(Optimized { steps: plan.steps, program: None });
        }
        solver.renew();
        let program = lower(nest, analysis, &plan.schedule, solver).map_err(Violation::from)?;
        dump.after(Stage::Lower, || program.to_string());
        Ok(Optimized { steps: plan.steps, program: Some(program) })
    }
}

//! The second half of the flow for one nest: plan, check, lower.

use std::cell::OnceCell;

use frontend::Frequency;
use ir::{Nest, Reason, Work};
use machine::costs::{SINGLE_THREAD_WORK, TRIVIAL_WORK};
use machine::{Cpu, Target};
use opt::dependence::Analysis;
use opt::lower::{Program, lower};
use opt::transform::{Context, Schedule, Step, Violation, check, excess};
use planner::{Gain, Goal, Plan, Search, gain, search};

use crate::{Analysed, Stage};

pub struct Optimized {
    pub steps: Vec<Step>,
    pub cpu: Cpu,
    pub program: Program,
    /// For the allowance. Finding it out takes a run of the vectorizer.
    pub(crate) size: OnceCell<usize>,
}

/// Why a nest that was understood stays as it was written.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Unchanged {
    #[error("it does too little work to gain")]
    Trivial,
    #[error(
        "it is too seldom run to repay its code: a light loop in one of many branches, or one pass that the program makes once"
    )]
    Cold,
    #[error(
        "deeper or earlier nests have taken all the code that this file may get; steps or a tuning file overrule that"
    )]
    AllowanceSpent,
    #[error("no step was found that would make it faster")]
    NoGain,
    #[error("the plan was not carried out: {0}")]
    Abandoned(#[from] Violation),
    #[error("its steps are `off`")]
    Off,
    /// A step cannot be taken, for this cause.
    #[error("{step}: {cause}")]
    Misfit { step: String, cause: String },
    #[error("this nest can have no threads")]
    NoThreads,
    #[error("its heaviest statements are in no loop that a grid of threads could share")]
    NoGrid,
    #[error(transparent)]
    Unmapped(Reason),
}

impl Optimized {
    pub(crate) fn new(steps: Vec<Step>, goal: &Goal, program: Program) -> Self {
        Self { steps, cpu: goal.cpu.clone(), program, size: OnceCell::new() }
    }

    /// The steps of the planner or of a tuning file, without those that only a user needs in front of them.
    pub fn without_preamble(&self) -> &[Step] {
        &self.steps[self.steps.partition_point(Step::is_preamble)..]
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

    /// Applies the steps of a tuning file, or the tuner's own, without asking whether they are legal.
    pub fn replay(&self, steps: &[Step]) -> Result<Plan, Unchanged> {
        self.solver.renew();
        let mut schedule = Schedule::original(&self.nest, &self.analysis.statements);
        for (taken, step) in steps.iter().enumerate() {
            let misfit = |cause| Unchanged::Misfit { step: step.to_string(), cause };
            schedule.apply(step, self.context()).map_err(|error| misfit(error.to_string()))?;
            excess(&schedule, taken + 1, self.context()).map_or(Ok(()), |excess| Err(misfit(excess)))?;
        }
        Ok(Plan { schedule, steps: steps.to_vec() })
    }

    /// What steps that are not the planner's make of the nest.
    pub fn follow(&self, steps: &[Step]) -> Result<Optimized, Unchanged> {
        if steps.is_empty() {
            return Err(Unchanged::Off);
        }
        let optimized = self.carry_out(self.replay(steps)?, &self.goal)?;
        // The vector machine has no threads, but runs an innermost loop that is marked for them in vectors.
        let obeys_parallel = self.goal.threads || self.nest.capabilities.long_vectors;
        if optimized.program.uses_threads() && !obeys_parallel {
            return Err(Unchanged::NoThreads);
        }
        Ok(optimized)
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

    /// Tells the program what its guard weighs against the work.
    pub(crate) fn note_gain(&self, program: &mut Program, schedule: &Schedule, goal: &Goal) {
        if goal.target == Target::Cpu {
            // Whoever gives one thread steps in which the model sees no gain knows better.
            let Gain { saving, speedup, cycles } =
                gain(schedule, &self.nest, &self.analysis, goal, &self.solver);
            program.saving = saving.or(program.uses_threads().then_some(0.0));
            program.speedup = speedup;
            program.cycles = Some(cycles);
            program.runs_once = matches!(self.frequency, Frequency::Once | Frequency::Setup);
        }
    }

    /// Checks a plan, and lowers it.
    pub(crate) fn carry_out(&self, plan: Plan, goal: &Goal) -> Result<Optimized, Unchanged> {
        let Self { nest, analysis, solver, dump, .. } = self;
        dump.after(Stage::Plan, || plan.steps.iter().map(|step| format!("{step}\n")).collect());
        dump.after(Stage::Transform, || plan.schedule.show(nest, &analysis.statements));
        solver.renew();
        check(&plan.schedule, None, nest, analysis, solver)?;
        solver.renew();
        let mut program = lower(nest, analysis, &plan.schedule, solver).map_err(Violation::from)?;
        self.note_gain(&mut program, &plan.schedule, goal);
        dump.after(Stage::Lower, || program.to_string());
        Ok(Optimized::new(plan.steps, goal, program))
    }
}

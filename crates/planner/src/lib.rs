//! Chooses the steps for a nest, from the outermost loop inward.
//!
//! At each loop the `strategies` propose candidates, the `cost` model ranks them, and the `search` keeps the cheapest
//! that the checker accepts. So a mistake here costs speed, and never a result.

mod cost;
mod declined;
mod host;
mod queries;
mod screen;
mod search;
mod steps;
mod strategies;
mod stride;

use ir::Nest;
use machine::{Cpu, Target};
use opt::dependence::Analysis;
use opt::polyhedra::Solver;
use opt::transform::{Schedule, Step};

pub use cost::{Cost, Model, Scope};
pub use declined::{Declined, Denial, Resource};
pub use screen::{is_one_light_loop, is_one_pass, is_one_recurrence, may_fuse, require_no_host};

/// What the plan is for.
#[derive(Debug, Clone)]
pub struct Goal {
    pub target: Target,
    pub cpu: Cpu,
    pub threads: bool,
    /// Whether any gain over scalar code will do.
    pub is_eager: bool,
}

#[derive(Clone)]
pub struct Plan {
    pub schedule: Schedule,
    pub steps: Vec<Step>,
}

/// One way to run the whole nest.
#[derive(Debug, Clone)]
pub struct Candidate {
    /// The one that was applied to an outermost loop. Others have planned the loops inside.
    pub strategy: &'static str,
    pub steps: Vec<Step>,
    pub cost: Cost,
}

/// What the planner found, and why.
pub struct Search {
    /// None if the nest is best left as written.
    pub plan: Option<Plan>,
    /// Of the best candidate that is not the nest as written.
    pub cost: Cost,
    /// The nest as written comes first. Those that lost have not all been checked.
    pub candidates: Vec<Candidate>,
    /// What their costs take each unknown size to be, if there is one.
    pub nominal_size: Option<i64>,
    pub denials: Vec<Denial>,
}

/// Once the solver's budget is spent, the remaining loops stay as they are.
pub fn search(nest: &Nest, analysis: &Analysis, goal: &Goal, solver: &Solver) -> Search {
    Planner::new(nest, analysis, goal, solver).run()
}

/// What a schedule gains on one thread.
pub struct Gain {
    /// The cycles saved for each operation of a small nest. That is in the cache, where only its arithmetic counts.
    /// None if the model sees no gain at any size.
    pub saving: Option<f64>,
    /// At the nominal sizes.
    pub speedup: f64,
    /// What each operation then takes.
    pub cycles: f64,
}

pub fn gain(schedule: &Schedule, nest: &Nest, analysis: &Analysis, goal: &Goal, solver: &Solver) -> Gain {
    let planner = Planner::new(nest, analysis, goal, solver);
    let (written, alone) = (planner.cost_as_written(), planner.cost_alone(schedule));
    let work = planner.model.work(schedule);
    let saved = (written.arithmetic - alone.arithmetic).max(0.0) / work;
    let speedup = written.cycles() / alone.cycles();
    Gain { saving: (saved > 0.0 || speedup > 1.0).then_some(saved), speedup, cycles: alone.cycles() / work }
}

struct Planner<'a> {
    nest: &'a Nest,
    analysis: &'a Analysis,
    goal: &'a Goal,
    solver: &'a Solver,
    model: Model<'a>,
    /// The candidate that is being built, and the steps that led to it.
    schedule: Schedule,
    steps: Vec<Step>,
    progress: search::Progress,
}

impl<'a> Planner<'a> {
    fn new(nest: &'a Nest, analysis: &'a Analysis, goal: &'a Goal, solver: &'a Solver) -> Self {
        Self {
            nest,
            analysis,
            goal,
            solver,
            model: Model::new(nest, analysis, goal.target, goal.cpu.clone(), goal.threads),
            schedule: Schedule::original(nest, &analysis.statements),
            steps: vec![],
            progress: search::Progress::default(),
        }
    }
}

//! Chooses the steps for a nest, from the outermost loop inward.
//!
//! Each strategy recognises a shape from accesses and dependences, tries its steps, and is rolled
//! back if the checker objects. So a mistake here costs speed, and never a result.

mod band;
mod chains;
mod contraction;
mod diagonals;
mod fusion;
mod grid;
mod grid_cost;
mod innermost;
mod interval;
mod irregular;
mod one_pass;
mod outer;
mod panels;
mod permutable;
mod pieces;
mod queries;
mod screen;
mod separate;
mod solver;
mod stride;
mod terms;
mod trailing;
mod vmips;
mod wavefront;

use ir::{Affine, Nest, StatementId, VarId};
use isl;
use machine::Cpu;
use machine::Target;
use opt::dependence::Analysis;
use opt::polyhedra::Solver;
use opt::transform::{
    Cell, Context, LoopId, LoopName, Schedule, Step, StepError, Sum, Tree, check, leaves, storage,
};

pub use queries::SHORT;
pub use screen::{is_one_light_loop, is_one_recurrence, may_fuse};
pub use vmips::require_no_host;

const LONGEST_CHAIN: usize = 4;

/// What the plan is for.
#[derive(Debug, Clone)]
pub struct Goal {
    pub target: Target,
    pub cpu: Cpu,
    pub threads: bool,
}

pub struct Plan {
    pub schedule: Schedule,
    pub steps: Vec<Step>,
}

/// None if nothing would run faster. Once the solver's budget is spent, the remaining loops stay as they are.
pub fn plan(nest: &Nest, analysis: &Analysis, goal: &Goal, solver: &Solver) -> Option<Plan> {
    ensure(goal.threads || !goal.target.is_gpu()).ok()?;
    let schedule = Schedule::original(nest, &analysis.statements);
    let mut planner = Planner { nest, analysis, goal, solver, schedule, steps: vec![] };
    let outermost = planner.children(None).into_iter().filter(|_| goal.target.is_gpu());
    let hot: Vec<_> = outermost.flat_map(|id| planner.hot_leaves(id)).collect();
    planner.plan_inside(None);
    ensure(planner.uses_device_well(&hot)).ok()?;
    let Planner { schedule, steps, .. } = planner;
    let gains = |step: &Step| {
        !matches!(step, Step::Distribute(..) | Step::Split(..) | Step::Peel(..) | Step::Shift { .. })
    };
    steps.iter().any(gains).then_some(Plan { schedule, steps })
}

struct Planner<'a> {
    nest: &'a Nest,
    analysis: &'a Analysis,
    goal: &'a Goal,
    solver: &'a Solver,
    schedule: Schedule,
    steps: Vec<Step>,
}

/// A strategy does not apply.
struct Declined;

type Outcome<T = ()> = Result<T, Declined>;

impl From<StepError> for Declined {
    fn from(_: StepError) -> Self {
        Self
    }
}

impl From<isl::Error> for Declined {
    fn from(_: isl::Error) -> Self {
        Self
    }
}

fn ensure(holds: bool) -> Outcome {
    if holds { Ok(()) } else { Err(Declined) }
}

impl Planner<'_> {
    fn plan_inside(&mut self, parent: Option<LoopId>) {
        if self.goal.target == Target::Vmips {
            return self.children(parent).into_iter().for_each(|id| self.plan_vectors(id));
        }
        self.fuse_inside(parent);
        let mut pending = self.children(parent);
        if self.goal.target.is_gpu() {
            return pending.into_iter().for_each(|id| self.plan_grids(id));
        }
        while !pending.is_empty() {
            let is_chain = |&count: &usize| {
                let stages = &pending[..count];
                self.attempt_across(stages[0], stages[count - 1], |this| this.plan_chain(stages)).is_ok()
            };
            if let Some(count) = (2..=pending.len().min(LONGEST_CHAIN)).rev().find(is_chain) {
                pending.drain(..count);
                continue;
            }
            let id = pending.remove(0);
            let Some(partner) = pending.iter().position(|&later| self.joins_in_one_pass(id, later)) else {
                self.plan_loop(id);
                continue;
            };
            pending.remove(partner);
        }
    }

    fn plan_loops(&mut self, loops: Vec<LoopId>) {
        loops.into_iter().for_each(|id| self.plan_loop(id));
    }

    /// Takes the first strategy that applies. They go from the greatest gain to the most general.
    fn plan_loop(&mut self, id: LoopId) {
        if self.goal.target == Target::Vmips {
            return self.plan_vectors(id);
        }
        if self.goal.target.is_gpu() {
            return self.plan_grids(id);
        }
        let strategies: [fn(&mut Self, LoopId) -> Outcome; 14] = [
            Self::plan_irregular,
            Self::plan_innermost,
            Self::plan_terms_apart,
            Self::plan_contraction,
            Self::plan_one_pass,
            Self::plan_components,
            Self::plan_totals_apart,
            Self::plan_around_pivot,
            Self::plan_solves,
            Self::plan_diagonals,
            Self::plan_wavefront,
            Self::plan_trailing_updates,
            Self::plan_band,
            Self::plan_outer,
        ];
        if !strategies.into_iter().any(|strategy| self.attempt(id, |this| strategy(this, id)).is_ok()) {
            let _ = self.thread(id);
            self.plan_inside(Some(id));
        }
    }

    /// Keeps what `change` does to the statements in `id` only if it succeeds and is legal.
    fn attempt<T>(&mut self, id: LoopId, change: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        let statements: Vec<_> = self.leaves(id).iter().map(|leaf| leaf.statement).collect();
        self.attempt_on(&statements, change)
    }

    /// The same for two loops of one body, and all that stands between them.
    fn attempt_across(
        &mut self,
        first: LoopId,
        last: LoopId,
        change: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome {
        let body = self.schedule.inside(self.schedule.parent(first));
        let [from, to] = [first, last].map(|id| body.iter().position(|tree| tree.as_loop() == Some(id)));
        let between = &body[from.ok_or(Declined)?..=to.ok_or(Declined)?];
        let statements: Vec<_> = leaves(between).iter().map(|leaf| leaf.statement).collect();
        self.attempt_on(&statements, change)
    }

    fn attempt_on<T>(
        &mut self,
        statements: &[StatementId],
        change: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<T> {
        let (schedule, steps) = (self.schedule.clone(), self.steps.len());
        let outcome = change(self).and_then(|result| {
            let legal = self.steps.len() == steps
                || self.has_modest_scratch()
                    && check(&self.schedule, Some(statements), self.nest, self.analysis, self.solver).is_ok();
            ensure(legal).map(|()| result)
        });
        if outcome.is_err() {
            self.schedule = schedule;
            self.steps.truncate(steps);
        }
        outcome
    }

    /// No temporary is expanded to more dimensions than the program's own arrays have.
    fn has_modest_scratch(&self) -> bool {
        let statements = &self.analysis.statements;
        let in_memory = statements
            .values()
            .flat_map(|it| it.assign.accesses())
            .filter(|it| self.nest.arrays[it.array].is_memory());
        let rank = in_memory.map(|it| it.subscripts.len()).max().unwrap_or(0);
        let mut storages =
            self.nest.arrays.ids().filter_map(|array| storage(&self.schedule, self.nest, statements, array));
        storages.all(|it| it.cells.iter().filter(|cell| **cell == Cell::Whole).count() <= rank)
    }

    fn apply(&mut self, step: Step) -> Outcome {
        let context = Context { nest: self.nest, statements: &self.analysis.statements, solver: self.solver };
        self.schedule.apply(&step, context)?;
        self.steps.push(step);
        Ok(())
    }

    /// Applies a step that replaces `id`, and gives the loops that take its place.
    fn replace(&mut self, id: LoopId, step: impl FnOnce(LoopName) -> Step) -> Outcome<Vec<LoopId>> {
        let parent = self.schedule.parent(id);
        let before = self.children(parent);
        self.apply(step(self.name(id)))?;
        Ok(self.children(parent).into_iter().filter(|new| !before.contains(new)).collect())
    }

    /// Splits a loop before `size * block + offset`, where `block` is the value of the loop `blocks` around it.
    fn split_by_block(&mut self, id: LoopId, blocks: LoopId, size: i64, offset: i64) -> Outcome<[LoopId; 2]> {
        let at = Sum::new(&(Affine::from(VarId::new(0)) * size + offset), &|_| {
            self.schedule.headers[blocks].name.clone()
        });
        self.replace(id, |name| Step::Split(name, at))?.try_into().map_err(|_| Declined)
    }

    /// Tiles loops of one band, and gives the loops over blocks in the same order.
    fn tile(&mut self, sizes: &[(LoopId, i64)]) -> Outcome<Vec<LoopId>> {
        let top = sizes.iter().map(|&(id, _)| self.schedule.depth(id)).min().ok_or(Declined)?;
        self.apply(match sizes {
            &[(id, size)] => Step::Strip(self.name(id), size),
            _ => Step::Tile(sizes.iter().map(|&(id, size)| (self.name(id), size)).collect()),
        })?;
        Ok(self.schedule.around(sizes[0].0)[top..top + sizes.len()].to_vec())
    }

    /// Brings adjacent loops of one band into the given order.
    fn permute(&mut self, order: &[LoopId]) -> Outcome {
        for (place, &wanted) in order.iter().enumerate() {
            let outermost =
                order[place..].iter().copied().min_by_key(|&id| self.schedule.depth(id)).ok_or(Declined)?;
            if outermost != wanted {
                self.apply(Step::Interchange(self.name(outermost), self.name(wanted)))?;
            }
        }
        Ok(())
    }

    /// Puts a loop on threads, if there are any to spare and it carries no dependence that binds them.
    fn thread(&mut self, id: LoopId) -> Outcome {
        ensure(self.has_threads_for(id) && !self.is_short(id))?;
        ensure(self.analysis.reducibles.iter().any(|it| it.is_ordered()) || !self.carries(id)?)?;
        self.mark(id, Step::Parallel(self.name(id)))
    }

    /// Tells whether one of the loops took the threads.
    fn thread_first(&mut self, loops: &[LoopId]) -> bool {
        loops.iter().any(|&id| self.thread(id).is_ok())
    }

    fn jam_if_legal(&mut self, id: LoopId, rows: usize) {
        let _ = self.attempt(id, |this| this.apply(Step::Jam(this.name(id), rows)));
    }

    /// Applies a step that shares out a loop's iterations. Only the checker knows whether its reductions can follow.
    fn mark(&mut self, id: LoopId, step: Step) -> Outcome {
        if self.analysis.reducibles.is_empty() {
            self.apply(step)
        } else {
            self.attempt(id, |this| this.apply(step))
        }
    }

    fn has_threads_for(&self, id: LoopId) -> bool {
        self.goal.threads
            && !self.schedule.around(id).iter().any(|&outer| self.schedule.headers[outer].marks.parallel)
    }

    fn name(&self, id: LoopId) -> LoopName {
        self.schedule.name_of(id)
    }

    fn children(&self, parent: Option<LoopId>) -> Vec<LoopId> {
        self.schedule.inside(parent).iter().filter_map(Tree::as_loop).collect()
    }
}

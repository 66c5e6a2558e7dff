//! A nest and its schedule after some of the user's steps.

use std::rc::Rc;

use ir::{Nest, gcd};
use isl;
use itertools::Itertools;
use opt::dependence::{Analysis, analyze};
use opt::lower::{Program, lower};
use opt::polyhedra::Solver;
use opt::transform::{
    Clearing, Context, Leaf, LoopId, LoopName, Schedule, Step, StepError, Tree, Violation, check_exactly,
    check_one, excess, expand, leaves, rename, reorder,
};

use super::Names;

#[derive(Clone)]
pub struct Draft<'a> {
    original: (&'a Nest, &'a Analysis),
    /// What renaming and expansion have made of those.
    rewritten: Option<Rc<(Nest, Analysis)>>,
    names: &'a Names<'a>,
    pub solver: &'a Solver,
    clearing: Clearing,
    pub schedule: Schedule,
    pub steps: Vec<Step>,
}

/// Why a step cannot be taken where it stands.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Step(#[from] StepError),
    #[error("{0}")]
    Excess(String),
}

impl<'a> Draft<'a> {
    pub fn new(nest: &'a Nest, analysis: &'a Analysis, names: &'a Names, solver: &'a Solver) -> Self {
        let schedule = names.schedule(nest, &analysis.statements);
        Self {
            original: (nest, analysis),
            rewritten: None,
            names,
            solver,
            clearing: Clearing::Distribute,
            schedule,
            steps: vec![],
        }
    }

    /// For the steps that follow.
    pub fn with(self, clearing: Clearing) -> Self {
        Self { clearing, ..self }
    }

    pub fn nest(&self) -> &Nest {
        self.rewritten.as_ref().map_or(self.original.0, |it| &it.0)
    }

    pub fn analysis(&self) -> &Analysis {
        self.rewritten.as_ref().map_or(self.original.1, |it| &it.1)
    }

    /// The draft after more steps.
    pub fn then<'s>(&self, steps: impl IntoIterator<Item = &'s Step>) -> Result<Self, Fault> {
        let mut next = self.clone();
        for step in steps {
            self.solver.renew();
            next.take(step)?;
        }
        Ok(next)
    }

    /// The same steps, taken on another version of the nest.
    pub fn on(&self, nest: Nest) -> Result<Self, Fault> {
        let analysis = analyze(&nest, self.solver).map_err(StepError::from)?;
        let schedule = self.names.schedule(&nest, &analysis.statements);
        let fresh = Self { rewritten: Some(Rc::new((nest, analysis))), schedule, steps: vec![], ..*self };
        let moves = self.steps.iter().filter(|step| !matches!(step, Step::Rename(_) | Step::Expand(_)));
        Ok(Self { steps: self.steps.clone(), ..fresh.then(moves)? })
    }

    pub fn check(&self) -> Result<(), Violation> {
        self.solver.renew();
        check_exactly(&self.schedule, self.nest(), self.analysis(), self.solver)
    }

    /// Whether the schedule is quickly seen to keep one dependence.
    pub fn check_one(&self, nth: usize) -> Result<(), Violation> {
        self.solver.renew();
        check_one(&self.schedule, nth, self.nest(), self.analysis(), self.solver)
    }

    pub fn lower(&self) -> isl::Result<Program> {
        self.solver.renew();
        lower(self.nest(), self.analysis(), &self.schedule, self.solver)
    }

    fn take(&mut self, step: &Step) -> Result<(), Fault> {
        let (nest, analysis, solver) = (self.nest(), self.analysis(), self.solver);
        let rewritten = match step {
            Step::Rename(name) => rename(name, nest, analysis, solver)?,
            Step::Expand(name) => expand(name, nest, analysis, solver)?,
            // The analysis has known of it from the start.
            Step::Independent(_) => None,
            _ => {
                self.schedule = self.moved(step)?;
                None
            }
        };
        if let Some(nest) = rewritten {
            *self = self.on(nest)?;
        }
        self.steps.push(step.clone());
        excess(&self.schedule, self.steps.len(), self.context()).map_or(Ok(()), |it| Err(Fault::Excess(it)))
    }

    /// The planner spells out all that a step needs. A user need not.
    fn moved(&self, step: &Step) -> Result<Schedule, StepError> {
        let (mut schedule, mut step) = (self.schedule.clone(), step.clone());
        match &mut step {
            Step::Interchange(a, b) => self.nest_perfectly(&mut schedule, [&*a, b])?,
            Step::Tile(sizes) | Step::Partition(sizes) => {
                self.nest_perfectly(&mut schedule, sizes.iter().map(|it| &it.0))?
            }
            Step::Skew { inner, outer, .. }
                if schedule.depth(schedule.find(inner)?) < schedule.depth(schedule.find(outer)?) =>
            {
                self.nest_perfectly(&mut schedule, [&*inner, outer])?;
            }
            Step::Distribute(a, groups) if groups.is_empty() && !self.names.are_numbers() => {
                *groups = self.parts_as_written(schedule.find(a)?);
            }
            _ => {}
        }
        match &mut step {
            _ if self.names.are_numbers() => {}
            Step::Shift { along: a, by: count, .. } | Step::Strip(a, count) => {
                *count *= self.stride(&schedule, a)?
            }
            Step::Tile(sizes) => {
                for (a, size) in sizes {
                    *size *= self.stride(&schedule, a)?;
                }
            }
            _ => {}
        }
        schedule.apply(&step, self.context())?;
        if let Step::Shift { along, .. } = &step {
            reorder(&mut schedule, self.schedule.find(along)?, self.analysis(), self.solver)?;
        }
        Ok(schedule)
    }

    /// Clears the way between the outermost and the innermost of some loops.
    fn nest_perfectly<'n>(
        &self,
        schedule: &mut Schedule,
        names: impl IntoIterator<Item = &'n LoopName>,
    ) -> Result<(), StepError> {
        let mut ids: Vec<_> = names.into_iter().map(|name| schedule.find(name)).try_collect()?;
        ids.sort_by_key(|&id| schedule.depth(id));
        let (outer, inner) = (ids[0], ids[ids.len() - 1]);
        if !ids.iter().all_unique() {
            return Err(StepError::Misplaced("a loop is named twice"));
        }
        if !ids.iter().all(|id| *id == inner || schedule.around(inner).contains(id)) {
            return Err(StepError::Misplaced("the loops must be inside one another"));
        }
        schedule.nest_perfectly(outer, inner, self.clearing, self.context())
    }

    /// A user counts iterations, and a schedule the values of a counter. This is how many of those make one.
    fn stride(&self, schedule: &Schedule, name: &LoopName) -> Result<i64, StepError> {
        let id = schedule.find(name)?;
        let of_leaf = |leaf: &Leaf| {
            let row = &leaf.rows[schedule.depth(id)];
            let mut loops = self.analysis().statements[leaf.statement].loops.iter();
            let own = loops.find(|it| {
                row.vars() == [it.counter].into() && matches!(row.slope(it.counter), Some(1 | -1))
            });
            own.map_or(1, |it| it.step.abs())
        };
        Ok(leaves(schedule.inside(id)).into_iter().map(of_leaf).fold(0, gcd))
    }

    /// The parts of a loop's body, where a temporary of ours stays with all that use it.
    fn parts_as_written(&self, id: LoopId) -> Vec<Vec<String>> {
        let (body, statements) = (self.schedule.inside(id), &self.analysis().statements);
        let last_user = |tree: &Tree| {
            let Tree::Leaf(leaf) = tree else { return None };
            let array = Some(statements[leaf.statement].assign.target.array)
                .filter(|&it| self.nest().arrays[it].made_up)?;
            body.chunks(1).rposition(|part| {
                leaves(part)
                    .iter()
                    .any(|it| statements[it.statement].assign.loads().any(|load| load.array == array))
            })
        };
        let (mut groups, mut start, mut end) = (Vec::new(), 0, 0);
        for (place, tree) in body.iter().enumerate() {
            end = end.max(last_user(tree).unwrap_or(place));
            if end <= place {
                groups.push(leaves(&body[start..=place]).iter().map(|leaf| leaf.name.clone()).collect());
                start = place + 1;
            }
        }
        groups
    }

    fn context(&self) -> Context<'_> {
        Context { nest: self.nest(), statements: &self.analysis().statements, solver: self.solver }
    }
}

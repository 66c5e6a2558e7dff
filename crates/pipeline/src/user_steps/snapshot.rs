//! A nest and its schedule after some of the user's steps.

use std::rc::Rc;

use ir::{Nest, gcd};
use itertools::Itertools;
use opt::dependence::{Analysis, analyze};
use opt::lower::{Program, lower};
use opt::polyhedra::Solver;
use opt::transform::{
    Checker, Context, Leaf, LoopId, LoopName, Mode, Perfecting, Schedule, Step, StepError, Tree, Violation,
    excess, expand, leaves, rename, reorder,
};

use super::Names;

#[derive(Clone)]
pub struct Snapshot<'a> {
    original: (&'a Nest, &'a Analysis),
    /// The nest and its analysis after `rename` or `expand`.
    rewritten: Option<Rc<(Nest, Analysis)>>,
    names: &'a Names<'a>,
    pub solver: &'a Solver,
    perfecting: Perfecting,
    pub schedule: Schedule,
    pub steps: Vec<Step>,
}

impl<'a> Snapshot<'a> {
    pub fn new(nest: &'a Nest, analysis: &'a Analysis, names: &'a Names, solver: &'a Solver) -> Self {
        let schedule = names.schedule(nest, &analysis.statements);
        let (original, perfecting) = ((nest, analysis), Perfecting::Distribute);
        Self { original, rewritten: None, names, solver, perfecting, schedule, steps: vec![] }
    }

    /// Sets how later steps make loops perfectly nested.
    pub fn with(self, perfecting: Perfecting) -> Self {
        Self { perfecting, ..self }
    }

    pub fn nest(&self) -> &Nest {
        self.rewritten.as_deref().map_or(self.original.0, |(nest, _)| nest)
    }

    pub fn analysis(&self) -> &Analysis {
        self.rewritten.as_deref().map_or(self.original.1, |(_, analysis)| analysis)
    }

    /// The snapshot after more steps.
    pub fn then<'s>(&self, steps: impl IntoIterator<Item = &'s Step>) -> Result<Self, StepError> {
        let mut next = self.clone();
        for step in steps {
            self.solver.renew();
            next.take(step)?;
        }
        Ok(next)
    }

    /// The same steps, taken on another version of the nest.
    pub fn on(&self, nest: Nest) -> Result<Self, StepError> {
        let analysis = analyze(&nest, self.solver)?;
        let schedule = self.names.schedule(&nest, &analysis.statements);
        let fresh = Self { rewritten: Some(Rc::new((nest, analysis))), schedule, steps: vec![], ..*self };
        let moves = self.steps.iter().filter(|step| !step.changes_nest());
        Ok(Self { steps: self.steps.clone(), ..fresh.then(moves)? })
    }

    pub fn check(&self) -> Result<(), Violation> {
        self.checker(Mode::Witness).check(None)
    }

    /// Checks one dependence, by the quick and conservative test.
    pub fn check_one(&self, nth: usize) -> Result<(), Violation> {
        let dependence = &self.analysis().dependences[nth];
        self.checker(Mode::Only(dependence)).check(Some(&<[_; 2]>::from(dependence.statements())))
    }

    fn checker<'s>(&'s self, mode: Mode<'s>) -> Checker<'s> {
        self.solver.renew();
        let Self { schedule, solver, .. } = self;
        Checker { schedule, nest: self.nest(), analysis: self.analysis(), solver, mode }
    }

    pub fn lower(&self) -> isl::Result<Program> {
        self.solver.renew();
        lower(self.nest(), self.analysis(), &self.schedule, self.solver)
    }

    fn take(&mut self, step: &Step) -> Result<(), StepError> {
        let (nest, analysis, solver) = (self.nest(), self.analysis(), self.solver);
        let rewritten = match step {
            Step::Rename(name) => rename(name, nest, analysis, solver)?,
            Step::Expand(name) => expand(name, nest, analysis, solver)?,
            // The promise was applied before the analysis.
            Step::Independent(_) => None,
            _ => {
                self.schedule = self.scheduled(step)?;
                None
            }
        };
        if let Some(nest) = rewritten {
            *self = self.on(nest)?;
        }
        self.steps.push(step.clone());
        excess(&self.schedule, self.steps.len(), self.context())
            .map_or(Ok(()), |why| Err(StepError::Excess(why)))
    }

    /// The schedule after a step. The planner lists each step that prepares for another, but for a user those are
    /// implied.
    fn scheduled(&self, step: &Step) -> Result<Schedule, StepError> {
        let (mut schedule, mut step) = (self.schedule.clone(), step.clone());
        match &mut step {
            Step::Interchange(a, b) => self.nest_perfectly(&mut schedule, [&*a, b])?,
            Step::Tile(sizes) | Step::Partition(sizes) => {
                self.nest_perfectly(&mut schedule, sizes.iter().map(|(name, _)| name))?
            }
            Step::Skew { inner, outer, .. }
                if schedule.depth(schedule.find(inner)?) < schedule.depth(schedule.find(outer)?) =>
            {
                self.nest_perfectly(&mut schedule, [&*inner, outer])?;
            }
            Step::Distribute(a, groups) if groups.is_empty() && !self.names.are_canonical() => {
                *groups = self.distribution_groups(schedule.find(a)?);
            }
            _ => {}
        }
        match &mut step {
            _ if self.names.are_canonical() => {}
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

    /// Makes the loops from the outermost to the innermost of `names` a perfect nest.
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
        schedule.nest_perfectly(outer, inner, self.perfecting, self.context())
    }

    /// The step of a loop's counter. Users give sizes and offsets in iterations, and schedules take them in counter
    /// values.
    fn stride(&self, schedule: &Schedule, name: &LoopName) -> Result<i64, StepError> {
        let id = schedule.find(name)?;
        let of_leaf = |leaf: &Leaf| {
            let row = &leaf.rows[schedule.depth(id)];
            let mut loops = self.analysis().statements[leaf.statement].loops.iter();
            let own = loops.find(|each| {
                row.vars() == [each.counter].into() && matches!(row.slope(each.counter), Some(1 | -1))
            });
            own.map_or(1, |each| each.step.abs())
        };
        Ok(leaves(schedule.inside(id)).into_iter().map(of_leaf).fold(0, gcd))
    }

    /// The groups for a bare `distribute`: one for each part of the body, but a temporary that we made stays with its
    /// readers.
    fn distribution_groups(&self, id: LoopId) -> Vec<Vec<String>> {
        let (body, statements) = (self.schedule.inside(id), &self.analysis().statements);
        let last_user = |tree: &Tree| {
            let Tree::Leaf(leaf) = tree else { return None };
            let array = statements[leaf.statement].assign.target.array;
            let reads =
                |leaf: &Leaf| statements[leaf.statement].assign.loads().any(|load| load.array == array);
            let last = body.chunks(1).rposition(|part| leaves(part).into_iter().any(reads));
            last.filter(|_| self.nest().arrays[array].synthetic)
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

//! A list of steps that is being edited, with the schedule that it gives.

use itertools::Itertools;
use opt::transform::{Context, LoopId, Schedule, Step, Which, leaves};

/// The ways to run a loop that one loop of a nest can hand to another.
#[derive(Debug, Clone, Copy)]
pub enum Mark {
    Threads,
    Lanes,
    Jam,
}

impl Mark {
    pub const ALL: [Self; 3] = [Self::Threads, Self::Lanes, Self::Jam];
}

/// Marks add no loops, so a variant has the same [`LoopId`]s with one as without.
#[derive(Clone)]
pub struct Variant<'a> {
    pub steps: Vec<Step>,
    pub schedule: Schedule,
    context: Context<'a>,
}

impl<'a> Variant<'a> {
    /// Leaves out the steps that do not apply, as those on the blocks of a tiling that is gone.
    pub fn new(steps: impl IntoIterator<Item = Step>, context: Context<'a>) -> Self {
        context.solver.renew();
        let schedule = Schedule::original(context.nest, context.statements);
        steps.into_iter().fold(Self { steps: vec![], schedule, context }, |variant, step| {
            variant.then(step).unwrap_or(variant)
        })
    }

    pub fn then(&self, step: Step) -> Option<Self> {
        let mut next = self.clone();
        next.schedule.apply(&step, self.context).ok()?;
        next.steps.push(step);
        Some(next)
    }

    pub fn without(&self, place: usize) -> Self {
        Self::new([&self.steps[..place], &self.steps[place + 1..]].concat(), self.context)
    }

    /// The count of a mark, if the loop has it.
    pub fn count(&self, mark: Mark, id: LoopId) -> Option<usize> {
        let marks = &self.schedule.headers[id].marks;
        match mark {
            Mark::Threads => marks.parallel.then_some(1),
            Mark::Lanes => marks.vectors,
            Mark::Jam => marks.jam,
        }
    }

    pub fn unmarked(&self, mark: Mark, id: LoopId) -> Self {
        let inside = leaves(self.schedule.inside(id));
        let gives_it = |step: &Step| match (mark, step) {
            (Mark::Threads, Step::Parallel(own))
            | (Mark::Lanes, Step::Vectorize(own, _))
            | (Mark::Jam, Step::Jam(own, _)) => {
                own.name == self.schedule.headers[id].name
                    && !matches!(&own.which, Some(Which::Around(name)) if !inside.iter().any(|leaf| leaf.belongs_to(name)))
            }
            _ => false,
        };
        Self::new(self.steps.iter().filter(|step| !gives_it(step)).cloned(), self.context)
    }

    pub fn marked(&self, mark: Mark, id: LoopId, count: usize) -> Option<Self> {
        let name = self.schedule.name_of(id);
        self.unmarked(mark, id).then(match mark {
            Mark::Threads => Step::Parallel(name),
            Mark::Lanes => Step::Vectorize(name, count),
            Mark::Jam => Step::Jam(name, count),
        })
    }

    /// Whether the loop runs over blocks.
    pub fn is_block(&self, id: LoopId) -> bool {
        let depth = self.schedule.depth(id);
        leaves(self.schedule.inside(id)).iter().any(|leaf| !leaf.rows[depth].is_linear())
    }

    /// The loops around each of the statements that are nested deepest in the source.
    pub fn hot_paths(&self) -> Vec<Vec<LoopId>> {
        let placed = self.schedule.placed_leaves().into_iter();
        let deepest = placed.max_set_by_key(|(_, leaf)| self.context.statements[leaf.statement].loops.len());
        deepest.into_iter().map(|(path, _)| path).unique().collect()
    }
}

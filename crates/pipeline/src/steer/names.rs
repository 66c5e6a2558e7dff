//! Names the loops and statements of a canonical nest as the user sees them.

use frontend::{Frontend, Site, SourceStatement};
use ir::{Arena, Nest, Position, Shape, Statement};
use itertools::Itertools;
use opt::transform::{Schedule, Step, leaves};

pub struct Names<'a> {
    frontend: &'a dyn Frontend,
    /// None where the statements go by their places in the canonical nest.
    written: Option<Vec<SourceStatement>>,
}

impl<'a> Names<'a> {
    /// For a list of steps, which may ask for the numbers that the planner uses.
    pub fn new(frontend: &'a dyn Frontend, sites: &[Site], steps: &[Step]) -> Self {
        Self { frontend, written: (!steps.contains(&Step::Normalize)).then(|| frontend.statements(sites)) }
    }

    /// Whether the planner's steps mean the same to a user.
    pub fn agree_on(&self, steps: &[Step], nest: &Nest, statements: &Arena<Statement>) -> bool {
        let numbered = Schedule::original(nest, statements);
        let numbers = leaves(&numbered.body).into_iter().map(|leaf| &leaf.name).collect_vec();
        let needs_numbers = |step: &Step| {
            matches!(step, Step::Distribute(..)) || numbers.iter().any(|it| step.to_string().contains(*it))
        };
        let counts_values =
            |step: &Step| matches!(step, Step::Shift { .. } | Step::Strip(..) | Step::Tile(_));
        nest.shape != Shape::Changed
            && (nest.loops().all(|it| it.step.abs() == 1) || !steps.iter().any(counts_values))
            && nest.exit.is_none()
            && (self.of_statements(nest, statements).iter().eq(numbers.iter().copied())
                || !steps.iter().any(needs_numbers))
    }

    pub fn are_numbers(&self) -> bool {
        self.written.is_none()
    }

    /// The order in which the nest was written.
    pub fn schedule(&self, nest: &Nest, statements: &Arena<Statement>) -> Schedule {
        let (mut schedule, names) =
            (Schedule::original(nest, statements), self.of_statements(nest, statements));
        schedule.change_leaves(None, &mut |leaf| leaf.name.clone_from(&names[leaf.statement.index()]));
        let placed = schedule.placed_leaves().into_iter();
        let loops = placed.flat_map(|(path, leaf)| path.into_iter().zip(&statements[leaf.statement].loops));
        for (id, it) in loops.filter(|(_, it)| it.at != Position::default()).collect_vec() {
            schedule.headers[id].line = Some(self.frontend.line(it.at).number);
        }
        // A temporary was replaced by its value, or two arms of a branch became one statement.
        for (nth, gone) in self.written.iter().flatten().enumerate().filter(|it| !names.contains(&name(it.0)))
        {
            let beside = statements.iter().filter(|(_, it)| it.loops.iter().any(|it| it.at == gone.within));
            let nearest = beside.min_by_key(|(_, it)| it.assign.at.0.abs_diff(gone.span.start as u32));
            schedule.absorbed.extend(nearest.map(|(id, _)| (name(nth), names[id.index()].clone())));
        }
        schedule
    }

    /// Of the statements that stand for the user's `S2`, the first that stores to something of theirs has that name.
    /// The others are `S2.1` and so on.
    fn of_statements(&self, nest: &Nest, statements: &Arena<Statement>) -> Vec<String> {
        let Some(written) = &self.written else {
            return statements.ids().map(|id| name(id.index())).collect();
        };
        // What a condition or a loop's header needs goes with the statement after it.
        let owner = |it: &Statement| {
            written
                .partition_point(|own| own.span.end <= it.assign.at.0 as usize)
                .min(written.len().max(1) - 1)
        };
        let mut names = vec![String::new(); statements.ids().count()];
        for (owner, mut family) in statements.iter().map(|(id, it)| (owner(it), (id, it))).into_group_map() {
            family.sort_by_key(|(_, it)| {
                let is_inside =
                    written.get(owner).is_some_and(|own| own.span.contains(&(it.assign.at.0 as usize)));
                (nest.arrays[it.assign.target.array].made_up, !is_inside)
            });
            for (nth, (id, _)) in family.into_iter().enumerate() {
                names[id.index()] = if nth == 0 { name(owner) } else { format!("{}.{nth}", name(owner)) };
            }
        }
        names
    }
}

fn name(index: usize) -> String {
    format!("S{}", index + 1)
}

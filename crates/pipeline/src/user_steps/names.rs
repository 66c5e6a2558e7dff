//! Names the loops and statements of a canonical nest as the user sees them.

use frontend::{Frontend, Site, SourceStatement};
use ir::{Arena, Nest, Position, Shape, Statement};
use itertools::Itertools;
use opt::transform::{Schedule, Step, leaves};

pub struct Names<'a> {
    frontend: &'a dyn Frontend,
    /// None if the statements are numbered as in the canonical nest, as they are for the planner.
    written: Option<Vec<SourceStatement>>,
}

impl<'a> Names<'a> {
    /// A list that has `normalize` uses the planner's numbers.
    pub fn new(frontend: &'a dyn Frontend, sites: &[Site], steps: &[Step]) -> Self {
        Self { frontend, written: (!steps.contains(&Step::Normalize)).then(|| frontend.statements(sites)) }
    }

    /// Whether the planner's steps mean the same under the user's names, and so need no `normalize` in front.
    pub fn agree_on(&self, steps: &[Step], nest: &Nest, statements: &Arena<Statement>) -> bool {
        let numbered = Schedule::original(nest, statements);
        let numbers = leaves(&numbered.body).into_iter().map(|leaf| &leaf.name).collect_vec();
        let needs_numbers = |step: &Step| {
            matches!(step, Step::Distribute(..))
                || numbers.iter().any(|name| step.to_string().contains(*name))
        };
        let counts_values =
            |step: &Step| matches!(step, Step::Shift { .. } | Step::Strip(..) | Step::Tile(_));
        matches!(nest.shape, Shape::Unchanged | Shape::Frozen)
            && (nest.loops().all(|each| each.step.abs() == 1) || !steps.iter().any(counts_values))
            && nest.exit.is_none()
            && (self.of_statements(nest, statements).iter().eq(numbers.iter().copied())
                || !steps.iter().any(needs_numbers))
    }

    pub fn are_canonical(&self) -> bool {
        self.written.is_none()
    }

    /// The original schedule, under these names.
    pub fn schedule(&self, nest: &Nest, statements: &Arena<Statement>) -> Schedule {
        let (mut schedule, names) =
            (Schedule::original(nest, statements), self.of_statements(nest, statements));
        schedule.change_leaves(None, &mut |leaf| leaf.name.clone_from(&names[leaf.statement.index()]));
        let placed = schedule.placed_leaves().into_iter();
        let loops = placed.flat_map(|(path, leaf)| path.into_iter().zip(&statements[leaf.statement].loops));
        for (id, each) in loops.filter(|(_, each)| each.at != Position::default()).collect_vec() {
            schedule.headers[id].line = Some(self.frontend.line(each.at).number);
        }
        // The name of a statement that normalization removed, by substitution or by merging two arms, goes to the
        // nearest one.
        let written = (0..).map(statement_name).zip(self.written.iter().flatten());
        for (name, gone) in written.filter(|(name, _)| !names.contains(name)) {
            let beside =
                statements.iter().filter(|(_, stmt)| stmt.loops.iter().any(|each| each.at == gone.within));
            let nearest = beside.min_by_key(|(_, stmt)| stmt.assign.at.0.abs_diff(gone.span.start as u32));
            schedule.absorbed.extend(nearest.map(|(id, _)| (name, names[id.index()].clone())));
        }
        schedule
    }

    /// One source statement, `S2`, may have become several. The first that stores to a variable of the user's is
    /// called `S2`, and the others `S2.1` and so on.
    fn of_statements(&self, nest: &Nest, statements: &Arena<Statement>) -> Vec<String> {
        let Some(written) = &self.written else {
            return statements.ids().map(|id| statement_name(id.index())).collect();
        };
        let owner = |stmt: &Statement| statement_at(written, |own| own.span.end, stmt.assign.at);
        let mut names = vec![String::new(); statements.ids().count()];
        for (owner, mut family) in
            statements.iter().map(|(id, stmt)| (owner(stmt), (id, stmt))).into_group_map()
        {
            family.sort_by_key(|(_, stmt)| {
                let is_inside =
                    written.get(owner).is_some_and(|own| own.span.contains(&(stmt.assign.at.0 as usize)));
                (nest.arrays[stmt.assign.target.array].synthetic, !is_inside)
            });
            for (nth, (id, _)) in family.into_iter().enumerate() {
                names[id.index()] =
                    if nth == 0 { statement_name(owner) } else { format!("{}.{nth}", statement_name(owner)) };
            }
        }
        names
    }
}

/// Which of the statements of the source, each with its `end`, a position belongs to. A condition or a loop's header
/// belongs to the statement after it.
pub fn statement_at<T>(statements: &[T], end: impl Fn(&T) -> usize, at: Position) -> usize {
    statements.partition_point(|stmt| end(stmt) <= at.0 as usize).min(statements.len().saturating_sub(1))
}

/// "S1" for the first.
pub fn statement_name(index: usize) -> String {
    format!("S{}", index + 1)
}

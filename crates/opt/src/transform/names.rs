//! Finds the loops and statements that a step names.

use itertools::Itertools;

use super::step::{Noun, Result, StepError, Which};
use super::{Leaf, LoopId, LoopName, Schedule, Tree, leaves};

impl Leaf {
    /// Whether it is the statement `name` or a piece of it, as `S2a` and `S2.1` are of `S2`.
    pub fn belongs_to(&self, name: &str) -> bool {
        let rest =
            self.name.strip_prefix(name).filter(|_| name.contains(|letter: char| letter.is_ascii_digit()));
        rest.is_some_and(|rest| !rest.starts_with(|next: char| next.is_ascii_digit()))
    }
}

impl Schedule {
    pub fn find(&self, wanted: &LoopName) -> Result<LoopId> {
        match self.matches(wanted)[..] {
            [only] => Ok(only),
            [_, ..] => Err(StepError::Ambiguous(wanted.clone())),
            [] => Err(StepError::Unknown(Noun::Loop, wanted.to_string())),
        }
    }

    /// The loops that a name could mean.
    pub fn matches(&self, wanted: &LoopName) -> Vec<LoopId> {
        let mut placed = self.placed_leaves();
        if let Some(Which::Around(statement)) = &wanted.which {
            let statement = self.absorbed.get(statement).unwrap_or(statement);
            placed.retain(|(_, leaf)| leaf.belongs_to(statement));
            placed = placed.into_iter().max_set_by_key(|(_, leaf)| leaf.name == *statement);
        }
        let fits = |id: &LoopId| {
            let header = &self.headers[*id];
            header.name == wanted.name
                && !matches!(wanted.which, Some(Which::AtLine(line)) if header.line != Some(line))
        };
        let named = placed.into_iter().flat_map(|(path, _)| path).filter(fits).unique();
        named.min_set_by_key(|&id| self.headers[id].set_aside)
    }

    /// The shortest name that [`Self::find`] takes to mean this loop. It has no line, since those move.
    pub fn name_of(&self, id: LoopId) -> LoopName {
        let plain = LoopName { name: self.headers[id].name.clone(), which: None };
        match self.matches(&plain) == [id] {
            true => plain,
            false => {
                LoopName { which: Some(Which::Around(leaves(self.inside(id))[0].name.clone())), ..plain }
            }
        }
    }

    /// Every loop, outer ones first.
    pub fn loops(&self) -> Vec<LoopId> {
        self.placed_leaves().into_iter().flat_map(|(path, _)| path).unique().collect()
    }

    /// Refuses a statement that is not in the loop.
    pub(super) fn require_inside(&self, statement: &str, id: LoopId) -> Result {
        let is_in = |trees: &[Tree]| leaves(trees).iter().any(|leaf| leaf.belongs_to(statement));
        if is_in(self.inside(id)) {
            Ok(())
        } else if is_in(&self.body) {
            Err(StepError::Misplaced("the statement is not inside the loop"))
        } else if self.absorbed.contains_key(statement) {
            Err(StepError::Misplaced("the statement has become part of another, and moves only with that"))
        } else {
            Err(StepError::Unknown(Noun::Statement, statement.into()))
        }
    }
}

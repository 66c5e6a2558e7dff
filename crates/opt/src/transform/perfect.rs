//! Makes a nest perfect, by distribution or by code sinking, so that its loops can be interchanged or tiled.
//!
//! ```text
//! for i { S1; for j: S2 }   becomes   for i: S1; for i, j: S2   or   for i, j { if j == first: S1; S2 }
//! ```

use ir::{Affine, Condition};
use itertools::Itertools;

use super::distribute::names;
use super::schedule::place;
use super::split::range;
use super::step::{Context, Result, require};
use super::{Leaf, LoopId, Schedule, Tree};
use crate::polyhedra::Range;

/// What becomes of the statements between the loops.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Perfecting {
    /// They get loops of their own, which is plainer but may break a dependence.
    Distribute,
    /// They move into the inner loop, and run in one of its iterations.
    Sink,
}

impl Schedule {
    /// Makes each loop from `outer` to `inner` hold only the next.
    pub fn nest_perfectly(
        &mut self,
        outer: LoopId,
        inner: LoopId,
        how: Perfecting,
        context: Context,
    ) -> Result {
        if how == Perfecting::Sink {
            for (parent, child) in self.path(outer, inner).into_iter().tuple_windows() {
                self.sink(parent, child, context)?;
            }
        }
        self.set_aside(outer, inner);
        Ok(())
    }

    fn path(&self, outer: LoopId, inner: LoopId) -> Vec<LoopId> {
        self.around(inner).into_iter().skip_while(|&id| id != outer).chain([inner]).collect()
    }

    /// Moves the statements next to `child` into it: to its first iteration, or to one past its last.
    fn sink(&mut self, parent: LoopId, child: LoopId, context: Context) -> Result {
        let body = self.inside(parent);
        let (before, after) = body.split_at(place(body, child));
        let mut before = before.iter().rev().map_while(Tree::as_leaf).cloned().collect_vec();
        before.reverse();
        let after = after[1..].iter().map_while(Tree::as_leaf).cloned().collect_vec();
        if before.is_empty() && after.is_empty() {
            return Ok(());
        }
        let Range { first, last, step } = range(self, child, context)?;
        let is_regular = !first.has_select() && !last.has_select();
        let mut loops = self.around(child).into_iter().chain([child]);
        let is_partitioned = loops.any(|id| self.headers[id].marks.parts.is_some());
        require(is_regular && !is_partitioned, "the loop's bounds are too irregular")?;
        let moved = |mut leaf: Leaf, row| {
            leaf.rows.push(row);
            Tree::Leaf(leaf)
        };
        let at_end = |leaf: Leaf| {
            let [first, past] = [&first, &(last.clone() + step)].map(|end| leaf.at_rows(end));
            let may_be_earlier = leaf.domain(context.statements) & Condition::less(&past, &first);
            let row = if context.solver.is_satisfiable(&may_be_earlier)? {
                Affine::greatest([first, past])
            } else {
                past
            };
            Ok(moved(leaf, row))
        };
        let (index, counts) = (place(body, child), (before.len(), after.len()));
        let after: Vec<_> = after.into_iter().map(at_end).collect::<Result<_>>()?;
        let before = before.into_iter().map(|leaf| moved(leaf.clone(), leaf.at_rows(&first)));
        let filled =
            Tree::Loop(child, itertools::chain!(before, self.inside(child).to_vec(), after).collect());
        self.inside_mut(parent).splice(index - counts.0..=index + counts.1, [filled]);
        Ok(())
    }

    /// Gives what stands before `inner` and after it loops of its own.
    fn set_aside(&mut self, outer: LoopId, inner: LoopId) {
        let (all, inside) = (names(self.inside(outer)), names(self.inside(inner)));
        let start = all.iter().position(|name| *name == inside[0]).expect("one loop is inside the other");
        let known = self.headers.ids().count();
        let [before, after] = [&all[..start], &all[start + inside.len()..]]
            .map(|group| self.copy(outer, &|leaf| group.contains(&leaf.name).then(|| leaf.clone())));
        for id in self.headers.ids().skip(known) {
            self.headers[id].set_aside = true;
        }
        for (parent, child) in self.path(outer, inner).into_iter().tuple_windows() {
            self.inside_mut(parent).retain(|tree| tree.as_loop() == Some(child));
        }
        let siblings = self.inside_mut(self.parent(outer));
        let index = place(siblings, outer);
        siblings.splice(index + 1..index + 1, after);
        siblings.splice(index..index, before);
    }
}

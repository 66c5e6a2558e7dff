//! Index-set splitting and peeling: one loop becomes two that run one after the other.
//!
//! ```text
//! for i in 0..n: S   becomes   for i in 0..m: Sa; for i in m..n: Sb
//! ```

use std::collections::HashMap;

use ir::{Affine, Atom, Condition};
use itertools::Itertools;

use super::step::{Context, Result, StepError, Sum, require};
use super::{Header, Leaf, LoopId, Schedule, leaves};
use crate::polyhedra::{Range, axes, values};

pub fn split(schedule: &mut Schedule, id: LoopId, at: &Sum, context: Context) -> Result {
    let around = schedule.around(id).into_iter().map(|outer| &schedule.headers[outer]).collect_vec();
    let is_part = |header: &&Header| header.marks.parts.is_some() && at.names.contains(&header.name);
    require(!around.iter().any(is_part), "the blocks of a partition have no values to add")?;
    let outer = values(&axes(around.len()));
    let meaning = |name: &str| Some(outer[around.iter().position(|own| own.name == name)?].clone());
    let at = at.resolve(context.nest, &meaning)?;
    split_before(schedule, id, &at, context)
}

pub fn peel(schedule: &mut Schedule, id: LoopId, count: i64, context: Context) -> Result {
    require(count != 0, "a count must not be zero")?;
    let range = range(schedule, id, context)?;
    let at = if count > 0 { range.first + count * range.step } else { range.last + count * range.step + 1 };
    require(!at.has_select(), "the loop's bounds are too irregular to peel")?;
    split_before(schedule, id, &at, context)
}

/// The values of a loop, in terms of the sizes and of the outer loops as [`axes`].
pub(super) fn range(schedule: &Schedule, id: LoopId, context: Context) -> Result<Range> {
    let (solver, depth) = (context.solver, schedule.depth(id));
    let loops = axes(depth + 1);
    let mut taken = solver.set(&loops[depth..], &Condition::FALSE)?;
    for leaf in leaves(schedule.inside(id)) {
        // { v : some iteration of the leaf has rows (outer loops, v) }
        let placed = leaf.domain(context.statements) & Condition::same(&values(&loops), &leaf.rows);
        let counters = context.statements[leaf.statement].counters();
        taken = taken.union(&solver.projection(&loops[depth..], &counters, &placed)?)?;
    }
    let range = solver.cover(&taken.coalesce()?, &solver.everywhere()?)?;
    range.ok_or(StepError::Misplaced("the loop never runs"))
}

/// `at` is in terms of the sizes and of the outer loops as [`axes`].
fn split_before(schedule: &mut Schedule, id: LoopId, at: &Affine, context: Context) -> Result {
    let depth = schedule.depth(id);
    // By the name of each leaf, its part on either side.
    let mut pieces = HashMap::new();
    for leaf in leaves(schedule.inside(id)) {
        let at = leaf.at_rows(at);
        let is_before = |at: &Affine| Condition::less(&leaf.rows[depth], at);
        let before = match at.as_atom() {
            Some(Atom::Select(select)) => Condition::any([
                select.0.clone() & is_before(&select.1),
                !select.0.clone() & is_before(&select.2),
            ]),
            _ => is_before(&at),
        };
        let parts = [(before.clone(), 'a'), (!before, 'b')].map(|(side, suffix)| Leaf {
            name: format!("{}{suffix}", leaf.name),
            filter: leaf.filter.clone() & side,
            ..leaf.clone()
        });
        let runs = |part: &Leaf| context.solver.is_satisfiable(&part.domain(context.statements));
        let sides = match [runs(&parts[0])?, runs(&parts[1])?] {
            [true, true] => parts.map(Some),
            [_, after] => [!after, after].map(|is_there| is_there.then(|| leaf.clone())),
        };
        pieces.insert(leaf.name.clone(), sides);
    }
    let copies =
        (0..2).filter_map(|side| schedule.copy(id, &|leaf| pieces[&leaf.name][side].clone())).collect();
    schedule.replace(id, copies);
    Ok(())
}

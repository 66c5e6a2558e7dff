//! Index-set splitting and peeling: one loop becomes two that run one after the other.
//!
//! ```text
//! for i in 0..n: S   becomes   for i in 0..m: Sa; for i in m..n: Sb
//! ```

use ir::{Affine, Atom, Condition};

use super::step::{Context, Result, StepError, Sum, require};
use super::{Leaf, LoopId, Schedule, leaves};
use crate::polyhedra::{Range, axes, values};

pub fn split(schedule: &mut Schedule, id: LoopId, at: &Sum, context: Context) -> Result {
    let names: Vec<_> =
        schedule.around(id).iter().map(|&outer| schedule.headers[outer].name.clone()).collect();
    let outer = axes(names.len());
    let mut parts = schedule
        .marks(&schedule.around(id))
        .into_iter()
        .zip(&names)
        .filter(|(marks, _)| marks.parts.is_some());
    require(
        !parts.any(|(_, name)| at.names.contains(name)),
        "the blocks of a partition have no values to add",
    )?;
    let at = at.resolve(context.nest, &|name| {
        names.iter().position(|own| own == name).map(|depth| outer[depth].into())
    })?;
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
    let mut sides: [Vec<(String, Leaf)>; 2] = Default::default();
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
        match [runs(&parts[0])?, runs(&parts[1])?] {
            [true, true] => {
                sides.iter_mut().zip(parts).for_each(|(side, part)| side.push((leaf.name.clone(), part)))
            }
            [_, after] => sides[usize::from(after)].push((leaf.name.clone(), leaf.clone())),
        }
    }
    let part_of = |side: &[(String, Leaf)], leaf: &Leaf| {
        side.iter().find(|(name, _)| *name == leaf.name).map(|(_, part)| part.clone())
    };
    let copies = sides.iter().filter_map(|side| schedule.copy(id, &|leaf| part_of(side, leaf))).collect();
    schedule.replace(id, copies);
    Ok(())
}

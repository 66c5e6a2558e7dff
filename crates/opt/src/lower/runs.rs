//! How much work the hottest loops in lanes do each time that they start.

use ir::{Arena, Nest, Statement, Work};
use itertools::Itertools;

use crate::transform::Schedule;

/// None unless all of the deepest statements run in lanes, for a length that the sizes decide.
pub fn work_of_a_run(schedule: &Schedule, statements: &Arena<Statement>, nest: &Nest) -> Option<Work> {
    let placed = schedule.placed_leaves().into_iter();
    let mut run = Work::default();
    for (path, leaf) in placed.max_set_by_key(|(_, leaf)| statements[leaf.statement].loops.len()) {
        let Statement { assign, loops, .. } = &statements[leaf.statement];
        let level = schedule.marks(&path).iter().position(|marks| marks.vectors.is_some())?;
        let along = loops
            .iter()
            .position(|node| leaf.rows[level].mentions(node.counter) && node.data_bounds.is_none())?;
        *run.0.entry(Work::trips(loops, nest).split_off(along)).or_default() += assign.operations();
    }
    run.as_constant().is_none().then_some(run)
}

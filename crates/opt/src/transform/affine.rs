//! Affine rescheduling: a schedule given outright, as isl's scheduler finds one.
//!
//! ```text
//! for t { for i: S1; for i: S2 }   becomes   for t, x { S1 at x = 2t + i; S2 at x = 2t + i + 1 }
//! ```

use itertools::Itertools;

use super::step::{Context, Result, require};
use super::{Header, Leaf, LoopId, Schedule, Sum, Tree, leaves};

/// Statements that land on the same iteration run in the order in which they are given.
pub fn reschedule(
    schedule: &mut Schedule,
    id: LoopId,
    loops: &[String],
    statements: &[(String, Vec<Sum>)],
    context: Context,
) -> Result {
    let (depth, old) = (schedule.depth(id), leaves(schedule.inside(id)));
    let complete =
        statements.iter().map(|(name, _)| name).sorted().eq(old.iter().map(|leaf| &leaf.name).sorted());
    require(complete, "each statement must be given once")?;
    require(
        statements.iter().all(|(_, rows)| rows.len() == loops.len()),
        "each statement needs a value for each loop",
    )?;
    let outer_names = schedule.around(id).into_iter().map(|outer| &schedule.headers[outer].name);
    require(outer_names.chain(loops).all_unique(), "two loops would share a name")?;

    let mut body = Vec::new();
    for (name, sums) in statements {
        let leaf = old.iter().find(|leaf| leaf.name == *name).expect("the names were compared");
        let counters = context.statements[leaf.statement].counters();
        let counter = |name: &str| {
            counters.iter().find(|&&own| context.nest.vars[own].name == name).map(|&own| own.into())
        };
        let inner: Vec<_> = sums.iter().map(|sum| sum.resolve(context.nest, &counter)).try_collect()?;
        body.push(Tree::Leaf(Leaf { rows: [&leaf.rows[..depth], &inner].concat(), ..(*leaf).clone() }));
    }
    for name in loops.iter().rev() {
        body = vec![Tree::Loop(schedule.headers.add(Header::new(name)), body)];
    }
    schedule.replace(id, body);
    Ok(())
}

//! The steps that say how a loop is run: on threads, in lanes, jammed, or from a packed copy.

use itertools::Itertools;

use super::step::{Context, Result, StepError, require};
use super::{Leaf, LoopId, Schedule, leaves};
use crate::ir::{Access, Affine, ArrayId, Atom, Statement};

pub fn parallel(schedule: &mut Schedule, id: LoopId) -> Result {
    schedule.headers[id].marks.parallel = true;
    Ok(())
}

pub fn vectorize(schedule: &mut Schedule, id: LoopId, vectors: usize) -> Result {
    require(vectors > 0, "a count must be positive")?;
    schedule.headers[id].marks.vectors = Some(vectors);
    Ok(())
}

pub fn jam(schedule: &mut Schedule, id: LoopId, count: usize) -> Result {
    require(count > 0, "a count must be positive")?;
    schedule.headers[id].marks.jam = Some(count);
    Ok(())
}

pub fn pack(schedule: &mut Schedule, name: &str, id: LoopId, context: Context) -> Result {
    let found = context.nest.arrays.iter().find(|(_, array)| array.name == name && array.is_memory());
    let (array, _) = found.ok_or_else(|| StepError::Unknown(name.into()))?;
    let depth = schedule.depth(id);
    let packs =
        |leaf: &&Leaf| packed_reads(leaf, &context.statements[leaf.statement], array, depth).is_some();
    require(
        leaves(schedule.inside(id)).iter().any(packs),
        "no read of the array follows just a tiled innermost loop",
    )?;
    schedule.headers[id].marks.packed.push(array);
    Ok(())
}

/// The reads of `array` that packing at `depth` replaces: those that move with the innermost loop and
/// with no other loop below `depth`. That loop must be tiled, and the size of its tile comes with them.
pub fn packed_reads(
    leaf: &Leaf,
    statement: &Statement,
    array: ArrayId,
    depth: usize,
) -> Option<(Vec<Access>, i64)> {
    let (innermost, between) = leaf.rows.get(depth + 1..)?.split_last()?;
    let counter_of = |row: &Affine| row.vars().into_iter().exactly_one().ok().filter(|_| row.is_linear());
    let (moving, still) =
        (counter_of(innermost)?, between.iter().map(counter_of).collect::<Option<Vec<_>>>()?);
    let size = leaf.rows[..depth].iter().flat_map(Affine::as_atom).find_map(|atom| match atom {
        Atom::Floor(row, size) if **row == *innermost => Some(*size),
        _ => None,
    })?;
    let always = statement
        .references()
        .into_iter()
        .filter(|it| !it.writes && it.certain && it.domain == statement.domain);
    let follows =
        |access: &Access| access.mentions(moving) && !still.iter().any(|&counter| access.mentions(counter));
    let reads =
        always.map(|it| it.access).filter(|it| it.array == array && it.indices().is_some() && follows(it));
    Some((reads.unique().collect_vec(), size)).filter(|(reads, _)| !reads.is_empty())
}

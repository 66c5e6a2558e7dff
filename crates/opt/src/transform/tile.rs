//! Tiling. Strip mining is the tiling of one loop, and partitioning is a tiling whose sizes come at run time.
//!
//! ```text
//! for i, j: S   becomes   for i.block, j.block { for i in its block, j in its block: S }
//! ```

use ir::{Affine, Atom};
use itertools::Itertools;

use super::step::{Result, require};
use super::{Header, Leaf, LoopId, Marks, Schedule, leaves};

/// Puts a loop over blocks for each of `sizes`, in that order, around the outermost of those loops.
pub fn tile(schedule: &mut Schedule, sizes: &[(LoopId, i64)]) -> Result {
    add_blocks(schedule, sizes, Affine::floor).map(drop)
}

/// The same, for so many blocks of each loop.
pub fn partition(schedule: &mut Schedule, counts: &[(LoopId, i64)]) -> Result {
    let blocks = add_blocks(schedule, counts, |row, _| row.part())?;
    for (id, &(_, count)) in blocks.into_iter().zip(counts) {
        schedule.headers[id].marks.parts = Some(count);
    }
    Ok(())
}

/// Gives the new loops. `block_of` makes their rows.
fn add_blocks(
    schedule: &mut Schedule,
    sizes: &[(LoopId, i64)],
    block_of: fn(Affine, i64) -> Affine,
) -> Result<Vec<LoopId>> {
    require(!sizes.is_empty() && sizes.iter().all(|(_, size)| *size > 0), "a size must be positive")?;
    let outermost =
        sizes.iter().map(|(id, _)| *id).min_by_key(|&id| schedule.depth(id)).expect("there is a size");
    let band = schedule.band(outermost);
    require(sizes.iter().all(|(id, _)| band.contains(id)), "the loops are not perfectly nested")?;
    require(sizes.iter().map(|(id, _)| id).all_unique(), "a loop is named twice")?;

    let top = schedule.depth(outermost);
    let levels: Vec<_> = sizes.iter().map(|&(id, size)| (schedule.depth(id), size)).collect();
    let header = |id| Header { line: schedule.headers[id].line, ..Header::new(block_name(schedule, id)) };
    let headers: Vec<_> = sizes.iter().map(|&(id, _)| header(id)).collect();
    let ids: Vec<_> = headers.into_iter().map(|header| schedule.headers.add(header)).collect();
    schedule.change_leaves(outermost, &mut |leaf| {
        let blocks: Vec<_> =
            levels.iter().map(|&(depth, size)| block_of(leaf.rows[depth].clone(), size)).collect();
        leaf.rows.splice(top..top, blocks);
    });
    let body = schedule.inside(outermost).to_vec();
    schedule.replace_by_nest(outermost, &[&ids[..], &[outermost]].concat(), body);
    Ok(ids)
}

/// Puts a parallel loop with the rows of `blocks` around `around`. Unlike a tile's, its length is chosen at run time.
pub fn share(schedule: &mut Schedule, blocks: LoopId, around: LoopId, longest: i64) -> Result {
    require(longest > 0, "a size must be positive")?;
    require(schedule.band(around).contains(&blocks), "the loops are not perfectly nested")?;
    let (top, depth) = (schedule.depth(around), schedule.depth(blocks));
    let counts_blocks = |leaf: &&Leaf| matches!(leaf.rows[depth].as_atom(), Some(Atom::Floor(..)));
    require(
        leaves(schedule.inside(blocks)).iter().all(counts_blocks),
        "only a loop over blocks can be shared",
    )?;

    let name = format!("{}.share", schedule.headers[blocks].name);
    let marks = Marks { parallel: true, stretch: Some(longest), ..Marks::default() };
    schedule.change_leaves(around, &mut |leaf| leaf.rows.insert(top, leaf.rows[depth].clone()));
    let shared = schedule.headers.add(Header { marks, ..Header::new(name) });
    schedule.replace_by_nest(around, &[shared, around], schedule.inside(around).to_vec());
    Ok(())
}

/// `a.block`, or if a loop around or inside `a` is so named, `a.block2`.
fn block_name(schedule: &Schedule, id: LoopId) -> String {
    let placed = schedule.placed_leaves();
    let related: Vec<_> =
        placed.iter().map(|(path, _)| path).filter(|path| path.contains(&id)).flatten().collect();
    let base = format!("{}.block", schedule.headers[id].name);
    let mut names = [base.clone()].into_iter().chain((2..).map(|nth| format!("{base}{nth}")));
    let is_free = |name: &String| related.iter().all(|&&other| schedule.headers[other].name != *name);
    names.find(is_free).expect("names do not run out")
}

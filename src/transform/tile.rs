//! Tiling, and strip mining as the tiling of one loop.

use itertools::Itertools;

use super::step::{Result, require};
use super::{Header, Leaf, LoopId, Marks, Schedule, Tree, leaves};
use crate::ir::Atom;

/// Puts a loop over blocks for each of `sizes`, in that order, around the outermost of those loops.
pub fn tile(schedule: &mut Schedule, sizes: &[(LoopId, i64)]) -> Result {
    require(!sizes.is_empty() && sizes.iter().all(|(_, size)| *size > 0), "a size must be positive")?;
    let outermost =
        sizes.iter().map(|(id, _)| *id).min_by_key(|&id| schedule.depth(id)).expect("there is a size");
    let band = schedule.band(outermost);
    require(sizes.iter().all(|(id, _)| band.contains(id)), "the loops are not perfectly nested")?;
    require(sizes.iter().map(|(id, _)| id).all_unique(), "a loop is named twice")?;

    let top = schedule.depth(outermost);
    let levels: Vec<_> = sizes.iter().map(|&(id, size)| (schedule.depth(id), size)).collect();
    let names: Vec<_> = sizes.iter().map(|&(id, _)| block_name(schedule, id)).collect();
    schedule.change_leaves(outermost, &mut |leaf| {
        let blocks: Vec<_> =
            levels.iter().map(|&(depth, size)| leaf.rows[depth].clone().floor(size)).collect();
        leaf.rows.splice(top..top, blocks);
    });
    let points = Tree::Loop(outermost, schedule.inside(outermost).to_vec());
    let tiled = names
        .into_iter()
        .rev()
        .fold(points, |body, name| Tree::Loop(schedule.headers.add(Header::new(name)), vec![body]));
    schedule.replace(outermost, vec![tiled]);
    Ok(())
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
    let body = vec![Tree::Loop(around, schedule.inside(around).to_vec())];
    let shared = Tree::Loop(schedule.headers.add(Header { name, marks }), body);
    schedule.replace(around, vec![shared]);
    Ok(())
}

/// `a.block`, or if a loop around or inside `a` is so named, `a.block2`.
fn block_name(schedule: &Schedule, id: LoopId) -> String {
    let placed = schedule.placed_leaves();
    let related: Vec<_> =
        placed.iter().map(|(path, _)| path).filter(|path| path.contains(&id)).flatten().collect();
    let base = format!("{}.block", schedule.headers[id].name);
    let mut names = [base.clone()].into_iter().chain((2..).map(|nth| format!("{base}{nth}")));
    names
        .find(|name| related.iter().all(|&&other| schedule.headers[other].name != *name))
        .expect("names do not run out")
}

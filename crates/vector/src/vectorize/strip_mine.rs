//! Strip-mining: a loop becomes a series of stages, from its widest blocks of iterations down to the few that remain.
//!
//! ```text
//! for i = 0 to n - 1, vectorize   =>   for i to n - 4 by 4: whole vectors
//!                                      for i to n - 1 by 4: a partial vector, or else scalar iterations
//! ```

use ir::{Affine, Assign};
use opt::lower::{Code, Loop};
use opt::polyhedra::Range;
use opt::transform::Marks;

use super::control::block;
use super::frame::{Frame, Lanes, Rows};
use super::{
    Context, commoning, compaction, delegate, doubling, legality, narrow, parallel, prefetch, reduction,
    scan, skim,
};
use crate::{For, Obstacle, Stmt};

/// A loop whose range is the same throughout `frame`.
pub fn lower(cx: &mut Context, node: &Loop, range: &Range, frame: &Frame) -> Vec<Stmt> {
    if node.marks.unroll.is_some() && (node.marks.is_blocked() || node.marks.skimmed) {
        cx.decline("unroll", node, Obstacle::InBlocks);
    }
    if let Some(doubled) = doubling::lower(cx, node, range, frame) {
        cx.decline("vectorize", node, Obstacle::Doubled);
        return doubled;
    }
    if frame.rows.is_none() && delegate::is_delegated(cx, node) {
        return delegate::lower(cx, node, range, frame);
    }
    let (counter, Range { first, last, step }) = (node.counter, range.clone());
    let mut out = vec![Stmt::Let(counter, first.into())];
    match skim::lower(cx, node, &last, frame) {
        Ok(skimmed) => {
            node.marks.jam.iter().for_each(|_| cx.decline("jam", node, Obstacle::InBlocks));
            return [out, skimmed].concat();
        }
        Err(obstacle) if node.marks.skimmed => cx.decline("skim", node, obstacle),
        Err(_) => {}
    }
    if node.marks.vectors.is_some() {
        match in_lanes(cx, node, &last, frame) {
            Ok(stages) => return [out, stages].concat(),
            Err(obstacle) => cx.decline("vectorize", node, obstacle),
        }
    } else if let Some(count) = node.marks.jam.filter(|&count| count > 1) {
        let jammed = Frame { rows: Some(Rows { counter, step, count }), ..frame.clone() };
        let (advance, body) = (count as i64 * step, block(cx, &node.body, &jammed));
        out.push(Stmt::For(For::until(counter, last.clone() - (advance - step), advance, body)));
        out.push(Stmt::For(For::until(counter, last, step, block(cx, &node.body, frame))));
        return out;
    }
    sequential(cx, node, range, frame)
}

fn sequential(cx: &mut Context, node: &Loop, range: &Range, frame: &Frame) -> Vec<Stmt> {
    if let Some(commoned) = commoning::lower(cx, node, range, frame) {
        return commoned;
    }
    let ahead = prefetch::columns(cx, node, frame);
    if ahead.is_empty()
        && node.marks == Marks::default()
        && node.downward.is_some()
        && let Some(falling) = (Loop { range: range.clone(), ..node.clone() }).turned()
    {
        return vec![Stmt::For(For::over(falling.counter, &falling.range, block(cx, &falling.body, frame)))];
    }
    let body = parallel::in_turn(node, [ahead, block(cx, &node.body, frame)].concat(), frame);
    let unroll = node.marks.unroll.or_else(|| delegate::rows_to_unroll(cx, node));
    let unroll = unroll.filter(|_| !frame.is_remainder());
    vec![Stmt::For(For { unroll, ..For::over(node.counter, range, body) })]
}

/// The iterations from the counter's value to `last`.
fn in_lanes(cx: &mut Context, node: &Loop, last: &Affine, frame: &Frame) -> Result<Vec<Stmt>, Obstacle> {
    let lanes = legality::lanes(cx, node)?;
    let (widest, single) = (frame.with(lanes), frame.with(lanes.single()));
    let diverges = node.body.iter().any(|code| code.control_depends_on(node.counter));
    let mut stages = if scan::has_scan(node) {
        compaction::lower(cx, node, last, frame).map_or_else(|| scan::lower(cx, node, last, &single), Ok)?
    } else if let Some((narrow, width)) = narrow::narrow_loop(cx, node) {
        vec![stage(cx, &narrow, last, &frame.with(Lanes { width, ..lanes })), stage(cx, node, last, &single)]
    } else if !node.reductions.is_empty() || diverges {
        // Spare lanes would be counted twice in a reduction.
        stages(cx, node, last, &widest)
    } else {
        let whole = mirrored_stage(cx, node, last, &widest).unwrap_or_else(|| stage(cx, node, last, &widest));
        return Ok(vec![whole, partial_stage(cx, node, last, &single)]);
    };
    stages.push(Stmt::For(For::until(node.counter, last.clone(), lanes.step, block(cx, &node.body, frame))));
    Stmt::has_vector_loop(&stages, node.counter).then_some(stages).ok_or(Obstacle::Divergent)
}

/// Whole vectors: as many at a time as `frame` has, and then single ones.
pub fn stages(cx: &mut Context, node: &Loop, last: &Affine, frame: &Frame) -> Vec<Stmt> {
    if !node.reductions.is_empty() {
        return vec![reduction::in_lanes(cx, node, last, frame)];
    }
    let single = frame.lanes.filter(|lanes| lanes.vectors > 1).map(|lanes| frame.with(lanes.single()));
    [frame].into_iter().chain(&single).map(|frame| stage(cx, node, last, frame)).collect()
}

/// Whole blocks of the frame's lanes, as long as they end by `last`.
pub fn stage(cx: &mut Context, node: &Loop, last: &Affine, frame: &Frame) -> Stmt {
    in_blocks(frame.lanes.expect("the loop is in lanes"), last, block(cx, &node.body, frame))
}

pub fn in_blocks(lanes: Lanes, last: &Affine, body: Vec<Stmt>) -> Stmt {
    Stmt::For(For::until(lanes.counter, last.clone() - lanes.reach(), lanes.reach() + lanes.step, body))
}

/// Single vectors, of which the last need not be full.
fn partial_stage(cx: &mut Context, node: &Loop, last: &Affine, frame: &Frame) -> Stmt {
    let (lanes, mut body) = (frame.lanes.expect("the loop is in lanes"), Vec::new());
    let left =
        Affine::least([(last.clone() - lanes.counter).floor(lanes.step) + 1, (lanes.width as i64).into()]);
    let filled = Some(cx.bind("filled", left, &mut body));
    body.extend(block(cx, &node.body, &frame.with(Lanes { filled, ..lanes })));
    Stmt::For(For::until(lanes.counter, last.clone(), lanes.width as i64 * lanes.step, body))
}

/// Where a body runs down its arrays, gives the first lane the last iteration, so that no vector needs reversing.
fn mirrored_stage(cx: &mut Context, node: &Loop, last: &Affine, frame: &Frame) -> Option<Stmt> {
    let lanes = frame.lanes.filter(|lanes| lanes.vectors == 1)?;
    let assigns = || Code::assignments(&node.body);
    let slopes = assigns()
        .flat_map(Assign::accesses)
        .filter_map(|access| access.subscripts.last()?.slope(node.counter));
    // The elements of a scatter may repeat, and then the last iteration must store last.
    let scatters = assigns().any(|assign| assign.target.indices().is_none());
    if !Code::is_straight(&node.body) || scatters || slopes.map(i64::signum).sum::<i64>() >= 0 {
        return None;
    }
    let (mut body, mut mirrored) = (Vec::new(), node.clone());
    let ends = cx.bind("ends", Affine::from(node.counter) * 2 + lanes.reach(), &mut body);
    mirrored.substitute(&|var| (var == node.counter).then(|| Affine::from(ends) - var));
    body.extend(block(cx, &mirrored.body, frame));
    Some(in_blocks(lanes, last, body))
}

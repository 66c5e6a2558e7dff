//! The step `skim`: lanes pass over the iterations that would do nothing, and the others run as they are.
//!
//! ```text
//!                                       while i < n
//! for i: when (a[i] > best) …     =>      for i by 16: if any(a[i…] > best): break
//!                                         a short run of scalar iterations
//! ```

use ir::{Affine, Condition, Expr, Reference, triggers};
use itertools::Itertools;
use opt::lower::{Code, Loop};

use super::control::block;
use super::frame::{Frame, Lanes};
use super::{Context, legality, masks, narrow, reduction, strip_mine};
use crate::{For, Obstacle, Op, Stmt};

/// The vectors that share one branch.
const SEARCHED_VECTORS: usize = 4;
/// Where blocks act again and again, each is followed by a longer run without a look ahead, up to this.
const LONGEST_RUN: i64 = 4096;
/// A shorter run would not repay the folding of partial results.
const LEAST_RUN_IN_LANES: i64 = 256;

/// The iterations from the counter's value to `last`, if the loop is marked for it or only looks for records.
pub fn lower(cx: &mut Context, node: &Loop, last: &Affine, frame: &Frame) -> Result<Vec<Stmt>, Obstacle> {
    let Loop { counter, marks, reductions, body, .. } = node;
    let seeks_records =
        marks.vectors.is_some() && !reductions.is_empty() && reductions.iter().all(|own| own.tie.is_some());
    if !frame.is_scalar() || frame.is_remainder() || marks.pipelined {
        return Err(Obstacle::Nested);
    }
    let is_local = |array| Code::locals(body).contains(&array);
    let suits = (marks.skimmed || seeks_records) && Code::is_straight(body);
    let tests = suits.then(|| triggers(&Code::assignments(body).collect_vec(), *counter, &is_local));
    let (tests, lanes) =
        narrow::narrow_tests(cx, &tests.flatten().ok_or(Obstacle::NoTest)?, *counter, node.range.step)?;

    let (size, mut out) = ((lanes.width * SEARCHED_VECTORS) as i64, Vec::new());
    let run = cx.bind("run", size, &mut out);
    let shorter = Stmt::Set(run, Affine::greatest([Affine::from(run) - size / 2, size.into()]).into());
    let mut turn = vec![skip_blocks(
        cx,
        &tests,
        &frame.with(Lanes { vectors: SEARCHED_VECTORS, ..lanes }),
        last,
        shorter,
    )];
    let end = cx.bind(
        "end",
        Affine::least([(Affine::from(run) - 1) * lanes.step + *counter, last.clone()]),
        &mut turn,
    );
    turn.push(Stmt::Set(run, Affine::least([Affine::from(run) * 2, LONGEST_RUN.into()]).into()));
    if seeks_records && let Ok(lanes) = legality::lanes(cx, node) {
        let is_long = Condition::at_most(Affine::from(*counter) + (LEAST_RUN_IN_LANES - 1), end);
        turn.push(Stmt::when(is_long, vec![reduction::in_lanes(cx, node, &end.into(), &frame.with(lanes))]));
    }
    turn.push(Stmt::For(For::until(*counter, end.into(), lanes.step, block(cx, body, frame))));
    out.push(Stmt::While(Condition::at_most(*counter, last).into(), turn));
    Ok(out)
}

/// Moves the counter on by whole blocks that end by `last`, while no test holds in them. `then` runs after each.
fn skip_blocks(cx: &mut Context, tests: &[Expr], frame: &Frame, last: &Affine, then: Stmt) -> Stmt {
    let (instances, mut body) = (frame.instances(), Vec::new());
    let shifted = instances
        .iter()
        .cartesian_product(tests)
        .map(|(instance, test)| instance.shifted(test, Expr::substitute));
    let certain =
        shifted.flat_map(|test| test.references()).filter(Reference::is_unconditional).collect_vec();
    let masks = masks::of_tests(cx, tests, &certain, frame, &mut body);
    let any = masks::across(cx, Op::Any, &masks, &mut body);
    body.extend([Stmt::when(any, vec![Stmt::Break]), then]);
    strip_mine::in_blocks(frame.lanes.expect("the tests are in lanes"), last, body)
}

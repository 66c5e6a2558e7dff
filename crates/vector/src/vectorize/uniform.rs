//! Uniform branches: one that no lane takes is skipped, and one that all take needs no masks.
//!
//! ```text
//! when (p) a[i] = x   =>   if any(p)
//!                            if all(p): store(&a[i], x)  else: store(&a[i], x, under p)
//! ```

use std::slice::from_ref;

use ir::{Access, Assign, Expr, ExprKind, Reference};
use itertools::Itertools;
use opt::lower::{Code, Loop};

use super::control::in_row;
use super::frame::Frame;
use super::{Context, masks};
use crate::{Op, Stmt};

/// Assignments in lanes, branch by branch. `certain` has what all of the frame touches in any case.
pub fn by_branch(cx: &mut Context, run: &[Code], certain: &[Reference], frame: &Frame) -> Vec<Stmt> {
    let guard = |code: &Code| Code::assignments(from_ref(code)).find_map(|assign| assign.guard.clone());
    let (row, mut all) = (frame.instances(), Vec::new());
    for group in run.chunk_by(|a, b| guard(a) == guard(b)) {
        let masked = in_row(cx, group, certain, &row);
        let Some(guard) = guard(&group[0]).filter(|guard| pays(cx, guard, group, certain, frame)) else {
            all.extend(masked);
            continue;
        };
        let (mut out, mut taken) = (Vec::new(), Vec::new());
        let masks = masks::of_tests(cx, &[guard], certain, frame, &mut out);
        let any = masks::across(cx, Op::Any, &masks, &mut out);
        let every = masks::across(cx, Op::All, &masks, &mut taken);
        let plain = Code::with_assignments(group, &mut |assign| assign.guard = None);
        taken.push(Stmt::If(every, in_row(cx, &plain, certain, &row), masked));
        out.push(Stmt::when(any, taken));
        all.push(Stmt::Block(out));
    }
    all
}

fn pays(cx: &Context, guard: &Expr, group: &[Code], certain: &[Reference], frame: &Frame) -> bool {
    let Some(lanes) = frame.lanes.filter(|_| !frame.is_remainder() && frame.packing.is_none()) else {
        return false;
    };
    let needs_mask = |Assign { target, .. }: &Assign| {
        let is_blended = certain.iter().any(|certain| certain.writes && certain.access == *target);
        let moves = cx.nest().stride(target, lanes.counter).is_some_and(|stride| stride != 0);
        cx.array(target).is_memory() && moves && !is_blended
    };
    let changes_guard = |assign: &Assign| guard.loads().any(|load| load.array == assign.target.array);
    let is_costly = |part: &Expr| matches!(part.kind, ExprKind::Call(function, _) if !function.is_cheap());
    // The host may fuse the two versions differently, so the number of threads must not decide which lanes meet.
    Code::assignments(group).any(needs_mask)
        && !Code::assignments(&group[..group.len() - 1]).any(changes_guard)
        && !guard.parts().any(is_costly)
        && !cx.is_cut_freely
}

/// Skips a loop, lowered as `whole`, that is under a branch which none of the lanes around it takes.
pub fn skip_idle_loop(cx: &mut Context, node: &Loop, whole: Vec<Stmt>, frame: &Frame) -> Vec<Stmt> {
    let assigns = || Code::assignments(&node.body);
    let is_outcome = |load: &Access| {
        load.subscripts.is_empty() && cx.holds_vectors(load) && assigns().all(|assign| assign.target != *load)
    };
    let shared =
        assigns().map(|assign| Some(assign.guard.as_ref()?.conjuncts()[0])).all_equal_value().ok().flatten();
    let fixed =
        shared.filter(|test| test.parts().count() <= 2 && test.loads().exactly_one().is_ok_and(is_outcome));
    let Some(test) = fixed.filter(|_| frame.lanes.is_some() && frame.rows.is_none()) else { return whole };
    let mut out = Vec::new();
    let masks = masks::of_tests(cx, from_ref(test), &[], frame, &mut out);
    let any = masks::across(cx, Op::Any, &masks, &mut out);
    out.push(Stmt::when(any, whole));
    vec![Stmt::Block(out)]
}

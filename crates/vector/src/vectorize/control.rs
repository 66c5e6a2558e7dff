//! Control flow, for all the iterations of a [`Frame`] at once.
//!
//! Iterations stay together as far as they agree on the way. Where a bound or a test differs among them they are
//! serialized: first into single rows, then into single vectors and lanes, which take turns.

use ir::{Affine, Assign, BinaryOp, Condition, Expr, ExprKind, Reference, Trend, VarId};
use itertools::Itertools;
use opt::lower::{Code, Loop};
use opt::polyhedra::Range;
use opt::transform::Marks;

use super::frame::{Frame, Instance, Lanes, Rows};
use super::{Context, interior, interleave, parallel, promotion, uniform, widen};
use crate::{For, Obstacle, Stmt};

pub fn block(cx: &mut Context, codes: &[Code], frame: &Frame) -> Vec<Stmt> {
    let mut out = Vec::new();
    for run in codes.chunk_by(|a, b| matches!((a, b), (Code::Assign(..), Code::Assign(..)))) {
        out.extend(match &run[0] {
            Code::Assign(..) => match interior::specialize(run, frame) {
                Some((inside, plain)) => {
                    vec![Stmt::If(inside.into(), assignments(cx, &plain, frame), assignments(cx, run, frame))]
                }
                None => assignments(cx, run, frame),
            },
            Code::Loop(node) => {
                let whole = any_loop(cx, node, frame);
                uniform::skip_idle_loop(cx, node, whole, frame)
            }
            Code::If(condition, body) => branch(cx, condition, body, frame),
            Code::When(test, body) => vec![Stmt::when(cx.scalar(test, frame), block(cx, body, frame))],
            Code::Let(values, body) => {
                let lets = values.iter().map(|(var, value)| Stmt::Let(*var, cx.scalar(value, frame).into()));
                vec![Stmt::Block([lets.collect(), block(cx, body, frame)].concat())]
            }
            Code::Scope { locals, body } => {
                let declarations = cx.declare_all(locals.iter().copied(), frame);
                vec![Stmt::Block([declarations, block(cx, body, frame)].concat())]
            }
        });
    }
    out
}

/// Row by row, so that the temporaries of only one row are alive at a time.
fn assignments(cx: &mut Context, run: &[Code], frame: &Frame) -> Vec<Stmt> {
    if let Some(joined) = interleave::join_stores(cx, run, frame) {
        return vec![joined];
    }
    let lower = |row: &[Instance]| {
        let certain = row.iter().flat_map(|instance| certain_references(run, instance)).collect_vec();
        match frame.lanes.is_some() && frame.rows.is_none() {
            true => uniform::by_branch(cx, run, &certain, frame),
            false => in_row(cx, run, &certain, row),
        }
    };
    frame.instances().chunks(frame.copies().vectors).flat_map(lower).collect()
}

/// Each assignment for all vectors of the row, before the next.
pub fn in_row(cx: &mut Context, run: &[Code], certain: &[Reference], row: &[Instance]) -> Vec<Stmt> {
    let lower = |(code, instance): (&Code, &Instance)| match instance.shifted(code, Code::substitute) {
        Code::Assign(assign, _) if instance.frame.lanes.is_some() => {
            widen::assign(cx, &assign, certain, &instance.frame)
        }
        Code::Assign(assign, stamp) => cx.scalar_assign(&assign, &stamp, &instance.frame),
        _ => unreachable!("a run has only assignments"),
    };
    run.iter().cartesian_product(row).flat_map(lower).collect()
}

/// The affine references that an instance of some assignments makes whatever the data.
fn certain_references(run: &[Code], instance: &Instance) -> Vec<Reference> {
    let mut found = Vec::new();
    for assign in Code::assignments(run).map(|assign| instance.shifted(assign, Assign::substitute)) {
        found.extend(assign.references(&Condition::TRUE).into_iter().filter(Reference::is_unconditional));
        found.extend(read_either_way(&assign.value).into_iter().filter(|_| assign.guard.is_none()));
    }
    found.retain(|reference| reference.access.indices().is_some());
    found
}

/// What an expression is sure to read, whichever arm each `?:` at its top takes.
fn read_either_way(expr: &Expr) -> Vec<Reference> {
    let mut found = expr.references().into_iter().filter(Reference::is_unconditional).collect_vec();
    if let ExprKind::Select(parts) = &expr.kind {
        let [first, second] = [&parts[1], &parts[2]].map(read_either_way);
        found.extend(first.into_iter().filter(|own| second.iter().any(|other| other.access == own.access)));
    }
    found
}

fn branch(cx: &mut Context, condition: &Condition, body: &[Code], frame: &Frame) -> Vec<Stmt> {
    let depends = |counter| condition.mentions(counter);
    if !frame.varies(depends) {
        return Stmt::guarded(condition.clone(), block(cx, body, frame));
    }
    let alternates =
        |lanes: Lanes| condition.values().iter().any(|value| value.trend(lanes.counter) == Trend::Mixed);
    if frame.lanes.is_some_and(alternates) && body.iter().all(|code| matches!(code, Code::Assign(..))) {
        let masked = Code::with_assignments(body, &mut |assign| {
            let tests = [Expr::test(condition.clone())].into_iter().chain(assign.guard.take());
            assign.guard = Expr::joined(BinaryOp::And, tests);
        });
        return block(cx, &masked, frame);
    }
    let apart = serialize(cx, Code::If(condition.clone(), body.to_vec()), &depends, frame);
    let apart = Stmt::guarded(!frame.throughout(&!condition.clone()), vec![apart]);
    match frame.throughout(condition) {
        all if all == Condition::FALSE => apart,
        all => vec![Stmt::If(all.into(), block(cx, body, frame), apart)],
    }
}

/// Runs `code` in turn for smaller groups of iterations, along a counter that it `depends` on.
fn serialize(cx: &mut Context, mut code: Code, depends: &dyn Fn(VarId) -> bool, frame: &Frame) -> Stmt {
    let mut inner = frame.clone();
    let (name, counter, step, count, replica) = match (frame.rows, frame.lanes) {
        // Rows may depend on earlier rows in any lane, so they go first.
        (Some(Rows { counter, step, count }), lanes) if depends(counter) || lanes.is_none() => {
            inner.rows = None;
            ("row", counter, step, count, &mut inner.replica.row)
        }
        (_, Some(lanes)) if lanes.vectors > 1 => {
            inner.lanes = Some(lanes.single());
            let step = lanes.step * lanes.width as i64;
            ("vector", lanes.counter, step, lanes.vectors, &mut inner.replica.vector)
        }
        (_, Some(lanes)) => {
            inner.lanes = None;
            ("lane", lanes.counter, lanes.step, lanes.width, &mut inner.replica.lane)
        }
        (_, None) => unreachable!("nothing varies in a scalar frame"),
    };
    let turn = cx.counter(name);
    *replica = turn.into();
    code.substitute(&|var| (var == counter).then(|| Affine::from(turn) * step + counter));
    repeat(turn, count, block(cx, &[code], &inner))
}

/// A loop from zero.
pub fn repeat(counter: VarId, count: usize, body: Vec<Stmt>) -> Stmt {
    Stmt::For(For::over(counter, &Range { first: 0.into(), last: (count as i64 - 1).into(), step: 1 }, body))
}

fn any_loop(cx: &mut Context, node: &Loop, frame: &Frame) -> Vec<Stmt> {
    let mut out = Vec::new();
    if let Some([first, last]) = node.data_bounds.as_deref() {
        let [first, last] = [("first", first), ("last", last)]
            .map(|(name, end)| cx.bound(node, name, cx.scalar(end, frame), &mut out));
        // Where its statements have bounds of their own, the range may be narrower than the data gives.
        let first = Affine::greatest([first, node.range.first.clone()]);
        let range = Range { first, last: Affine::least([last, node.range.last.clone()]), step: 1 };
        if node.marks.parallel {
            cx.decline("parallel", node, Obstacle::DataBounds);
        }
        let marks = Marks { parallel: false, ..node.marks.clone() };
        out.extend(any_loop(cx, &Loop { data_bounds: None, range, marks, ..node.clone() }, frame));
    } else if node.marks.parallel {
        return parallel::lower(cx, node, frame);
    } else if frame.varies(|counter| node.range.mentions(counter)) {
        out = ragged_loop(cx, node, frame);
    } else {
        let (mut range, mut inner) = (node.range.clone(), frame.clone());
        if !range.last.is_linear() {
            range.last = cx.bound(node, "last", range.last, &mut out);
        }
        inner.trips.extend((!frame.in_task).then(|| range.trips()));
        out.extend(promotion::around_loop(cx, node, &range, &inner));
    }
    if let [Stmt::For(_) | Stmt::If(..)] = out[..] { out } else { vec![Stmt::Block(out)] }
}

/// The iterations that all share run together, between those that only some have.
fn ragged_loop(cx: &mut Context, node: &Loop, frame: &Frame) -> Vec<Stmt> {
    let (Range { first, last, step }, mut out) = (node.range.clone(), Vec::new());
    let depends = |counter| node.range.mentions(counter);
    let piece = |first, last| Code::Loop(Loop { range: Range { first, last, step }, ..node.clone() });
    let shared = frame.greatest(&first).zip(frame.least(&last));
    let Some((shared_first, shared_last)) = shared.filter(|_| step == 1) else {
        return vec![serialize(cx, piece(first, last), &depends, frame)];
    };
    let from = cx.bound(node, "from", shared_first, &mut out);
    let to = cx.bound(node, "to", Affine::greatest([shared_last, from.clone() - 1]), &mut out);
    if frame.varies(|counter| first.mentions(counter)) {
        let before = piece(first, Affine::least([last.clone(), from.clone() - 1]));
        out.push(serialize(cx, before, &depends, frame));
    }
    out.extend(block(cx, &[piece(from, to.clone())], frame));
    if frame.varies(|counter| last.mentions(counter)) {
        out.push(serialize(cx, piece(to + 1, last), &depends, frame));
    }
    out
}

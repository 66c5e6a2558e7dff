//! Repeated doubling, of a reduction that folds in the same value each time.
//!
//! ```text
//! for n times: power *= x   =>   part = x; while n > 1: { if n is odd: power *= part; part *= part; n >>= 1 }
//!                                power *= part
//! ```

use ir::{Accumulation, BinaryOp, Condition, ExprKind, Reduction};
use opt::lower::{Code, Loop};
use opt::polyhedra::Range;

use super::Context;
use super::control::block;
use super::frame::Frame;
use super::reduction::Partials;
use crate::{Stmt, Value};

/// The whole loop, if it is no more than that.
pub fn lower(cx: &mut Context, node: &Loop, range: &Range, frame: &Frame) -> Option<Vec<Stmt>> {
    let ([Code::Assign(update, _)], [whole @ Reduction { how: Accumulation::Operator(_), .. }]) =
        (&node.body[..], &node.reductions[..])
    else {
        return None;
    };
    // The part would round what the loop keeps in a wider type.
    let is_wider = update.value.ty.is_float() && matches!(update.value.kind, ExprKind::Cast(_));
    let varies = update.inputs().any(|input| input.mentions(node.counter));
    if !frame.is_scalar() || node.marks.vectors.is_none() || is_wider || varies {
        return None;
    }
    let (partials, mut out) = (Partials::in_order(cx, &node.reductions), Vec::new());
    let (left, part) = (cx.bind("left", range.trips(), &mut out), partials.cells().next()?);
    out.extend(partials.begin(cx, frame));
    out.extend(block(cx, &partials.redirected(node).body, frame));
    let double = Code::of([Reduction { cells: vec![part.clone()], ..whole.clone() }.fold(part, cx.nest())]);
    let [fold, double] = [partials.fold(cx.nest()), double].map(|code| block(cx, &code, frame));

    let with_one = |op| Value::from(left).binary(op, 1);
    let halve = Stmt::Set(left, with_one(BinaryOp::ShiftRight));
    let turn = [vec![Stmt::when(with_one(BinaryOp::BitAnd), fold.clone())], double, vec![halve]].concat();
    // The part is not doubled once too often, which could overflow.
    out.push(Stmt::While(with_one(BinaryOp::Greater), turn));
    Some(Stmt::guarded(Condition::less(0, range.trips()), [out, fold].concat()))
}

//! Stream compaction, and its inverse. The count stays a scalar, and the active lanes take the next elements in turn.
//!
//! ```text
//! when (p) count = count + 1            pack(&out[count], x, under p)
//! when (p) out[count - 1] = x     =>    count = count + count(p)
//! ```

use ir::{Access, Affine, Assign, BinaryOp, Class, Condition, Expr, Type};
use itertools::Itertools;
use opt::lower::{Code, Loop};

use super::frame::{Frame, Lanes};
use super::widen::Widener;
use super::{Context, legality, scan, strip_mine};
use crate::{Op, Stmt, Ty, Value};

/// The whole vectors of the loop, if its only scan is such a count.
pub fn lower(cx: &mut Context, node: &Loop, last: &Affine, frame: &Frame) -> Option<Vec<Stmt>> {
    let [Code::Scope { locals, body }] = &node.body[..] else { return None };
    let assigns = Code::assignments(body).collect_vec();
    let place =
        assigns.iter().positions(|assign| scan::previous(assign, node).is_some()).exactly_one().ok()?;
    let (update, count) = (assigns[place], &assigns[place].target);
    let can_precede = |later: &&Assign| {
        update.loads().all(|load| load.array != later.target.array) && only_follows(cx, later, update)
    };
    let is_flat = body.iter().all(|code| matches!(code, Code::Assign(..)));
    if !update.counts() || frame.rows.is_some() || !is_flat || !assigns[place + 1..].iter().all(can_precede) {
        return None;
    }
    let mut body = body.clone();
    body[place..].rotate_left(1);
    let others = assigns.iter().filter(|assign| assign.target != *count);
    let width = legality::width(cx, others.flat_map(|assign| assign.types())).ok()?;
    let lanes = Lanes { counter: node.counter, step: node.range.step, width, vectors: 1, filled: None };
    let mut node = Loop { body: vec![Code::Scope { locals: locals.clone(), body }], ..node.clone() };
    node.reductions.retain(|reduction| reduction.cells[0] != *count);
    Some(strip_mine::stages(cx, &node, last, &Frame { packing: Some(count.clone()), ..frame.with(lanes) }))
}

/// Whether `assign` uses the count only for the next element of a row, and just when that is counted.
fn only_follows(cx: &Context, assign: &Assign, update: &Assign) -> bool {
    let (count, ty) = (&update.target, update.value.ty);
    let cannot_wrap =
        ty.bytes == 8 || ty.class == Class::Signed && !cx.nest().semantics.signed_overflow_wraps;
    let follows = |access: &Access| {
        matches!(&access.subscripts[..], [only] if only.offset_from(count).is_some())
            && cx.array(access).is_memory()
            && cx.array(access).distance(&[1]) == Some(1)
            && (cannot_wrap || cx.nest().reach(access).is_some())
    };
    let references = Assign { guard: None, ..assign.clone() }.references(&Condition::TRUE);
    let followers = references.iter().filter(|own| own.is_unconditional() && follows(&own.access)).count();
    let uses = assign.loads().filter(|load| *load == count).count();
    uses == 0 || uses == followers && assign.guard == update.guard
}

/// Where the first active lane's element lies, if the access follows the count.
fn next_element(Widener { cx, frame, .. }: &Widener, access: &Access) -> Option<Value> {
    let (count, mut next) = (frame.packing.as_ref()?, access.clone());
    let subscript = next.subscripts.last_mut().filter(|subscript| subscript.loads().contains(count))?;
    // The count of the vector before has yet to grow.
    let offset = Expr::integer((subscript.offset_from(count)? + 1).into(), Type::LONG);
    *subscript = Expr::binary(BinaryOp::Add, cx.load(count).cast(Type::LONG), offset);
    Some(cx.address(&next, frame))
}

pub fn load(widener: &Widener, access: &Access, mask: &Value) -> Option<Value> {
    let from = next_element(widener, access)?;
    Some(Op::Unpack.of(widener.vector(from.ty.element()), [from]).under(Some(mask)))
}

/// The store to an element that follows the count, or that to the count itself.
pub fn store(widener: &mut Widener, Assign { target, value, .. }: &Assign, mask: &Value) -> Option<Stmt> {
    if widener.frame.packing.as_ref() == Some(target) {
        let count = widener.cx.place(target, widener.frame);
        let more = Op::Count.of(Ty::Scalar(Type::INT), [mask.clone()]);
        let sum = Value::from(widener.cx.load(&count)).binary(BinaryOp::Add, more.convert(value.ty));
        return Some(Stmt::Assign(count, sum));
    }
    let operands = [next_element(widener, target)?, widener.value(value, Some(mask))];
    Some(Stmt::Do(Op::Pack.of(Ty::Void, operands).under(Some(mask))))
}

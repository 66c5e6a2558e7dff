//! Software prefetching, of the memory that processors do not foresee: the next register tile, and the rows down a column.

use ir::{Access, Addressing, Assign};
use itertools::Itertools;
use machine::CACHE_LINE;
use opt::lower::{Code, Loop};

use super::Context;
use super::frame::Frame;
use crate::{Op, Stmt, Ty};

/// Enough steps to cover the wait for main memory.
const STEPS_AHEAD: i64 = 16;

/// The same element of the register tile to the right, for the `instance` of `frame` that begins each cache line.
pub fn next_tile(cx: &Context, access: &Access, instance: &Frame, frame: &Frame) -> Option<Stmt> {
    let lanes =
        frame.rows.and(frame.lanes).filter(|lanes| lanes.vectors > 1 && cx.array(access).is_memory())?;
    let bytes = lanes.width * usize::from(cx.array(access).element.bytes);
    let begins_line = (instance.replica.vector.as_constant()? as usize * bytes).is_multiple_of(CACHE_LINE);
    begins_line.then(|| prefetch(cx, access, lanes.vectors * bytes + CACHE_LINE - 1, instance))
}

/// For the body of an innermost loop that takes the lanes around it down the rows of arrays.
pub fn columns(cx: &Context, node: &Loop, frame: &Frame) -> Vec<Stmt> {
    let is_long = node.constant_trips().is_none_or(|trips| trips > STEPS_AHEAD + 1);
    let suits = is_long && node.is_innermost() && !frame.is_remainder();
    let Some(lanes) = frame.whole_vectors().filter(|_| suits) else { return vec![] };
    let descends = |access: &&Access| {
        let (array, cell) = (cx.array(access), access.indices().unwrap_or_default());
        let Some((last, outer)) = cell.split_last() else { return false };
        array.is_memory()
            && !matches!(array.addressing, Addressing::Table(_) | Addressing::Through(_))
            && last.slope(lanes.counter) == Some(1)
            && outer.iter().any(|subscript| subscript.mentions(node.counter))
            && !outer.iter().any(|subscript| subscript.mentions(lanes.counter))
    };
    let lines = |access: &Access| {
        let ahead = access.moved(node.counter, STEPS_AHEAD * node.range.step);
        let bytes = lanes.vectors * lanes.width * usize::from(cx.array(access).element.bytes);
        (0..bytes)
            .step_by(CACHE_LINE)
            .chain([bytes - 1])
            .map(move |offset| prefetch(cx, &ahead, offset, frame))
    };
    let columns = Code::assignments(&node.body).flat_map(Assign::accesses).filter(descends);
    columns.unique_by(|access| access.array).flat_map(lines).collect()
}

fn prefetch(cx: &Context, access: &Access, bytes_past: usize, frame: &Frame) -> Stmt {
    Stmt::Do(Op::Prefetch(bytes_past).of(Ty::Void, [cx.address(access, frame)]))
}

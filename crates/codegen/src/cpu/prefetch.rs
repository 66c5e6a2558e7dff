//! Asks ahead for the memory that processors do not foresee: the next register tile, and the rows down a column.

use ir::{Access, Addressing, Assign, BinaryOp};
use itertools::Itertools;
use machine::CACHE_LINE;
use opt::lower::{Code, Loop};

use super::emitter::Emitter;
use super::frame::Frame;
use crate::c::{Expr, Stmt};

/// Enough steps to cover the wait for main memory.
const STEPS_AHEAD: i64 = 16;

impl Emitter<'_> {
    /// The same element of the register tile to the right, for the `instance` of `frame` that begins each cache line.
    pub fn prefetch_next_tile(&mut self, access: &Access, instance: &Frame, frame: &Frame) -> Option<Stmt> {
        let lanes = frame.rows.and(frame.lanes).filter(|lanes| lanes.vectors > 1)?;
        let array = Some(&self.nest.arrays[access.array]).filter(|array| array.is_memory())?;
        let bytes = lanes.width * usize::from(array.element.bytes);
        let begins_line =
            (instance.replica.vector.as_constant()? as usize * bytes).is_multiple_of(CACHE_LINE);
        begins_line.then(|| self.prefetch(access, lanes.vectors * bytes + CACHE_LINE - 1, instance))
    }

    /// For the body of an innermost loop that takes the lanes around it down the rows of arrays.
    pub fn prefetch_columns(&mut self, it: &Loop, frame: &Frame) -> Vec<Stmt> {
        let is_plain = frame.rows.is_none() && !frame.is_remainder() && it.is_innermost();
        let steps = (it.range.last.clone() - &it.range.first).as_constant().map(|span| span / it.range.step);
        let Some(lanes) = frame.lanes.filter(|_| is_plain && steps.is_none_or(|steps| steps > STEPS_AHEAD))
        else {
            return vec![];
        };
        let descends = |access: &&Access| {
            let (array, cell) = (&self.nest.arrays[access.array], access.indices().unwrap_or_default());
            let Some((last, outer)) = cell.split_last() else { return false };
            array.is_memory()
                && !matches!(array.addressing, Addressing::Table(_) | Addressing::Through(_))
                && last.slope(lanes.counter) == Some(1)
                && outer.iter().any(|subscript| subscript.mentions(it.counter))
                && !outer.iter().any(|subscript| subscript.mentions(lanes.counter))
        };
        let columns = Code::assignments(&it.body).flat_map(Assign::accesses).filter(descends);
        let mut out = Vec::new();
        for access in columns.unique_by(|access| access.array).collect_vec() {
            let access = access.moved(it.counter, STEPS_AHEAD * it.range.step);
            let bytes =
                lanes.vectors * lanes.width * usize::from(self.nest.arrays[access.array].element.bytes);
            let ends = (0..bytes).step_by(CACHE_LINE).chain([bytes - 1]);
            out.extend(ends.map(|offset| self.prefetch(&access, offset, frame)).collect_vec());
        }
        out
    }

    fn prefetch(&mut self, access: &Access, bytes_past: usize, frame: &Frame) -> Stmt {
        let address = self.stored(access, frame).prefixed("&").cast("unsigned long");
        let address = address.binary(BinaryOp::Add, Expr::number(bytes_past as i64)).cast("const void *");
        Stmt::Evaluate(Expr::call("__builtin_prefetch", [address]))
    }
}

//! The loops in lanes that are left to the host's own vectorizer.
//!
//! Instruction sets have many special operations on integers, such as averages, saturation and sums of differences or
//! products, which the host knows and vector extensions cannot spell. It only needs a loop with nothing left to prove.

use ir::{Access, Accumulation, Assign, BinaryOp, Condition, Expr, ExprKind, Reduction, Type};
use itertools::Itertools;
use opt::lower::{Code, Loop};
use opt::polyhedra::Range;

use super::emitter::Emitter;
use super::frame::Frame;
use super::running::has_running_sum;
use crate::c::Stmt;

/// Those of a 7 by 7 filter.
const MOST_TAPS: i64 = 49;

impl Emitter<'_> {
    /// Whether the host has to vectorize some of this code. What is jammed, or is for other threads to run, it need not.
    pub fn delegates_within(&self, block: &[Code]) -> bool {
        block.iter().any(|code| match code {
            Code::Loop(it) if it.marks.parallel || it.marks.jam.is_some() => false,
            Code::Loop(it) if self.is_delegated(it) => true,
            _ => self.delegates_within(code.body()),
        })
    }

    pub fn is_delegated(&self, it: &Loop) -> bool {
        let assigns = || Code::assignments(&it.body);
        let element = |access: &Access| self.nest.arrays[access.array].element;
        let in_memory = |access: &&Access| self.nest.arrays[access.array].is_memory();
        let parts = || assigns().flat_map(Assign::inputs).flat_map(Expr::parts);

        let has_floats = parts().any(|part| part.ty.is_float());
        let has_small =
            assigns().flat_map(Assign::accesses).filter(in_memory).any(|it| element(it).bytes < 4);
        // gcc does not compute a float before it knows that the program would.
        let branches = assigns().any(|it| it.guard.is_some())
            || parts().any(|it| matches!(it.kind, ExprKind::Select(_)));
        let calls =
            parts().any(|part| matches!(part.kind, ExprKind::Call(function, _) if !function.is_cheap()));
        // gcc keeps temporaries as wide as they were declared, where ranges let us narrow them.
        let is_straight = Code::is_straight(&it.body);
        let narrows = !has_floats
            && is_straight
            && it.reductions.is_empty()
            && matches!(it.body[..], [Code::Scope { .. }])
            && assigns().flat_map(Assign::accesses).filter(in_memory).all(|it| element(it).bytes == 1);
        let suits = (!has_floats || has_small && !branches) && !calls && !narrows;

        let folds_simply =
            it.reductions.iter().all(|it| it.tie.is_none() && !element(&it.cells[0]).is_float());
        it.marks.vectors.is_some()
            && suits
            && (is_straight || has_small && it.reductions.is_empty() && has_few_taps(&it.body))
            && folds_simply
            && !has_running_sum(it)
            && self.is_plain(it)
    }

    /// The rows of a small block, each of which the host does in an instruction or two.
    pub fn rows_to_unroll(&self, it: &Loop) -> Option<usize> {
        let [Code::Loop(row)] = &it.body[..] else { return None };
        let is_small = |it: &Loop| trips(it).filter(|trips| (2..=16).contains(trips));
        is_small(row).filter(|_| self.is_delegated(row)).and(is_small(it)).map(|rows| rows as usize)
    }

    /// A scalar loop. Its sums are unsigned throughout, since conversions on the way would hide them from the host.
    pub fn delegated(&mut self, it: &Loop, range: &Range, frame: &Frame) -> Vec<Stmt> {
        let (mut out, mut body, mut ends) = (Vec::new(), it.body.clone(), Vec::new());
        for Reduction { cells, how, .. } in &it.reductions {
            let (cell, array) = (&cells[0], &self.nest.arrays[cells[0].array]);
            let (ty, wrapping) = (array.element, Type::unsigned(array.element.bytes));
            if *how != Accumulation::Operator(BinaryOp::Add) || array.is_memory() || ty == wrapping {
                continue;
            }
            let sum = self.temporary("sum", wrapping, None);
            let signed = self.nest.load(sum.clone()).cast(ty);
            let start = Assign::new(sum.clone(), self.nest.load(cell.clone()).cast(wrapping));
            out.push(self.declare(sum.array, frame));
            out.extend(self.scalar_assign(&start, &vec![], frame));
            ends.extend(self.scalar_assign(&Assign::new(cell.clone(), signed.clone()), &vec![], frame));
            for_each_assign(&mut body, &mut |assign| {
                if assign.target == *cell {
                    assign.value.replace(&|part| (part.as_load() == Some(cell)).then(|| signed.clone()));
                    (assign.target, assign.value) = (sum.clone(), assign.value.clone().cast(wrapping));
                }
            });
        }
        unroll_taps(&mut body);
        let body = self.block(&body, frame);
        let mut plain = self.header(it.counter, Some(&range.first), &range.last, range.step, body);
        // gcc would unroll a short loop before its vectorizer has seen it.
        if let Stmt::For { pragma, .. } = &mut plain
            && trips(it).is_some()
        {
            *pragma = Some("GCC unroll 1".into());
        }
        out.push(plain);
        [out, ends].concat()
    }

    /// Whether all iterations run up the same arrays, and touch those that they write only in their own places.
    pub fn is_plain(&self, it: &Loop) -> bool {
        let references = Code::assignments(&it.body).flat_map(|assign| assign.references(&Condition::TRUE));
        let references = references.filter(|it| !self.nest.arrays[it.access.array].is_scalar()).collect_vec();
        let stride = |access: &Access| self.nest.stride(access, it.counter)?.checked_mul(it.range.step);
        references.iter().all(|own| {
            let same_array = || references.iter().filter(|other| other.access.array == own.access.array);
            let is_certain = same_array().any(|other| {
                other.access == own.access && other.writes >= own.writes && other.is_unconditional()
            });
            let is_own = !own.writes || same_array().all(|other| other.access == own.access);
            is_certain
                && is_own
                && (stride(&own.access) == Some(1) || !own.writes && stride(&own.access) == Some(0))
        })
    }
}

/// Whether all loops inside are so short that the host can unroll them, and then vectorize the one around.
fn has_few_taps(block: &[Code]) -> bool {
    let taps = Code::walk(block).try_fold(1, |taps: i64, code| match code {
        Code::Loop(it) if it.window.is_none() => taps.checked_mul(trips(it)?),
        Code::Assign(..) | Code::Scope { .. } => Some(taps),
        _ => None,
    });
    taps.is_some_and(|taps| taps <= MOST_TAPS)
}

fn trips(it: &Loop) -> Option<i64> {
    Some((it.range.last.clone() - &it.range.first).as_constant()? / it.range.step + 1)
}

fn unroll_taps(block: &mut [Code]) {
    for code in block {
        match code {
            Code::Loop(it) => {
                it.marks.unroll = trips(it).and_then(|trips| trips.try_into().ok());
                unroll_taps(&mut it.body);
            }
            Code::Scope { body, .. } => unroll_taps(body),
            _ => {}
        }
    }
}

fn for_each_assign(block: &mut [Code], change: &mut dyn FnMut(&mut Assign)) {
    for code in block {
        match code {
            Code::Assign(assign, _) => change(assign),
            Code::Scope { body, .. } => for_each_assign(body, change),
            _ => unreachable!("the body is flat"),
        }
    }
}

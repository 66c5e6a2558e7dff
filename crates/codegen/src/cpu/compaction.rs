//! Loops that pack what passes a test into neighbouring elements, or unpack from those: `if (…) out[count++] = x`.
//!
//! The count stays a scalar. The active lanes of each vector take the next elements in turn.

use ir::{self, Access, Assign, BinaryOp, Class, Condition};
use itertools::Itertools;
use opt::lower::{Code, Loop};

use super::emitter::Emitter;
use super::frame::{Frame, Lanes};
use super::masks::Mask;
use super::running::previous;
use super::vector::Vectorizer;
use crate::c::{Expr, Stmt};

impl Emitter<'_> {
    /// The whole vectors of the loop, if its only running sum is such a count.
    pub fn compacting_stage(&mut self, it: &Loop, last: &ir::Affine, frame: &Frame) -> Option<Stmt> {
        let [Code::Scope { locals, body }] = &it.body[..] else { return None };
        let assigns = Code::assignments(body).collect_vec();
        let place = assigns.iter().positions(|own| previous(own, it).is_some()).exactly_one().ok()?;
        let update = Some(assigns[place]).filter(|it| it.counts() && frame.rows.is_none())?;
        let (count, later) = (&update.target, &assigns[place + 1..]);
        let keeps_guard = later.iter().all(|it| update.loads().all(|load| load.array != it.target.array));
        let is_flat = body.iter().all(|code| matches!(code, Code::Assign(..)));
        if !is_flat || !keeps_guard || !later.iter().all(|it| self.only_follows(it, update)) {
            return None;
        }

        let mut body = body.clone();
        body[place..].rotate_left(1);
        let others = Code::assignments(&body).filter(|it| it.target != *count);
        let width = self.settings.cpu.lanes(others.flat_map(Assign::types))?;
        let lanes = Lanes { counter: it.counter, step: it.range.step, width, vectors: 1, filled: None };
        let reductions = it.reductions.iter().filter(|it| it.cells[0] != *count).cloned().collect();
        let it = Loop { body: vec![Code::Scope { locals: locals.clone(), body }], reductions, ..it.clone() };
        self.packing_count = Some(count.clone());
        let stage = self.stages(&it, last, &[Frame { lanes: Some(lanes), ..frame.clone() }]).pop();
        self.packing_count = None;
        stage
    }

    /// Whether `assign` uses the count only for the next element of a row, and just when that is counted.
    fn only_follows(&self, assign: &Assign, update: &Assign) -> bool {
        let (count, ty) = (&update.target, update.value.ty);
        let cannot_wrap =
            ty.bytes == 8 || ty.class == Class::Signed && !self.nest.semantics.signed_overflow_wraps;
        let follows = |access: &Access| {
            matches!(&access.subscripts[..], [only] if only.offset_from(count).is_some())
                && self.nest.arrays[access.array].is_memory()
                && self.nest.arrays[access.array].distance(&[1]) == Some(1)
                && (cannot_wrap || self.nest.reach(access).is_some())
        };
        let references = Assign { guard: None, ..assign.clone() }.references(&Condition::TRUE);
        let followers = references.iter().filter(|it| it.is_unconditional() && follows(&it.access)).count();
        let uses = assign.loads().filter(|load| *load == count).count();
        uses == 0 || uses == followers && assign.guard == update.guard
    }
}

impl Vectorizer<'_, '_> {
    /// Where the first active lane's element lies, if the access follows the count.
    fn next_element(&mut self, access: &Access) -> Option<Expr> {
        let count = self.emitter.packing_count.as_ref()?;
        let mut next = access.clone();
        let subscript = next.subscripts.last_mut().filter(|it| it.loads().contains(count))?;
        // The count of the vector before has yet to grow.
        let offset = ir::Expr::integer((subscript.offset_from(count)? + 1).into(), ir::Type::LONG);
        let before = self.emitter.nest.load(count.clone()).cast(ir::Type::LONG);
        *subscript = ir::Expr::binary(BinaryOp::Add, before, offset);
        Some(self.emitter.stored(&next, self.frame).prefixed("&"))
    }

    pub fn unpacked(&mut self, access: &Access, mask: Option<&Mask>) -> Option<Expr> {
        let (from, ty) = (self.next_element(access)?, self.emitter.nest.arrays[access.array].element);
        let mask = self.mask_for(mask?, ty);
        Some(self.operation(ty, "unpack", [from, mask]))
    }

    /// The store to an element that follows the count, or that to the count itself.
    pub fn packed(&mut self, assign: &Assign, mask: &Mask) -> Option<Stmt> {
        let (target, ty) = (&assign.target, assign.value.ty);
        if self.emitter.packing_count.as_ref() == Some(target) {
            let (count, more) = (self.emitter.place(target, self.frame), self.count(mask).cast(ty.name));
            return Some(Stmt::Assign(count.clone(), count.binary(BinaryOp::Add, more)));
        }
        let parts =
            [self.next_element(target)?, self.mask_for(mask, ty), self.value(&assign.value, Some(mask))];
        Some(Stmt::Evaluate(self.operation(ty, "pack", parts)))
    }
}

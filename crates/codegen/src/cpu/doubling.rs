//! A reduction that folds in the same value each time, as `power *= x` does. Regrouped, it takes a logarithmic time.

use ir::{Accumulation, BinaryOp, Condition, ExprKind, Reduction};
use itertools::Itertools;
use opt::lower::{Code, Loop};
use opt::polyhedra::Range;

use super::emitter::Emitter;
use super::frame::Frame;
use crate::c::{Expr, Stmt};

impl Emitter<'_> {
    /// The whole loop, if it is no more than that.
    pub fn doubled(&mut self, it: &Loop, range: &Range, frame: &Frame) -> Option<Vec<Stmt>> {
        let ([Code::Assign(update, _)], [whole @ Reduction { how: Accumulation::Operator(_), .. }]) =
            (&it.body[..], &it.reductions[..])
        else {
            return None;
        };
        let is_alone = frame.lanes.is_none() && frame.rows.is_none();
        // The part would round what the loop keeps in a wider type.
        let is_wider = update.value.ty.is_float() && matches!(update.value.kind, ExprKind::Cast(_));
        if !is_alone
            || is_wider
            || it.marks.vectors.is_none()
            || update.inputs().any(|input| input.mentions(it.counter))
        {
            return None;
        }
        let (cell, part) = (&whole.cells[0], self.temporary("part", update.value.ty, None));
        let mut once = update.clone();
        once.rewrite_accesses(&mut |access| {
            *access = if access == cell { part.clone() } else { access.clone() }
        });
        let fold_into = |cell| vec![Reduction { cells: vec![cell], ..whole.clone() }.fold(&part, &self.nest)];
        let start = [whole.start(std::slice::from_ref(&part), &self.nest), vec![once]].concat();
        let steps = [start, fold_into(cell.clone()), fold_into(part.clone())];
        let declaration = self.declare(part.array, frame);
        let [start, fold, double] =
            steps.map(|all| all.iter().flat_map(|it| self.scalar_assign(it, &vec![], frame)).collect_vec());

        let (left, trips) = (Expr::Word(self.fresh("left")), range.trips());
        let with_one = |op| left.clone().binary(op, Expr::number(1));
        // The part is not doubled once too often, which could overflow.
        let turn = [
            vec![Stmt::when(with_one(BinaryOp::BitAnd), fold.clone())],
            double,
            vec![Stmt::Assign(left.clone(), with_one(BinaryOp::ShiftRight))],
        ];
        let head = vec![declaration, Stmt::define("long", left.to_string(), self.affine(&trips))];
        let body =
            [head, start, vec![Stmt::While(with_one(BinaryOp::Greater), turn.concat())], fold].concat();
        Some(self.guarded(&Condition::less(0, trips), body))
    }
}

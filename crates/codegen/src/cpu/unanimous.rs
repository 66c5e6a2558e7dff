//! Branches on which all lanes agree. If none takes one it is skipped, and if all do it needs no masks.

use ir::{self, Access, Assign, BinaryOp, ExprKind, Reference};
use itertools::Itertools;
use opt::lower::{Code, Loop};

use super::emitter::Emitter;
use super::frame::Frame;
use crate::c::Stmt;

impl Emitter<'_> {
    /// Assignments in lanes, branch by branch. `certain` has what all of the frame touches in any case.
    pub fn by_branch(&mut self, run: &[Code], certain: &[Reference], frame: &Frame) -> Vec<Stmt> {
        let guard =
            |code: &Code| Code::assignments(std::slice::from_ref(code)).find_map(|it| it.guard.clone());
        let mut out = Vec::new();
        for group in run.chunk_by(|a, b| guard(a) == guard(b)) {
            let masked = self.in_row(group, certain, &frame.instances()[0]);
            match guard(&group[0]).filter(|guard| self.gains_without(guard, group, certain, frame)) {
                Some(guard) => {
                    out.push(self.scoped(|this| this.unanimous(&guard, group, masked, certain, frame)))
                }
                None => out.extend(masked),
            }
        }
        out
    }

    /// Skips a loop under a branch that none of the lanes around it takes.
    pub fn unless_idle(&mut self, it: &Loop, whole: Vec<Stmt>, frame: &Frame) -> Vec<Stmt> {
        let assigns = || Code::assignments(&it.body);
        let shared = assigns().map(|it| Some(it.guard.as_ref()?.conjuncts()[0])).all_equal_value();
        let is_kept = |test: &&ir::Expr| {
            let is_outcome = |load: &Access| {
                load.subscripts.is_empty()
                    && self.holds_vectors(load)
                    && assigns().all(|it| it.target != *load)
            };
            test.parts().count() <= 2 && test.loads().exactly_one().is_ok_and(is_outcome)
        };
        let Some(test) =
            shared.ok().flatten().filter(is_kept).filter(|_| frame.lanes.is_some() && frame.rows.is_none())
        else {
            return whole;
        };
        let (mut out, masks) = self.masks(std::slice::from_ref(test), &[], frame);
        let any = self.across(BinaryOp::BitOr, &masks, frame, &mut out);
        vec![Stmt::Block([out, vec![Stmt::when(any, whole)]].concat())]
    }

    fn gains_without(&self, guard: &ir::Expr, group: &[Code], certain: &[Reference], frame: &Frame) -> bool {
        let assigns = Code::assignments(group).collect_vec();
        let Some(lanes) = frame.lanes.filter(|_| !frame.is_remainder()) else { return false };
        let needs_mask = |assign: &&Assign| {
            let is_blended = certain.iter().any(|it| it.writes && it.access == assign.target);
            let stride = self.nest.stride(&assign.target, lanes.counter);
            self.nest.arrays[assign.target.array].is_memory()
                && stride.is_some_and(|it| it != 0)
                && !is_blended
        };
        let changes_guard = |assign: &&Assign| guard.loads().any(|load| load.array == assign.target.array);
        let is_dear =
            |part: &ir::Expr| matches!(part.kind, ExprKind::Call(function, _) if !function.is_cheap());
        // The host may fuse the two versions differently, so the number of threads must not decide which lanes meet.
        let is_cut_freely = Code::loops(&self.program.body).any(|it| it.stretch_end.is_some());
        assigns.iter().any(needs_mask)
            && !assigns[..assigns.len() - 1].iter().any(changes_guard)
            && !guard.parts().any(is_dear)
            && !is_cut_freely
            && self.packing_count.is_none()
    }

    fn unanimous(
        &mut self,
        guard: &ir::Expr,
        group: &[Code],
        masked: Vec<Stmt>,
        certain: &[Reference],
        frame: &Frame,
    ) -> Stmt {
        let (mut out, masks) = self.masks(std::slice::from_ref(guard), certain, frame);
        let any = self.across(BinaryOp::BitOr, &masks, frame, &mut out);
        let mut inner = Vec::new();
        let all = self.across(BinaryOp::BitAnd, &masks, frame, &mut inner);
        let mut plain = group.to_vec();
        for code in &mut plain {
            if let Code::Assign(assign, _) = code {
                assign.guard = None;
            }
        }
        inner.push(Stmt::If(all, self.in_row(&plain, certain, &frame.instances()[0]), masked));
        out.push(Stmt::when(any, inner));
        Stmt::Block(out)
    }
}

//! The loop over the blocks of a partition. Their ends are not affine, so the solver sees only a stretch of values.

use ir::{Affine, BinaryOp, Condition, Expr};

use super::{Code, Loop, Place, Scanner, guarded};
use crate::polyhedra::Range;

impl Scanner<'_> {
    /// Turns a loop over stretches into one over the numbers of `count` blocks, whose lengths differ by one at most.
    pub(super) fn number_blocks(
        &mut self,
        node: &mut Loop,
        name: String,
        count: i64,
        place: &Place,
    ) -> isl::Result<()> {
        let leader = place.loops.last().into_iter().chain(place.stretches.values()).flat_map(Affine::vars);
        if node.marks.pipelined
            && leader.into_iter().any(|var| self.nest.is_counter(var) && node.range.mentions(var))
        {
            return Err(isl::Error::Failed("a pipeline through blocks that differ from row to row"));
        }
        let (number, Range { first, last, .. }) = (self.nest.add_counter(name), node.range.clone());
        let start_of = |block: Affine| {
            let before =
                Expr::binary(BinaryOp::Multiply, Expr::index(last.clone() - &first + 1), Expr::index(block));
            Expr::binary(BinaryOp::Divide, before, Expr::index(count))
        };
        let after = |origin: Affine, block| match origin.as_constant() {
            Some(0) => start_of(block),
            _ => Expr::binary(BinaryOp::Add, Expr::index(origin), start_of(block)),
        };
        let end = node.stretch_end.take().expect("it is a loop over stretches");
        let ends = vec![
            (node.counter, after(first.clone(), number.into())),
            (end, after(first.clone() - 1, Affine::from(number) + 1)),
        ];
        node.body = vec![Code::Let(
            ends,
            guarded(Condition::at_most(node.counter, end), std::mem::take(&mut node.body)),
        )];
        node.marks.parts = None;
        (node.counter, node.range) = (number, Range { first: 0.into(), last: (count - 1).into(), step: 1 });
        Ok(())
    }
}

//! A second version of a vector's statements for the interior of a grid, where no test for its border can hold.

use ir::{Assign, Condition, Expr, ExprKind, Type};
use itertools::Itertools;
use opt::lower::Code;

use super::emitter::Emitter;
use super::frame::Frame;
use crate::c::Stmt;

impl Emitter<'_> {
    /// `general` emits the statements for any place. None if they have no `?:` on the lanes' counter.
    pub fn with_interior(
        &mut self,
        run: &[Code],
        frame: &Frame,
        general: impl Fn(&mut Self, &[Code]) -> Vec<Stmt>,
    ) -> Option<Vec<Stmt>> {
        let lanes = frame.lanes.filter(|_| !frame.is_remainder())?;
        let parts = Code::assignments(run).flat_map(Assign::inputs).flat_map(Expr::parts);
        let tests = parts.filter_map(Expr::as_test).filter(|test| test.is_linear()).unique().collect_vec();
        let interior =
            Condition::all(tests.iter().map(|&it| if holds_inside(it) { it.clone() } else { !it.clone() }));
        let everywhere = frame.throughout(&interior);
        if !interior.mentions(lanes.counter) || everywhere == Condition::FALSE {
            return None;
        }
        let settled = |part: &Expr| match &part.kind {
            ExprKind::Test(test) if tests.contains(&test) => {
                Some(Expr::integer(holds_inside(test).into(), Type::INT))
            }
            ExprKind::Select(parts) => {
                parts[0].as_integer().map(|it| parts[if it != 0 { 1 } else { 2 }].clone())
            }
            _ => None,
        };
        let mut plain = run.to_vec();
        for code in &mut plain {
            if let Code::Assign(assign, _) = code {
                assign.value.replace(&settled);
            }
        }
        let differs = Code::assignments(&plain).zip(Code::assignments(run)).any(|(a, b)| a.value != b.value);
        differs
            .then(|| vec![Stmt::If(self.condition(&everywhere), general(self, &plain), general(self, run))])
    }
}

/// An equality holds at one place only, and a bound is usually written as the side that is inside.
fn holds_inside(test: &Condition) -> bool {
    match test {
        Condition::Zero(_) => false,
        Condition::NonNegative(_) => true,
        Condition::All(parts) => parts.iter().all(holds_inside),
        Condition::Any(parts) => parts.iter().any(holds_inside),
    }
}

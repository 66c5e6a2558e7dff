//! Versioning for the interior of a grid, where no test for its border can hold.
//!
//! ```text
//! b[i] = i > 0 ? a[i - 1] : 0   =>   if i > 0 in all lanes: b[i] = a[i - 1]
//!                                    else: as it was
//! ```

use ir::{Assign, Condition, Expr, ExprKind, Type};
use itertools::Itertools;
use opt::lower::Code;

use super::frame::Frame;

/// The test that a frame lies in the interior, and the assignments there. None if they have no `?:` on its lanes.
pub fn specialize(run: &[Code], frame: &Frame) -> Option<(Condition, Vec<Code>)> {
    let lanes = frame.lanes.filter(|_| !frame.is_remainder())?;
    let parts = Code::assignments(run).flat_map(Assign::inputs).flat_map(Expr::parts);
    let tests = parts.filter_map(Expr::as_test).filter(|test| test.is_linear()).unique().collect_vec();
    let interior = Condition::all(
        tests.iter().map(|&test| if holds_inside(test) { test.clone() } else { !test.clone() }),
    );
    let everywhere = frame.throughout(&interior);
    if !interior.mentions(lanes.counter) || everywhere == Condition::FALSE {
        return None;
    }
    let decided = |part: &Expr| match &part.kind {
        ExprKind::Test(test) if tests.contains(&test) => {
            Some(Expr::integer(holds_inside(test).into(), Type::INT))
        }
        ExprKind::Select(parts) => {
            parts[0].as_integer().map(|holds| parts[if holds != 0 { 1 } else { 2 }].clone())
        }
        _ => None,
    };
    let plain = Code::with_assignments(run, &mut |assign| assign.value.replace(&decided));
    let differs = Code::assignments(&plain).zip(Code::assignments(run)).any(|(a, b)| a.value != b.value);
    differs.then_some((everywhere, plain))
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

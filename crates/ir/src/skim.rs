//! The analysis behind the `skim` step: the tests without which a body does nothing, as in a search for a new maximum.

use std::collections::HashMap;

use itertools::Itertools;

use super::{Access, ArrayId, Assign, BinaryOp, Expr, ExprKind, UnaryOp, VarId};

/// Keeps a chain of temporaries that each use the last one twice from growing exponentially.
const LARGEST_TEST: usize = 64;

/// Tests such that a run of iterations changes nothing if all of them fail throughout it, on the values from before the
/// run. `local` tells the temporaries that do not outlive an iteration.
pub fn triggers(body: &[&Assign], counter: VarId, local: &dyn Fn(ArrayId) -> bool) -> Option<Vec<Expr>> {
    let (mut values, mut tests) = (HashMap::<&Access, Expr>::new(), Vec::new());
    for assign in body {
        let guard = assign.guard.clone().or_else(|| assign.changes_if());
        let mut first = guard.clone().unwrap_or_else(|| assign.value.clone());
        first.replace(&|part| values.get(part.as_load()?).cloned());
        let calls = first
            .parts()
            .any(|part| matches!(part.kind, ExprKind::Call(function, _) if !function.is_cheap()));
        if calls || first.parts().count() > LARGEST_TEST {
            return None;
        }
        match guard {
            Some(_) => {
                values.remove(&assign.target);
                tests.push(first_conjunct(&first));
            }
            None if local(assign.target.array) => drop(values.insert(&assign.target, first)),
            None => return None,
        }
    }
    let changes =
        |load: &Access| local(load.array) || body.iter().any(|assign| assign.target.array == load.array);
    let is_unchanged = |expr: &Expr| !expr.loads().any(changes);
    // Once an iteration stores, the later lanes hold stale values. So a test may only compare with such a value, and
    // only if all lanes read the same element, as they do the maximum so far.
    let is_invariant = |side: &Expr| !side.mentions(counter) && !side.loads().any(|load| local(load.array));
    let is_safe = |test: &Expr| {
        let test = if let ExprKind::Unary(UnaryOp::Not, inner) = &test.kind { inner } else { test };
        let compares = matches!(test.kind, ExprKind::Binary(op, _) if op.is_comparison());
        is_unchanged(test)
            || compares && test.operands().iter().all(|side| is_unchanged(side) || is_invariant(side))
    };
    let is_sound = tests.iter().all(|test| is_safe(test) && test.mentions(counter));
    let is_either_way = tests.iter().any(|test| tests.contains(&test.clone().negated()));
    (is_sound && !is_either_way && !tests.is_empty()).then(|| tests.into_iter().unique().collect())
}

impl Assign {
    /// The test of `x = test ? new : x`, or the opposite of that of `x = test ? x : new`.
    pub fn changes_if(&self) -> Option<Expr> {
        let ExprKind::Select(parts) = &self.value.kind else { return None };
        match [&parts[1], &parts[2]].map(|arm| arm.as_load() == Some(&self.target)) {
            [false, true] => Some(parts[0].clone()),
            [true, false] => Some(parts[0].clone().negated()),
            _ => None,
        }
    }
}

/// The first thing that must hold for `test` to.
fn first_conjunct(test: &Expr) -> Expr {
    match &test.kind {
        ExprKind::Binary(BinaryOp::And, sides) => first_conjunct(&sides[0]),
        ExprKind::Select(parts) if parts[2].as_integer() == Some(0) => first_conjunct(&parts[0]),
        ExprKind::Unary(UnaryOp::Not, inner) => match &inner.kind {
            ExprKind::Select(parts) if [1, 2].map(|arm| parts[arm].as_integer()) == [Some(1), Some(0)] => {
                parts[0].clone().negated()
            }
            _ => test.clone(),
        },
        _ => test.clone(),
    }
}

//! A loop body that does nothing unless some test holds, as in the search for a new record.

use std::collections::HashMap;

use itertools::Itertools;

use super::{Access, ArrayId, Assign, BinaryOp, Expr, ExprKind, UnaryOp, VarId};

/// Keeps a chain of temporaries that each use the last one twice from growing exponentially.
const LARGEST_TEST: usize = 64;

/// Tests such that a run of iterations changes nothing if, on the values before the run, none holds in any of them.
/// Temporaries that end with an iteration are `local`.
pub fn triggers(body: &[&Assign], counter: VarId, local: &dyn Fn(ArrayId) -> bool) -> Option<Vec<Expr>> {
    let (mut values, mut tests) = (HashMap::<&Access, Expr>::new(), Vec::new());
    for assign in body {
        let guard = assign.guard.clone().or_else(|| assign.changes_if());
        let mut first = guard.clone().unwrap_or_else(|| assign.value.clone());
        first.replace(&|part| values.get(part.as_load()?).cloned());
        let calls =
            first.parts().any(|it| matches!(it.kind, ExprKind::Call(function, _) if !function.is_cheap()));
        if calls || first.parts().count() > LARGEST_TEST {
            return None;
        }
        match guard {
            Some(_) => {
                values.remove(&assign.target);
                tests.push(leading(&first));
            }
            None if local(assign.target.array) => drop(values.insert(&assign.target, first)),
            None => return None,
        }
    }
    let changes = |load: &Access| local(load.array) || body.iter().any(|it| it.target.array == load.array);
    let is_fresh = |expr: &Expr| !expr.loads().any(changes);
    // After an iteration that acts, what it stores is out of date in the later lanes. They may use that only
    // as the first lane does, and only to compare with it.
    let is_record = |side: &Expr| !side.mentions(counter) && !side.loads().any(|load| local(load.array));
    let is_safe = |test: &Expr| {
        let test = if let ExprKind::Unary(UnaryOp::Not, inner) = &test.kind { inner } else { test };
        let compares = matches!(test.kind, ExprKind::Binary(op, _) if op.is_comparison());
        is_fresh(test) || compares && test.operands().iter().all(|side| is_fresh(side) || is_record(side))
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
fn leading(test: &Expr) -> Expr {
    match &test.kind {
        ExprKind::Binary(BinaryOp::And, sides) => leading(&sides[0]),
        ExprKind::Select(parts) if parts[2].as_integer() == Some(0) => leading(&parts[0]),
        ExprKind::Unary(UnaryOp::Not, inner) => match &inner.kind {
            ExprKind::Select(parts) if [1, 2].map(|it| parts[it].as_integer()) == [Some(1), Some(0)] => {
                parts[0].clone().negated()
            }
            _ => test.clone(),
        },
        _ => test.clone(),
    }
}

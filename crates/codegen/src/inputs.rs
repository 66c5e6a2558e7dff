//! Tests that stand in the user's own function.

use ir::{Affine, Array, BinaryOp, Condition, Nest, Origin, VarKind};

use super::c::Expr;

/// A linear test on inputs, in a type that none of them overflows.
pub fn in_users_terms(test: &Condition, nest: &Nest) -> Expr {
    let text = |var| match &nest.vars[var].kind {
        VarKind::Input(origin) => format!("(__extension__(__int128){})", origin.text),
        _ => unreachable!("only inputs are known there"),
    };
    let compare = |value: &Affine, op| Expr::Word(value.show(&text)).binary(op, Expr::number(0));
    let join = |op, parts: &[Condition]| Expr::join(op, parts.iter().map(|part| in_users_terms(part, nest)));
    match test {
        Condition::NonNegative(value) => compare(value, BinaryOp::AtLeast),
        Condition::Zero(value) => compare(value, BinaryOp::Equal),
        Condition::All(parts) => join(BinaryOp::And, parts),
        Condition::Any(parts) => join(BinaryOp::Or, parts),
    }
}

/// How the user's function names a place.
pub fn place(origin: &Origin) -> Expr {
    Expr::word(origin.to_string())
}

/// A constant that is true if the host compiler lays an array out as we did.
pub fn layout_check(array: &Array) -> Expr {
    let facts = array
        .facts
        .iter()
        .map(|(text, value)| Expr::word(text).binary(BinaryOp::Equal, Expr::number(*value)));
    Expr::join(BinaryOp::And, facts)
}

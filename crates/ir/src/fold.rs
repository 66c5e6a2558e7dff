//! Integer operations on constants.

use super::{BinaryOp, Class, Expr, ExprKind, UnaryOp};

impl Expr {
    pub fn as_integer(&self) -> Option<i128> {
        if let ExprKind::Integer(value) = self.kind { Some(value) } else { None }
    }

    /// The value of the outermost operation, if its operands are constants and it lies within its type.
    pub fn folded(self) -> Self {
        let value = self.exact_value().filter(|&value| !self.ty.is_float() && self.ty.holds(value));
        value.map(|value| Self::integer(value, self.ty)).unwrap_or(self)
    }

    fn exact_value(&self) -> Option<i128> {
        let operand = |nth: usize| self.operands()[nth].as_integer();
        match self.kind {
            ExprKind::Cast(_) if self.ty.class == Class::Bool => Some((operand(0)? != 0).into()),
            ExprKind::Cast(_) => operand(0),
            ExprKind::Unary(UnaryOp::Negate, _) => operand(0)?.checked_neg(),
            ExprKind::Unary(UnaryOp::Not, _) => Some((operand(0)? == 0).into()),
            ExprKind::Select(_) => operand(if operand(0)? != 0 { 1 } else { 2 }),
            ExprKind::Binary(op, _) => apply(op, operand(0)?, operand(1)?),
            _ => None,
        }
    }
}

fn apply(op: BinaryOp, left: i128, right: i128) -> Option<i128> {
    use BinaryOp::*;
    match op {
        Multiply => left.checked_mul(right),
        Divide => left.checked_div(right),
        Remainder => left.checked_rem(right),
        Add => left.checked_add(right),
        Subtract => left.checked_sub(right),
        ShiftLeft | ShiftRight => None,
        Less => Some((left < right).into()),
        Greater => Some((left > right).into()),
        AtMost => Some((left <= right).into()),
        AtLeast => Some((left >= right).into()),
        Equal => Some((left == right).into()),
        Unequal => Some((left != right).into()),
        BitAnd => Some(left & right),
        BitXor => Some(left ^ right),
        BitOr => Some(left | right),
        And => Some((left != 0 && right != 0).into()),
        Or => Some((left != 0 || right != 0).into()),
    }
}

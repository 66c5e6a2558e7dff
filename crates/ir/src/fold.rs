//! Integer operations on constants.

use super::interpret::{Value, binary};
use super::{Affine, Class, Expr, ExprKind, Nest, SIZE_BITS, UnaryOp, Var, VarId, VarKind};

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
            ExprKind::Binary(op, _) if !op.is_shift() => {
                binary(op, Value::Integer(operand(0)?), Value::Integer(operand(1)?)).map(Value::integer)
            }
            _ => None,
        }
    }
}

impl Nest {
    /// The value of a size, given those of the variables that are not derived from others.
    pub fn value_of(&self, size: VarId, given: &dyn Fn(&Var) -> Option<i64>) -> Option<i64> {
        let VarKind::Derived(mut value) = self.vars[size].kind.clone() else {
            return given(&self.vars[size]);
        };
        value.substitute(&|var| self.value_of(var, given).map(Affine::from));
        value.replace(&|part| {
            let constant = match &part.kind {
                ExprKind::Var(var) => self.value_of(*var, given),
                ExprKind::Index(index) => index.as_constant(),
                ExprKind::Test(test) => test.as_constant().map(i64::from),
                _ => return Some(part.clone().folded()),
            };
            Some(Expr::integer(constant?.into(), part.ty))
        });
        value.as_integer().filter(|value| value.abs() <= 1 << SIZE_BITS).map(|value| value as i64)
    }
}

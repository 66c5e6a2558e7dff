//! Reads a flat subscript as a sum of affine values, each times a product of sizes.

use std::collections::BTreeMap;

use ir::{
    Affine, Atom, BinaryOp, Class, Condition, Expr, ExprKind, MAX_COEFFICIENT, Nest, Type, UnaryOp, VarKind,
};
use itertools::Itertools;

use super::affine_reader::AffineReader;

const MAX_FACTORS: usize = 6;

/// Sizes to be multiplied, in order. They stay factored, as the user wrote them, since that shows the dimensions.
pub type Factors = Vec<Affine>;

#[derive(Debug, Clone, Default)]
pub struct Polynomial(pub BTreeMap<Factors, Affine>);

impl Polynomial {
    fn plus(mut self, other: Self, sign: i64) -> Self {
        for (factors, value) in other.0 {
            let sum = self.0.entry(factors).or_default();
            *sum = sum.clone() + value * sign;
        }
        self.0.retain(|_, value| value.as_constant() != Some(0));
        self
    }

    fn times(&self, other: &Self, nest: &Nest) -> Option<Self> {
        let mut product = Self::default();
        for ((left, a), (right, b)) in self.0.iter().cartesian_product(&other.0) {
            let mut factors = [&left[..], right].concat();
            let (mut moving, mut scale) = (None, 1i64);
            for value in [a, b] {
                match value.as_constant() {
                    Some(constant) => scale = scale.checked_mul(constant)?,
                    None if nest.has_counter(value) => {
                        moving.replace(value.clone()).map_or(Some(()), |_| None)?
                    }
                    None => {
                        let content = value.content() * value.terms().next()?.1.signum();
                        factors.push((value.clone() * content.signum()).floor(content.abs()));
                        scale = scale.checked_mul(content)?;
                    }
                }
            }
            factors.sort();
            // A lone size is an ordinary term.
            let value =
                moving.or_else(|| (factors.len() == 1).then(|| factors.remove(0))).unwrap_or(1.into());
            let largest =
                value.terms().map(|(_, factor)| factor.abs()).fold(value.constant().abs(), i64::max);
            if factors.len() > MAX_FACTORS || largest.checked_mul(scale.abs())? > MAX_COEFFICIENT {
                return None;
            }
            product = product.plus(Self(BTreeMap::from([(factors, value * scale)])), 1);
        }
        Some(product)
    }
}

impl AffineReader<'_> {
    pub fn polynomial(&mut self, expr: &Expr) -> Option<Polynomial> {
        let multiplies = |part: &Expr| match &part.kind {
            ExprKind::Binary(BinaryOp::Multiply, sides) => {
                sides.iter().all(|side| !matches!(side.kind, ExprKind::Integer(_)))
            }
            _ => false,
        };
        match &expr.kind {
            _ if !expr.ty.is_index() => None,
            ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract), sides) => {
                let sign = if *op == BinaryOp::Add { 1 } else { -1 };
                Some(self.polynomial(&sides[0])?.plus(self.polynomial(&sides[1])?, sign))
            }
            ExprKind::Binary(BinaryOp::Multiply, sides) => {
                self.polynomial(&sides[0])?.times(&self.polynomial(&sides[1])?, self.nest)
            }
            ExprKind::Unary(UnaryOp::Negate, operand) => {
                Some(Polynomial::default().plus(self.polynomial(operand)?, -1))
            }
            ExprKind::Cast(operand) if operand.parts().any(multiplies) => {
                let value = self.polynomial(operand)?;
                let wraps = operand.ty.class == Class::Unsigned || self.nest.semantics.signed_overflow_wraps;
                // Addresses wrap as 64-bit values do.
                for ty in wraps.then_some(operand.ty).into_iter().chain([expr.ty]).filter(|ty| ty.bytes < 8) {
                    self.require_fit(&value, ty);
                }
                Some(value)
            }
            _ => {
                let value = if expr.ty.bytes == 8 { self.operand(expr, true)? } else { self.value(expr)? };
                self.expanded(value)
            }
        }
    }

    /// Takes apart again the products of sizes that were made sizes of their own.
    fn expanded(&mut self, mut value: Affine) -> Option<Polynomial> {
        let mut products = Polynomial::default();
        for (atom, factor) in value.clone().terms() {
            if let Atom::Var(var) = atom
                && let VarKind::Derived(product @ Expr { kind: ExprKind::Binary(BinaryOp::Multiply, _), .. }) =
                    self.nest.vars[*var].kind.clone()
            {
                products = products.plus(self.polynomial(&product)?, factor);
                value = value - Affine::from(*var) * factor;
            }
        }
        Some(products.plus(Polynomial(BTreeMap::from([(vec![], value)])), 1))
    }

    /// Each term keeps to its share of the type's range.
    fn require_fit(&mut self, value: &Polynomial, ty: Type) {
        let share = Expr::integer(ty.range().1 / value.0.len().max(1) as i128, Type::LONG);
        for (factors, term) in &value.0 {
            let stride = self.nest.product(factors);
            let most = self.nest.quotient(share.clone(), &stride);
            let least = if ty.class == Class::Unsigned { 0.into() } else { -most.clone() };
            let holds = Condition::between(least, term, most) & Condition::at_most(0, stride);
            self.require(holds, format!("a subscript fits in {}", self.nest.notation.type_name(ty)));
        }
    }
}

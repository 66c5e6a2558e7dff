//! Reads C's fixed-width integer arithmetic as arithmetic on the integers.
//!
//! Sums and products agree modulo the width, so a value needs to be in range only where it is
//! widened, compared, divided or used. Each such place yields an [`Obligation`].

use ir::{
    Affine, Assumption, BinaryOp, Class, Condition, Expr, ExprKind, MAX_COEFFICIENT, Nest, Position,
    SIZE_BITS, Type, UnaryOp,
};
use itertools::Itertools;

/// A sum of minima is compared case by case, and each one doubles the cases.
const MAX_CASES: usize = 64;
/// Each is one more unknown for the solver, and a remainder repeats its dividend.
const MAX_DIVISIONS: usize = 6;

pub struct Obligation {
    pub holds: Condition,
    pub description: String,
}

impl Obligation {
    pub fn within(self, domain: &Condition, at: Position) -> Assumption {
        Assumption { within: domain.clone(), holds: self.holds, description: self.description, at }
    }
}

pub struct AffineReader<'a> {
    pub nest: &'a mut Nest,
    /// What the readings so far rely on.
    pub obligations: Vec<Obligation>,
}

/// A value that equals an expression modulo its width. It `may_wrap` if it might lie outside the type.
struct Residue {
    value: Affine,
    may_wrap: bool,
}

impl<'a> AffineReader<'a> {
    pub fn new(nest: &'a mut Nest) -> Self {
        Self { nest, obligations: vec![] }
    }

    pub fn require(&mut self, holds: Condition, description: String) {
        self.obligations.push(Obligation { holds, description });
    }

    pub fn require_non_negative(&mut self, value: &Affine) {
        let description = format!("{} is not negative", value.show(&self.nest.names()));
        self.require(Condition::at_most(0, value), description);
    }

    pub fn is_unconditional(&self) -> bool {
        self.obligations.iter().all(|obligation| obligation.holds == Condition::TRUE)
    }

    pub fn value(&mut self, expr: &Expr) -> Option<Affine> {
        let Residue { value, may_wrap } = self.residue(expr)?;
        if may_wrap {
            let ty = self.nest.notation.type_name(expr.ty);
            let description = format!("{} fits in {ty}", value.show(&self.nest.names()));
            self.require(fits(&value, expr.ty), description);
        }
        Some(value)
    }

    pub fn condition(&mut self, expr: &Expr) -> Option<Condition> {
        Some(match &expr.kind {
            ExprKind::Test(condition) => condition.clone(),
            ExprKind::Unary(UnaryOp::Not, operand) => !self.condition(operand)?,
            ExprKind::Binary(BinaryOp::And, sides) => {
                self.condition(&sides[0])? & self.condition(&sides[1])?
            }
            ExprKind::Binary(BinaryOp::Or, sides) => {
                Condition::any([self.condition(&sides[0])?, self.condition(&sides[1])?])
            }
            ExprKind::Binary(op, sides) if op.is_comparison() => {
                let (left, right) = (self.value(&sides[0])?, self.value(&sides[1])?);
                match op {
                    BinaryOp::Less => Condition::less(left, right),
                    BinaryOp::Greater => Condition::less(right, left),
                    BinaryOp::AtMost => Condition::at_most(left, right),
                    BinaryOp::AtLeast => Condition::at_most(right, left),
                    BinaryOp::Equal => Condition::equal(left, right),
                    _ => !Condition::equal(left, right),
                }
            }
            _ => !Condition::equal(self.value(expr)?, 0),
        })
    }

    fn residue(&mut self, expr: &Expr) -> Option<Residue> {
        if !expr.ty.is_index() {
            return None;
        }
        let exact = |value| Residue { value, may_wrap: false };
        // Signed arithmetic that overflows is undefined, so it may be taken not to.
        let wraps = expr.ty.class == Class::Unsigned || self.nest.semantics.signed_overflow_wraps;
        let residue = match &expr.kind {
            ExprKind::Integer(value) if value.unsigned_abs() < 1 << SIZE_BITS => {
                exact((*value as i64).into())
            }
            ExprKind::Var(var) => exact((*var).into()),
            ExprKind::Index(value) => exact(value.clone()),
            ExprKind::Cast(operand) if operand.ty.bytes >= expr.ty.bytes => {
                Residue { value: self.residue(operand)?.value, may_wrap: true }
            }
            ExprKind::Cast(operand) => {
                let may_wrap = operand.ty.class == Class::Signed && expr.ty.class == Class::Unsigned;
                Residue { value: self.value(operand)?, may_wrap }
            }
            ExprKind::Unary(UnaryOp::Negate, operand) => {
                Residue { value: -self.operand(operand, wraps)?, may_wrap: wraps }
            }
            ExprKind::Binary(
                op @ (BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply | BinaryOp::ShiftLeft),
                sides,
            ) => {
                let (left, right) = (self.operand(&sides[0], wraps)?, self.operand(&sides[1], wraps)?);
                let value = match op {
                    BinaryOp::Add => left + right,
                    BinaryOp::Subtract => left - right,
                    BinaryOp::Multiply => self.product(left, right)?,
                    _ => scale(left, power_of_two(&right)?)?,
                };
                Residue { value, may_wrap: wraps }
            }
            ExprKind::Binary(op, sides) => exact(self.division(*op, &sides[0], &sides[1])?),
            ExprKind::Select(parts) => exact(self.extreme(&parts[0], &parts[1], &parts[2])?),
            _ => return None,
        };
        fits_solver(&residue.value).then_some(residue)
    }

    pub fn operand(&mut self, expr: &Expr, modular: bool) -> Option<Affine> {
        if modular { self.residue(expr).map(|residue| residue.value) } else { self.value(expr) }
    }

    /// A product with a constant, or of two sizes, which becomes a size of its own.
    fn product(&mut self, left: Affine, right: Affine) -> Option<Affine> {
        match (left.as_constant(), right.as_constant()) {
            (Some(factor), _) => scale(right, factor),
            (_, Some(factor)) => scale(left, factor),
            _ if self.nest.has_counter(&left) || self.nest.has_counter(&right) => None,
            _ => Some(self.nest.product(&[left, right])),
        }
    }

    /// `/`, `%`, `>>` and `&` with a constant, or the quotient of two sizes, which becomes a size of its own.
    fn division(&mut self, op: BinaryOp, dividend: &Expr, by: &Expr) -> Option<Affine> {
        let (value, by) = (self.value(dividend)?, self.value(by)?);
        let of_sizes = !self.nest.has_counter(&value) && !self.nest.has_counter(&by);
        if op == BinaryOp::Divide && of_sizes && by.as_constant().is_none() {
            let description = format!("{} is positive", by.show(&self.nest.names()));
            self.require(Condition::less(0, &by), description);
            return Some(self.nest.quotient(Expr::index(value), &by));
        }
        let divisor = match op {
            BinaryOp::Divide | BinaryOp::Remainder => by.as_constant()?,
            BinaryOp::ShiftRight => power_of_two(&by)?,
            BinaryOp::BitAnd => Some(by.as_constant()? + 1).filter(|size| size.count_ones() == 1)?,
            _ => return None,
        };
        if !(1..=MAX_COEFFICIENT).contains(&divisor) {
            return None;
        }
        if matches!(op, BinaryOp::Divide | BinaryOp::Remainder) {
            // C rounds toward zero, which is the floor only if the dividend is not negative.
            self.require_non_negative(&value);
        }
        let is_quotient = matches!(op, BinaryOp::Divide | BinaryOp::ShiftRight);
        Some(if is_quotient { value.floor(divisor) } else { value.modulo(divisor) })
    }

    /// The two values of a `?:`. Each need fit its type only where it is taken.
    pub fn arms(&mut self, test: &Condition, then: &Expr, otherwise: &Expr) -> Option<[Affine; 2]> {
        let mut read = |arm, skipped: Condition| {
            let before = self.obligations.len();
            let value = self.value(arm)?;
            for Obligation { holds, .. } in &mut self.obligations[before..] {
                *holds = Condition::any([skipped.clone(), holds.clone()]);
            }
            Some(value)
        };
        Some([read(then, !test.clone())?, read(otherwise, test.clone())?])
    }

    /// A `?:` that picks the lesser or the greater of its arms, or that clamps a value between two limits.
    fn extreme(&mut self, test: &Expr, then: &Expr, otherwise: &Expr) -> Option<Affine> {
        let slack = match &test.kind {
            ExprKind::Binary(
                op @ (BinaryOp::Less | BinaryOp::AtMost | BinaryOp::Greater | BinaryOp::AtLeast),
                sides,
            ) => {
                let sign = if matches!(op, BinaryOp::Less | BinaryOp::AtMost) { -1 } else { 1 };
                (self.value(&sides[0])? - self.value(&sides[1])?) * sign
                    - i64::from(matches!(op, BinaryOp::Less | BinaryOp::Greater))
            }
            ExprKind::Test(Condition::NonNegative(slack)) => slack.clone(),
            _ => return None,
        };
        let arms = self.arms(&Condition::at_most(0, &slack), then, otherwise)?;
        for sign in [1, -1] {
            let (first, second) = (arms[0].clone() * sign, arms[1].clone() * sign);
            let compares =
                |value: &Affine| matches!((first.clone() - value - &slack).as_constant(), Some(0 | 1));
            if !compares(&second) && !second.upper_limits().iter().any(compares) {
                continue;
            }
            let limits =
                second.upper_limits().into_iter().filter(|limit| !compares(&second) && !compares(limit));
            let holds = Condition::all(limits.map(|limit| Condition::at_most(&first, limit)));
            self.require(holds, "the limits of a clamp are in order".into());
            return Some(Affine::greatest([first, second]) * sign);
        }
        None
    }
}

/// Whether the solver can be given it.
pub fn fits_solver(value: &Affine) -> bool {
    value.terms().all(|(_, factor)| factor.abs() <= MAX_COEFFICIENT)
        && value.constant().abs() < 1 << SIZE_BITS
        && value.cases() <= MAX_CASES
        && value.divisions().into_iter().unique().count() <= MAX_DIVISIONS
}

fn scale(value: Affine, factor: i64) -> Option<Affine> {
    (factor.abs() <= MAX_COEFFICIENT
        || value.constant().abs() <= MAX_COEFFICIENT && value.as_constant().is_some())
    .then(|| value * factor)
}

fn power_of_two(exponent: &Affine) -> Option<i64> {
    exponent.as_constant().filter(|exponent| (0..31).contains(exponent)).map(|exponent| 1 << exponent)
}

/// `value` is in the range of `ty`. Sizes are too small to pass the far ends of a 64-bit type.
pub fn fits(value: &Affine, ty: Type) -> Condition {
    let (least, greatest) = ty.range();
    match (ty.bytes, ty.class) {
        (8, Class::Unsigned) => Condition::at_most(0, value),
        (8, _) => Condition::TRUE,
        _ => Condition::between(least as i64, value, greatest as i64),
    }
}

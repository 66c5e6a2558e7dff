//! Index arithmetic. It stays symbolic until it is needed, so that constants end in the offsets of addresses and the
//! terms that a loop leaves alone are added first.

use std::collections::BTreeMap;
use std::ops::{Add, Mul};

use ir::{Affine, Atom, BinaryOp, Condition, Expr, ExprKind, Type};

use super::code::{Kind, Operand, Register};
use super::statements::Writer;

/// A constant and multiples of registers, modulo 2⁶⁴.
#[derive(Debug, Clone, Default)]
pub struct Sum {
    terms: BTreeMap<Register, i64>,
    pub constant: i64,
}

impl Sum {
    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    fn without_constant(self) -> Self {
        Self { constant: 0, ..self }
    }

    /// Whether it is always its constant and a multiple of `step`.
    pub fn moves_by(&self, step: i64) -> bool {
        self.terms.values().all(|factor| factor % step == 0)
    }
}

impl<T: Into<Operand>> From<T> for Sum {
    fn from(value: T) -> Self {
        match value.into() {
            Operand::Integer(constant) => Self { constant, ..Self::default() },
            other => Self { terms: other.register().into_iter().zip([1]).collect(), constant: 0 },
        }
    }
}

impl Add for Sum {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        for (register, factor) in other.terms {
            let own = self.terms.entry(register).or_default();
            *own = own.wrapping_add(factor);
        }
        self.terms.retain(|_, factor| *factor != 0);
        Self { constant: self.constant.wrapping_add(other.constant), ..self }
    }
}

impl Mul<i64> for Sum {
    type Output = Self;

    fn mul(self, by: i64) -> Self {
        let terms = self.terms.into_iter().map(|(register, factor)| (register, factor.wrapping_mul(by)));
        Self { terms: terms.filter(|term| term.1 != 0).collect(), constant: self.constant.wrapping_mul(by) }
    }
}

impl Writer<'_> {
    /// The value as a `long`.
    pub fn sum(&mut self, value: &Expr) -> Sum {
        let is_long = Kind::of(value.ty) == Kind::Long;
        match &value.kind {
            ExprKind::Index(index) if is_long => self.affine(index),
            ExprKind::Var(var) if is_long => self.index_variable(*var),
            ExprKind::Cast(operand) if is_long && Kind::of(operand.ty) == Kind::Long => self.sum(operand),
            ExprKind::Binary(BinaryOp::Add, sides) if is_long => self.sum(&sides[0]) + self.sum(&sides[1]),
            ExprKind::Binary(BinaryOp::Subtract, sides) if is_long => {
                self.sum(&sides[0]) + self.sum(&sides[1]) * -1
            }
            ExprKind::Binary(BinaryOp::Multiply, sides) if is_long => {
                let [row, pitch] = sides.each_ref().map(|side| self.sum(side));
                self.product(row, pitch)
            }
            _ => {
                let value = self.value_as(value, Type::LONG);
                self.code.snapshot(value).into()
            }
        }
    }

    /// Multiplied out, neighbouring rows have all but one term in common.
    fn product(&mut self, row: Sum, pitch: Sum) -> Sum {
        match (row.as_constant(), pitch.as_constant()) {
            (_, Some(pitch)) => return row * pitch,
            (Some(row), _) => return pitch * row,
            _ => {}
        }
        let pitch = self.total(pitch);
        // In a register of its own, that term is added last.
        let constant = (row.constant != 0).then_some((row.constant.into(), 1));
        let terms = row.terms.into_iter().map(|(register, factor)| (Operand::from(register), factor));
        terms.chain(constant).fold(Sum::default(), |all, (term, factor)| {
            all + Sum::from(self.long("mul.lo.s64", [pitch.clone(), term])) * factor
        })
    }

    pub fn affine(&mut self, value: &Affine) -> Sum {
        value.terms().fold(value.constant().into(), |all: Sum, (atom, factor)| all + self.atom(atom) * factor)
    }

    pub fn index(&mut self, value: &Affine) -> Operand {
        let sum = self.affine(value);
        self.total(sum)
    }

    fn atom(&mut self, atom: &Atom) -> Sum {
        match atom {
            Atom::Var(var) => self.index_variable(*var),
            Atom::Floor(dividend, divisor) => {
                let dividend = self.affine(dividend);
                self.floor(dividend, *divisor)
            }
            Atom::Min(values) => self.extreme("min.s64", i64::min, values).into(),
            Atom::Max(values) => self.extreme("max.s64", i64::max, values).into(),
            Atom::Select(choice) => match self.condition(&choice.0) {
                Operand::Integer(holds) => self.affine(if holds != 0 { &choice.1 } else { &choice.2 }),
                test => {
                    let [then, otherwise] = [&choice.1, &choice.2].map(|arm| self.index(arm));
                    self.long("selp.b64", [then, otherwise, test]).into()
                }
            },
        }
    }

    fn extreme(&mut self, opcode: &str, fold: fn(i64, i64) -> i64, values: &[Affine]) -> Operand {
        let first = self.index(&values[0]);
        values[1..].iter().fold(first, |all, next| match (all, self.index(next)) {
            (Operand::Integer(a), Operand::Integer(b)) => fold(a, b).into(),
            (a, b) => self.long(opcode, [a, b]),
        })
    }

    fn floor(&mut self, dividend: Sum, divisor: i64) -> Sum {
        if dividend.moves_by(divisor) {
            let terms =
                dividend.terms.into_iter().map(|(register, factor)| (register, factor / divisor)).collect();
            return Sum { terms, constant: dividend.constant.div_euclid(divisor) };
        }
        let (dividend, bits) = (self.total(dividend), divisor.ilog2());
        if divisor.count_ones() == 1 {
            return self.long("shr.s64", [dividend, i64::from(bits).into()]).into();
        }
        // A GPU has no divider. For x < 0, ⌊x / d⌋ = ~⌊~x / d⌋, and below 2⁶³ this reciprocal is exact.
        let reciprocal = (1u128 << (64 + bits)).div_ceil(divisor as u128) as i64;
        let sign = self.long("shr.s64", [dividend.clone(), 63.into()]);
        let size = self.long("xor.b64", [dividend, sign.clone()]);
        let scaled = self.long("mul.hi.u64", [size, reciprocal.into()]);
        let quotient = self.long("shr.u64", [scaled, i64::from(bits).into()]);
        self.long("xor.b64", [quotient, sign]).into()
    }

    pub fn condition(&mut self, condition: &Condition) -> Operand {
        let (value, opcode, holds): (_, _, fn(i64) -> bool) = match condition {
            Condition::NonNegative(value) => (value, "setp.ge.s64", |value| value >= 0),
            Condition::Zero(value) => (value, "setp.eq.s64", |value| value == 0),
            Condition::All(parts) | Condition::Any(parts) => {
                let needs_all = matches!(condition, Condition::All(_));
                return parts.iter().fold(i64::from(needs_all).into(), |all, part| {
                    let part = self.condition(part);
                    self.join(needs_all, all, part)
                });
            }
        };
        let sum = self.affine(value);
        match (sum.constant, self.total(sum.without_constant())) {
            (constant, Operand::Integer(_)) => i64::from(holds(constant)).into(),
            (constant, rest) => {
                self.code.compute(opcode, Kind::Predicate, &[rest, (-constant).into()]).into()
            }
        }
    }

    pub fn total(&mut self, Sum { terms, constant }: Sum) -> Operand {
        terms.into_iter().fold(constant.into(), |all, (register, factor)| match (all, factor) {
            (Operand::Integer(0), 1) => register.into(),
            (Operand::Integer(0), _) => self.long("mul.lo.s64", [register.into(), factor.into()]),
            (all, 1) => self.long("add.s64", [register.into(), all]),
            (all, -1) => self.long("sub.s64", [all, register.into()]),
            (all, _) => self.long("mad.lo.s64", [register.into(), factor.into(), all]),
        })
    }

    fn long<const N: usize>(&mut self, opcode: &str, inputs: [Operand; N]) -> Operand {
        self.code.compute(opcode, Kind::Long, &inputs).into()
    }
}

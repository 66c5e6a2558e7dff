//! Expressions in the lanes of a strip.
//!
//! A lane holds an integer as so many times the least subnormal double, [`UNIT`]. Sums and products of those are exact,
//! and the bits of one that is not negative are the integer's own, as an offset or a store needs them.

use ir::{Affine, Atom, BinaryOp, Class, Expr, ExprKind, MathFunction, UnaryOp};
use itertools::Itertools;
use machine::vmips::expanded;
use sim::vmips::instruction::{Arithmetic, Input, Operand, Precision, V};

use super::data::precision;
use super::lanes::{Known, Strip};
use super::scalar::arithmetic;

pub const UNIT: f64 = f64::from_bits(1);
/// Added to an integer of a lesser magnitude, it makes that positive and changes none of its low 32 bits.
pub const BIAS: i64 = 1 << 51;
pub const DOUBLE: Precision = Precision::Double;
const WORD: f64 = (1_u64 << 32) as f64;

impl Strip<'_, '_> {
    pub fn value(&mut self, expr: &Expr) -> Input {
        if let Some(vector) = self.holder(expr) {
            return Input::Vector(vector);
        }
        let value = self.computed(expr);
        if let Input::Vector(vector) = value {
            self.known.extend(Known::value(expr).map(|key| (key, (vector, self.wanted))));
        }
        value
    }

    fn computed(&mut self, expr: &Expr) -> Input {
        let (precision, is_real, varies) = (precision(expr.ty), expr.ty.is_float(), self.lanes.varies(expr));
        let is_outcome = expr.as_load().is_some_and(|load| self.outcomes.contains_key(load));
        match &expr.kind {
            _ if !varies && is_real => Input::Scalar(self.emitter.real(expr)),
            _ if !varies => {
                let value = self.emitter.integer(expr);
                self.in_units(value)
            }
            _ if !is_real && (expr.is_test() || is_outcome) => {
                let mask = self.test(expr);
                Input::Vector(self.count(&[mask], UNIT))
            }
            ExprKind::Index(value) => self.affine(value),
            ExprKind::Load(access) if expr.ty.class == Class::Signed => {
                // The quotient rounds to one just where the top bit is set.
                let word = Input::Vector(self.load(access));
                let sign = self.with(Arithmetic::Multiply, word, (1.0 + 2f64.powi(-40)) / WORD);
                let excess = self.with(Arithmetic::Multiply, sign, WORD);
                let value = self.apply(Arithmetic::Subtract, DOUBLE, word, excess);
                self.emitter.code.note("with its sign");
                value
            }
            ExprKind::Load(access) => Input::Vector(self.load(access)),
            ExprKind::Select(parts) => self.select(parts),
            ExprKind::Binary(BinaryOp::Multiply, sides) if !is_real => {
                let varying = usize::from(!self.lanes.varies(&sides[0]));
                let [own, other] = [&sides[varying], &sides[1 - varying]];
                let own = self.value(own);
                if !self.lanes.varies(other) {
                    let factor = self.emitter.integer(other);
                    return self.times(own, factor);
                }
                let other = self.value(other);
                let factor = self.as_real(other);
                self.apply(Arithmetic::Multiply, DOUBLE, own, factor)
            }
            ExprKind::Binary(op, sides) => {
                let (left, right) = (self.value(&sides[0]), self.value(&sides[1]));
                self.apply(arithmetic(*op), precision, left, right)
            }
            ExprKind::Unary(UnaryOp::Negate, operand) => {
                let (operand, minus_one) = (self.value(operand), self.constant(precision, -1.0));
                self.apply(Arithmetic::Multiply, precision, operand, minus_one)
            }
            ExprKind::Cast(from) if from.ty.is_float() || !is_real => self.value(from),
            ExprKind::Cast(from) => {
                let whole = self.value(from);
                let real = self.as_real(whole);
                // A product of integers may have left a negative zero.
                if from.as_load().is_some() { real } else { self.with(Arithmetic::Add, real, 0.0) }
            }
            ExprKind::Call(MathFunction::FABS, operand) => {
                let (x, zero) = (operand[0].clone(), Expr::number(0, expr.ty));
                let is_low = Expr::binary(BinaryOp::AtMost, x.clone(), zero.clone());
                self.select(&[is_low, Expr::binary(BinaryOp::Subtract, zero, x.clone()), x])
            }
            _ => self.value(&expanded(expr).expect("vectors have all that is left")),
        }
    }

    /// 2¹⁰⁷⁴ is too large for one factor.
    fn as_real(&mut self, integer: Input) -> Input {
        let half = self.with(Arithmetic::Multiply, integer, 2f64.powi(537));
        let real = self.with(Arithmetic::Multiply, half, 2f64.powi(537));
        self.emitter.code.note("from an integer to a real");
        real
    }

    fn select(&mut self, [condition, then, otherwise]: &[Expr; 3]) -> Input {
        self.test(condition);
        let result = V(self.emitter.code.variable());
        let others = if self.needs_memory(otherwise) {
            self.narrowed(&condition.clone().negated())
        } else {
            self.wanted
        };
        self.under(others, |this| this.set(result, otherwise));
        let chosen = self.narrowed(condition);
        self.under(chosen, |this| this.set(result, then));
        Input::Vector(result)
    }

    fn in_units(&mut self, value: Operand) -> Input {
        Input::Scalar(self.emitter.code.in_units(value))
    }

    pub fn times(&mut self, value: Input, factor: Operand) -> Input {
        if factor == Operand::Immediate(1) {
            return value;
        }
        let factor = Input::Scalar(self.emitter.code.converted(factor, DOUBLE));
        self.apply(Arithmetic::Multiply, DOUBLE, value, factor)
    }

    /// An integer of which only the low 32 bits need be right.
    pub fn bits(&mut self, expr: &Expr) -> Input {
        match &expr.kind {
            ExprKind::Load(access) if self.lanes.moves(access) && !self.homes.contains_key(access) => {
                Input::Vector(self.load(access))
            }
            _ => self.value(expr),
        }
    }

    fn affine(&mut self, value: &Affine) -> Input {
        let is_floor =
            |atom: &Atom| matches!(atom, Atom::Floor(dividend, _) if dividend.mentions(self.counter));
        let floors = value.terms().filter(|(atom, _)| is_floor(atom)).collect_vec();
        let linear = floors
            .iter()
            .fold(value.clone(), |rest, (atom, factor)| rest - Affine::from((*atom).clone()) * *factor);
        let (first, slope) =
            (self.emitter.affine(&linear), linear.slope(self.counter).unwrap_or(0) * self.step);
        let mut sum = self.in_units(first);
        if slope != 0 {
            let to = V(self.emitter.code.temporary());
            let steps = Input::Vector(self.multiples(to, Operand::Immediate(slope.abs())));
            let op = if slope > 0 { Arithmetic::Add } else { Arithmetic::Subtract };
            sum = self.apply(op, DOUBLE, sum, steps);
            self.emitter.code.note(format!("{}, in units of 5e-324", linear.show(&self.lanes.nest.names())));
        }
        for (atom, factor) in floors {
            let Atom::Floor(dividend, divisor) = atom else { continue };
            // ⌊x / d⌋ is the integer nearest to (2x + 1 − d) / 2d, and a subnormal quotient is rounded to one.
            let odd = self.value(&Expr::index((**dividend).clone() * 2 + (1 - divisor)));
            let quotient = self.with(Arithmetic::Divide, odd, 2.0 * *divisor as f64);
            let term = self.times(quotient, Operand::Immediate(factor));
            sum = self.apply(Arithmetic::Add, DOUBLE, sum, term);
        }
        sum
    }

    pub fn apply(&mut self, op: Arithmetic, precision: Precision, left: Input, right: Input) -> Input {
        if let (Input::Scalar(left), Input::Scalar(right)) = (left, right) {
            return Input::Scalar(self.emitter.code.float(op, precision, left, right));
        }
        let to = V(self.emitter.code.temporary());
        self.compute(to, op, precision, left, right);
        Input::Vector(to)
    }

    pub fn with(&mut self, op: Arithmetic, left: Input, right: f64) -> Input {
        let right = self.constant(DOUBLE, right);
        self.apply(op, DOUBLE, left, right)
    }
}

//! If-conversion: conditions become masks, and `?:` a choice in each lane.
//!
//! ```text
//! p && q ? x : y   =>   m = p; n = q under m & m; select(x under n, y under ~n, under n)
//! ```

use ir::{Affine, BinaryOp, Condition, Expr, ExprKind, Reference, Type, UnaryOp};
use machine::InstructionSet;

use super::Context;
use super::frame::Frame;
use super::widen::Widener;
use crate::{Op, Stmt, Ty, Value};

/// Beyond this, a 32-bit lane could not hold the distance from the first lane to the last.
const MAX_SLOPE: i64 = 1 << 20;

/// The mask of each test in each vector of a frame without rows.
pub fn of_tests(
    cx: &mut Context,
    tests: &[Expr],
    certain: &[Reference],
    frame: &Frame,
    out: &mut Vec<Stmt>,
) -> Vec<Value> {
    let mut masks = Vec::new();
    for instance in frame.instances() {
        let mut widener = Widener { certain, ..Widener::new(cx, &instance.frame) };
        masks.extend(tests.iter().map(|test| widener.truth(&instance.shifted(test, Expr::substitute), None)));
        out.extend(widener.out);
    }
    masks
}

/// [`Op::Any`] or [`Op::All`] of the lanes of several masks.
pub fn across(cx: &mut Context, op: Op, masks: &[Value], out: &mut Vec<Stmt>) -> Value {
    let joint = if op == Op::Any { BinaryOp::BitOr } else { BinaryOp::BitAnd };
    let whole =
        masks.iter().cloned().reduce(|all, mask| cx.kernel.named("mask", all.binary(joint, mask), out));
    op.of(Ty::Scalar(Type::INT), whole)
}

impl Widener<'_, '_> {
    fn combine(&mut self, op: BinaryOp, first: Value, second: &Value) -> Value {
        self.named("mask", first.binary(op, second.clone()))
    }

    fn restrict(&mut self, mask: Value, within: Option<&Value>) -> Value {
        let mask = self.named("mask", mask);
        within.into_iter().fold(mask, |mask, within| self.combine(BinaryOp::BitAnd, mask, within))
    }

    fn complement(&mut self, mask: &Value, within: Option<&Value>) -> Value {
        self.restrict(mask.clone().then(Op::Unary(UnaryOp::Complement)), within)
    }

    /// The signed type that fills a whole register at this number of lanes.
    fn lane_type(&self) -> Type {
        Type::signed((self.cx.cpu.vector_bytes / self.lanes.width) as u8)
    }

    /// A variable with the lanes of `within` in which `expr` is not zero.
    pub fn truth(&mut self, expr: &Expr, within: Option<&Value>) -> Value {
        let found = match &expr.kind {
            _ if !self.varies(expr) => {
                Op::Splat.of(self.vector(self.lane_type()).truth(), [self.uniform(expr, within)])
            }
            ExprKind::Test(condition) => self.test(condition),
            ExprKind::Unary(UnaryOp::Not, operand) => {
                let fails = self.truth(operand, within);
                return self.complement(&fails, within);
            }
            ExprKind::Binary(BinaryOp::And, sides) => {
                let first = self.truth(&sides[0], within);
                return self.truth(&sides[1], Some(&first));
            }
            ExprKind::Binary(BinaryOp::Or, sides) => {
                let first = self.truth(&sides[0], within);
                let undecided = self.complement(&first, within);
                let second = self.truth(&sides[1], Some(&undecided));
                return self.combine(BinaryOp::BitOr, first, &second);
            }
            ExprKind::Binary(op, sides) if op.is_comparison() => {
                self.compared(&sides[0], within).binary(*op, self.compared(&sides[1], within))
            }
            _ => self.compared(expr, within).binary(BinaryOp::Unequal, self.splat(Expr::number(0, expr.ty))),
        };
        self.restrict(found, within)
    }

    /// One side of a comparison. The arms often use it, or what it loads, again.
    fn compared(&mut self, expr: &Expr, within: Option<&Value>) -> Value {
        if within.is_some() {
            return self.operand(expr, within);
        }
        self.remember_loads(expr);
        self.remember(expr)
    }

    fn remember_loads(&mut self, expr: &Expr) {
        match &expr.kind {
            ExprKind::Load(_) => drop(self.remember(expr)),
            ExprKind::Select(_) => {}
            ExprKind::Binary(op, _) if op.is_logical() => {}
            _ if self.varies(expr) => expr.operands().iter().for_each(|operand| self.remember_loads(operand)),
            _ => {}
        }
    }

    fn remember(&mut self, expr: &Expr) -> Value {
        let value = self.value(expr, None);
        let variable = self.named("value", value);
        self.known.insert(expr.clone(), variable.clone());
        variable
    }

    fn test(&mut self, condition: &Condition) -> Value {
        let mut join = |op, parts: &[Condition]| {
            let masks = Vec::from_iter(parts.iter().map(|part| self.test(part)));
            masks
                .into_iter()
                .reduce(|all, part| self.combine(op, all, &part))
                .expect("a condition that varies has parts")
        };
        let mask = match condition {
            Condition::All(parts) => join(BinaryOp::BitAnd, parts),
            Condition::Any(parts) => join(BinaryOp::BitOr, parts),
            Condition::NonNegative(value) => self.sign_test(value, BinaryOp::AtLeast, condition),
            Condition::Zero(value) => self.sign_test(value, BinaryOp::Equal, condition),
        };
        self.named("mask", mask)
    }

    fn sign_test(&self, value: &Affine, op: BinaryOp, whole: &Condition) -> Value {
        let slope = value.slope(self.lanes.counter).map(|slope| slope * self.lanes.step);
        let Some(slope) = slope.filter(|slope| slope.abs() <= MAX_SLOPE) else {
            let tests = self.in_each_lane(&Expr::test(whole.clone()));
            return Op::Build.of(self.vector(Type::INT).truth(), tests.into_iter().map(Value::from));
        };
        // A mask as wide as the lanes need not be converted, but SSE2 compares no 64-bit integers.
        let (ty, first) = if self.lane_type().bytes == 8 && self.cx.cpu.instructions != InstructionSet::Sse2 {
            (self.lane_type(), value.clone())
        } else {
            // Clamping the first lane's value changes no lane's sign.
            let far = MAX_SLOPE << 8;
            (Type::INT, Affine::greatest([Affine::least([value.clone(), far.into()]), (-far).into()]))
        };
        let offsets = self.lane_numbers(ty).binary(BinaryOp::Multiply, Expr::integer(slope.into(), ty));
        self.splat(Value::from(first).convert(ty))
            .binary(BinaryOp::Add, offsets)
            .binary(op, Expr::integer(0, ty))
    }

    pub fn select(&mut self, [condition, then, otherwise]: &[Expr; 3], within: Option<&Value>) -> Value {
        if let Some(op) = self.extreme(condition, [then, otherwise]) {
            return op.of(self.vector(then.ty), [then, otherwise].map(|arm| self.operand(arm, within)));
        }
        let taken = self.truth(condition, within);
        let first = self.value(then, Some(&taken));
        let needs_mask = !self.known.contains_key(otherwise) && !otherwise.operands().is_empty();
        let others = needs_mask.then(|| self.complement(&taken, within));
        taken.select(first, self.value(otherwise, others.as_ref()))
    }

    /// The one instruction for a choice between the two values that its condition compares, if there is one.
    fn extreme(&self, condition: &Expr, arms: [&Expr; 2]) -> Option<Op> {
        let (ExprKind::Binary(op, sides), ty) = (&condition.kind, arms[0].ty) else { return None };
        // Of equal floating-point values the sign may differ, and with a NaN a comparison fails both ways.
        let keeps_greater = match op {
            BinaryOp::Greater | BinaryOp::Less => *op == BinaryOp::Greater,
            BinaryOp::AtLeast | BinaryOp::AtMost if !ty.is_float() => *op == BinaryOp::AtLeast,
            _ => return None,
        };
        let first = (0..2).find(|&first| arms == [&sides[first], &sides[1 - first]])?;
        let op = if keeps_greater == (first == 0) { Op::Greater } else { Op::Lesser };
        self.cx.cpu.has_extremes(ty, self.lanes.width).then_some(op)
    }
}

//! Widening: one assignment for all lanes of one vector.
//!
//! ```text
//! when (b[i] > 0)           m = load(&b[i]) > splat(0)
//!   a[i] = x / b[i]    =>   q = keep(splat(x), under m) / select(load(&b[i]), splat(1), under m)
//!                           store(&a[i], q, under m)
//! ```
//!
//! Under a mask, an operation sees zeros in the idle lanes (and ones as divisors), so that those lanes cannot trap,
//! overflow or raise a floating-point exception.

use std::collections::HashMap;

use ir::{Affine, Assign, BinaryOp, Class, Expr, ExprKind, MathFunction, Reference, Type, UnaryOp};

use super::frame::{Frame, Lanes};
use super::{Context, compaction, scan};
use crate::{Op, Stmt, Ty, Value};

pub struct Widener<'w, 'a> {
    pub cx: &'w mut Context<'a>,
    pub frame: &'w Frame,
    pub lanes: Lanes,
    /// The statements that must run first.
    pub out: Vec<Stmt>,
    /// The variables that hold values which were computed in all lanes.
    pub known: HashMap<Expr, Value>,
    /// What each lane's iteration reads or writes whichever way its branches go.
    pub certain: &'w [Reference],
}

pub fn assign(cx: &mut Context, assign: &Assign, certain: &[Reference], frame: &Frame) -> Vec<Stmt> {
    // A part of a sum then waits for one addition, and not for a blend as well.
    let is_part = cx.holds_vectors(&assign.target) && assign.target.subscripts.is_empty();
    let sum = is_part.then(|| assign.unguarded_sum(cx.nest())).flatten();
    let assign = sum.as_ref().unwrap_or(assign);

    let mut widener = Widener { certain, ..Widener::new(cx, frame) };
    let mask = assign.guard.as_ref().map(|guard| widener.truth(guard, None));
    if let Some(packed) = mask.as_ref().and_then(|mask| compaction::store(&mut widener, assign, mask)) {
        widener.out.push(packed);
    } else {
        let (tests, value) = (widener.out.len(), widener.value(&assign.value, mask.as_ref()));
        let store = widener.store(&assign.target, value, mask.as_ref());
        widener.out.push(store);
        // A store under a mask can cost as much as a branch that was foreseen wrongly.
        if let Some(mask) = mask.filter(|_| !widener.may_blend(&assign.target)) {
            let work = widener.out.split_off(tests);
            widener.out.push(Stmt::when(mask.any(), work));
        }
    }
    if widener.out.len() > 1 { vec![Stmt::Block(widener.out)] } else { widener.out }
}

impl<'w, 'a> Widener<'w, 'a> {
    pub fn new(cx: &'w mut Context<'a>, frame: &'w Frame) -> Self {
        let lanes = frame.lanes.expect("the frame has lanes");
        Self { cx, frame, lanes, out: vec![], known: HashMap::new(), certain: &[] }
    }

    pub fn vector(&self, element: Type) -> Ty {
        Ty::Vector(element, self.lanes.width)
    }

    pub fn splat(&self, scalar: impl Into<Value>) -> Value {
        let scalar = scalar.into();
        Op::Splat.of(self.vector(scalar.ty.element()), [scalar])
    }

    pub fn named(&mut self, name: &str, value: Value) -> Value {
        self.cx.kernel.named(name, value, &mut self.out)
    }

    /// Whether it differs from lane to lane.
    pub fn varies(&self, expr: &Expr) -> bool {
        let differs = |access| self.cx.holds_vectors(access) || self.frame.packing.as_ref() == Some(access);
        expr.mentions(self.lanes.counter) || expr.loads().any(differs)
    }

    /// The value in each lane of `mask`, and anything in the others.
    pub fn value(&mut self, expr: &Expr, mask: Option<&Value>) -> Value {
        if let Some(known) = self.known.get(expr) {
            return known.clone();
        }
        match &expr.kind {
            _ if !self.varies(expr) => self.splat(self.uniform(expr, mask)),
            ExprKind::Load(access) => self.load(access, mask),
            ExprKind::Index(index) => self.index(index, expr),
            ExprKind::Unary(op, operand) if *op != UnaryOp::Not => {
                self.operand(operand, mask).then(Op::Unary(*op))
            }
            ExprKind::Binary(op, sides) if !op.is_test() => self.arithmetic(*op, sides, mask),
            // The host converts a constant arm beforehand, which raises no flag.
            ExprKind::Cast(choice)
                if let ExprKind::Select(parts) = &choice.kind
                    && parts[1..].iter().any(|arm| matches!(arm.kind, ExprKind::Real(_))) =>
            {
                let [test, then, otherwise] = (**parts).clone();
                self.select(&[test, then.cast(expr.ty), otherwise.cast(expr.ty)], mask)
            }
            ExprKind::Cast(operand) => self.operand(operand, mask).convert(expr.ty),
            ExprKind::Select(parts) => self.select(parts, mask),
            ExprKind::Call(function, arguments) => self.call(*function, arguments, expr.ty, mask),
            _ => {
                let minus_ones =
                    Op::Bitcast.of(self.vector(Type::INT), [self.truth(expr, mask).convert(Type::INT)]);
                minus_ones.then(Op::Unary(UnaryOp::Negate)).convert(expr.ty)
            }
        }
    }

    /// A scalar that is the same in all lanes. It is evaluated only if one of them needs it.
    pub fn uniform(&self, expr: &Expr, mask: Option<&Value>) -> Value {
        let is_harmless = |part: &Expr| match &part.kind {
            ExprKind::Load(access) => access.subscripts.is_empty(),
            ExprKind::Cast(operand) => {
                operand.as_integer().is_some() || !part.ty.is_float() && !operand.ty.is_float()
            }
            ExprKind::Unary(..) => part.ty.is_float(),
            ExprKind::Binary(BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply, _) => {
                part.ty.class == Class::Unsigned && part.ty.bytes >= 4
            }
            _ => part.operands().is_empty(),
        };
        let needed = mask.filter(|_| !expr.parts().all(is_harmless));
        needed
            .iter()
            .fold(self.cx.scalar(expr, self.frame).into(), |value: Value, mask| value.only_if(mask.any()))
    }

    /// The value in each lane of `mask`, and a harmless one in the others.
    pub fn operand(&mut self, expr: &Expr, mask: Option<&Value>) -> Value {
        let value = self.value(expr, mask);
        let is_masked = matches!(expr.kind, ExprKind::Binary(..) | ExprKind::Cast(_))
            || expr.as_load().is_some_and(|access| self.heeds_masks(access));
        match mask.filter(|_| !is_masked || !self.varies(expr) || self.known.contains_key(expr)) {
            Some(mask) => value.then(Op::Keep).under(Some(mask)),
            None => value,
        }
    }

    fn arithmetic(&mut self, op: BinaryOp, [left, right]: &[Expr; 2], mask: Option<&Value>) -> Value {
        let divides = matches!(op, BinaryOp::Divide | BinaryOp::Remainder);
        let first = self.operand(left, mask);
        let second = match mask {
            // The host turns these into shifts and multiplications.
            _ if (divides || op.is_shift()) && matches!(right.kind, ExprKind::Integer(1..)) => {
                right.clone().into()
            }
            None if op.is_shift() && !self.varies(right) => self.uniform(right, None),
            Some(mask) if divides => {
                mask.select(self.value(right, Some(mask)), self.splat(Expr::number(1, right.ty)))
            }
            _ => self.operand(right, mask),
        };
        first.binary(op, second.convert(left.ty))
    }

    fn call(
        &mut self,
        function: MathFunction,
        arguments: &[Expr],
        element: Type,
        mask: Option<&Value>,
    ) -> Value {
        let ty = self.vector(element);
        match scan::operation(function).or(function.has_lanes().then_some(Op::Call(function))) {
            Some(op) => op.of(ty, arguments.iter().map(|argument| self.operand(argument, mask))),
            None => Op::Call(function)
                .of(ty, arguments.iter().map(|argument| self.value(argument, mask)))
                .under(mask),
        }
    }

    /// `expr` as each lane sees it.
    pub fn in_each_lane(&self, expr: &Expr) -> Vec<Expr> {
        let Lanes { counter, step, width, filled, .. } = self.lanes;
        // The first lane's spelling of an element would be taken for the whole of a promoted vector.
        let mut frame = Frame { promoted: Default::default(), ..self.frame.with(None) };
        let in_lane = |lane: i64| {
            let last = filled.filter(|_| lane > 0).map(|filled| Affine::from(filled) - 1);
            frame.replica.lane = Affine::least(last.into_iter().chain([lane.into()]));
            let mut expr = expr.clone();
            expr.substitute(&|var| (var == counter).then(|| frame.replica.lane.clone() * step + counter));
            self.cx.scalar(&expr, &frame)
        };
        (0..width as i64).map(in_lane).collect()
    }

    /// The mask of the lanes that a last vector uses.
    pub fn used_lanes(&self, element: Type) -> Option<Value> {
        self.lanes.filled.map(|filled| Op::First.of(self.vector(element).truth(), [filled.into()]))
    }

    /// The number of each lane, or in a spare lane that of the last one in use.
    pub fn lane_numbers(&self, element: Type) -> Value {
        let numbers = Op::Lanes.of(self.vector(element), []);
        let Some((used, filled)) = self.used_lanes(element).zip(self.lanes.filled) else { return numbers };
        used.select(numbers, self.splat(Value::from(Affine::from(filled) - 1).convert(element)))
    }

    fn index(&self, index: &Affine, whole: &Expr) -> Value {
        let Some(slope) = index.slope(self.lanes.counter) else {
            return Op::Build
                .of(self.vector(whole.ty), self.in_each_lane(whole).into_iter().map(Value::from));
        };
        // Unsigned, since an idle lane may pass the end of the type.
        let wrapping = Type::unsigned(whole.ty.bytes);
        // With the constant among the offsets, neighbouring vectors share the rest.
        let [first, stride, start] =
            [index.clone() - index.constant(), (slope * self.lanes.step).into(), index.constant().into()]
                .map(|part| Value::from(part).convert(wrapping));
        let offsets =
            self.lane_numbers(wrapping).binary(BinaryOp::Multiply, stride).binary(BinaryOp::Add, start);
        Op::Bitcast.of(self.vector(whole.ty), [self.splat(first).binary(BinaryOp::Add, offsets)])
    }
}

//! One assignment for all lanes of one vector: its guard and its values.
//!
//! Under a mask, an operation sees zeros in the idle lanes (and ones as divisors), so that those
//! lanes cannot trap, overflow or raise a floating-point exception.

use std::collections::HashMap;

use ir::{
    self, Access, Affine, Assign, BinaryOp, Class, ExprKind, MathFunction, Reference, Type, UnaryOp, VarId,
};
use machine::InstructionSet;

use super::emitter::Emitter;
use super::frame::{Frame, Lanes};
use super::masks::Mask;
use super::running::{LAST_LANE, LATEST, PREFIX_SUMS, SHIFTED_IN};
use super::scalar::builtin;
use crate::c::{Expr, Stmt};

pub struct Vectorizer<'e, 'a> {
    pub emitter: &'e mut Emitter<'a>,
    pub lanes: Lanes,
    pub frame: &'e Frame,
    /// The statements that must run first.
    pub out: Vec<Stmt>,
    /// The variables that hold values which were computed in all lanes.
    pub known: HashMap<ir::Expr, Expr>,
    /// What each lane's iteration reads or writes whichever way its branches go.
    pub certain: &'e [Reference],
}

impl Emitter<'_> {
    pub fn vector_assign(
        &mut self,
        assign: &Assign,
        certain: &[Reference],
        lanes: Lanes,
        frame: &Frame,
    ) -> Vec<Stmt> {
        // A part of a sum then waits for one addition, and not for a blend as well.
        let is_part = self.holds_vectors(&assign.target) && assign.target.subscripts.is_empty();
        let sum = is_part.then(|| assign.unguarded_sum(&self.nest)).flatten();
        let assign = sum.as_ref().unwrap_or(assign);
        self.scoped(|emitter| {
            let mut this = Vectorizer { certain, ..Vectorizer::new(emitter, lanes, frame) };
            let mask = assign.guard.as_ref().map(|guard| this.truth(guard, None));
            if let Some(store) = mask.as_ref().and_then(|mask| this.packed(assign, mask)) {
                return vec![Stmt::Block([this.out, vec![store]].concat())];
            }
            let tests = this.out.len();
            let value = this.value(&assign.value, mask.as_ref());
            this.store(&assign.target, value, mask.as_ref());
            // A store under a mask can cost as much as a branch that was foreseen wrongly.
            if let Some(mask) = mask.filter(|_| !this.may_blend(&assign.target)) {
                let (wanted, work) = (this.any(&mask), this.out.split_off(tests));
                this.out.push(Stmt::when(wanted, work));
            }
            if matches!(this.out[0], Stmt::Declare(..)) { vec![Stmt::Block(this.out)] } else { this.out }
        })
    }

    /// The load of an element's vector, and the statements that store `variable` back to it.
    pub fn vector_transfers(
        &mut self,
        access: &Access,
        variable: Expr,
        lanes: Lanes,
        frame: &Frame,
    ) -> (Expr, Vec<Stmt>) {
        let mut this = Vectorizer::new(self, lanes, frame);
        let load = match this.is_shuffled(access) {
            true => this.load_by_lane(access, None),
            false => this.load(access, None),
        };
        this.store(access, variable, None);
        (load, this.out)
    }

    /// Whether the lanes of `counter` reach different elements.
    pub fn varies_at(&self, access: &Access, counter: VarId) -> bool {
        self.holds_vectors(access)
            || access.subscripts.iter().any(|subscript| self.varies(subscript, counter))
    }

    pub fn varies(&self, expr: &ir::Expr, counter: VarId) -> bool {
        let differs = |access| self.holds_vectors(access) || self.packing_count.as_ref() == Some(access);
        expr.mentions(counter) || expr.loads().any(differs)
    }
}

impl<'e, 'a> Vectorizer<'e, 'a> {
    pub fn new(emitter: &'e mut Emitter<'a>, lanes: Lanes, frame: &'e Frame) -> Self {
        Self { emitter, lanes, frame, out: vec![], known: HashMap::new(), certain: &[] }
    }

    pub fn type_name(&mut self, element: Type) -> String {
        self.emitter.support.vector(element, self.lanes.width)
    }

    /// The signed type that fills a whole register at this number of lanes.
    pub fn lane_type(&self) -> Type {
        Type::signed((self.emitter.settings.cpu.vector_bytes / self.lanes.width) as u8)
    }

    /// A call of an operation in `runtime/`.
    pub fn operation(
        &mut self,
        element: Type,
        name: &str,
        arguments: impl IntoIterator<Item = Expr>,
    ) -> Expr {
        Expr::call(format!("{}_{name}", self.type_name(element)), arguments)
    }

    /// `value` as a variable, so that it can be used again.
    pub fn named(&mut self, value: Expr, element: Type, wish: &str) -> Expr {
        if matches!(value, Expr::Word(_)) {
            return value;
        }
        let (ty, name) = (self.type_name(element), self.emitter.fresh(wish));
        self.out.push(Stmt::define(ty, &name, value));
        Expr::Word(name)
    }

    pub fn varies(&self, expr: &ir::Expr) -> bool {
        self.emitter.varies(expr, self.lanes.counter)
    }

    /// The value in each lane of `mask`, and anything in the others.
    pub fn value(&mut self, expr: &ir::Expr, mask: Option<&Mask>) -> Expr {
        if let Some(known) = self.known.get(expr) {
            return known.clone();
        }
        if !self.varies(expr) {
            let value = self.uniform(expr, mask);
            return self.operation(expr.ty, "splat", [value]);
        }
        match &expr.kind {
            ExprKind::Load(access) => self.load(access, mask),
            ExprKind::Index(index) => self.index(index, expr.ty),
            ExprKind::Unary(op, operand) if *op != UnaryOp::Not => {
                self.operand(operand, mask).prefixed(op.symbol())
            }
            ExprKind::Binary(op, sides) if !op.is_test() => self.arithmetic(*op, sides, mask),
            ExprKind::Cast(operand) => {
                let value = self.operand(operand, mask);
                self.convert(value, operand.ty, expr.ty)
            }
            ExprKind::Select(parts) => self.select(parts, mask),
            ExprKind::Call(function, arguments) => self.call(*function, arguments, expr.ty, mask),
            _ => {
                let truth = self.truth(expr, mask);
                let ones = self.mask_for(&truth, Type::INT).prefixed("-");
                self.convert(ones, Type::INT, expr.ty)
            }
        }
    }

    /// A scalar that is the same in all lanes. It is evaluated only if one of them needs it.
    pub fn uniform(&mut self, expr: &ir::Expr, mask: Option<&Mask>) -> Expr {
        let value = self.emitter.scalar(expr, self.frame);
        let harmless = |part: &ir::Expr| match &part.kind {
            ExprKind::Load(access) => access.subscripts.is_empty(),
            ExprKind::Cast(operand) => {
                matches!(operand.kind, ExprKind::Integer(_)) || !part.ty.is_float() && !operand.ty.is_float()
            }
            ExprKind::Unary(..) => part.ty.is_float(),
            ExprKind::Binary(BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply, _) => {
                part.ty.class == Class::Unsigned && part.ty.bytes >= 4
            }
            _ => part.operands().is_empty(),
        };
        match mask.filter(|_| !expr.parts().all(harmless)) {
            Some(mask) => Expr::select(self.any(mask), value, Expr::number(0)),
            None => value,
        }
    }

    /// The value in each lane of `mask`, and a harmless one in the others.
    pub fn operand(&mut self, expr: &ir::Expr, mask: Option<&Mask>) -> Expr {
        let value = self.value(expr, mask);
        let computed = matches!(expr.kind, ExprKind::Binary(..) | ExprKind::Cast(_))
            || expr.as_load().is_some_and(|access| self.heeds_masks(access));
        match mask.filter(|_| !computed || !self.varies(expr) || self.known.contains_key(expr)) {
            Some(mask) => {
                let mask = self.mask_for(mask, expr.ty);
                self.operation(expr.ty, "keep", [mask, value])
            }
            None => value,
        }
    }

    fn arithmetic(&mut self, op: BinaryOp, [left, right]: &[ir::Expr; 2], mask: Option<&Mask>) -> Expr {
        let divides = matches!(op, BinaryOp::Divide | BinaryOp::Remainder);
        let first = self.operand(left, mask);
        let second = match mask {
            // The host turns these into shifts and multiplications.
            _ if (divides || op.is_shift()) && matches!(right.kind, ExprKind::Integer(1..)) => {
                self.uniform(right, None)
            }
            None if op.is_shift() && !self.varies(right) => self.uniform(right, None).cast(left.ty.name),
            Some(mask) if divides => {
                let (divisor, one) =
                    (self.value(right, Some(mask)), self.operation(right.ty, "splat", [Expr::number(1)]));
                let mask = self.mask_for(mask, right.ty);
                self.operation(right.ty, "select", [mask, divisor, one])
            }
            _ => {
                let second = self.operand(right, mask);
                self.convert(second, right.ty, left.ty)
            }
        };
        first.binary(op, second)
    }

    /// Goes by steps for which the host has instructions.
    pub fn convert(&mut self, value: Expr, from: Type, to: Type) -> Expr {
        let widens_at_once =
            matches!(self.emitter.settings.cpu.instructions, InstructionSet::Avx2 | InstructionSet::Avx512);
        let next = match (from.is_float(), to.is_float()) {
            _ if from == to => return value,
            (false, false) if from.bytes == to.bytes => return value.cast(self.type_name(to)),
            (false, false) if from.bytes > 2 * to.bytes => Type::signed(from.bytes / 2),
            (false, false) if to.bytes > 2 * from.bytes && !widens_at_once => {
                if from.class == Class::Unsigned {
                    Type::unsigned(2 * from.bytes)
                } else {
                    Type::signed(2 * from.bytes)
                }
            }
            (false, true) if from.bytes < 4 => Type::INT,
            (true, false) if to.bytes < 4 => Type::INT,
            _ => to,
        };
        let widens = next.bytes > from.bytes && (widens_at_once || next.is_float());
        let halves_words =
            widens_at_once && from.is_index() && next.is_index() && (from.bytes, next.bytes) == (8, 4);
        let converted = if widens || halves_words && self.lanes.width == 4 {
            // gcc finds one or two instructions for this, but takes each half apart for the built-in function.
            self.emitter.support.by_element(value, [from, next], self.lanes.width)
        } else {
            Expr::call("__builtin_convertvector", [value, Expr::Word(self.type_name(next))])
        };
        self.convert(converted, next, to)
    }

    fn call(
        &mut self,
        function: MathFunction,
        arguments: &[ir::Expr],
        ty: Type,
        mask: Option<&Mask>,
    ) -> Expr {
        if function.has_lanes() || [PREFIX_SUMS, LAST_LANE, LATEST, SHIFTED_IN].contains(&function) {
            let is_bare_root = function == MathFunction::SQRT && !self.emitter.settings.math_sets_errno;
            let name = if is_bare_root { "root" } else { function.name };
            let values: Vec<_> = arguments.iter().map(|it| self.operand(it, mask)).collect();
            return self.operation(ty, name, values);
        }
        let mut values = Vec::new();
        for argument in arguments {
            let value = self.value(argument, mask);
            values.push(self.named(value, argument.ty, "argument"));
        }
        self.by_lane(ty, mask, |_, lane| {
            Expr::call(
                builtin(function, arguments[0].ty),
                values.iter().map(|it| it.clone().index(Expr::number(lane))),
            )
        })
    }

    /// A vector put together from scalars, which are evaluated only in the lanes of `mask`.
    pub fn by_lane(
        &mut self,
        ty: Type,
        mask: Option<&Mask>,
        mut scalar: impl FnMut(&mut Self, i64) -> Expr,
    ) -> Expr {
        let elements = (0..self.lanes.width as i64).map(|lane| match mask {
            Some(mask) => Expr::select(mask.lane(lane), scalar(self, lane), Expr::number(0)),
            None => scalar(self, lane),
        });
        let elements = elements.collect();
        Expr::Compound(self.type_name(ty), elements)
    }

    /// `expr` as one lane sees it.
    pub fn in_lane(&mut self, expr: &ir::Expr, lane: i64) -> Expr {
        let Lanes { counter, step, filled, .. } = self.lanes;
        let lane = match filled {
            Some(filled) if lane > 0 => Affine::least([lane.into(), Affine::from(filled) - 1]),
            _ => lane.into(),
        };
        let (mut expr, mut frame) = (expr.clone(), Frame { lanes: None, ..self.frame.clone() });
        expr.substitute(&|var| (var == counter).then(|| lane.clone() * step + counter));
        frame.replica.lane = lane;
        // Spelled like this, the first lane would be taken for the whole of a kept vector.
        let registers = std::mem::take(&mut self.emitter.registers);
        let value = self.emitter.scalar(&expr, &frame);
        self.emitter.registers = registers;
        value
    }

    /// The number of each lane, or in a spare lane that of the last one in use.
    pub fn lane_numbers(&mut self, ty: Type) -> Expr {
        let numbers = self.operation(ty, "lanes", []);
        let Some(filled) = self.lanes.filled else { return numbers };
        let last = self.emitter.affine(&(Affine::from(filled) - 1)).cast(ty.name);
        let (used, last) = (self.used_lanes(filled, ty), self.operation(ty, "splat", [last]));
        self.operation(ty, "select", [used, numbers, last])
    }

    fn used_lanes(&mut self, filled: VarId, ty: Type) -> Expr {
        let filled = Expr::Word(self.emitter.var_name(filled));
        self.operation(ty, "first", [filled])
    }

    fn index(&mut self, index: &Affine, ty: Type) -> Expr {
        let whole = ir::Expr::new(ExprKind::Index(index.clone()), ty);
        let Some(slope) = index.slope(self.lanes.counter) else {
            return self.by_lane(ty, None, |this, lane| this.in_lane(&whole, lane));
        };
        // Unsigned, since an idle lane may pass the end of the type.
        let wrapping = Type::unsigned(ty.bytes);
        // With the constant among the offsets, neighbouring vectors share the rest.
        let first = self.emitter.affine(&(index.clone() - index.constant()));
        let [first, stride, start] =
            [first, Expr::number(slope * self.lanes.step), Expr::number(index.constant())]
                .map(|it| it.cast(wrapping.name));
        let offsets =
            self.lane_numbers(wrapping).binary(BinaryOp::Multiply, stride).binary(BinaryOp::Add, start);
        self.operation(wrapping, "splat", [first]).binary(BinaryOp::Add, offsets).cast(self.type_name(ty))
    }
}

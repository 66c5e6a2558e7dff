//! Expressions and assignments on the scalar side. An integer's register holds its exact value, whatever its type.

use ir::{
    Access, Affine, Assign, Atom, BinaryOp, Class, Condition, Expr, ExprKind, MathFunction, Real, Type,
    UnaryOp, VarId,
};
use machine::vmips::expanded;
use sim::vmips::Register;
use sim::vmips::instruction::{
    Address, Arithmetic, Comparison, F, Format, Instruction, IntegerOp, Operand, R, Unary, Width,
};

use super::Emitter;
use super::code::{Label, Op, ZERO};
use super::data::precision;

pub fn comparison(op: BinaryOp) -> Comparison {
    match op {
        BinaryOp::Less => Comparison::Less,
        BinaryOp::Greater => Comparison::Greater,
        BinaryOp::AtMost => Comparison::LessOrEqual,
        BinaryOp::AtLeast => Comparison::GreaterOrEqual,
        BinaryOp::Equal => Comparison::Equal,
        BinaryOp::Unequal => Comparison::NotEqual,
        _ => unreachable!("it is a comparison"),
    }
}

pub fn arithmetic(op: BinaryOp) -> Arithmetic {
    match op {
        BinaryOp::Add => Arithmetic::Add,
        BinaryOp::Subtract => Arithmetic::Subtract,
        BinaryOp::Multiply => Arithmetic::Multiply,
        BinaryOp::Divide => Arithmetic::Divide,
        _ => unreachable!("reals have no other"),
    }
}

impl Emitter<'_> {
    pub fn variable(&mut self, ty: Type) -> Register {
        register_for(ty, self.code.variable())
    }

    pub fn assign(&mut self, Assign { guard, target, value, at }: &Assign) {
        self.code.at = Some(*at);
        self.when(guard.as_ref(), |this| match this.frame.homes.get(target) {
            Some(&home) => this.set(home, value),
            None => {
                let from = this.value(value);
                this.store(target, from);
            }
        });
    }

    pub fn value(&mut self, expr: &Expr) -> Register {
        if expr.ty.is_float() {
            return Register::Float(self.real(expr));
        }
        let value = self.integer(expr);
        Register::Integer(self.code.in_register(value))
    }

    pub fn set(&mut self, to: Register, value: &Expr) {
        if let Register::Integer(to) = to {
            return self.set_integer(to, |this| this.integer(value));
        }
        let (mark, from) = (self.code.lines.len(), self.real(value));
        if let (Register::Float(to), false) = (to, self.code.retarget(mark, Register::Float(from), to)) {
            self.code.push(Instruction::Unary { op: Unary::Move, precision: precision(value.ty), to, from });
        }
    }

    pub fn set_integer(&mut self, to: R, value: impl FnOnce(&mut Self) -> Operand) {
        let (mark, from) = (self.code.lines.len(), value(self));
        if !matches!(from, Operand::Register(register) if self.code.retarget(mark, Register::Integer(register), Register::Integer(to)))
        {
            self.code.copy(to, from);
        }
    }

    /// A new variable, with its first value.
    pub fn counter(&mut self, value: impl FnOnce(&mut Self) -> Operand) -> R {
        let counter = R(self.code.variable());
        self.set_integer(counter, value);
        counter
    }

    pub fn load_at(&mut self, address: Address, ty: Type, to: Register) -> &mut Op {
        self.code.push(match to {
            Register::Float(to) => {
                Instruction::LoadFloat { format: Format::Scalar(precision(ty)), to, address }
            }
            to => Instruction::Load {
                bytes: ty.bytes,
                signed: ty.class == Class::Signed || ty.bytes == 8,
                to: integer(to),
                address,
            },
        })
    }

    pub fn store_at(&mut self, address: Address, ty: Type, from: Register) -> &mut Op {
        self.code.push(match from {
            Register::Float(from) => {
                Instruction::StoreFloat { format: Format::Scalar(precision(ty)), from, address }
            }
            from => Instruction::Store { bytes: ty.bytes, from: integer(from), address },
        })
    }

    fn load(&mut self, access: &Access) -> Register {
        if let Some(&home) = self.frame.homes.get(access) {
            return home;
        }
        let (nest, address) = (self.frame.nest, self.address(access));
        let ty = nest.arrays[access.array].element;
        let to = register_for(ty, self.code.temporary());
        self.load_at(address, ty, to).touches(access, nest);
        to
    }

    pub fn store(&mut self, access: &Access, from: Register) {
        let (nest, address) = (self.frame.nest, self.address(access));
        self.store_at(address, nest.arrays[access.array].element, from).touches(access, nest);
    }

    fn var(&mut self, var: VarId) -> Register {
        self.frame.used.insert(var);
        self.frame.vars[&var]
    }

    /// A `?:`, which evaluates only one of its arms.
    fn choose(&mut self, [condition, then, otherwise]: [&Expr; 3]) -> Register {
        let result = self.variable(then.ty);
        self.if_else(condition, |this| this.set(result, then), |this| this.set(result, otherwise));
        result
    }

    pub fn real(&mut self, expr: &Expr) -> F {
        if let Some(simpler) = expanded(expr) {
            return self.real(&simpler);
        }
        let (precision, operands) = (precision(expr.ty), expr.operands());
        let op = match &expr.kind {
            ExprKind::Real(Real::Narrow(bits)) => {
                return self.code.constant(precision, f64::from_bits(*bits));
            }
            ExprKind::Var(var) => return real(self.var(*var)),
            ExprKind::Load(access) => return real(self.load(access)),
            ExprKind::Select(parts) => return real(self.choose(parts.each_ref())),
            ExprKind::Binary(op, sides) => {
                let (left, right) = (self.real(&sides[0]), self.real(&sides[1]));
                return self.code.float(arithmetic(*op), precision, left, right);
            }
            ExprKind::Cast(from) if !from.ty.is_float() => {
                let from = self.integer(from);
                return self.code.converted(from, precision);
            }
            ExprKind::Cast(from) if from.ty.bytes == expr.ty.bytes => return self.real(from),
            ExprKind::Call(MathFunction::COPYSIGN, _) => return self.copy_sign(&operands[0], &operands[1]),
            ExprKind::Cast(_) => Unary::FromOtherPrecision,
            ExprKind::Unary(UnaryOp::Negate, _) => Unary::Negate,
            ExprKind::Call(MathFunction::FABS, _) => Unary::Absolute,
            ExprKind::Call(MathFunction::SQRT, _) => Unary::SquareRoot,
            _ => unreachable!("the machine lacks nothing that is left"),
        };
        let from = self.real(&operands[0]);
        self.code.unary(op, precision, from)
    }

    fn copy_sign(&mut self, magnitude: &Expr, sign: &Expr) -> F {
        let bit = 1_i64 << (8 * sign.ty.bytes - 1);
        let [magnitude, sign] = [(magnitude, !bit), (sign, bit)].map(|(expr, mask)| {
            let value = self.real(expr);
            let bits = self.code.bits_of(value);
            self.code.integer(IntegerOp::And, bits, Operand::Immediate(mask))
        });
        let bits = self.code.integer(IntegerOp::Or, magnitude, sign);
        self.code.with_bits(bits)
    }

    pub fn integer(&mut self, expr: &Expr) -> Operand {
        if let Some(simpler) = expanded(expr) {
            return self.integer(&simpler);
        }
        let ty = expr.ty;
        let (op, left, right) = match &expr.kind {
            _ if expr.is_test() => {
                return self.integer(&Expr::select(expr.clone(), Expr::integer(1, ty), Expr::integer(0, ty)));
            }
            ExprKind::Integer(value) => return Operand::Immediate(*value as i64),
            ExprKind::Index(value) => return self.affine(value),
            ExprKind::Var(var) => return Operand::Register(integer(self.var(*var))),
            ExprKind::Load(access) => return Operand::Register(integer(self.load(access))),
            ExprKind::Select(parts) => return Operand::Register(integer(self.choose(parts.each_ref()))),
            ExprKind::Cast(from) => return self.cast(from, ty),
            ExprKind::Unary(UnaryOp::Negate, operand) => (BinaryOp::Subtract, ZERO, self.integer(operand)),
            ExprKind::Unary(_, operand) => (BinaryOp::BitXor, self.integer(operand), Operand::Immediate(-1)),
            ExprKind::Binary(op, sides) => (*op, self.integer(&sides[0]), self.integer(&sides[1])),
            _ => unreachable!("the machine lacks nothing that is left"),
        };
        let op = match op {
            BinaryOp::Add => IntegerOp::Add,
            BinaryOp::Subtract => IntegerOp::Subtract,
            BinaryOp::Multiply => IntegerOp::Multiply,
            BinaryOp::Divide => IntegerOp::Divide,
            BinaryOp::Remainder => IntegerOp::Remainder,
            BinaryOp::ShiftLeft => IntegerOp::ShiftLeft,
            BinaryOp::ShiftRight if ty.class == Class::Signed => IntegerOp::ShiftRightSigned,
            BinaryOp::ShiftRight => IntegerOp::ShiftRight,
            BinaryOp::BitAnd => IntegerOp::And,
            BinaryOp::BitOr => IntegerOp::Or,
            _ => IntegerOp::Xor,
        };
        if (ty.class, ty.bytes) == (Class::Signed, 4) {
            return self.code.sized(op, Width::Word, left, right);
        }
        let wide = self.code.integer(op, left, right);
        self.wrapped(wide, ty)
    }

    fn cast(&mut self, from: &Expr, to: Type) -> Operand {
        if to.class == Class::Bool {
            return self.integer(&from.clone().nonzero());
        }
        if from.ty.is_float() {
            let real = self.real(from);
            let whole = self.code.unary(Unary::Truncate, precision(from.ty), real);
            let bits = self.code.bits_of(whole);
            return self.wrapped(bits, to);
        }
        // A sum that was made unsigned, so that it may wrap around, does that anyway on this machine.
        if to.class == Class::Signed && to.bytes >= 4 && from.ty.bytes == to.bytes {
            match &from.kind {
                ExprKind::Cast(inner) if inner.ty.is_index() => return self.cast(inner, to),
                ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply), sides) => {
                    let [left, right] = sides.clone().map(|side| side.cast(to));
                    return self.integer(&Expr::binary(*op, left, right));
                }
                _ => {}
            }
        }
        let (value, (least, greatest)) = (self.integer(from), from.ty.range());
        if to.range().0 <= least && greatest <= to.range().1 { value } else { self.wrapped(value, to) }
    }

    pub fn wrapped(&mut self, value: Operand, ty: Type) -> Operand {
        let spare = Operand::Immediate(64 - 8 * i64::from(ty.bytes));
        match ty.class {
            _ if ty.bytes == 8 => value,
            Class::Signed => {
                let high = self.code.integer(IntegerOp::ShiftLeft, value, spare);
                self.code.integer(IntegerOp::ShiftRightSigned, high, spare)
            }
            _ => self.code.integer(IntegerOp::And, value, Operand::Immediate(ty.range().1 as i64)),
        }
    }

    pub fn affine(&mut self, value: &Affine) -> Operand {
        let mut terms: Vec<_> = value.terms().collect();
        terms.sort_by_key(|(_, factor)| *factor < 0);
        let mut sum = ZERO;
        for (atom, factor) in terms {
            let atom = self.atom(atom);
            let term = self.code.multiply(atom, Operand::Immediate(factor.abs()));
            sum = if factor < 0 { self.code.subtract(sum, term) } else { self.code.add(sum, term) };
        }
        self.code.add(sum, Operand::Immediate(value.constant()))
    }

    fn atom(&mut self, atom: &Atom) -> Operand {
        match atom {
            Atom::Var(var) => Operand::Register(integer(self.var(*var))),
            Atom::Floor(dividend, divisor) => {
                let dividend = self.affine(dividend);
                self.floor(dividend, *divisor)
            }
            Atom::Min(values) | Atom::Max(values) => {
                let best = self.counter(|this| this.affine(&values[0]));
                for value in &values[1..] {
                    let value = self.affine(value);
                    self.keep_extreme(best, value, matches!(atom, Atom::Max(_)));
                }
                Operand::Register(best)
            }
            Atom::Select(choice) => {
                let (test, then, otherwise) = (**choice).clone();
                self.integer(&Expr::select(Expr::test(test), Expr::index(then), Expr::index(otherwise)))
            }
        }
    }

    pub fn keep_extreme(&mut self, best: R, value: Operand, greatest: bool) {
        let (skip, stays) =
            (self.code.label(), if greatest { Comparison::GreaterOrEqual } else { Comparison::LessOrEqual });
        self.code.branch(stays, Operand::Register(best), value, skip);
        self.code.copy(best, value);
        self.code.place(skip);
    }

    /// The machine's division rounds toward zero.
    pub fn floor(&mut self, dividend: Operand, divisor: i64) -> Operand {
        let bits = Operand::Immediate(divisor.ilog2().into());
        match divisor.count_ones() {
            _ if divisor == 1 => dividend,
            1 => self.code.integer(IntegerOp::ShiftRightSigned, dividend, bits),
            _ => {
                let sign = self.code.integer(IntegerOp::ShiftRightSigned, dividend, Operand::Immediate(63));
                let bias = self.code.integer(IntegerOp::And, sign, Operand::Immediate(divisor - 1));
                let lowered = self.code.subtract(dividend, bias);
                self.code.integer(IntegerOp::Divide, lowered, Operand::Immediate(divisor))
            }
        }
    }

    pub fn when(&mut self, condition: Option<&Expr>, then: impl FnOnce(&mut Self)) {
        let skip = self.code.label();
        condition.iter().for_each(|condition| self.branch(condition, false, skip));
        then(self);
        self.code.place(skip);
    }

    pub fn if_else(&mut self, test: &Expr, then: impl FnOnce(&mut Self), otherwise: impl FnOnce(&mut Self)) {
        let done = self.code.label();
        self.when(Some(test), |this| {
            then(this);
            this.code.jump(done);
        });
        otherwise(self);
        self.code.place(done);
    }

    /// Tests before the loop and at its bottom, so that an iteration takes one branch.
    pub fn while_loop(&mut self, condition: &Expr, body: impl FnOnce(&mut Self)) {
        self.when(Some(condition), |this| {
            let again = this.code.here();
            body(this);
            this.branch(condition, true, again);
            this.code.hoist(again);
        });
    }

    /// Goes to `target` if the condition's truth is `when`.
    pub fn branch(&mut self, condition: &Expr, when: bool, target: Label) {
        match &condition.kind {
            ExprKind::Unary(UnaryOp::Not, inner) => self.branch(inner, !when, target),
            ExprKind::Test(Condition::All(parts)) => self.branch_on_all(&tests(parts), true, when, target),
            ExprKind::Test(Condition::Any(parts)) => self.branch_on_all(&tests(parts), false, when, target),
            ExprKind::Test(constraint @ (Condition::NonNegative(_) | Condition::Zero(_))) => {
                self.branch(&compared(constraint), when, target)
            }
            ExprKind::Binary(op, sides) if op.is_logical() => {
                self.branch_on_all(&sides[..], *op == BinaryOp::And, when, target)
            }
            ExprKind::Binary(op, sides) if op.is_comparison() => {
                self.compare(comparison(*op), sides, when, target)
            }
            _ => self.branch(&condition.clone().nonzero(), when, target),
        }
    }

    /// For `&&` the `usual` outcome of a part is true, and for `||` false. The first that is otherwise decides.
    fn branch_on_all(&mut self, parts: &[Expr], usual: bool, when: bool, target: Label) {
        let decided = self.code.label();
        match parts.split_last() {
            _ if when != usual => parts.iter().for_each(|part| self.branch(part, when, target)),
            Some((last, others)) => {
                others.iter().for_each(|part| self.branch(part, !usual, decided));
                self.branch(last, when, target);
            }
            None => self.code.jump(target),
        }
        self.code.place(decided);
    }

    fn compare(&mut self, comparison: Comparison, [left, right]: &[Expr; 2], when: bool, target: Label) {
        if left.ty.is_float() {
            let (precision, left, right) = (precision(left.ty), self.real(left), self.real(right));
            self.code.push(Instruction::Compare { comparison, precision, left, right });
            self.code.push(Instruction::BranchOnCondition { wanted: when, target });
            return;
        }
        let is_ordered = ![Comparison::Equal, Comparison::NotEqual].contains(&comparison);
        let needs_top_bit = is_ordered && (left.ty.class, left.ty.bytes) == (Class::Unsigned, 8);
        let [left, right] = [left, right].map(|side| match (self.integer(side), needs_top_bit) {
            (value, true) => self.code.integer(IntegerOp::Xor, value, Operand::Immediate(i64::MIN)),
            (value, false) => value,
        });
        self.code.branch(if when { comparison } else { comparison.opposite() }, left, right, target);
    }
}

pub fn tests(parts: &[Condition]) -> Vec<Expr> {
    parts.iter().cloned().map(Expr::test).collect()
}

/// A single constraint as a comparison of its positive terms with its negative ones.
pub fn compared(constraint: &Condition) -> Expr {
    let (op, value) = match constraint {
        Condition::Zero(value) => (BinaryOp::Equal, value),
        Condition::NonNegative(value) => (BinaryOp::AtLeast, value),
        Condition::All(_) | Condition::Any(_) => unreachable!("it is a single one"),
    };
    let (left, right) = value.sides();
    Expr::binary(op, Expr::index(left), Expr::index(right))
}

fn register_for(ty: Type, number: usize) -> Register {
    if ty.is_float() { Register::Float(F(number)) } else { Register::Integer(R(number)) }
}

pub fn integer(register: Register) -> R {
    let Register::Integer(number) = register else { unreachable!("the type is an integer's") };
    number
}

fn real(register: Register) -> F {
    let Register::Float(number) = register else { unreachable!("the type is a real's") };
    number
}

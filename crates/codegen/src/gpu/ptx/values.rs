//! Expressions. They have no branches: both arms of a `?:` are computed, with their loads under a predicate.

use ir::interpret::Value;
use ir::{BinaryOp, Class, Expr, ExprKind, Real, Type, UnaryOp};

use super::code::{Kind, Operand, held, stored};
use super::statements::Writer;
use crate::gpu::passed_as;

impl Writer<'_> {
    pub fn value_as(&mut self, value: &Expr, ty: Type) -> Operand {
        let own = self.value(value);
        self.convert(own, value.ty, ty)
    }

    fn value(&mut self, value: &Expr) -> Operand {
        let ty = value.ty;
        match &value.kind {
            ExprKind::Integer(number) => constant(Value::Integer(*number), ty),
            ExprKind::Real(Real::Narrow(bits)) => Operand::real(f64::from_bits(*bits), ty),
            ExprKind::Real(Real::Wide(_)) => unreachable!("a kernel's types have at most 8 bytes"),
            ExprKind::Var(var) => {
                let own = self.variable(*var);
                self.convert(own, passed_as(self.nest.vars[*var].ty), ty)
            }
            ExprKind::Index(index) => {
                let own = self.index(index);
                self.convert(own, Type::LONG, ty)
            }
            ExprKind::Load(access) => self.load(access),
            ExprKind::Cast(operand) => self.value_as(operand, ty),
            ExprKind::Unary(op @ (UnaryOp::Negate | UnaryOp::Complement), operand) => {
                let opcode = match op {
                    UnaryOp::Negate if ty.is_float() => format!("neg.{}", held(ty)),
                    UnaryOp::Negate => format!("neg.{}", held(Type::signed(ty.bytes))),
                    _ => format!("not.{}", Kind::of(ty).bits()),
                };
                let operand = self.value_as(operand, ty);
                self.operate(opcode, ty, &[operand])
            }
            ExprKind::Binary(op, sides) if !op.is_test() => {
                let right = if op.is_shift() { Type::unsigned(4) } else { ty };
                let inputs = [self.value_as(&sides[0], ty), self.value_as(&sides[1], right)];
                self.operate(self.arithmetic(*op, ty), ty, &inputs)
            }
            ExprKind::Test(_) | ExprKind::Unary(..) | ExprKind::Binary(..) => {
                let test = self.test(value);
                self.select(test, [1, 0].map(|truth| constant(truth.into(), ty)), ty)
            }
            ExprKind::Select(parts) => {
                let test = self.test(&parts[0]);
                let opposite = self.opposite(test.clone());
                let arms = [(test.clone(), &parts[1]), (opposite, &parts[2])].map(|(taken, arm)| {
                    self.only_if(taken, |this| this.value_as(arm, ty)).unwrap_or(Operand::zero(ty))
                });
                self.select(test, arms, ty)
            }
            ExprKind::Call(function, arguments) => {
                let mut inputs: Vec<_> =
                    arguments.iter().map(|argument| self.value_as(argument, ty)).collect();
                let whole = |rounding: &str| format!("cvt.{rounding}.{}", held(ty));
                let opcode = match function.name {
                    "fabs" => "abs".into(),
                    "sqrt" => "sqrt.rn".into(),
                    "fma" => "fma.rn".into(),
                    "copysign" => {
                        inputs.reverse();
                        "copysign".into()
                    }
                    "floor" => whole("rmi"),
                    "ceil" => whole("rpi"),
                    "trunc" => whole("rzi"),
                    "rint" | "nearbyint" => whole("rni"),
                    other => unreachable!("the mapping refuses `{other}` where there is no library"),
                };
                self.operate(format!("{opcode}.{}", held(ty)), ty, &inputs)
            }
        }
    }

    fn arithmetic(&self, op: BinaryOp, ty: Type) -> String {
        // The assembler may fuse only what names no rounding.
        let rounding = if ty.is_float() && !self.settings.fuses { ".rn" } else { "" };
        let (number, bits) = (held(ty), Kind::of(ty).bits());
        match op {
            BinaryOp::Add => format!("add{rounding}.{number}"),
            BinaryOp::Subtract => format!("sub{rounding}.{number}"),
            BinaryOp::Multiply if ty.is_float() => format!("mul{rounding}.{number}"),
            BinaryOp::Multiply => format!("mul.lo.{number}"),
            BinaryOp::Divide if ty.is_float() => format!("div.rn.{number}"),
            BinaryOp::Divide => format!("div.{number}"),
            BinaryOp::Remainder => format!("rem.{number}"),
            BinaryOp::ShiftLeft => format!("shl.{bits}"),
            BinaryOp::ShiftRight => format!("shr.{number}"),
            BinaryOp::BitAnd => format!("and.{bits}"),
            BinaryOp::BitXor => format!("xor.{bits}"),
            BinaryOp::BitOr => format!("or.{bits}"),
            _ => unreachable!("`{op:?}` is a test"),
        }
    }

    fn operate(&mut self, opcode: String, ty: Type, inputs: &[Operand]) -> Operand {
        let result = self.code.compute(opcode, Kind::of(ty), inputs);
        self.convert(result.into(), ty.promoted(), ty)
    }

    fn select(&mut self, test: Operand, [then, otherwise]: [Operand; 2], ty: Type) -> Operand {
        let kind = Kind::of(ty);
        match test {
            Operand::Integer(0) => otherwise,
            Operand::Integer(_) => then,
            _ => self.code.compute(format!("selp.{}", kind.bits()), kind, &[then, otherwise, test]).into(),
        }
    }

    fn convert(&mut self, value: Operand, from: Type, to: Type) -> Operand {
        let (kind, types) = (Kind::of(to), format!("{}.{}", held(to), held(from)));
        let opcode = match (&value, from.class, to.class) {
            _ if (from.class, from.bytes) == (to.class, to.bytes) => return value,
            // Through a `double`, a longer one could be rounded twice.
            (&Operand::Integer(number), ..) if !to.is_float() || number.unsigned_abs() < 1 << 53 => {
                return constant(Value::from(number).convert(from), to);
            }
            (.., Class::Bool) => {
                let test = self.compare(BinaryOp::Unequal, from, [value, Operand::zero(from)]);
                return self.select(test, [1.into(), 0.into()], to);
            }
            _ if to.bytes < 4 => {
                let word = self.convert(value, from, Type::INT);
                return self.code.compute(format!("cvt.{}.{}", held(to), stored(to)), kind, &[word]).into();
            }
            _ if Kind::of(from) == kind => return value,
            (_, Class::Float, Class::Float) if to.bytes > from.bytes => format!("cvt.{types}"),
            (.., Class::Float) => format!("cvt.rn.{types}"),
            (_, Class::Float, _) => format!("cvt.rzi.{types}"),
            _ => format!("cvt.{types}"),
        };
        self.code.compute(opcode, kind, &[value]).into()
    }

    /// A predicate that says whether the value is not zero.
    pub fn test(&mut self, value: &Expr) -> Operand {
        match &value.kind {
            ExprKind::Test(condition) => self.condition(condition),
            ExprKind::Unary(UnaryOp::Not, operand) => {
                let test = self.test(operand);
                self.opposite(test)
            }
            ExprKind::Binary(op, sides) if op.is_logical() => {
                let (needs_both, first) = (*op == BinaryOp::And, self.test(&sides[0]));
                let is_open = if needs_both { first.clone() } else { self.opposite(first.clone()) };
                match self.only_if(is_open, |this| this.test(&sides[1])) {
                    Some(second) => self.join(needs_both, first, second),
                    None => first,
                }
            }
            ExprKind::Binary(op, sides) if op.is_comparison() => {
                let inputs = sides.each_ref().map(|side| self.value_as(side, sides[0].ty));
                self.compare(*op, sides[0].ty, inputs)
            }
            _ => match self.value(value) {
                Operand::Integer(number) => i64::from(number != 0).into(),
                own => self.compare(BinaryOp::Unequal, value.ty, [own, Operand::zero(value.ty)]),
            },
        }
    }

    fn compare(&mut self, op: BinaryOp, ty: Type, inputs: [Operand; 2]) -> Operand {
        let name = match op {
            BinaryOp::Less => "lt",
            BinaryOp::Greater => "gt",
            BinaryOp::AtMost => "le",
            BinaryOp::AtLeast => "ge",
            BinaryOp::Equal => "eq",
            // Of C's comparisons only this one holds for a NaN.
            _ if ty.is_float() => "neu",
            _ => "ne",
        };
        self.code.compute(format!("setp.{name}.{}", held(ty)), Kind::Predicate, &inputs).into()
    }

    fn opposite(&mut self, test: Operand) -> Operand {
        match test {
            Operand::Integer(holds) => (1 - holds).into(),
            _ => self.code.compute("not.pred", Kind::Predicate, &[test]).into(),
        }
    }

    pub fn join(&mut self, needs_both: bool, first: Operand, second: Operand) -> Operand {
        match (first, second) {
            (Operand::Integer(holds), other) | (other, Operand::Integer(holds)) => {
                if (holds != 0) == needs_both { other } else { holds.into() }
            }
            (first, second) => {
                let opcode = if needs_both { "and.pred" } else { "or.pred" };
                self.code.compute(opcode, Kind::Predicate, &[first, second]).into()
            }
        }
    }

    /// Evaluates something whose loads are made only where `test` holds. None if it never does.
    fn only_if(&mut self, test: Operand, evaluate: impl FnOnce(&mut Self) -> Operand) -> Option<Operand> {
        let around = self.guard;
        match self.join(true, around.map_or(1.into(), Operand::from), test) {
            Operand::Integer(0) => return None,
            guard => self.guard = guard.register(),
        }
        let result = evaluate(self);
        self.guard = around;
        Some(result)
    }
}

fn constant(value: Value, ty: Type) -> Operand {
    match value.convert(ty) {
        Value::Integer(number) => (number as i64).into(),
        Value::Real(number) => Operand::real(number, ty),
    }
}

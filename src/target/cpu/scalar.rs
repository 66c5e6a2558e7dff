//! Scalar expressions, addresses and assignments.

use super::emitter::Emitter;
use super::frame::Frame;
use crate::ir::{
    self, Access, Addressing, Affine, Assign, Atom, BinaryOp, Class, Condition, Errno, ExprKind,
    MathFunction, Real, Type, Work,
};
use crate::lower::Stamp;
use crate::target::c::{Expr, Stmt};

impl Emitter<'_> {
    pub fn affine(&mut self, value: &Affine) -> Expr {
        let mut terms: Vec<_> = value.terms().map(|(atom, factor)| (Some(self.atom(atom)), factor)).collect();
        terms.extend((value.constant() != 0).then_some((None, value.constant())));
        terms.sort_by_key(|(atom, factor)| (*factor < 0, atom.is_none()));
        let sum = terms.into_iter().fold(None, |sum: Option<Expr>, (atom, factor)| {
            let size = Expr::number(factor.abs());
            let term = match atom {
                Some(atom) if factor.abs() == 1 => atom,
                Some(atom) => size.binary(BinaryOp::Multiply, atom),
                None => size,
            };
            Some(match sum {
                Some(sum) => sum.binary(if factor < 0 { BinaryOp::Subtract } else { BinaryOp::Add }, term),
                None if factor < 0 => term.prefixed("-"),
                None => term,
            })
        });
        sum.unwrap_or(Expr::number(0))
    }

    fn atom(&mut self, atom: &Atom) -> Expr {
        match atom {
            Atom::Var(var) => Expr::Word(self.var_name(*var)),
            Atom::Floor(dividend, divisor) if divisor.count_ones() == 1 => {
                self.affine(dividend).binary(BinaryOp::ShiftRight, Expr::number(divisor.ilog2().into()))
            }
            Atom::Floor(dividend, divisor) => {
                let dividend = self.affine(dividend);
                self.helper("floor", [dividend, Expr::number(*divisor)])
            }
            Atom::Min(values) | Atom::Max(values) => {
                let name = if matches!(atom, Atom::Min(_)) { "min" } else { "max" };
                let values: Vec<_> = values.iter().map(|value| self.affine(value)).collect();
                values.into_iter().reduce(|a, b| self.helper(name, [a, b])).expect("an extreme has values")
            }
            Atom::Select(it) => {
                Expr::select(self.condition(&it.0), self.affine(&it.1), self.affine(&it.2)).cast("long")
            }
        }
    }

    pub fn condition(&mut self, condition: &Condition) -> Expr {
        let mut compare = |value: &Affine, op| {
            let (left, right) = value.sides();
            self.affine(&left).binary(op, self.affine(&right))
        };
        match condition {
            Condition::NonNegative(value) => compare(value, BinaryOp::AtLeast),
            Condition::Zero(value) => compare(value, BinaryOp::Equal),
            Condition::All(parts) => Expr::join(BinaryOp::And, parts.iter().map(|part| self.condition(part))),
            Condition::Any(parts) => Expr::join(BinaryOp::Or, parts.iter().map(|part| self.condition(part))),
        }
    }

    /// `body` under a test, unless that is decided.
    pub fn guarded(&mut self, condition: &Condition, body: Vec<Stmt>) -> Vec<Stmt> {
        match condition.as_constant() {
            Some(true) => vec![Stmt::Block(body)],
            Some(false) => vec![],
            None => vec![Stmt::when(self.condition(condition), body)],
        }
    }

    pub fn work(&mut self, work: &Work) -> Expr {
        let terms: Vec<_> =
            work.0.iter().map(|(trips, &operations)| self.estimate(operations, trips)).collect();
        terms.into_iter().reduce(|sum, term| sum.binary(BinaryOp::Add, term)).unwrap_or(Expr::number(0))
    }

    /// A product that cannot overflow, and in which a negative count is zero.
    pub fn repeated(&mut self, amount: i64, counts: &[Affine]) -> Expr {
        self.product("repeat", amount, counts)
    }

    /// The same in fewer instructions, where no more than speed depends on it.
    pub fn estimate(&mut self, operations: i64, trips: &[Affine]) -> Expr {
        self.product("work", operations, trips)
    }

    fn product(&mut self, helper: &str, amount: i64, counts: &[Affine]) -> Expr {
        counts.iter().fold(Expr::number(amount), |product, count| {
            let count = self.affine(count);
            self.helper(helper, [product, count])
        })
    }

    pub fn scalar(&mut self, expr: &ir::Expr, frame: &Frame) -> Expr {
        let from = |value: Expr, ty: Type| if ty == expr.ty { value } else { value.cast(expr.ty.name) };
        match &expr.kind {
            ExprKind::Integer(value) => integer(*value, expr.ty),
            ExprKind::Real(value) => real(value, expr.ty),
            ExprKind::Var(var) => from(Expr::Word(self.var_name(*var)), self.var_type(*var)),
            ExprKind::Index(value) => {
                from(self.affine(value), if value.as_constant().is_some() { Type::BOOL } else { Type::LONG })
            }
            ExprKind::Test(condition) => self.condition(condition),
            ExprKind::Load(access) => self.place(access, frame),
            ExprKind::Unary(op, operand) => self.scalar(operand, frame).prefixed(op.symbol()),
            ExprKind::Binary(op, sides) => {
                self.scalar(&sides[0], frame).binary(*op, self.scalar(&sides[1], frame))
            }
            ExprKind::Cast(operand) => self.scalar(operand, frame).cast(expr.ty.name),
            ExprKind::Select(parts) => {
                let [condition, then, otherwise] = parts.each_ref().map(|part| self.scalar(part, frame));
                Expr::select(condition, then, otherwise)
            }
            ExprKind::Call(function @ MathFunction::PAIR_PRODUCTS, words) => {
                let words: Vec<_> = words.iter().map(|it| self.scalar(it, frame)).collect();
                self.helper(function.name, words)
            }
            ExprKind::Call(function, arguments) => Expr::call(
                builtin(*function, arguments[0].ty),
                arguments.iter().map(|it| self.scalar(it, frame)),
            ),
        }
    }

    /// The lvalue of one element.
    pub fn place(&mut self, access: &Access, frame: &Frame) -> Expr {
        let stored = self.register(access, frame).unwrap_or_else(|| self.stored(access, frame));
        if self.holds_vectors(access) { stored.index(self.affine(&frame.replica.lane)) } else { stored }
    }

    /// Whether the access is to a private array with a copy for each lane.
    pub fn holds_vectors(&self, access: &Access) -> bool {
        self.replications.get(&access.array).is_some_and(|copies| copies.width.is_some())
    }

    /// The lvalue in the array itself: a whole vector, if it [holds those](Self::holds_vectors).
    pub fn stored(&mut self, access: &Access, frame: &Frame) -> Expr {
        let name = Expr::Word(self.array_name(access.array));
        if let Addressing::Table(_) = self.nest.arrays[access.array].addressing {
            return access
                .subscripts
                .iter()
                .fold(name, |table, subscript| table.index(self.subscript(subscript, frame)));
        }
        let mut offset = self.offset(access, frame);
        if let Some(copies) =
            self.replications.get(&access.array).copied().filter(|it| it.rows * it.vectors > 1)
        {
            let replica = copies.narrow(&frame.replica);
            let copy = self.affine(&(replica.row * copies.vectors as i64 + replica.vector));
            let size = Expr::number((copies.rows * copies.vectors) as i64);
            offset =
                Some(offset.map_or(copy.clone(), |it| {
                    it.binary(BinaryOp::Multiply, size).binary(BinaryOp::Add, copy)
                }));
        }
        match offset {
            Some(offset) => name.index(offset),
            None if self.indirect.contains(&access.array) => name.prefixed("*"),
            None => name,
        }
    }

    /// The number of elements before this one, or None for a scalar.
    fn offset(&mut self, access: &Access, frame: &Frame) -> Option<Expr> {
        let extents = match self.buffers.get(&access.array) {
            Some(buffer) => buffer.extents.get(1..)?.to_vec(),
            None => self.nest.arrays[access.array].extents.clone(),
        };
        let (first, rest) = access.subscripts.split_first()?;
        let mut offset = self.subscript(first, frame);
        if first.as_index().is_some_and(|index| index.as_constant().is_some()) && !rest.is_empty() {
            offset = offset.cast("long");
        }
        for (next, extent) in rest.iter().zip(&extents) {
            offset = offset
                .binary(BinaryOp::Multiply, self.affine(extent))
                .binary(BinaryOp::Add, self.subscript(next, frame));
        }
        Some(match self.nest.arrays[access.array].addressing.clone() {
            Addressing::Recovered { offset: start } if start.as_constant() != Some(0) => {
                offset.binary(BinaryOp::Add, self.affine(&start))
            }
            _ => offset,
        })
    }

    fn subscript(&mut self, subscript: &ir::Expr, frame: &Frame) -> Expr {
        match subscript.as_index() {
            Some(index) => self.affine(index),
            None if self.nest.signed_overflow_wraps => self.scalar(subscript, frame),
            None => self.scalar(&in_64_bits(subscript), frame),
        }
    }

    pub fn scalar_assign(&mut self, assign: &Assign, stamp: &Stamp, frame: &Frame) -> Vec<Stmt> {
        // gcc would push a written conversion into the arms of `?:`, and then miss that it is a minimum.
        let value = match &assign.value.kind {
            ExprKind::Cast(operand) if matches!(operand.kind, ExprKind::Select(_)) => operand,
            _ => &assign.value,
        };
        let mut code = vec![Stmt::Assign(self.place(&assign.target, frame), self.scalar(value, frame))];
        if let Some(guard) = &assign.guard {
            code = vec![Stmt::when(self.scalar(guard, frame), code)];
        }
        if let Some(errors) = self.errors.clone().filter(|_| assign.errno() != Errno::Never) {
            let when =
                Expr::Compound("const long[]".into(), stamp.iter().map(|part| self.affine(part)).collect());
            let note =
                self.helper("errors_note", [Expr::Word(errors), when, Expr::number(stamp.len() as i64)]);
            code.push(Stmt::when(self.helper("errno", []).prefixed("*"), vec![Stmt::Evaluate(note)]));
        }
        code
    }
}

pub fn builtin(function: ir::MathFunction, argument: Type) -> String {
    format!("__builtin_{}", function.spelling(argument).expect("the front end found this form"))
}

fn integer(value: i128, ty: Type) -> Expr {
    let narrow = i32::try_from(value).ok().filter(|&value| value != i32::MIN);
    let literal = match narrow {
        Some(value) => Expr::number(value.into()),
        None if value < 0 && ty.class != Class::Unsigned => {
            Expr::Word(format!("{}L", -(value + 1))).prefixed("~")
        }
        None => Expr::Word(format!("{}UL", value as u64)),
    };
    if narrow.is_some() && ty == Type::INT { literal } else { literal.cast(ty.name) }
}

fn real(value: &Real, ty: Type) -> Expr {
    let value = match value {
        Real::Narrow(bits) => f64::from_bits(*bits),
        Real::Wide(hex) => {
            let suffixes = [("_Float128", "f128"), ("__float128", "Q")];
            let suffix = suffixes.iter().find(|(name, _)| *name == ty.name).map_or("L", |(_, suffix)| suffix);
            return Expr::Word(format!("({hex}{suffix})")).cast(ty.name);
        }
    };
    let (magnitude, own) = match value.abs() {
        size if size.is_nan() => (Expr::call("__builtin_nan", [Expr::string("")]), Type::DOUBLE),
        f64::INFINITY => (Expr::call("__builtin_inf", []), Type::DOUBLE),
        size if ty == Type::FLOAT => (Expr::Word(format!("{:?}f", size as f32)), ty),
        size => (Expr::Word(format!("{size:?}")), Type::DOUBLE),
    };
    let signed = if value.is_sign_negative() { magnitude.prefixed("-") } else { magnitude };
    if own == ty { signed } else { signed.cast(ty.name) }
}

/// A signed sum with its counters left as wide as the loops have them, so that the host can step a pointer.
fn in_64_bits(value: &ir::Expr) -> ir::Expr {
    let is_signed = |ty: Type| ty.class == Class::Signed;
    match &value.kind {
        ExprKind::Cast(operand) if value.ty == Type::LONG && is_signed(operand.ty) => in_64_bits(operand),
        ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply), sides)
            if is_signed(value.ty) =>
        {
            ir::Expr::binary(*op, in_64_bits(&sides[0]), in_64_bits(&sides[1]))
        }
        ExprKind::Index(index) if is_signed(value.ty) => ir::Expr::index(index),
        _ => value.clone().cast(Type::LONG),
    }
}

//! Scalar expressions, addresses and assignments.

use ir::{
    self, Access, Addressing, Affine, Assign, BinaryOp, Class, Condition, Errno, ExprKind, MathFunction,
    Type, VarId, Work,
};
use opt::lower::Stamp;

use super::emitter::Emitter;
use super::frame::Frame;
use crate::c::{Expr, Stmt};
use crate::expression::{self, Dialect};

/// The host's C, for one of the iterations that run together.
struct InFrame<'e, 'a>(&'e mut Emitter<'a>, &'e Frame);

impl Dialect for InFrame<'_, '_> {
    fn variable(&mut self, var: VarId) -> (Expr, Type) {
        (Expr::Word(self.0.var_name(var)), self.0.var_type(var))
    }

    fn place(&mut self, access: &Access) -> Expr {
        self.0.place(access, self.1)
    }

    fn helper(&mut self, name: &str, arguments: Vec<Expr>) -> Expr {
        self.0.helper(name, arguments)
    }

    fn call(&mut self, function: MathFunction, ty: Type, arguments: Vec<Expr>) -> Expr {
        match function {
            MathFunction::PAIR_PRODUCTS => self.0.helper(function.name, arguments),
            _ => Expr::call(builtin(function, ty), arguments),
        }
    }

    fn cast(&self, value: Expr, ty: Type) -> Expr {
        value.cast(ty.name)
    }

    fn beyond_numbers(&self, is_nan: bool) -> (Expr, Type) {
        let [nan, infinity] =
            [Expr::call("__builtin_nan", [Expr::string("")]), Expr::call("__builtin_inf", [])];
        (if is_nan { nan } else { infinity }, Type::DOUBLE)
    }
}

impl Emitter<'_> {
    pub fn affine(&mut self, value: &Affine) -> Expr {
        expression::affine(&mut InFrame(self, &Frame::default()), value)
    }

    pub fn condition(&mut self, condition: &Condition) -> Expr {
        expression::condition(&mut InFrame(self, &Frame::default()), condition)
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
        expression::value(&mut InFrame(self, frame), expr)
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
            None if self.nest.semantics.signed_overflow_wraps => self.scalar(subscript, frame),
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

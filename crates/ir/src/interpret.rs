//! The reference interpreter: runs a nest or a function one assignment at a time, as C would.
//!
//! Types wider than `double` are computed as `double`, and signed integers wrap around.

use std::cell::{Cell, OnceCell};
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::ControlFlow;

use super::{
    Access, Affine, ArrayId, Assign, Atom, BinaryOp, Class, Condition, Expr, ExprKind, Label, Loop,
    MathFunction, Nest, Node, Position, Real, Type, UnaryOp, VarId, VarKind,
};

#[derive(Debug, Clone, Copy)]
pub enum Value {
    Integer(i128),
    Real(f64),
}

pub type Element = (ArrayId, Vec<i64>);

/// Where the elements are. An error says why there is no such element.
pub trait Memory {
    fn load(&self, element: Element) -> Result<Value, String>;
    fn store(&mut self, element: Element, value: Value) -> Result<(), String>;
}

/// Why a run cannot go on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Trap {
    pub message: String,
    pub at: Position,
}

/// How a block ended before its last statement.
pub enum Stop {
    Leave(Label),
    Trap(Trap),
    /// In the loop at this place.
    OutOfIterations(Position),
}

/// Called with the rest of a block before each node. It may run some nodes itself, and returns how many.
pub type Hook<'a, M> = &'a mut dyn FnMut(&mut Interpreter<M>, &[Node]) -> ControlFlow<Stop, usize>;

pub struct Interpreter<M> {
    pub vars: BTreeMap<VarId, Value>,
    pub memory: M,
    /// How many more iterations all loops together may run.
    pub iterations_left: u64,
    /// Whether a signed integer has wrapped around, which C leaves undefined.
    pub has_overflowed: Cell<bool>,
    /// The first thing that went wrong. The rest of its statement is computed from zeros.
    fault: OnceCell<(String, Option<Position>)>,
}

impl<M: Memory> Interpreter<M> {
    pub fn with(nest: &Nest, memory: M, input: &dyn Fn(VarId) -> Value) -> Self {
        let inputs = nest.vars.iter().filter(|(_, var)| matches!(var.kind, VarKind::Input(_)));
        let vars = inputs.map(|(id, var)| (id, input(id).convert(var.ty))).collect();
        let (has_overflowed, fault) = Default::default();
        let mut interpreter = Self { vars, memory, iterations_left: u64::MAX, has_overflowed, fault };
        for (id, var) in nest.vars.iter() {
            if let VarKind::Derived(value) = &var.kind {
                interpreter.vars.insert(id, interpreter.evaluate(value));
            }
        }
        interpreter
    }

    pub fn run(&mut self, block: &[Node]) -> ControlFlow<Stop> {
        self.run_with(block, &mut |_, _| ControlFlow::Continue(0))
    }

    pub fn run_with(&mut self, mut block: &[Node], hook: Hook<M>) -> ControlFlow<Stop> {
        while let Some(first) = block.first() {
            let done = hook(self, block)?;
            if done == 0 {
                self.perform(first, hook)?;
            }
            block = &block[done.max(1)..];
        }
        ControlFlow::Continue(())
    }

    fn perform(&mut self, node: &Node, hook: Hook<M>) -> ControlFlow<Stop> {
        let at = node.at().unwrap_or_default();
        let trap = |message: &str| ControlFlow::Break(Stop::Trap(Trap { message: message.into(), at }));
        match node {
            Node::Assign(assign) => {
                self.assign(assign);
                self.check(assign.at)
            }
            Node::If { condition, then, otherwise, at } => {
                self.run_with(if self.decide(condition, *at)? { then } else { otherwise }, hook)
            }
            Node::Loop(header) => self.repeat(header, hook),
            Node::Block { label, body } => match self.run_with(body, hook) {
                ControlFlow::Break(Stop::Leave(own)) if own == *label => ControlFlow::Continue(()),
                other => other,
            },
            Node::Leave(leave) => ControlFlow::Break(Stop::Leave(leave.label)),
            Node::Unreachable(_) => trap("the function gives up here"),
            Node::Call(_) | Node::Repoint { .. } | Node::Opaque(_) => trap("only the host can run this"),
        }
    }

    fn repeat(&mut self, header: &Loop, hook: Hook<M>) -> ControlFlow<Stop> {
        let Loop { counter, start, condition, step, data_bounds, body, at, .. } = header;
        let mut value = self.evaluate(data_bounds.as_ref().map_or(start, |ends| &ends[0]));
        let last = data_bounds.as_ref().map(|ends| self.evaluate(&ends[1]).integer());
        loop {
            self.vars.insert(*counter, value);
            let goes_on =
                if let Some(last) = last { value.integer() <= last } else { self.decide(condition, *at)? };
            if !goes_on {
                return ControlFlow::Continue(());
            }
            let Some(left) = self.iterations_left.checked_sub(1) else {
                return ControlFlow::Break(Stop::OutOfIterations(*at));
            };
            self.iterations_left = left;
            self.run_with(body, hook)?;
            value = Value::Integer(value.integer() + i128::from(*step)).convert(start.ty);
        }
    }

    fn decide(&self, condition: &Expr, at: Position) -> ControlFlow<Stop, bool> {
        let holds = self.evaluate(condition).is_true();
        self.check(at).map_continue(|()| holds)
    }

    fn check(&self, statement: Position) -> ControlFlow<Stop> {
        self.fault.get().cloned().map_or(ControlFlow::Continue(()), |(message, at)| {
            ControlFlow::Break(Stop::Trap(Trap { message, at: at.unwrap_or(statement) }))
        })
    }

    fn fail(&self, message: String, at: Option<Position>) -> Value {
        self.fault.get_or_init(|| (message, at));
        Value::Integer(0)
    }

    pub fn assign(&mut self, assign: &Assign) {
        if assign.guard.as_ref().is_none_or(|guard| self.evaluate(guard).is_true())
            && let Err(message) =
                self.memory.store(self.element(&assign.target), self.evaluate(&assign.value))
        {
            self.fail(message, Some(assign.target.at));
        }
    }

    pub fn element(&self, access: &Access) -> Element {
        let index = |subscript| self.evaluate(subscript).integer() as i64;
        (access.array, access.subscripts.iter().map(index).collect())
    }

    pub fn affine(&self, value: &Affine) -> i64 {
        let of_atom = |atom: &Atom| match atom {
            Atom::Var(var) => self.vars[var].integer() as i64,
            Atom::Floor(dividend, divisor) => self.affine(dividend).div_euclid(*divisor),
            Atom::Min(values) => values.iter().map(|operand| self.affine(operand)).fold(i64::MAX, i64::min),
            Atom::Max(values) => values.iter().map(|operand| self.affine(operand)).fold(i64::MIN, i64::max),
            Atom::Select(select) => self.affine(if self.holds(&select.0) { &select.1 } else { &select.2 }),
        };
        value.constant() + value.terms().map(|(atom, factor)| factor * of_atom(atom)).sum::<i64>()
    }

    pub fn holds(&self, condition: &Condition) -> bool {
        match condition {
            Condition::NonNegative(value) => self.affine(value) >= 0,
            Condition::Zero(value) => self.affine(value) == 0,
            Condition::All(parts) => parts.iter().all(|part| self.holds(part)),
            Condition::Any(parts) => parts.iter().any(|part| self.holds(part)),
        }
    }

    pub fn evaluate(&self, expr: &Expr) -> Value {
        let value = match &expr.kind {
            ExprKind::Integer(value) => Value::Integer(*value),
            ExprKind::Real(Real::Narrow(bits)) => Value::Real(f64::from_bits(*bits)),
            ExprKind::Real(Real::Wide(text)) => self.fail(format!("{text} is wider than a `double`"), None),
            ExprKind::Var(var) => self.vars[var],
            ExprKind::Index(value) => self.affine(value).into(),
            ExprKind::Test(condition) => self.holds(condition).into(),
            ExprKind::Load(access) => {
                self.memory.load(self.element(access)).unwrap_or_else(|why| self.fail(why, Some(access.at)))
            }
            ExprKind::Cast(operand) => self.evaluate(operand),
            ExprKind::Unary(op, operand) => match (op, self.evaluate(operand)) {
                (UnaryOp::Not, value) => (!value.is_true()).into(),
                (UnaryOp::Negate, Value::Real(value)) => Value::Real(-value),
                (UnaryOp::Negate, value) => Value::Integer(-value.integer()),
                (UnaryOp::Complement, value) => Value::Integer(!value.integer()),
            },
            ExprKind::Binary(BinaryOp::And, sides) => {
                sides.iter().all(|side| self.evaluate(side).is_true()).into()
            }
            ExprKind::Binary(BinaryOp::Or, sides) => {
                sides.iter().any(|side| self.evaluate(side).is_true()).into()
            }
            ExprKind::Binary(op, sides) => match (op, sides.each_ref().map(|side| self.evaluate(side))) {
                (op, [_, Value::Integer(by)])
                    if op.is_shift() && !(0..8 * i128::from(expr.ty.bytes)).contains(&by) =>
                {
                    self.fail(format!("it shifts by {by} bits"), None)
                }
                (op, [left, right]) => {
                    binary(*op, left, right).unwrap_or_else(|| self.fail("it divides by zero".into(), None))
                }
            },
            ExprKind::Select(parts) => {
                self.evaluate(&parts[if self.evaluate(&parts[0]).is_true() { 1 } else { 2 }])
            }
            ExprKind::Call(MathFunction { name, .. }, arguments) => {
                let values: Vec<_> = arguments.iter().map(|argument| self.evaluate(argument)).collect();
                call(name, expr.ty, &values)
                    .unwrap_or_else(|| self.fail(format!("the interpreter lacks `{name}`"), None))
            }
        };
        let result = value.convert(expr.ty);
        use BinaryOp::{Add, Multiply, Subtract};
        let may_overflow = matches!(expr.kind, ExprKind::Binary(Add | Subtract | Multiply, _));
        if may_overflow && expr.ty.class == Class::Signed && result != value {
            self.has_overflowed.set(true);
        }
        result
    }
}

/// None if it divides by an integer that is zero.
pub(super) fn binary(op: BinaryOp, left: Value, right: Value) -> Option<Value> {
    use BinaryOp::*;
    let order = match (left, right) {
        (Value::Integer(a), Value::Integer(b)) => Some(a.cmp(&b)),
        _ => left.real().partial_cmp(&right.real()),
    };
    let (a, b, x, y) = (left.integer(), right.integer(), left.real(), right.real());
    let either = |integer: &dyn Fn() -> i128, real| {
        if let Value::Real(_) = left { Value::Real(real) } else { Value::Integer(integer()) }
    };
    Some(match op {
        Divide | Remainder if matches!(right, Value::Integer(0)) => return None,
        Add => either(&|| a.wrapping_add(b), x + y),
        Subtract => either(&|| a.wrapping_sub(b), x - y),
        Multiply => either(&|| a.wrapping_mul(b), x * y),
        Divide => either(&|| a.wrapping_div(b), x / y),
        Remainder => Value::Integer(a.wrapping_rem(b)),
        ShiftLeft => Value::Integer(a << b),
        ShiftRight => Value::Integer(a >> b),
        BitAnd => Value::Integer(a & b),
        BitXor => Value::Integer(a ^ b),
        BitOr => Value::Integer(a | b),
        Less => order.is_some_and(Ordering::is_lt).into(),
        Greater => order.is_some_and(Ordering::is_gt).into(),
        AtMost => order.is_some_and(Ordering::is_le).into(),
        AtLeast => order.is_some_and(Ordering::is_ge).into(),
        Equal => order.is_some_and(Ordering::is_eq).into(),
        Unequal => order.is_none_or(Ordering::is_ne).into(),
        And => (left.is_true() && right.is_true()).into(),
        Or => (left.is_true() || right.is_true()).into(),
    })
}

fn call(name: &str, ty: Type, arguments: &[Value]) -> Option<Value> {
    let (x, y) = (arguments[0].real(), arguments[arguments.len() - 1].real());
    Some(Value::Real(match name {
        "abs" => return Some(Value::Integer(arguments[0].integer().abs())),
        "fabs" => x.abs(),
        "copysign" => x.copysign(y),
        // Of two zeros, C allows either.
        "fmin" if x < y || y.is_nan() => x,
        "fmax" if x > y || y.is_nan() => x,
        "fmin" | "fmax" => y,
        "trunc" => x.trunc(),
        "floor" => x.floor(),
        "ceil" => x.ceil(),
        "round" => x.round(),
        "rint" | "nearbyint" => x.round_ties_even(),
        "fma" if ty.bytes == 4 => (x as f32).mul_add(arguments[1].real() as f32, y as f32).into(),
        "fma" => x.mul_add(arguments[1].real(), y),
        "sqrt" => x.sqrt(),
        "exp" => x.exp(),
        "log" => x.ln(),
        "sin" => x.sin(),
        "cos" => x.cos(),
        "pow" if y == 2.0 => x * x,
        "pow" => x.powf(y),
        _ => return None,
    }))
}

impl Value {
    pub fn is_true(self) -> bool {
        self.real() != 0.0
    }

    pub fn integer(self) -> i128 {
        match self {
            Self::Integer(value) => value,
            Self::Real(value) => value as i128,
        }
    }

    pub fn real(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Real(value) => value,
        }
    }

    /// As memory holds a value of this type, in the low bytes.
    pub fn to_bits(self, ty: Type) -> u64 {
        match (self.convert(ty), ty.bytes) {
            (Self::Real(value), 4) => (value as f32).to_bits().into(),
            (Self::Real(value), _) => value.to_bits(),
            (Self::Integer(value), _) => value as u64,
        }
    }

    pub fn from_bits(bits: u64, ty: Type) -> Self {
        match (ty.class, ty.bytes) {
            (Class::Float, 4) => Self::Real(f32::from_bits(bits as u32).into()),
            (Class::Float, _) => Self::Real(f64::from_bits(bits)),
            _ => Self::Integer(bits.into()).convert(ty),
        }
    }

    pub fn convert(self, ty: Type) -> Self {
        let spare = 128 - 8 * u32::from(ty.bytes);
        match ty.class {
            Class::Bool => self.is_true().into(),
            // An integer is rounded once, not first to a `double`.
            Class::Float if ty.bytes == 4 => Self::Real(f64::from(match self {
                Self::Integer(value) => value as f32,
                Self::Real(value) => value as f32,
            })),
            Class::Float => Self::Real(self.real()),
            Class::Signed => Self::Integer(self.integer() << spare >> spare),
            Class::Unsigned => Self::Integer(((self.integer() as u128) << spare >> spare) as i128),
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.integer() == other.integer() && self.real().to_bits() == other.real().to_bits()
    }
}

impl From<i64> for Value {
    fn from(value: i64) -> Self {
        Self::Integer(value.into())
    }
}

impl From<bool> for Value {
    fn from(holds: bool) -> Self {
        Self::Integer(holds.into())
    }
}

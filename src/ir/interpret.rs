//! The reference interpreter: runs a nest one assignment at a time, on seeded memory.
//!
//! Types wider than `double` are computed as `double`.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::{
    Access, Affine, ArrayId, Assign, Atom, BinaryOp, Class, Condition, Expr, ExprKind, Nest, Node, Real,
    Type, UnaryOp, VarId, VarKind,
};

#[derive(Debug, Clone, Copy)]
pub enum Value {
    Integer(i128),
    Real(f64),
}

pub type Element = (ArrayId, Vec<i64>);

pub struct Interpreter<'a> {
    nest: &'a Nest,
    pub vars: BTreeMap<VarId, Value>,
    /// What has been written. Any other element holds a value that depends only on its name and place.
    pub memory: BTreeMap<Element, Value>,
}

impl<'a> Interpreter<'a> {
    /// `input` gives the value of each input by its name.
    pub fn new(nest: &'a Nest, input: &dyn Fn(&str) -> i64) -> Self {
        let mut interpreter = Self { nest, vars: BTreeMap::new(), memory: BTreeMap::new() };
        for (id, var) in nest.vars.iter() {
            let value = match &var.kind {
                VarKind::Input(_) => Value::from(input(&var.name)).convert(var.ty),
                VarKind::Derived(value) => interpreter.evaluate(value),
                VarKind::Counter { .. } | VarKind::Extreme { .. } => continue,
            };
            interpreter.vars.insert(id, value);
        }
        interpreter
    }

    /// Calls `visit` on each assignment that `block` reaches, in order, with the counters set.
    pub fn visit(&mut self, block: &[Node], visit: &mut dyn FnMut(&mut Self, &Assign)) {
        for node in block {
            match node {
                Node::Assign(assign) => visit(self, assign),
                Node::Unreachable(refusal) => panic!("{}", refusal.reason),
                Node::If { condition, then, otherwise, .. } => {
                    self.visit(if self.evaluate(condition).is_true() { then } else { otherwise }, visit);
                }
                Node::Loop(it @ super::Loop { window: Some(window), .. }) => {
                    for counter in self.evaluate(&window[0]).integer()..=self.evaluate(&window[1]).integer() {
                        self.vars.insert(it.counter, Value::Integer(counter));
                        self.visit(&it.body, visit);
                    }
                }
                Node::Loop(it) => {
                    let mut counter = self.evaluate(&it.start);
                    self.vars.insert(it.counter, counter);
                    while self.evaluate(&it.condition).is_true() {
                        self.visit(&it.body, visit);
                        counter = Value::Integer(counter.integer() + i128::from(it.step))
                            .convert(self.nest.vars[it.counter].ty);
                        self.vars.insert(it.counter, counter);
                    }
                }
            }
        }
    }

    pub fn run(mut self) -> Self {
        self.visit(&self.nest.body, &mut Self::assign);
        self
    }

    pub fn assign(&mut self, assign: &Assign) {
        if assign.guard.as_ref().is_none_or(|guard| self.evaluate(guard).is_true()) {
            self.memory.insert(self.element(&assign.target), self.evaluate(&assign.value));
        }
    }

    /// What has been written to the program's own arrays, by their names.
    pub fn results(&self) -> BTreeMap<(&'a str, Vec<i64>), Value> {
        let visible = self.memory.iter().filter(|((array, _), _)| self.nest.arrays[*array].is_memory());
        visible
            .map(|((array, place), value)| ((&*self.nest.arrays[*array].name, place.clone()), *value))
            .collect()
    }

    pub fn element(&self, access: &Access) -> Element {
        (
            access.array,
            access.subscripts.iter().map(|subscript| self.evaluate(subscript).integer() as i64).collect(),
        )
    }

    pub fn affine(&self, value: &Affine) -> i64 {
        let of_atom = |atom: &Atom| match atom {
            Atom::Var(var) => self.vars[var].integer() as i64,
            Atom::Floor(dividend, divisor) => self.affine(dividend).div_euclid(*divisor),
            Atom::Min(values) => values.iter().map(|it| self.affine(it)).fold(i64::MAX, i64::min),
            Atom::Max(values) => values.iter().map(|it| self.affine(it)).fold(i64::MIN, i64::max),
            Atom::Select(it) => self.affine(if self.holds(&it.0) { &it.1 } else { &it.2 }),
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

    fn evaluate(&self, expr: &Expr) -> Value {
        let value = match &expr.kind {
            ExprKind::Integer(value) => Value::Integer(*value),
            ExprKind::Real(Real::Narrow(bits)) => Value::Real(f64::from_bits(*bits)),
            ExprKind::Real(Real::Wide(text)) => panic!("{text} is wider than the interpreter's numbers"),
            ExprKind::Var(var) => self.vars[var],
            ExprKind::Index(value) => self.affine(value).into(),
            ExprKind::Test(condition) => self.holds(condition).into(),
            ExprKind::Load(access) => self.load(self.element(access)),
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
            ExprKind::Binary(op, sides) => binary(*op, self.evaluate(&sides[0]), self.evaluate(&sides[1])),
            ExprKind::Select(parts) => {
                self.evaluate(&parts[if self.evaluate(&parts[0]).is_true() { 1 } else { 2 }])
            }
            ExprKind::Call(function, arguments) => {
                call(function.name, &arguments.iter().map(|it| self.evaluate(it)).collect::<Vec<_>>())
            }
        };
        value.convert(expr.ty)
    }

    fn load(&self, element: Element) -> Value {
        self.memory.get(&element).copied().unwrap_or_else(|| {
            let mut hasher = DefaultHasher::new();
            (&self.nest.arrays[element.0].name, &element.1).hash(&mut hasher);
            Value::Real(1.0 + (hasher.finish() % 997) as f64 / 10.0)
        })
    }
}

fn binary(op: BinaryOp, left: Value, right: Value) -> Value {
    use BinaryOp::*;
    let order = match (left, right) {
        (Value::Integer(a), Value::Integer(b)) => Some(a.cmp(&b)),
        _ => left.real().partial_cmp(&right.real()),
    };
    let (a, b, x, y) = (left.integer(), right.integer(), left.real(), right.real());
    let either = |integer: &dyn Fn() -> i128, real| {
        if let Value::Real(_) = left { Value::Real(real) } else { Value::Integer(integer()) }
    };
    match op {
        Add => either(&|| a.wrapping_add(b), x + y),
        Subtract => either(&|| a.wrapping_sub(b), x - y),
        Multiply => either(&|| a.wrapping_mul(b), x * y),
        Divide => either(&|| a / b, x / y),
        Remainder => Value::Integer(a % b),
        ShiftLeft => Value::Integer(a << b),
        ShiftRight => Value::Integer(a >> b),
        BitAnd => Value::Integer(a & b),
        BitXor => Value::Integer(a ^ b),
        BitOr => Value::Integer(a | b),
        Less => order.is_some_and(|it| it.is_lt()).into(),
        Greater => order.is_some_and(|it| it.is_gt()).into(),
        AtMost => order.is_some_and(|it| it.is_le()).into(),
        AtLeast => order.is_some_and(|it| it.is_ge()).into(),
        Equal => order.is_some_and(|it| it.is_eq()).into(),
        Unequal => order.is_none_or(|it| it.is_ne()).into(),
        And | Or => unreachable!("these do not evaluate both sides"),
    }
}

fn call(name: &str, arguments: &[Value]) -> Value {
    let (x, y) = (arguments[0].real(), arguments[arguments.len() - 1].real());
    Value::Real(match name {
        "abs" => return Value::Integer(arguments[0].integer().abs()),
        "fabs" => x.abs(),
        "copysign" => x.copysign(y),
        "fmin" => x.min(y),
        "fmax" => x.max(y),
        "floor" => x.floor(),
        "ceil" => x.ceil(),
        "sqrt" => x.sqrt(),
        "exp" => x.exp(),
        "log" => x.ln(),
        "sin" => x.sin(),
        "cos" => x.cos(),
        "pow" => x.powf(y),
        _ => panic!("the interpreter lacks `{name}`"),
    })
}

impl Value {
    fn is_true(self) -> bool {
        self.real() != 0.0
    }

    fn integer(self) -> i128 {
        match self {
            Self::Integer(value) => value,
            Self::Real(value) => value as i128,
        }
    }

    fn real(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Real(value) => value,
        }
    }

    fn convert(self, ty: Type) -> Self {
        let spare = 128 - 8 * u32::from(ty.bytes);
        match ty.class {
            Class::Bool => self.is_true().into(),
            Class::Float if ty.bytes == 4 => Self::Real((self.real() as f32).into()),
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

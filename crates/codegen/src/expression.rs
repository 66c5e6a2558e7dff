//! The IR's expressions in C, and in the languages of devices that derive from it.

use ir::{self, Access, Affine, Atom, BinaryOp, Class, Condition, ExprKind, MathFunction, Real, Type, VarId};

use super::c::Expr;

/// What those languages spell differently.
pub trait Dialect {
    /// With the type that it is held in.
    fn variable(&mut self, var: VarId) -> (Expr, Type);
    fn place(&mut self, access: &Access) -> Expr;
    /// A call of `min`, `max` or `floor` on two `long`s.
    fn helper(&mut self, name: &str, arguments: Vec<Expr>) -> Expr;
    /// `ty` is that of the first argument.
    fn call(&mut self, function: MathFunction, ty: Type, arguments: Vec<Expr>) -> Expr;
    fn cast(&self, value: Expr, ty: Type) -> Expr;
    /// A NaN or else infinity, with its type.
    fn beyond_numbers(&self, is_nan: bool) -> (Expr, Type);
}

pub fn affine(dialect: &mut impl Dialect, value: &Affine) -> Expr {
    let mut terms: Vec<_> = value.terms().map(|(term, factor)| (Some(atom(dialect, term)), factor)).collect();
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

fn atom(dialect: &mut impl Dialect, atom: &Atom) -> Expr {
    match atom {
        Atom::Var(var) => dialect.variable(*var).0,
        Atom::Floor(dividend, divisor) if divisor.count_ones() == 1 => {
            affine(dialect, dividend).binary(BinaryOp::ShiftRight, Expr::number(divisor.ilog2().into()))
        }
        Atom::Floor(dividend, divisor) => {
            let dividend = affine(dialect, dividend);
            dialect.helper("floor", vec![dividend, Expr::number(*divisor)])
        }
        Atom::Min(values) | Atom::Max(values) => {
            let name = if matches!(atom, Atom::Min(_)) { "min" } else { "max" };
            let values: Vec<_> = values.iter().map(|value| affine(dialect, value)).collect();
            values.into_iter().reduce(|a, b| dialect.helper(name, vec![a, b])).expect("an extreme has values")
        }
        Atom::Select(choice) => Expr::select(
            condition(dialect, &choice.0),
            affine(dialect, &choice.1),
            affine(dialect, &choice.2),
        )
        .cast("long"),
    }
}

pub fn condition(dialect: &mut impl Dialect, test: &Condition) -> Expr {
    let mut compare = |value: &Affine, op| {
        let (left, right) = value.sides();
        affine(dialect, &left).binary(op, affine(dialect, &right))
    };
    match test {
        Condition::NonNegative(value) => compare(value, BinaryOp::AtLeast),
        Condition::Zero(value) => compare(value, BinaryOp::Equal),
        Condition::All(parts) => Expr::join(BinaryOp::And, parts.iter().map(|part| condition(dialect, part))),
        Condition::Any(parts) => Expr::join(BinaryOp::Or, parts.iter().map(|part| condition(dialect, part))),
    }
}

pub fn value(dialect: &mut impl Dialect, expr: &ir::Expr) -> Expr {
    let (held, ty) = match &expr.kind {
        ExprKind::Var(var) => dialect.variable(*var),
        ExprKind::Index(index) => {
            (affine(dialect, index), if index.as_constant().is_some() { Type::BOOL } else { Type::LONG })
        }
        ExprKind::Integer(number) => return integer(dialect, *number, expr.ty),
        ExprKind::Real(number) => return real(dialect, number, expr.ty),
        ExprKind::Test(test) => return condition(dialect, test),
        ExprKind::Load(access) => return dialect.place(access),
        ExprKind::Unary(op, operand) => return value(dialect, operand).prefixed(op.symbol()),
        ExprKind::Binary(op, sides) => {
            return value(dialect, &sides[0]).binary(*op, value(dialect, &sides[1]));
        }
        ExprKind::Cast(operand) => {
            let operand = value(dialect, operand);
            return dialect.cast(operand, expr.ty);
        }
        ExprKind::Select(parts) => {
            let [test, then, otherwise] = parts.each_ref().map(|part| value(dialect, part));
            return Expr::select(test, then, otherwise);
        }
        ExprKind::Call(function, arguments) => {
            let values = arguments.iter().map(|argument| value(dialect, argument)).collect();
            return dialect.call(*function, arguments[0].ty, values);
        }
    };
    if ty == expr.ty { held } else { dialect.cast(held, expr.ty) }
}

fn integer(dialect: &impl Dialect, value: i128, ty: Type) -> Expr {
    let narrow = i32::try_from(value).ok().filter(|&value| value != i32::MIN);
    let literal = match narrow {
        Some(value) => Expr::number(value.into()),
        None if value < 0 && ty.class != Class::Unsigned => {
            Expr::Word(format!("{}L", -(value + 1))).prefixed("~")
        }
        None => Expr::Word(format!("{}UL", value as u64)),
    };
    if narrow.is_some() && ty == Type::INT { literal } else { dialect.cast(literal, ty) }
}

fn real(dialect: &impl Dialect, value: &Real, ty: Type) -> Expr {
    let value = match value {
        Real::Narrow(bits) => f64::from_bits(*bits),
        Real::Wide(hex) => {
            let suffixes = [("_Float128", "f128"), ("__float128", "Q")];
            let suffix = suffixes.iter().find(|(name, _)| *name == ty.name).map_or("L", |(_, suffix)| suffix);
            return Expr::Word(format!("({hex}{suffix})")).cast(ty.name);
        }
    };
    let (magnitude, own) = match value.abs() {
        size if !size.is_finite() => dialect.beyond_numbers(size.is_nan()),
        size if ty == Type::FLOAT => (Expr::Word(format!("{:?}f", size as f32)), ty),
        size => (Expr::Word(format!("{size:?}")), Type::DOUBLE),
    };
    let signed = if value.is_sign_negative() { magnitude.prefixed("-") } else { magnitude };
    if own == ty { signed } else { dialect.cast(signed, ty) }
}

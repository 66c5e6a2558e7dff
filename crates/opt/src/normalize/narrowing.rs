//! Floating-point narrowing: computes in `float` what C computes in `double` with the same result, so that vectors
//! hold twice as much. `double` has more than twice the digits, so rounding to it first changes no single sum,
//! product, quotient or root.
//! ```text
//! float(double(x) * 0.5)   becomes   x * 0.5f
//! ```

use ir::{BinaryOp, Expr, ExprKind, MathFunction, Nest, Real, Type, UnaryOp, change_inputs};

pub fn narrow_doubles(nest: &mut Nest) {
    change_inputs(&mut nest.body, |input| input.replace(&narrowed));
}

fn narrowed(expr: &Expr) -> Option<Expr> {
    match &expr.kind {
        ExprKind::Binary(op, _) if op.is_comparison() => on_floats(expr, expr.ty),
        ExprKind::Cast(wide) if expr.ty == Type::FLOAT => rounded(wide),
        _ => None,
    }
}

/// The `float` nearest to a `double`.
fn rounded(wide: &Expr) -> Option<Expr> {
    use BinaryOp::*;
    match &wide.kind {
        ExprKind::Binary(Add | Subtract | Multiply | Divide, _) | ExprKind::Call(MathFunction::SQRT, _) => {
            on_floats(wide, Type::FLOAT)
        }
        ExprKind::Select(parts) => {
            Some(Expr::select(parts[0].clone(), rounded(&parts[1])?, rounded(&parts[2])?))
        }
        _ => exact(wide),
    }
}

/// The same operation, if floats hold all of its operands.
fn on_floats(operation: &Expr, ty: Type) -> Option<Expr> {
    let mut narrow = Expr { ty, ..operation.clone() };
    for operand in narrow.operands_mut() {
        *operand = exact(operand)?;
    }
    Some(narrow)
}

/// A `double` as a `float`, if that surely holds its value.
fn exact(wide: &Expr) -> Option<Expr> {
    let constant = |value: f64| {
        let fits = (value == 0.0 || (value as f32).is_normal()) && f64::from(value as f32) == value;
        fits.then(|| Expr::real(value, Type::FLOAT))
    };
    match &wide.kind {
        _ if wide.ty != Type::DOUBLE => None,
        ExprKind::Real(Real::Narrow(bits)) => constant(f64::from_bits(*bits)),
        ExprKind::Cast(inner) => match inner.kind {
            ExprKind::Integer(value) => constant(i32::try_from(value).ok()?.into()),
            _ => (inner.ty == Type::FLOAT).then(|| (**inner).clone()),
        },
        ExprKind::Unary(UnaryOp::Negate, _) | ExprKind::Call(MathFunction::FABS, _) => {
            on_floats(wide, Type::FLOAT)
        }
        _ => None,
    }
}

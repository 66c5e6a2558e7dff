//! Which of C's operations the machine has on its scalar side, and which it can make of those.

use ir::{BinaryOp, Class, Expr, ExprKind, MathFunction, Type};

/// What the scalar side cannot do of the outermost operation.
pub fn lacking(expr: &Expr) -> Option<String> {
    match &expr.kind {
        _ if expr.ty.bytes > 8 => Some(format!("it has no `{}`", expr.ty.name)),
        ExprKind::Call(function, arguments) if !is_instruction(*function) && expanded(expr).is_none() => {
            let name = function.spelling(arguments[0].ty).unwrap_or(function.name.into());
            Some(format!("it has no instruction for `{name}`, and no library"))
        }
        _ => None,
    }
}

fn is_instruction(function: MathFunction) -> bool {
    [MathFunction::FABS, MathFunction::SQRT, MathFunction::COPYSIGN].contains(&function)
}

/// The outermost operation in terms of simpler ones, if the machine has no instruction for it.
pub fn expanded(expr: &Expr) -> Option<Expr> {
    use BinaryOp::*;
    if !matches!(expr.kind, ExprKind::Call(..) | ExprKind::Cast(_) | ExprKind::Binary(Divide | Remainder, _))
    {
        return None;
    }
    let (ty, x, y) = (expr.ty, expr.operands().first()?.clone(), expr.operands().last()?.clone());
    let (real, call) = (Expr::real, |function, arguments| Expr::call(function, arguments, ty));
    let with = |op, left: &Expr, right: i128| Expr::binary(op, left.clone(), Expr::integer(right, left.ty));
    let is_wide = |ty: Type| ty.class == Class::Unsigned && ty.bytes == 8;
    let signed = |value: &Expr| value.clone().cast(Type::LONG);
    let truncated = || {
        let is_small = Expr::binary(Less, call(MathFunction::FABS, vec![x.clone()]), real(2f64.powi(52), ty));
        Expr::select(is_small, call(MathFunction::COPYSIGN, vec![signed(&x).cast(ty), x.clone()]), x.clone())
    };
    let rounded = |overshoots, back| {
        let adjusted = Expr::binary(back, truncated(), real(1.0, ty));
        Expr::select(Expr::binary(overshoots, truncated(), x.clone()), adjusted, truncated())
    };
    Some(match &expr.kind {
        ExprKind::Call(function, _) => match function.name {
            "trunc" => truncated(),
            "floor" => rounded(Greater, Subtract),
            "ceil" => rounded(Less, Add),
            "pow" if y == real(2.0, ty) || y == Expr::number(2, ty) => Expr::binary(Multiply, x.clone(), x),
            _ => return expr.as_choice(),
        },
        // Divisions and conversions are signed, so a value that needs all 64 bits is halved first.
        ExprKind::Binary(Divide, _) if is_wide(ty) => {
            let half = Expr::binary(Divide, signed(&with(ShiftRight, &x, 1)), signed(&y)).cast(ty);
            let most =
                Expr::select(with(Less, &signed(&y), 0), Expr::integer(0, ty), with(ShiftLeft, &half, 1));
            let rest = Expr::binary(Subtract, x, Expr::binary(Multiply, most.clone(), y.clone()));
            Expr::binary(Add, most, Expr::binary(AtLeast, rest, y).cast(ty))
        }
        ExprKind::Binary(Remainder, _) if is_wide(ty) => {
            Expr::binary(Subtract, x.clone(), Expr::binary(Multiply, Expr::binary(Divide, x, y.clone()), y))
        }
        ExprKind::Cast(_) if is_wide(x.ty) && ty.is_float() && x.as_index().is_none() => {
            let half = signed(&Expr::binary(BitOr, with(ShiftRight, &x, 1), with(BitAnd, &x, 1))).cast(ty);
            Expr::select(
                with(Less, &signed(&x), 0),
                Expr::binary(Add, half.clone(), half),
                signed(&x).cast(ty),
            )
        }
        ExprKind::Cast(_) if is_wide(ty) && x.ty.is_float() => {
            let top = real(2f64.powi(63), x.ty);
            let above =
                with(BitXor, &signed(&Expr::binary(Subtract, x.clone(), top.clone())), i64::MIN.into());
            Expr::select(Expr::binary(Less, x.clone(), top), signed(&x), above).cast(ty)
        }
        _ => return None,
    })
}

//! Does the sums and products of a signed accumulator in unsigned arithmetic, so that no order of them can overflow.

use crate::ir::{Access, Accumulation, BinaryOp, Class, Expr, ExprKind, Nest, Node, Type, walk_mut};

pub fn make_wrapping(nest: &mut Nest) {
    let mut body = std::mem::take(&mut nest.body);
    walk_mut(&mut body, &mut |node| {
        let Node::Assign(assign) = node else { return };
        let grows =
            matches!(assign.accumulation(), Some(Accumulation::Operator(BinaryOp::Add | BinaryOp::Multiply)));
        if grows && nest.is_accumulator(&assign.target) && assign.value.uncast().ty.class == Class::Signed {
            let wide = Type::unsigned(assign.value.uncast().ty.bytes);
            assign.value = wrapping(assign.value.uncast(), &assign.target, wide).cast(assign.value.ty);
        }
    });
    nest.body = body;
}

fn wrapping(expr: &Expr, target: &Access, wide: Type) -> Expr {
    match &expr.kind {
        ExprKind::Binary(op, sides) if expr.loads().any(|load| load == target) => {
            Expr::binary(*op, wrapping(&sides[0], target, wide), wrapping(&sides[1], target, wide))
        }
        _ => expr.clone().cast(wide),
    }
}

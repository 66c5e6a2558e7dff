//! Takes the step of `i += inc` to be 1, as it mostly is. No other value would let the loop be counted.

use crate::ir::{Assumption, BinaryOp, Condition, Expr, ExprKind, Nest, Node, VarId, walk_mut};

pub fn assume_unit_step(nest: &mut Nest) {
    let Some((step, at)) = variable_step(nest).zip(nest.loops().next().map(|it| it.at)) else { return };
    let description = format!("the step {} is 1", nest.vars[step].name);
    nest.assumptions.push(Assumption {
        within: Condition::TRUE,
        holds: Condition::equal(step, 1),
        description,
        at,
    });
    let fixed = |part: &Expr| match part.kind {
        ExprKind::Var(var) if var == step => Some(Expr::integer(1, part.ty)),
        _ => Some(part.clone().folded()),
    };
    walk_mut(&mut nest.body, &mut |node| {
        node.inputs_mut().into_iter().for_each(|input| input.replace(&fixed))
    });
}

/// Only of a nest's only loop. In `block += size` the loops inside would be lost with the guard.
fn variable_step(nest: &Nest) -> Option<VarId> {
    let it =
        nest.loops().next().filter(|it| nest.loops().count() == 1 && !it.condition.mentions(it.counter))?;
    it.body.iter().filter_map(Node::as_assign).find_map(|assign| {
        let ExprKind::Binary(BinaryOp::Add | BinaryOp::Subtract, sides) = &assign.value.uncast().kind else {
            return None;
        };
        let [own, amount] = sides.each_ref().map(Expr::uncast);
        let is_tested = it.condition.loads().any(|load| *load == assign.target);
        let ExprKind::Var(step) = amount.kind else { return None };
        let is_step = is_tested && own.as_load() == Some(&assign.target) && amount.ty.is_index();
        (is_step && !nest.is_counter(step) && !it.condition.mentions(step)).then_some(step)
    })
}

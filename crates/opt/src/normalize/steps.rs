//! Takes the `inc` of `i += inc` and `x[i * inc]` to be 1, as it mostly is.
//!
//! No other value would let the loop be counted, or its elements be loaded as vectors.

use std::collections::BTreeSet;

use ir::{
    Assign, Assumption, BinaryOp, Condition, Expr, ExprKind, Loop, Memory, Nest, Node, VarId, change_inputs,
    walk,
};

pub fn assume_unit_steps(nest: &mut Nest) {
    // In `block += size` the loops inside would be lost with the guard.
    let Some(it) = nest.loops().next().filter(|_| nest.loops().count() == 1) else { return };
    let (steps, at) = (variable_steps(nest, it), it.at);
    if steps.is_empty() {
        return;
    }
    for &step in &steps {
        let (holds, description) =
            (Condition::equal(step, 1), format!("the step {} is 1", nest.vars[step].name));
        nest.assumptions.push(Assumption { within: Condition::TRUE, holds, description, at });
    }
    let fixed = |part: &Expr| match part.kind {
        ExprKind::Var(var) if steps.contains(&var) => Some(Expr::integer(1, part.ty)),
        _ => Some(part.clone().folded()),
    };
    change_inputs(&mut nest.body, |input| input.replace(&fixed));
}

fn variable_steps(nest: &Nest, it: &Loop) -> BTreeSet<VarId> {
    // Threads serve a loop of dear calls whatever its strides.
    let is_dear = |part: &Expr| matches!(&part.kind, ExprKind::Call(function, _) if !function.is_cheap());
    let wants_lanes = !walk(&it.body).flat_map(Node::inputs).flat_map(Expr::parts).any(is_dear);
    let accesses = walk(&it.body).flat_map(Node::accesses).filter(|_| wants_lanes);
    let subscripts: Vec<_> = accesses.filter_map(|it| it.subscripts.last()).map(Expr::uncast).collect();

    // Unless the header is a plain one, the user's counter is still a scalar.
    let counts = |side: &Expr| {
        let steps = |own: &Assign| side.as_load() == Some(&own.target) && own.accumulation().is_some();
        side.kind == ExprKind::Var(it.counter) || it.body.iter().filter_map(Node::as_assign).any(steps)
    };
    // Nor do a device's threads need a stride of one.
    let factors =
        subscripts.iter().filter(|_| nest.capabilities.memory != Memory::Copied).filter_map(|subscript| {
            let ExprKind::Binary(BinaryOp::Multiply, sides) = &subscript.kind else { return None };
            let counter = sides.iter().position(|side| counts(side.uncast()))?;
            as_var(&sides[1 - counter])
        });
    let steers = |assign: &&Assign| {
        let is_own = |part: &Expr| part.as_load() == Some(&assign.target);
        // The offset of a pointer is made up, and `p += pitch` seldom moves by one.
        let is_index = !nest.arrays[assign.target.array].made_up && subscripts.iter().any(|it| is_own(it));
        is_index || it.condition.parts().any(is_own)
    };
    let amounts = it.body.iter().filter_map(Node::as_assign).filter(steers).filter_map(amount_added);
    factors.chain(amounts).filter(|&step| !nest.is_counter(step) && !it.condition.mentions(step)).collect()
}

fn amount_added(assign: &Assign) -> Option<VarId> {
    let ExprKind::Binary(BinaryOp::Add | BinaryOp::Subtract, sides) = &assign.value.uncast().kind else {
        return None;
    };
    as_var(&sides[1]).filter(|_| sides[0].uncast().as_load() == Some(&assign.target))
}

fn as_var(expr: &Expr) -> Option<VarId> {
    match expr.uncast().kind {
        ExprKind::Var(var) if expr.uncast().ty.is_index() => Some(var),
        _ => None,
    }
}

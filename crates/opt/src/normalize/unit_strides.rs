//! Versioning for unit strides: takes a variable step or stride to be 1, as it mostly is. No other value would let
//! the loop be counted, or its elements be loaded as vectors.
//! ```text
//! x[i * inc]   becomes   assume inc == 1; x[i]
//! ```

use std::collections::BTreeSet;

use ir::{Assign, BinaryOp, Condition, Expr, ExprKind, Loop, Memory, Nest, Node, VarId, change_inputs, walk};

use super::edit::{assume, is_costly_call};

pub fn assume_unit_strides(nest: &mut Nest) {
    // Only for a single loop: in `block += size` the guard would fail, and keep the inner loops slow too.
    let Some(for_loop) = nest.loops().next().filter(|_| nest.loops().count() == 1) else { return };
    let (steps, at) = (variable_steps(nest, for_loop), for_loop.at);
    if steps.is_empty() {
        return;
    }
    for &step in &steps {
        let description = format!("the step {} is 1", nest.vars[step].name);
        assume(nest, Condition::TRUE, Condition::equal(step, 1), description, at);
    }
    let fixed = |part: &Expr| match part.kind {
        ExprKind::Var(var) if steps.contains(&var) => Some(Expr::integer(1, part.ty)),
        _ => Some(part.clone().folded()),
    };
    change_inputs(&mut nest.body, |input| input.replace(&fixed));
}

fn variable_steps(nest: &Nest, for_loop: &Loop) -> BTreeSet<VarId> {
    let Loop { ref body, .. } = *for_loop;
    // A loop of costly calls gains from threads whatever its strides.
    let wants_lanes = !walk(body).flat_map(Node::inputs).flat_map(Expr::parts).any(is_costly_call);
    let accesses = walk(body).flat_map(Node::accesses).filter(|_| wants_lanes);
    let subscripts: Vec<_> =
        accesses.filter_map(|access| access.subscripts.last()).map(Expr::uncast).collect();

    // Unless the header is a plain one, the user's counter is still a scalar.
    let counts = |side: &Expr| {
        let steps = |own: &Assign| side.as_load() == Some(&own.target) && own.accumulation().is_some();
        side.kind == ExprKind::Var(for_loop.counter) || body.iter().filter_map(Node::as_assign).any(steps)
    };
    // A device's threads need no unit stride.
    let factors =
        subscripts.iter().filter(|_| nest.capabilities.memory != Memory::Copied).filter_map(|subscript| {
            let ExprKind::Binary(BinaryOp::Multiply, sides) = &subscript.kind else { return None };
            let counter = sides.iter().position(|side| counts(side.uncast()))?;
            as_var(&sides[1 - counter])
        });
    let controls_index = |assign: &&Assign| {
        let is_own = |part: &Expr| part.as_load() == Some(&assign.target);
        // The offset of a pointer is left out, since `p += pitch` seldom moves by one.
        let is_index = !nest.arrays[assign.target.array].synthetic
            && subscripts.iter().any(|subscript| is_own(subscript));
        is_index || for_loop.condition.parts().any(is_own)
    };
    let amounts = body.iter().filter_map(Node::as_assign).filter(controls_index).filter_map(amount_added);
    factors
        .chain(amounts)
        .filter(|&step| !nest.is_counter(step) && !for_loop.condition.mentions(step))
        .collect()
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

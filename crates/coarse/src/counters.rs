//! Makes scalars of the loops' counters, so that one analysis serves `for` and `while`.
//!
//! ```text
//! for i = a; c; i += 2 { s }   becomes   i = a; while c { s; i = i + 2 }
//! ```

use ir::{
    Access, Assign, BinaryOp, Expr, ExprKind, Loop, Nest, Node, Var, change_inputs, replace_nodes, walk,
};

use crate::build::{assign, long};

pub fn lower(nest: &mut Nest) {
    let mut body = std::mem::take(&mut nest.body);
    replace_nodes(&mut body, &mut |node| match node {
        Node::Loop(header) if is_counted(&header, nest) => without_counter(header, nest),
        other => vec![other],
    });
    nest.body = body;
}

fn is_counted(header: &Loop, nest: &Nest) -> bool {
    let mut inputs = walk(&header.body).flat_map(Node::inputs).chain([&header.condition]);
    nest.result_of(header.counter).is_some() || inputs.any(|input| input.mentions(header.counter))
}

fn without_counter(mut header: Loop, nest: &mut Nest) -> Vec<Node> {
    let (Var { name, ty, .. }, at) = (nest.vars[header.counter].clone(), header.at);
    let scalar = nest.result_of(header.counter).unwrap_or_else(|| nest.add_private(name, ty, vec![]));
    let (counter, scalar) = (ExprKind::Var(header.counter), Access::scalar(scalar, at));
    let (value, wide) = (nest.load(scalar.clone()), ty.promoted());
    let op = if header.step < 0 { BinaryOp::Subtract } else { BinaryOp::Add };
    let next =
        Expr::binary(op, value.clone().cast(wide), Expr::number(header.step.abs().into(), wide)).cast(ty);
    let [first, next] = [header.start.clone(), next].map(|to| Node::Assign(Assign::new(scalar.clone(), to)));
    header.body.push(next);
    let mut nodes = vec![first, Node::Loop(header)];
    change_inputs(&mut nodes, |input| input.replace(&|part| (part.kind == counter).then(|| value.clone())));
    nodes
}

/// An upper bound on the iterations that a loop has yet to run, if it plainly counts up to an invariant.
pub fn remaining(header: &Loop) -> Option<Expr> {
    let ExprKind::Binary(op @ (BinaryOp::Less | BinaryOp::AtMost), sides) = &header.condition.kind else {
        return None;
    };
    let (counter, bound) = (sides[0].as_load()?, &sides[1]);
    let (step, others) = header.body.split_last()?;
    let rises = step.as_assign().filter(|step| step.target == *counter)?.value.offset_from(counter) > Some(0);
    let (changed, wide) = (ir::written(others), |side: &Expr| side.clone().cast(ir::Type::LONG));
    let is_fixed = bound
        .loads()
        .all(|load| load.subscripts.is_empty() && !changed.contains(&load.array) && load != counter);
    let is_plain = bound.ty.class == ir::Class::Signed
        && (4..=8).contains(&bound.ty.bytes)
        && counter.subscripts.is_empty();
    let distance = Expr::binary(BinaryOp::Subtract, wide(bound), wide(&sides[0]));
    (rises && is_fixed && is_plain && !changed.contains(&counter.array)).then(|| {
        Expr::binary(BinaryOp::Add, distance, Expr::integer((*op == BinaryOp::AtMost).into(), ir::Type::LONG))
    })
}

/// A loop whose [`remaining`] iterations are known, as one over strips of at most so many, each after `first`.
pub fn in_strips(header: &Loop, trips: i64, first: Node, nest: &mut Nest) -> Node {
    let (mut strip, left) = (header.clone(), remaining(header).expect("it is counted"));
    let [counter, bound] = strip.condition.operands_mut() else { unreachable!("it is a comparison") };
    let end = nest.add_temporary("end", bound.ty, &[], header.at);
    let is_long = Expr::binary(BinaryOp::Greater, left, long(trips));
    let near =
        Expr::binary(BinaryOp::Add, counter.clone(), Expr::number((trips - 1).max(1).into(), counter.ty));
    let chosen = Expr::select(is_long, near, std::mem::replace(bound, nest.load(end.clone())));
    let strips = Loop::new(nest.add_counter("strip"), long(0), 1, header.at);
    let body = vec![first, assign(&end, chosen), Node::Loop(strip)];
    Node::Loop(Loop { condition: header.condition.clone(), body, ..strips })
}

//! Gives a costly term of an ordered sum a statement of its own, which need not keep that order.

use ir::{Assign, BinaryOp, Expr, ExprKind, Nest, Node, VarId, walk};

/// A division and a few more operations.
const COSTLY: i64 = 12;
/// One operation on an element.
const CHEAPEST: i64 = 3;

pub fn name_terms(nest: &mut Nest) {
    if !nest.semantics.reassociate {
        let mut body = std::mem::take(&mut nest.body);
        block(nest, &mut body, &[]);
        nest.body = body;
    }
}

fn block(nest: &mut Nest, nodes: &mut Vec<Node>, around: &[VarId]) {
    let is_innermost = !walk(nodes).any(|node| matches!(node, Node::Loop(_)));
    for mut node in std::mem::take(nodes) {
        match &mut node {
            Node::Assign(sum) if is_innermost => nodes.extend(take_term(nest, sum, around).map(Node::Assign)),
            Node::Loop(it) => block(nest, &mut it.body, &[around, &[it.counter]].concat()),
            _ => {}
        }
        nodes.push(node);
    }
}

fn take_term(nest: &mut Nest, sum: &mut Assign, around: &[VarId]) -> Option<Assign> {
    let is_shared = around.iter().rev().take(2).all(|&counter| !sum.target.mentions(counter));
    let ExprKind::Binary(BinaryOp::Add | BinaryOp::Subtract, sides) = &mut sum.value.kind else {
        return None;
    };
    let [total, term] = &mut **sides;
    let reads_total = |it: &Expr| it.loads().any(|load| load.array == sum.target.array);
    let is_ordered_sum = term.ty.is_float()
        && total.as_load() == Some(&sum.target)
        && !reads_total(term)
        && !sum.guard.iter().any(reads_total);
    // Where each outer iteration has a sum of its own, lanes do better across those.
    let least = if nest.capabilities.long_vectors { CHEAPEST } else { COSTLY };
    if !is_ordered_sum || !is_shared || Assign::new(sum.target.clone(), term.clone()).operations() < least {
        return None;
    }
    let kept = nest.add_temporary("term", term.ty, around, sum.target.at);
    let value = std::mem::replace(term, nest.load(kept.clone()));
    Some(Assign { guard: sum.guard.clone(), target: kept, value, at: sum.at })
}

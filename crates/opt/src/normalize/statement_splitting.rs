//! Statement splitting: gives a costly term of an ordered sum a statement of its own, which may run in any order.
//! ```text
//! s += a[i][j] / sqrt(b[j])   becomes   t[i][j] = a[i][j] / sqrt(b[j]); s += t[i][j]
//! ```

use ir::{Assign, BinaryOp, Expr, ExprKind, Nest, Node, VarId, walk};

use super::edit::with_body;

/// A division and a few more operations.
const COSTLY: i64 = 12;
/// One operation on an element.
const CHEAPEST: i64 = 3;

pub fn split_terms(nest: &mut Nest) {
    if !nest.semantics.reassociate {
        with_body(nest, |nest, body| block(nest, body, &[]));
    }
}

fn block(nest: &mut Nest, nodes: &mut Vec<Node>, around: &[VarId]) {
    let is_innermost = !walk(nodes).any(|node| matches!(node, Node::Loop(_)));
    for mut node in std::mem::take(nodes) {
        match &mut node {
            Node::Assign(sum) if is_innermost => nodes.extend(take_term(nest, sum, around).map(Node::Assign)),
            Node::Loop(for_loop) => block(nest, &mut for_loop.body, &[around, &[for_loop.counter]].concat()),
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
    let reads_total = |expr: &Expr| expr.loads().any(|load| load.array == sum.target.array);
    let is_ordered_sum = term.ty.is_float()
        && total.as_load() == Some(&sum.target)
        && !reads_total(term)
        && !sum.guard.iter().any(reads_total);
    // Where each outer iteration has a sum of its own, lanes do better across those.
    let least = if nest.capabilities.long_vectors { CHEAPEST } else { COSTLY };
    if !is_ordered_sum || !is_shared || Assign::new(sum.target.clone(), term.clone()).operations() < least {
        return None;
    }
    let temporary = nest.add_temporary("term", term.ty, around, sum.target.at);
    let value = std::mem::replace(term, nest.load(temporary.clone()));
    Some(Assign { guard: sum.guard.clone(), target: temporary, value, at: sum.at })
}

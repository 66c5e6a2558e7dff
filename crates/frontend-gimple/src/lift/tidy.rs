//! Removes what only the graph and its SSA form needed: dead registers, and jumps to where control goes anyway.
//! ```text
//! block 1 { loop { if i > n { leave 1 } else { s } } }   becomes   while i <= n { s }
//! ```

use std::collections::BTreeSet;

use ir::{ArrayId, Condition, Expr, Jump, Label, Nest, Node, remove_assignments, replace_nodes, walk};

use super::values::negation;

/// `needed` are the registers that the code after the nest reads.
pub fn tidy(nest: &mut Nest, needed: &BTreeSet<ArrayId>) {
    remove_idle_jumps(&mut nest.body);
    while remove_dead_registers(nest, needed) {
        remove_idle_jumps(&mut nest.body);
    }
    replace_nodes(&mut nest.body, &mut hoist_test);
    remove_idle_jumps(&mut nest.body);
    replace_nodes(&mut nest.body, &mut flatten);
}

fn remove_dead_registers(nest: &mut Nest, needed: &BTreeSet<ArrayId>) -> bool {
    let is_register =
        |array: ArrayId| nest.arrays[array].private_counters().is_some() && nest.arrays[array].is_scalar();
    let mut live = needed.clone();
    loop {
        let count = live.len();
        for node in walk(&nest.body) {
            if node
                .as_assign()
                .is_none_or(|own| !is_register(own.target.array) || live.contains(&own.target.array))
            {
                live.extend(node.inputs().into_iter().flat_map(Expr::loads).map(|load| load.array));
            }
        }
        if live.len() == count {
            break;
        }
    }
    let dead: BTreeSet<_> =
        nest.arrays.ids().filter(|&array| is_register(array) && !live.contains(&array)).collect();
    remove_assignments(&mut nest.body, &|own| dead.contains(&own.target.array))
}

pub fn remove_idle_jumps(body: &mut Vec<Node>) {
    replace_nodes(body, &mut |node| match node {
        Node::Block { label, mut body } => {
            remove_last_jumps(&mut body, label);
            let is_used = walk(&body).any(|own| matches!(own, Node::Leave(leave) if leave.label == label));
            if is_used { vec![Node::Block { label, body }] } else { body }
        }
        other => vec![other],
    });
    replace_nodes(body, &mut |node| match node {
        Node::If { then, otherwise, .. } if then.is_empty() && otherwise.is_empty() => vec![],
        Node::If { condition, then, otherwise, at } if then.is_empty() => {
            vec![Node::If { condition: negation(condition), then: otherwise, otherwise: then, at }]
        }
        other => vec![other],
    });
}

fn remove_last_jumps(body: &mut Vec<Node>, label: Label) {
    if matches!(body.last(), Some(Node::Leave(leave)) if leave.label == label) {
        body.pop();
    }
    if let Some(last @ (Node::If { .. } | Node::Block { .. })) = body.last_mut() {
        last.blocks_mut().into_iter().for_each(|inner| remove_last_jumps(inner, label));
    }
}

pub fn is_test_exit(arm: &[Node]) -> bool {
    matches!(arm.last(), Some(Node::Leave(leave)) if leave.jump == Jump::Test)
        && arm.iter().rev().skip(1).all(|own| own.as_assign().is_some())
}

/// What is done on the way out then follows the loop.
fn hoist_test(node: Node) -> Vec<Node> {
    let Node::Loop(mut own) = node else { return vec![node] };
    let is_endless = own.condition.as_test() == Some(&Condition::TRUE);
    let (stays, body, exit) = match &own.body[..] {
        [Node::If { condition, then, otherwise, .. }] if is_endless && is_test_exit(then) => {
            (negation(condition.clone()), otherwise, then)
        }
        [Node::If { condition, then, otherwise, .. }] if is_endless && is_test_exit(otherwise) => {
            (condition.clone(), then, otherwise)
        }
        _ => return vec![Node::Loop(own)],
    };
    let exit = exit.clone();
    (own.condition, own.body) = (stays, body.clone());
    [Node::Loop(own)].into_iter().chain(exit).collect()
}

/// What follows a branch whose one arm jumps away needs no `else`.
fn flatten(node: Node) -> Vec<Node> {
    let ends = |arm: &[Node]| matches!(arm.last(), Some(Node::Leave(_) | Node::Unreachable(_)));
    let (condition, then, rest, at) = match node {
        Node::If { condition, then, otherwise, at }
            if ends(&then) && !matches!(otherwise[..], [Node::Unreachable(_)]) =>
        {
            (condition, then, otherwise, at)
        }
        Node::If { condition, then, otherwise, at } if ends(&otherwise) => {
            (negation(condition), otherwise, then, at)
        }
        other => return vec![other],
    };
    [Node::If { condition, then, otherwise: vec![], at }].into_iter().chain(rest).collect()
}

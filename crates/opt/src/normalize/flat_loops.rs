//! The walk for passes that rewrite loops whose bodies are only assignments.

use ir::{Assign, Loop, Nest, Node, VarId};

/// Gets such a loop, its assignments, and the counters down to its own. Gives the new body, if any.
type Change = fn(&mut Nest, &Loop, Vec<Assign>, &[VarId]) -> Option<Vec<Node>>;

pub fn change_flat_loops(nest: &mut Nest, change: Change) {
    let mut body = std::mem::take(&mut nest.body);
    block(nest, &mut body, &[], change);
    nest.body = body;
}

fn block(nest: &mut Nest, nodes: &mut [Node], around: &[VarId], change: Change) {
    for node in nodes {
        let Node::Loop(it) = node else {
            node.blocks_mut().into_iter().for_each(|inner| block(nest, inner, around, change));
            continue;
        };
        let around = [around, &[it.counter]].concat();
        match it.assignments().and_then(|body| change(nest, it, body, &around)) {
            Some(body) => it.body = body,
            None => block(nest, &mut it.body, &around, change),
        }
    }
}

//! What keeps a nest from being a tree of loops, branches and assignments.

use super::{Label, Loop, Nest, Node, Reason, Refusal};

/// A call, a statement that is not understood, or a jump out of a loop.
#[derive(Clone, Copy)]
pub struct Obstacle<'a> {
    pub node: &'a Node,
    /// The innermost loop around it.
    pub within: Option<&'a Loop>,
}

impl Obstacle<'_> {
    /// Like [`Self::refusal`], but says of a call why it was not inlined.
    pub fn cause(&self) -> Refusal {
        if let Node::Call(call) = self.node { call.cause.clone() } else { self.refusal() }
    }

    pub fn refusal(&self) -> Refusal {
        match self.node {
            Node::Leave(leave) => leave.refusal(),
            Node::Call(call) => Reason::Call(call.callee.clone()).at(call.at),
            Node::Opaque(refusal) => refusal.clone(),
            _ => unreachable!("no other node is an obstacle"),
        }
    }
}

impl Nest {
    /// In source order.
    pub fn obstacles(&self) -> Vec<Obstacle<'_>> {
        let mut found = Vec::new();
        collect(&self.body, None, &mut vec![], &mut found);
        found
    }
}

/// `labels` are those of the blocks between the innermost loop and `block`.
fn collect<'a>(
    block: &'a [Node],
    within: Option<&'a Loop>,
    labels: &mut Vec<Label>,
    found: &mut Vec<Obstacle<'a>>,
) {
    for node in block {
        match node {
            Node::Loop(inner) => collect(&inner.body, Some(inner), &mut vec![], found),
            Node::Block { label, body } => {
                labels.push(*label);
                collect(body, within, labels, found);
                labels.pop();
            }
            Node::Leave(leave) if labels.contains(&leave.label) => {}
            Node::Leave(_) | Node::Call(_) | Node::Opaque(_) => found.push(Obstacle { node, within }),
            _ => node.blocks().into_iter().for_each(|arm| collect(arm, within, labels, found)),
        }
    }
}

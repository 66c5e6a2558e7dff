//! Program slicing: the statements that the values of some variables depend on.

use std::collections::BTreeSet;

use ir::{ArrayId, Expr, Label, Node, walk};

/// Calls stay, and so does a jump out of the block.
pub fn slice(block: &[Node], mut needed: BTreeSet<ArrayId>) -> Vec<Node> {
    loop {
        let (kept, known) = (keep(block, &needed), needed.len());
        needed.extend(reads(&kept));
        if needed.len() == known {
            return kept;
        }
    }
}

pub fn reads(block: &[Node]) -> BTreeSet<ArrayId> {
    walk(block).flat_map(Node::inputs).flat_map(Expr::loads).map(|load| load.array).collect()
}

fn keep(block: &[Node], needed: &BTreeSet<ArrayId>) -> Vec<Node> {
    let kept = |node: &Node| match node {
        Node::Assign(assign) => needed.contains(&assign.target.array).then(|| node.clone()),
        Node::Block { label, body } => {
            // After the last statement that is needed, its own jumps skip nothing.
            let own = walk(std::slice::from_ref(node)).filter_map(label_of).collect::<Vec<_>>();
            let last = body.iter().rposition(|node| is_needed(node, needed, &own))?;
            Some(Node::Block { label: *label, body: keep(&body[..=last], needed) })
        }
        Node::If { condition, then, otherwise, at } => {
            let [then, otherwise] = [then, otherwise].map(|arm| keep(arm, needed));
            let is_empty = then.is_empty() && otherwise.is_empty();
            (!is_empty).then(|| Node::If { condition: condition.clone(), then, otherwise, at: *at })
        }
        Node::Loop(header) => {
            let body = keep(&header.body, needed);
            (!body.is_empty()).then(|| Node::Loop(ir::Loop { body, ..header.header() }))
        }
        _ => Some(node.clone()),
    };
    block.iter().filter_map(kept).collect()
}

fn label_of(node: &Node) -> Option<Label> {
    if let Node::Block { label, .. } = node { Some(*label) } else { None }
}

/// A jump to an `idle` label is not.
fn is_needed(node: &Node, needed: &BTreeSet<ArrayId>, idle: &[Label]) -> bool {
    walk(std::slice::from_ref(node)).any(|inner| match inner {
        Node::Assign(assign) => needed.contains(&assign.target.array),
        Node::Leave(leave) => !idle.contains(&leave.label),
        _ => inner.blocks().is_empty(),
    })
}

//! Jump elimination by tail duplication: what a jump may skip moves into the arms of the branch around it, up to where
//! all paths meet again.
//! ```text
//! block L { if c { leave L }; s }   becomes   if c {} else { s }
//! ```

use std::collections::BTreeSet;

use ir::{ArrayKind, Expr, ExprKind, Label, Loop, Nest, Node, VarId, change_inputs, walk};

use super::edit::{instantiate, redirect};
use super::error::Result;
use super::limits::require_within;

/// Each branch may double the statements after it.
const MAX_STATEMENTS: usize = 2000;
const MAX_OPERATIONS: usize = 20_000;

#[derive(Clone, Copy)]
enum Item<'a> {
    Node(&'a Node),
    /// Where the jumps to this label land.
    End(Label),
}

/// No jump may leave a loop.
pub fn eliminate_jumps(nest: &mut Nest) -> Result {
    if walk(&nest.body).any(|node| matches!(node, Node::Block { .. })) {
        let body = std::mem::take(&mut nest.body);
        let mut pass = Pass { nest, emitted: BTreeSet::new(), statements: 0, operations: 0 };
        nest.body = pass.path(items(&body, &[]))?;
    }
    Ok(())
}

struct Pass<'a> {
    nest: &'a mut Nest,
    /// The counters of the loops so far.
    emitted: BTreeSet<VarId>,
    statements: usize,
    operations: usize,
}

/// The nodes without the blocks around them, and then `rest`.
fn items<'a>(block: &'a [Node], rest: &[Item<'a>]) -> Vec<Item<'a>> {
    let of_node = |node: &'a Node| match node {
        Node::Block { label, body } => items(body, &[Item::End(*label)]),
        _ => vec![Item::Node(node)],
    };
    block.iter().flat_map(of_node).chain(rest.iter().copied()).collect()
}

/// How many of the items a jump in `node` passes over, with its landing.
fn skipped(node: &Node, items: &[Item]) -> usize {
    let landing = |inner: &Node| {
        let Node::Leave(leave) = inner else { return None };
        items.iter().position(|item| matches!(item, Item::End(label) if *label == leave.label))
    };
    walk(std::slice::from_ref(node)).filter_map(landing).max().map_or(0, |last| last + 1)
}

/// How many of the items after a branch some path through it may skip.
fn skippable(branch: &Node, rest: &[Item]) -> usize {
    let (mut count, mut next) = (skipped(branch, rest), 0);
    while next < count {
        if let Item::Node(node) = rest[next] {
            count = count.max(next + 1 + skipped(node, &rest[next + 1..]));
        }
        next += 1;
    }
    count
}

impl Pass<'_> {
    fn path(&mut self, all: Vec<Item>) -> Result<Vec<Node>> {
        let (mut block, mut pending) = (Vec::new(), &all[..]);
        while let [item, rest @ ..] = pending {
            pending = rest;
            let Item::Node(node) = *item else { continue };
            self.count(node)?;
            match node {
                Node::Leave(_) => pending = &rest[skipped(node, rest)..],
                Node::If { condition, then, otherwise, at } => {
                    let tail;
                    (tail, pending) = rest.split_at(skippable(node, rest));
                    let (then, otherwise) =
                        (self.path(items(then, tail))?, self.path(items(otherwise, tail))?);
                    block.push(Node::If { condition: condition.clone(), then, otherwise, at: *at });
                }
                Node::Loop(original) => {
                    let body = self.path(items(&original.body, &[]))?;
                    block.push(self.with_own_counter(Loop { body, ..original.header() }));
                }
                Node::Unreachable(_) => return Ok([block, vec![node.clone()]].concat()),
                _ => block.push(node.clone()),
            }
        }
        Ok(block)
    }

    fn count(&mut self, node: &Node) -> Result {
        self.statements += 1;
        self.operations += node.inputs().iter().map(|input| input.parts().count()).sum::<usize>();
        require_within(self.statements, MAX_STATEMENTS, "statements")?;
        require_within(self.operations, MAX_OPERATIONS, "operations")
    }

    /// A second copy of a loop gets a counter of its own, and its own copies of the arrays that it declares.
    fn with_own_counter(&mut self, mut copy: Loop) -> Node {
        let old = copy.counter;
        if self.emitted.insert(old) {
            return Node::Loop(copy);
        }
        let new = self.nest.vars.add(self.nest.vars[old].clone());
        copy.counter = new;
        let mut block = instantiate(&[Node::Loop(copy)], old, &new.into());
        let renamed =
            |part: &Expr| (part.kind == ExprKind::Var(old)).then(|| Expr::new(ExprKind::Var(new), part.ty));
        change_inputs(&mut block, |input| input.replace(&renamed));
        for array in self.nest.arrays.ids() {
            let mut own = self.nest.arrays[array].clone();
            if let ArrayKind::Private { counters } = &mut own.kind
                && let Some(counter) = counters.iter_mut().find(|counter| **counter == old)
            {
                *counter = new;
                redirect(&mut block, array, self.nest.arrays.add(own));
            }
        }
        block.remove(0)
    }
}

//! The walks, edits and questions that several passes share.

use std::collections::BTreeMap;

use ir::{
    Access, Affine, ArrayId, Assign, Assumption, Condition, Expr, ExprKind, Loop, Nest, Node, Position,
    Promise, Var, VarId, change_accesses, change_inputs, replace_nodes, walk, walk_mut,
};

/// Takes the body out of the nest while `change` runs, so that it can add variables and arrays as it edits.
pub fn with_body<T>(nest: &mut Nest, change: impl FnOnce(&mut Nest, &mut Vec<Node>) -> T) -> T {
    let mut body = std::mem::take(&mut nest.body);
    let result = change(nest, &mut body);
    nest.body = body;
    result
}

/// Calls `change` on each loop, outermost first.
pub fn change_loops(block: &mut [Node], mut change: impl FnMut(&mut Loop)) {
    walk_mut(block, &mut |node| {
        if let Node::Loop(for_loop) = node {
            change(for_loop)
        }
    });
}

/// Replaces each loop for which `change` gives other nodes, innermost first.
pub fn replace_loops(nest: &mut Nest, mut change: impl FnMut(&mut Nest, &mut Loop) -> Option<Vec<Node>>) {
    with_body(nest, |nest, body| {
        replace_nodes(body, &mut |mut node| {
            let new = if let Node::Loop(for_loop) = &mut node { change(nest, for_loop) } else { None };
            new.unwrap_or_else(|| vec![node])
        })
    });
}

/// The counters around the blocks of a node, given those `around` the node.
pub fn counters_inside(node: &Node, around: &[VarId]) -> Vec<VarId> {
    [around, node.as_loop().map(|inner| inner.counter).as_slice()].concat()
}

/// Calls `change` on each block with the counters around it, outermost first.
pub fn change_blocks(nest: &mut Nest, mut change: impl FnMut(&Nest, &mut Vec<Node>, &[VarId])) {
    fn visit(block: &mut Vec<Node>, around: &[VarId], change: &mut dyn FnMut(&mut Vec<Node>, &[VarId])) {
        change(block, around);
        for node in block {
            let around = counters_inside(node, around);
            node.blocks_mut().into_iter().for_each(|inner| visit(inner, &around, change));
        }
    }
    with_body(nest, |nest, body| visit(body, &[], &mut |block, around| change(nest, block, around)));
}

/// Gets a loop, its assignments, and the counters down to its own. Gives the new body, if any.
type Change = fn(&mut Nest, &Loop, Vec<Assign>, &[VarId]) -> Option<Vec<Node>>;

/// Calls `change` on each loop whose body is only assignments.
pub fn change_flat_loops(nest: &mut Nest, change: Change) {
    fn visit(nest: &mut Nest, block: &mut [Node], around: &[VarId], change: Change) {
        for node in block {
            let around = counters_inside(node, around);
            node.blocks_mut().into_iter().for_each(|inner| visit(nest, inner, &around, change));
            let Node::Loop(flat) = node else { continue };
            if let Some(body) = flat.assignments().and_then(|body| change(nest, flat, body, &around)) {
                flat.body = body;
            }
        }
    }
    with_body(nest, |nest, body| visit(nest, body, &[], change));
}

/// A copy of a block with `value` in the place of a counter.
pub fn instantiate(block: &[Node], counter: VarId, value: &Affine) -> Vec<Node> {
    let mut copy = block.to_vec();
    change_inputs(&mut copy, |input| input.substitute(&|var| (var == counter).then(|| value.clone())));
    copy
}

/// Puts `value` in the place of each load of `element`.
pub fn replace_loads<'a>(inputs: impl IntoIterator<Item = &'a mut Expr>, element: &Access, value: &Expr) {
    let replaced = |part: &Expr| (part.as_load() == Some(element)).then(|| value.clone());
    inputs.into_iter().for_each(|input| input.replace(&replaced));
}

/// The node with a new counter for each loop, which `twin` makes from the old one.
pub fn with_new_counters(nest: &mut Nest, mut node: Node, twin: fn(&Var) -> Var) -> Node {
    let mut twins = BTreeMap::new();
    walk_mut(std::slice::from_mut(&mut node), &mut |node| {
        if let Node::Loop(for_loop) = node {
            let twin = nest.vars.add(twin(&nest.vars[for_loop.counter]));
            twins.insert(std::mem::replace(&mut for_loop.counter, twin), twin);
        }
        let twin = |var| twins.get(&var).map(|&twin| twin.into());
        node.inputs_mut().into_iter().for_each(|input| input.substitute(&twin));
    });
    node
}

/// An `if` without an `else`.
pub fn only_if(test: Condition, then: Vec<Node>, at: Position) -> Node {
    Node::If { condition: Expr::test(test), then, otherwise: vec![], at }
}

/// Has the guard check that something `holds` in the iterations `within`.
pub fn assume(nest: &mut Nest, within: Condition, holds: Condition, description: String, at: Position) {
    nest.assumptions.push(Assumption { within, holds, description, at });
}

/// Whether a loop steps by one through iterations that data does not decide, and nothing reads its counter afterwards.
pub fn is_regular(nest: &Nest, for_loop: &Loop) -> bool {
    for_loop.step == 1 && !for_loop.is_irregular() && nest.result_of(for_loop.counter).is_none()
}

/// Whether no part of a loop's condition is on sizes alone, so that [`Loop::limit`] says all of it.
pub fn tests_only_counter(for_loop: &Loop) -> bool {
    for_loop.bounds().1.conjuncts().iter().all(|part| part.mentions(for_loop.counter))
}

/// Makes the accesses to one array go to another.
pub fn redirect(block: &mut [Node], from: ArrayId, to: ArrayId) {
    change_accesses(block, |access| access.array = if access.array == from { to } else { access.array });
}

pub fn is_costly_call(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Call(function, _) if !function.is_cheap())
}

/// Drops what the user's pragmas promise of the loops.
pub fn forget_promises(nest: &mut Nest) {
    change_loops(&mut nest.body, |for_loop| for_loop.promise = Promise::Nothing);
}

/// The assignments of a block at any depth.
pub fn assignments(block: &[Node]) -> impl Iterator<Item = &Assign> {
    walk(block).filter_map(Node::as_assign)
}

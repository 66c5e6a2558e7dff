//! Code hoisting and sinking: moves an integer's update out of a branch if both arms make it, so that it can be an
//! induction variable.
//! ```text
//! if c { s; j++ } else { t; j++ }   becomes   if c { s } else { t }; j++
//! ```

use std::iter::from_fn;

use ir::{Assign, Nest, Node, replace_nodes, walk};

pub fn hoist_and_sink(nest: &Nest, block: &mut Vec<Node>) {
    replace_nodes(block, &mut |mut node| {
        let Node::If { condition, then, otherwise, .. } = &mut node else { return vec![node] };
        let can_hoist = |update: &Assign, arm: &[Node], place| {
            condition.loads().all(|load| *load != update.target) && commutes(update, &arm[..place])
        };
        let can_sink = |update: &Assign, arm: &[Node], place| commutes(update, &arm[place + 1..]);
        let before: Vec<_> = from_fn(|| take_common(nest, [then, otherwise], can_hoist)).collect();
        let after: Vec<_> = from_fn(|| take_common(nest, [then, otherwise], can_sink)).collect();
        before.into_iter().chain([node]).chain(after.into_iter().rev()).collect()
    });
}

/// Removes from both arms an update of an integer that `can_leave` them.
fn take_common(
    nest: &Nest,
    [then, otherwise]: [&mut Vec<Node>; 2],
    can_leave: impl Fn(&Assign, &[Node], usize) -> bool,
) -> Option<Node> {
    let (first, second) = then.iter().enumerate().find_map(|(first, node)| {
        let update = node.as_assign().filter(|assign| {
            let is_update =
                assign.loads().next().is_some() && assign.loads().all(|load| *load == assign.target);
            is_update && assign.value.ty.is_index() && nest.arrays[assign.target.array].is_scalar()
        })?;
        let is_same = |own: &Assign| own.target == update.target && own.value == update.value;
        let second = otherwise.iter().position(|node| node.as_assign().is_some_and(is_same))?;
        (can_leave(update, then, first) && can_leave(update, otherwise, second)).then_some((first, second))
    })?;
    otherwise.remove(second);
    Some(then.remove(first))
}

fn commutes(update: &Assign, others: &[Node]) -> bool {
    walk(others).flat_map(Node::accesses).all(|access| *access != update.target)
}

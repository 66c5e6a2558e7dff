//! Moves an integer's assignment out of a branch if both arms make it, so that `j++` there gets a closed form.

use ir::{Assign, Nest, Node, walk};

pub fn hoist_common(nest: &Nest, block: &mut Vec<Node>) {
    for mut node in std::mem::take(block) {
        node.blocks_mut().into_iter().for_each(|inner| hoist_common(nest, inner));
        let mut after = Vec::new();
        if let Node::If { condition, then, otherwise, .. } = &mut node {
            let is_tested = |it: &Assign| condition.loads().any(|load| *load == it.target);
            while let Some(first) = take_common(nest, [then, otherwise], |it, arm, place| {
                !is_tested(it) && commutes(it, &arm[..place])
            }) {
                block.push(first);
            }
            while let Some(last) =
                take_common(nest, [then, otherwise], |it, arm, place| commutes(it, &arm[place + 1..]))
            {
                after.insert(0, last);
            }
        }
        block.extend([node].into_iter().chain(after));
    }
}

/// Removes from both arms an update of an integer that `can_leave` them.
fn take_common(
    nest: &Nest,
    [then, otherwise]: [&mut Vec<Node>; 2],
    can_leave: impl Fn(&Assign, &[Node], usize) -> bool,
) -> Option<Node> {
    let (first, second) = then.iter().enumerate().find_map(|(first, node)| {
        let it = node.as_assign().filter(|it| {
            let is_update = it.loads().next().is_some() && it.loads().all(|load| *load == it.target);
            is_update && it.value.ty.is_index() && nest.arrays[it.target.array].is_scalar()
        })?;
        let is_same = |own: &Assign| own.target == it.target && own.value == it.value;
        let second = otherwise.iter().position(|node| node.as_assign().is_some_and(is_same))?;
        (can_leave(it, then, first) && can_leave(it, otherwise, second)).then_some((first, second))
    })?;
    otherwise.remove(second);
    Some(then.remove(first))
}

fn commutes(update: &Assign, others: &[Node]) -> bool {
    walk(others).flat_map(Node::accesses).all(|access| *access != update.target)
}

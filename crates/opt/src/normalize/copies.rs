//! Removes the temporaries that inlining made, where one statement hands a value to one other.
//!
//! Each would cost the solver a statement and its dependences, and hide the shape of a product or a sum.

use ir::{ArrayId, Assign, Condition, Expr, ExprKind, Nest, Node, remove_assignments, walk, written};
use itertools::Itertools;

use super::forward::substitute;

/// Those that only give a scalar or a constant another name, as most members of a struct that is passed do.
pub fn remove_aliases(nest: &mut Nest) {
    fn block(nodes: &mut [Node], is_alias: &dyn Fn(&Assign) -> bool) {
        for index in 0..nodes.len() {
            let (node, later) = nodes[index..].split_first_mut().expect("the index is in range");
            node.blocks_mut().into_iter().for_each(|inner| block(inner, is_alias));
            node.as_assign().filter(|it| is_alias(it)).into_iter().for_each(|alias| substitute(alias, later));
        }
    }
    let is_alias = |it: &Assign| {
        let declared = &nest.arrays[it.target.array];
        let is_plain = it.value.operands().is_empty() && it.value.as_load() != Some(&it.target);
        declared.made_up && declared.is_scalar() && !declared.is_live() && is_plain
    };
    block(&mut nest.body, &is_alias);
    let loads = walk(&nest.body).flat_map(Node::inputs).flat_map(Expr::loads);
    let read = loads.map(|load| load.array).counts();
    remove_assignments(&mut nest.body, &|it| is_alias(it) && !read.contains_key(&it.target.array));
}

pub fn remove_copies(nest: &mut Nest) {
    let mentions = walk(&nest.body).flat_map(Node::accesses).map(|access| access.array).counts();
    let is_copy = |array: ArrayId| {
        let declared = &nest.arrays[array];
        declared.made_up && declared.is_scalar() && !declared.is_live() && mentions.get(&array) == Some(&2)
    };
    block(&mut nest.body, &is_copy);
}

fn block(nodes: &mut Vec<Node>, is_copy: &dyn Fn(ArrayId) -> bool) {
    nodes.iter_mut().flat_map(Node::blocks_mut).for_each(|inner| block(inner, is_copy));
    for index in (0..nodes.len()).rev() {
        let (node, later) = nodes[index..].split_first_mut().expect("the index is in range");
        // A call sets `errno` in its turn.
        let can_wait = |it: &&Assign| {
            is_copy(it.target.array) && !it.value.parts().any(|part| matches!(part.kind, ExprKind::Call(..)))
        };
        if node.as_assign().filter(can_wait).is_some_and(|copy| hand_over(copy, later)) {
            nodes.remove(index);
        }
    }
}

/// Puts the value in the place of its use, if that comes before anything changes it and data cannot skip it.
fn hand_over(copy: &Assign, later: &mut [Node]) -> bool {
    for node in later {
        match node {
            Node::Assign(user) if user.loads().contains(&copy.target) => {
                let references = user.references(&Condition::TRUE);
                let is_certain = references.iter().all(|it| it.certain || it.access != copy.target);
                let value = |part: &Expr| {
                    (is_certain && part.as_load() == Some(&copy.target)).then(|| copy.value.clone())
                };
                user.inputs_mut().for_each(|input| input.replace(&value));
                return is_certain;
            }
            Node::If { condition, then, otherwise, .. } if condition.as_test().is_some() => {
                let is_handed = hand_over(copy, then) || hand_over(copy, otherwise);
                if is_handed {
                    return true;
                }
            }
            _ => {}
        }
        let changed = written(std::slice::from_ref(node));
        if copy.value.loads().any(|load| changed.contains(&load.array)) {
            break;
        }
    }
    false
}

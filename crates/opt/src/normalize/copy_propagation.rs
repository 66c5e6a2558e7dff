//! Copy propagation, and forward substitution of single uses, for the temporaries that inlining made. Each would cost
//! the solver a statement and its dependences, and hide the shape of a product or a sum.
//! ```text
//! t = x; u = a[i] * t; b[i] = u   becomes   b[i] = a[i] * x
//! ```

use ir::{Array, ArrayId, Assign, Condition, Expr, ExprKind, Nest, Node, remove_assignments, walk, written};
use itertools::Itertools;

use super::edit::replace_loads;
use super::forward_substitution::substitute_all;

/// Propagates the temporaries that only rename a scalar or a constant, as most members of a struct argument do.
pub fn propagate_copies(nest: &mut Nest) {
    let is_copy = |assign: &Assign| {
        let is_plain = assign.value.operands().is_empty() && assign.value.as_load() != Some(&assign.target);
        is_temporary(&nest.arrays[assign.target.array]) && is_plain
    };
    substitute_all(&mut nest.body, &is_copy);
    let loads = walk(&nest.body).flat_map(Node::inputs).flat_map(Expr::loads);
    let read = loads.map(|load| load.array).counts();
    remove_assignments(&mut nest.body, &|own| is_copy(own) && !read.contains_key(&own.target.array));
}

pub fn inline_temporaries(nest: &mut Nest) {
    let mentions = walk(&nest.body).flat_map(Node::accesses).map(|access| access.array).counts();
    block(&mut nest.body, &|array| is_temporary(&nest.arrays[array]) && mentions.get(&array) == Some(&2));
}

fn is_temporary(array: &Array) -> bool {
    array.synthetic && array.is_scalar() && !array.is_live()
}

fn block(nodes: &mut Vec<Node>, is_single_use: &dyn Fn(ArrayId) -> bool) {
    nodes.iter_mut().flat_map(Node::blocks_mut).for_each(|inner| block(inner, is_single_use));
    for index in (0..nodes.len()).rev() {
        let (node, later) = nodes[index..].split_first_mut().expect("the index is in range");
        // A call may set `errno`, so it has to stay in its place.
        let can_move = |assign: &&Assign| {
            is_single_use(assign.target.array)
                && !assign.value.parts().any(|part| matches!(part.kind, ExprKind::Call(..)))
        };
        if node.as_assign().filter(can_move).is_some_and(|copy| move_to_use(copy, later)) {
            nodes.remove(index);
        }
    }
}

/// Puts the value in the place of its use, if that comes before anything changes it and data cannot skip it.
fn move_to_use(copy: &Assign, later: &mut [Node]) -> bool {
    for node in later {
        match node {
            Node::Assign(user) if user.loads().contains(&copy.target) => {
                let references = user.references(&Condition::TRUE);
                let is_certain =
                    references.iter().all(|reference| reference.certain || reference.access != copy.target);
                replace_loads(user.inputs_mut().filter(|_| is_certain), &copy.target, &copy.value);
                return is_certain;
            }
            Node::If { condition, then, otherwise, .. } if condition.as_test().is_some() => {
                let is_moved = move_to_use(copy, then) || move_to_use(copy, otherwise);
                if is_moved {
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

//! Computes anew a scalar that one iteration hands to the next, as `last = b[i]` or `before = i` does.
//!
//! The first iterations are peeled. Each later one begins by repeating what those before it did to the scalar.

use std::collections::BTreeSet;

use ir::{Affine, ArrayId, Errno, Expr, Loop, Nest, Node, change_inputs, walk, written};

/// The most iterations that a value is traced back through.
const MAX_DISTANCE: i64 = 4;

/// Gives the scalars that are no longer carried.
pub fn recompute_carried(nest: &mut Nest) -> BTreeSet<ArrayId> {
    if nest.loops().any(|it| it.window.is_some()) {
        return BTreeSet::new();
    }
    let (mut body, mut freed) = (std::mem::take(&mut nest.body), BTreeSet::new());
    block(nest, &mut body, &mut freed);
    nest.body = body;
    freed
}

fn block(nest: &Nest, nodes: &mut Vec<Node>, freed: &mut BTreeSet<ArrayId>) {
    for mut node in std::mem::take(nodes) {
        node.blocks_mut().into_iter().for_each(|inner| block(nest, inner, freed));
        if let Node::Loop(it) = &mut node {
            let carried = carried(nest, it);
            if let Some((distance, replay)) = replay(nest, it, carried.clone()) {
                nodes.extend(first_iterations(it, distance));
                it.start = Expr::index(it.bounds().0.clone() + distance * it.step);
                it.body.splice(0..0, replay);
                freed.extend(carried);
            }
        }
        nodes.push(node);
    }
}

/// The scalars that an iteration changes after it has read them, apart from those that it only accumulates into.
fn carried(nest: &Nest, it: &Loop) -> BTreeSet<ArrayId> {
    let assigns = || walk(&it.body).filter_map(Node::as_assign);
    let is_read_first = |scalar| {
        let reads =
            |node: &Node| node.inputs().into_iter().flat_map(Expr::loads).any(|it| it.array == scalar);
        let first = walk(&it.body).find(|node| node.accesses().any(|it| it.array == scalar));
        // A branch may skip its assignment, and leave what a later statement of the last iteration gave.
        let mut sure =
            it.body.iter().filter(|node| node.as_assign().is_some_and(|it| it.target.array == scalar));
        first.is_some_and(|first| reads(first) || sure.next().is_some_and(|sure| !std::ptr::eq(sure, first)))
    };
    let accumulates =
        |scalar| assigns().filter(|it| it.target.array == scalar).all(|it| it.accumulation().is_some());
    let scalars = written(&it.body).into_iter().filter(|&array| nest.arrays[array].is_scalar());
    scalars.filter(|&scalar| is_read_first(scalar) && !accumulates(scalar)).collect()
}

/// How many iterations back the scalars' values come from, and the assignments of those that make them.
fn replay(nest: &Nest, it: &Loop, mut wanted: BTreeSet<ArrayId>) -> Option<(i64, Vec<Node>)> {
    if wanted.is_empty()
        || nest.declares_in(it.counter)
        || !it.is_innermost()
        || nest.result_of(it.counter).is_some()
    {
        return None;
    }
    let (changing, mut replay) = (written(&it.body), Vec::new());
    for distance in 1..=MAX_DISTANCE {
        let earlier = Affine::from(it.counter) - distance * it.step;
        for node in it.body.iter().rev() {
            if written(std::slice::from_ref(node)).is_disjoint(&wanted) {
                continue;
            }
            let mut assign = node.as_assign().filter(|it| it.errno() == Errno::Never)?.clone();
            wanted.remove(&assign.target.array);
            wanted.extend(assign.loads().map(|load| load.array).filter(|array| changing.contains(array)));
            if wanted.iter().any(|&array| !nest.arrays[array].is_scalar()) {
                return None;
            }
            assign.substitute(&|var| (var == it.counter).then(|| earlier.clone()));
            replay.insert(0, Node::Assign(assign));
        }
        if wanted.is_empty() {
            return Some((distance, replay));
        }
    }
    None
}

/// Each is under the test of the one before, so that it sees what that one assigned.
fn first_iterations(it: &Loop, count: i64) -> Vec<Node> {
    let (start, condition) = it.bounds();
    (0..count).rev().fold(vec![], |later, nth| {
        let (value, mut body) = (start.clone() + nth * it.step, it.body.clone());
        let fix = |input: &mut Expr| input.substitute(&|var| (var == it.counter).then(|| value.clone()));
        change_inputs(&mut body, fix);
        let condition = Expr::test(condition.replace(it.counter, &value));
        vec![Node::If { condition, then: [body, later].concat(), otherwise: vec![], at: it.at }]
    })
}

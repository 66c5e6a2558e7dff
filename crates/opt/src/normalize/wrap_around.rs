//! Wrap-around variables: recomputes a scalar that one iteration hands to the next. The first iterations are peeled,
//! and each later one begins by repeating what those before it assigned to the scalar.
//! ```text
//! for i in 0..n { use(x); x = b[i] }   becomes   use(x); x = b[0]; for i in 1..n { x = b[i - 1]; use(x); x = b[i] }
//! ```

use std::collections::BTreeSet;

use ir::{Affine, ArrayId, Errno, Expr, Loop, Nest, Node, walk, written};

use super::affine_form::make_affine;
use super::edit::{assignments, instantiate, only_if, replace_loops};
use super::error::Result;
use super::induction::forward_from_entry;

/// The most iterations that a value is traced back through.
const MAX_DISTANCE: i64 = 4;

pub fn peel_and_recompute(nest: &mut Nest) -> Result {
    if nest.loops().any(|for_loop| for_loop.data_bounds.is_some()) {
        return Ok(());
    }
    let mut recomputed = BTreeSet::new();
    replace_loops(nest, |nest, for_loop| {
        let scalars = wrap_around_scalars(nest, for_loop);
        let (distance, replay) = replay(nest, for_loop, scalars.clone())?;
        recomputed.extend(scalars);
        let start = Expr::index(for_loop.bounds().0.clone() + distance * for_loop.step);
        let rest = Loop { start, body: [replay, for_loop.body.clone()].concat(), ..for_loop.header() };
        Some([first_iterations(for_loop, distance), vec![Node::Loop(rest)]].concat())
    });
    if !recomputed.is_empty() {
        // The subscripts that use them may now be affine.
        forward_from_entry(nest, recomputed);
        make_affine(nest)?;
    }
    Ok(())
}

/// The scalars that an iteration changes after it has read them, apart from those that it only accumulates into.
fn wrap_around_scalars(nest: &Nest, for_loop: &Loop) -> BTreeSet<ArrayId> {
    let assigns = || assignments(&for_loop.body);
    let is_read_first = |scalar| {
        let reads = |node: &Node| {
            node.inputs().into_iter().flat_map(Expr::loads).any(|access| access.array == scalar)
        };
        let first = walk(&for_loop.body).find(|node| node.accesses().any(|access| access.array == scalar));
        // A branch may skip its assignment, and the scalar then still has its value from the iteration before.
        let mut sure = for_loop
            .body
            .iter()
            .filter(|node| node.as_assign().is_some_and(|assign| assign.target.array == scalar));
        first.is_some_and(|first| reads(first) || sure.next().is_some_and(|sure| !std::ptr::eq(sure, first)))
    };
    let accumulates = |scalar| {
        assigns().filter(|assign| assign.target.array == scalar).all(|assign| assign.accumulation().is_some())
    };
    let scalars = written(&for_loop.body).into_iter().filter(|&array| nest.arrays[array].is_scalar());
    scalars.filter(|&scalar| is_read_first(scalar) && !accumulates(scalar)).collect()
}

/// How many iterations back the scalars' values come from, and the assignments of those that make them.
fn replay(nest: &Nest, for_loop: &Loop, mut wanted: BTreeSet<ArrayId>) -> Option<(i64, Vec<Node>)> {
    let Loop { counter, ref body, .. } = *for_loop;
    let is_plain = for_loop.is_innermost() && !nest.declares_in(counter) && nest.result_of(counter).is_none();
    if wanted.is_empty() || !is_plain {
        return None;
    }
    let (changing, mut replay) = (written(body), Vec::new());
    for distance in 1..=MAX_DISTANCE {
        let earlier = Affine::from(counter) - distance * for_loop.step;
        for node in body.iter().rev() {
            if written(std::slice::from_ref(node)).is_disjoint(&wanted) {
                continue;
            }
            let mut assign = node.as_assign().filter(|assign| assign.errno() == Errno::Never)?.clone();
            wanted.remove(&assign.target.array);
            wanted.extend(assign.loads().map(|load| load.array).filter(|array| changing.contains(array)));
            if wanted.iter().any(|&array| !nest.arrays[array].is_scalar()) {
                return None;
            }
            assign.substitute(&|var| (var == counter).then(|| earlier.clone()));
            replay.insert(0, Node::Assign(assign));
        }
        if wanted.is_empty() {
            return Some((distance, replay));
        }
    }
    None
}

/// The peeled iterations. Each is nested in the test of the one before, so that forward substitution sees what that
/// one assigned.
fn first_iterations(for_loop: &Loop, count: i64) -> Vec<Node> {
    let (start, condition) = for_loop.bounds();
    (0..count).rev().fold(vec![], |later, nth| {
        let value = start.clone() + nth * for_loop.step;
        let body = [instantiate(&for_loop.body, for_loop.counter, &value), later].concat();
        vec![only_if(condition.replace(for_loop.counter, &value), body, for_loop.at)]
    })
}

//! Quick tests that spare the solver, on nests that are not yet canonical.

use std::collections::BTreeSet;

use ir::{Assign, Expr, ExprKind, Loop, Nest, Node, walk};

/// About two calls of the mathematical library.
const LIGHT: i64 = 60;
const MOST_TAPS: i128 = 7;

/// Whether the nest is a single loop of few operations.
pub fn is_one_light_loop(nest: &Nest) -> bool {
    let assigns = nest.loops().flat_map(|it| walk(&it.body)).filter_map(Node::as_assign);
    nest.loops().count() == 1 && assigns.map(Assign::operations).sum::<i64>() <= LIGHT
}

/// Whether the nest stores to no array, and some scalar takes its next value from its last in a way that
/// is no reduction and no choice, as in a checksum or a hash.
pub fn is_one_recurrence(nest: &Nest) -> bool {
    let assigns = || nest.outermost().flat_map(|it| walk(&it.body)).filter_map(Node::as_assign);
    let is_running = |assign: &Assign| {
        let scalar = &assign.target;
        let (own, others): (Vec<_>, Vec<_>) = assigns().partition(|it| it.target == *scalar);
        let is_reduction = own.iter().all(|it| it.accumulation().is_some())
            && !others.iter().any(|it| it.loads().any(|load| load == scalar));
        own.iter().all(|it| it.loads().any(|load| load == scalar) && it.changes_if().is_none())
            && !is_reduction
    };
    assigns().all(|assign| nest.arrays[assign.target.array].is_scalar()) && assigns().any(is_running)
}

/// Whether analysing two nests together might fuse them.
pub fn may_fuse(first: &Nest, second: &Nest) -> bool {
    let shape = |nest: &Nest| {
        let perfect = nest.loops().all(|it| it.body.len() == 1 || it.is_innermost());
        perfect.then(|| nest.loops().map(|it| it.step).collect::<Vec<_>>())
    };
    let arrays = |nest: &Nest| {
        nest.arrays.values().filter(|it| it.is_memory()).map(|it| it.name.clone()).collect::<BTreeSet<_>>()
    };
    let are_alike = shape(first).is_some() && shape(first) == shape(second);
    (are_alike || is_stage(first) && is_stage(second)) && !arrays(first).is_disjoint(&arrays(second))
}

/// Whether the nest seems to fill a grid of two dimensions, with at most the taps of a filter inside.
fn is_stage(nest: &Nest) -> bool {
    let is_tap = |it: &&Loop| {
        let is_small = |part: &Expr| match part.kind {
            ExprKind::Integer(value) => value.abs() <= MOST_TAPS,
            ExprKind::Var(var) => var == it.counter,
            _ => part.as_load().is_none(),
        };
        it.start.parts().chain(it.condition.parts()).all(is_small)
    };
    let long: Vec<_> = nest.loops().filter(|it| !is_tap(it)).map(|it| it.counter).collect();
    let fills_grid = |it: &Assign| {
        let is_computed = it.target.subscripts.iter().any(|subscript| subscript.loads().next().is_some());
        !nest.arrays[it.target.array].is_memory()
            || is_computed
            || long.iter().all(|&own| it.target.mentions(own))
    };
    long.len() == 2 && walk(&nest.body).filter_map(Node::as_assign).all(fills_grid)
}

//! Quick tests that spare the solver, on nests that are not yet canonical.

use std::collections::BTreeSet;

use ir::{Assign, Expr, ExprKind, Loop, Nest, Node, Reason, VarId, walk};
use machine::costs::{LIGHT_LOOP, SHORT_LOOP};

/// Whether the nest is a single loop of few operations.
pub fn is_one_light_loop(nest: &Nest) -> bool {
    let assigns = nest.loops().flat_map(|source| walk(&source.body)).filter_map(Node::as_assign);
    nest.loops().count() == 1 && assigns.map(Assign::operations).sum::<i64>() <= LIGHT_LOOP
}

/// Whether each innermost loop, with the long loops around it, meets new elements in every iteration. The nest then
/// takes about as long as it took to fill its arrays.
pub fn is_one_pass(nest: &Nest) -> bool {
    fn passes(block: &[Node], around: &[VarId]) -> bool {
        let is_long = |source: &Loop| source.most_trips().is_none_or(|trips| trips > SHORT_LOOP);
        block.iter().all(|node| match node {
            Node::Loop(source)
                if walk(&source.body).any(|inner| matches!(inner, Node::Loop(inner) if is_long(inner))) =>
            {
                passes(&source.body, &[around, is_long(source).then_some(source.counter).as_slice()].concat())
            }
            Node::Loop(source) => {
                let mut accesses = walk(&source.body).filter_map(Node::as_assign).flat_map(Assign::accesses);
                // A row of a sparse matrix starts where a table says, and so has elements of its own.
                let start = source.data_bounds.as_ref().map_or(&source.start, |ends| &ends[0]);
                let others =
                    || around.iter().filter(|&&counter| !start.loads().any(|load| load.mentions(counter)));
                accesses
                    .any(|access| others().chain([&source.counter]).all(|&counter| access.mentions(counter)))
            }
            Node::If { then, otherwise, .. } => passes(then, around) && passes(otherwise, around),
            _ => true,
        })
    }
    passes(&nest.body, &[])
}

/// Whether the nest stores to no array, and some scalar takes its next value from its last in a way that
/// is no reduction and no choice, as in a checksum or a hash.
pub fn is_one_recurrence(nest: &Nest) -> bool {
    let assigns = || nest.outermost().flat_map(|source| walk(&source.body)).filter_map(Node::as_assign);
    let is_running = |assign: &Assign| {
        let scalar = &assign.target;
        let (own, others): (Vec<_>, Vec<_>) = assigns().partition(|assign| assign.target == *scalar);
        let is_reduction = own.iter().all(|assign| assign.accumulation().is_some())
            && !others.iter().any(|assign| assign.loads().any(|load| load == scalar));
        own.iter().all(|assign| assign.loads().any(|load| load == scalar) && assign.changes_if().is_none())
            && !is_reduction
    };
    assigns().all(|assign| nest.arrays[assign.target.array].is_scalar()) && assigns().any(is_running)
}

/// Whether analysing two nests together might fuse them.
pub fn may_fuse(first: &Nest, second: &Nest) -> bool {
    let shape = |nest: &Nest| {
        let perfect = nest.loops().all(|source| source.body.len() == 1 || source.is_innermost());
        perfect.then(|| nest.loops().map(|source| source.step).collect::<Vec<_>>())
    };
    let arrays = |nest: &Nest| {
        nest.arrays
            .values()
            .filter(|array| array.is_memory())
            .map(|array| array.name.clone())
            .collect::<BTreeSet<_>>()
    };
    let are_alike = shape(first).is_some() && shape(first) == shape(second);
    (are_alike || is_stage(first) && is_stage(second)) && !arrays(first).is_disjoint(&arrays(second))
}

/// Whether the nest seems to fill a grid of two dimensions, with at most the taps of a filter inside.
fn is_stage(nest: &Nest) -> bool {
    let is_tap = |source: &&Loop| {
        let is_small = |part: &Expr| match part.kind {
            ExprKind::Integer(value) => value.abs() <= SHORT_LOOP.into(),
            ExprKind::Var(var) => var == source.counter,
            _ => part.as_load().is_none(),
        };
        source.start.parts().chain(source.condition.parts()).all(is_small)
    };
    let long: Vec<_> = nest.loops().filter(|source| !is_tap(source)).map(|source| source.counter).collect();
    let fills_grid = |assign: &Assign| {
        let is_computed = assign.target.subscripts.iter().any(|subscript| subscript.loads().next().is_some());
        !nest.arrays[assign.target.array].is_memory()
            || is_computed
            || long.iter().all(|&own| assign.target.mentions(own))
    };
    long.len() == 2 && walk(&nest.body).filter_map(Node::as_assign).all(fills_grid)
}

/// Such a nest relies on the host to go on with the user's own loop. The loops inside it can still be planned.
pub fn require_no_host(nest: &Nest) -> Result<(), Reason> {
    match (&nest.exit, &nest.rotation) {
        (Some(_), _) => Err(Reason::Unsupported("a way out that data decide")),
        (_, Some(_)) => Err(Reason::Unsupported("pointers that change places")),
        _ => Ok(()),
    }
}

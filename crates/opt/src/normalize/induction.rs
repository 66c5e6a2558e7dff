//! Induction variable substitution: gives a closed form to each integer that advances by the same amount in every
//! iteration. That includes the offset of `*p++`, and the counter of a `while` loop, which becomes a counted one. The
//! forms are computed in `unsigned long`, where nothing overflows and every narrower type agrees.
//! ```text
//! for i in 0..n { a[k] = x; k += 2 }   becomes   for i in 0..n { a[k + 2 * i] = x }; k += 2 * n
//! ```

use std::collections::BTreeSet;

use ir::{
    Access, Array, ArrayId, ArrayKind, Assign, BinaryOp, Class, Expr, ExprKind, Loop, Nest, Node, Origin,
    Reason, Type, Var, VarId, VarKind, walk, written,
};
use itertools::Itertools;

use super::code_hoisting::hoist_and_sink;
use super::edit::{redirect, replace_loops, with_body};
use super::forward_substitution::Substitution;

const WRAPPING: Type = Type::unsigned(8);

pub fn substitute_inductions(nest: &mut Nest) {
    with_body(nest, |nest, body| {
        hoist_and_sink(nest, body);
        Substitution::new(nest, body).merge_branches(nest, body);
    });
    let mut closed = BTreeSet::new();
    // Inner loops first, since each leaves one addition for the loop around it.
    replace_loops(nest, |nest, for_loop| {
        Substitution::new(nest, &for_loop.body).run(&mut for_loop.body);
        let before = precompute_trips(nest, for_loop).unwrap_or_default();
        let after = close(nest, for_loop, &mut closed);
        Some([before, vec![Node::Loop(for_loop.clone())], after].concat())
    });
    forward_from_entry(nest, closed);
}

/// Puts definitions in the place of their uses, from the values that `scalars` have on entry onward.
pub fn forward_from_entry(nest: &mut Nest, scalars: BTreeSet<ArrayId>) {
    let mut body: Vec<_> = scalars.into_iter().filter_map(|scalar| value_on_entry(nest, scalar)).collect();
    body.append(&mut nest.body);
    // Once for the new definitions, and once for the inner ones that those made plain.
    (0..2).for_each(|_| Substitution::new(nest, &body).run(&mut body));
    nest.body = body;
}

/// Computes the trip count of a loop with a variable step, such as `j += size`. Gives the statements that do so.
fn precompute_trips(nest: &mut Nest, for_loop: &mut Loop) -> Option<Vec<Node>> {
    use BinaryOp::{Add, AtMost, Divide, Greater, Multiply, Subtract};
    let changing = written(&for_loop.body);
    let tested =
        for_loop.condition.loads().filter(|load| changing.contains(&load.array)).exactly_one().ok()?;
    let step = increment(nest, tested.array, &for_loop.body)
        .filter(|step| is_fixed(step, for_loop.counter, &changing))?;
    let updates = for_loop.body.iter().filter_map(Node::as_assign).filter(|assign| assign.target == *tested);
    let is_exact = |part: &Expr| {
        let narrows = matches!(&part.kind, ExprKind::Cast(from) if from.ty.bytes > part.ty.bytes);
        part.ty.class == Class::Signed && !narrows && !nest.semantics.signed_overflow_wraps
    };
    let values = updates.map(|assign| &assign.value).chain([&for_loop.condition]);
    let cannot_wrap = values.flat_map(Expr::parts).all(is_exact);
    // In a loop over blocks, the inner loops do better as nests of their own, where a block's ends are sizes.
    let headers = walk(&for_loop.body).filter(|node| matches!(node, Node::Loop(_))).flat_map(Node::inputs);
    let has_blocks = headers.flat_map(Expr::loads).any(|load| changing.contains(&load.array));
    let is_open = matches!(for_loop.condition.kind, ExprKind::Binary(BinaryOp::Unequal, _));
    let is_counted = constant(&step).is_some() || for_loop.condition.mentions(for_loop.counter);
    if is_counted || !cannot_wrap || has_blocks || is_open {
        return None;
    }

    let mut by_ones = Loop { start: nest.load(tested.clone()), ..for_loop.header() };
    let counter = |ty| Expr::new(ExprKind::Var(for_loop.counter), ty);
    by_ones.condition.replace(&|part| (part.as_load() == Some(tested)).then(|| counter(part.ty)));
    let (sign, span) =
        [1, -1].into_iter().find_map(|step| Some((step, trips(&Loop { step, ..by_ones.header() })?)))?;
    let length = Expr::binary(Multiply, step.cast(Type::LONG), number(sign));
    let stands_still = Expr::binary(AtMost, length.clone(), number(0));
    let length = Expr::select(Expr::binary(Greater, length.clone(), number(1)), length, number(1));
    let rounded_up = Expr::binary(Subtract, Expr::binary(Add, span, length.clone()), number(1));
    let count = nest.add_temporary("steps", Type::LONG, &[], for_loop.at);
    for_loop.condition = Expr::binary(BinaryOp::Less, counter(Type::LONG), nest.load(count.clone()));
    let then = vec![Node::Unreachable(Reason::NotCounted.at(for_loop.at))];
    Some(vec![
        Node::If { condition: stands_still, then, otherwise: vec![], at: for_loop.at },
        Node::Assign(Assign::new(count, Expr::binary(Divide, rounded_up, length))),
    ])
}

/// Substitutes the loop's induction variables. Gives the statements that assign their exit values.
/// The variables are added to `closed`.
fn close(nest: &mut Nest, for_loop: &mut Loop, closed: &mut BTreeSet<ArrayId>) -> Vec<Node> {
    let original = (for_loop.clone(), nest.vars[for_loop.counter].clone());
    let changing = written(&for_loop.body);
    let is_fixed = |expr: &Expr, counter| is_fixed(expr, counter, &changing);
    let step_of = |&scalar: &ArrayId| {
        Some((
            scalar,
            increment(nest, scalar, &for_loop.body).filter(|step| is_fixed(step, for_loop.counter))?,
        ))
    };
    let steps: Vec<_> = changing.iter().filter_map(step_of).collect();
    if steps.is_empty() {
        return vec![];
    }
    let is_counted = for_loop.condition.mentions(for_loop.counter);
    let counting = if is_counted { None } else { adopt_counter(nest, for_loop, &steps) };
    let sound_start = counting.is_some() || is_counted && is_fixed(&for_loop.start, for_loop.counter);
    let is_invariant = |load: &Access| load.subscripts.is_empty() && !changing.contains(&load.array);
    let has_fixed_bounds = sound_start && for_loop.condition.loads().all(is_invariant);
    let Some(trips) = trips(for_loop).filter(|_| has_fixed_bounds) else {
        (*for_loop, nest.vars[original.0.counter]) = (original.0.clone(), original.1);
        return vec![];
    };
    let counter = Expr::new(ExprKind::Var(for_loop.counter), nest.vars[for_loop.counter].ty);
    let done = divided(distance(for_loop.start.clone(), counter.clone(), for_loop.step), for_loop.step.abs());
    let (mut before, mut after) = (Vec::new(), Vec::new());
    for (scalar, step) in steps {
        // The body gets a scalar of its own.
        let kind = ArrayKind::Private { counters: vec![] };
        let own = nest.arrays.add(Array { kind, ..nest.arrays[scalar].clone() });
        redirect(&mut for_loop.body, scalar, own);
        let [outer, inner] = [scalar, own].map(|array| Access::scalar(array, for_loop.at));
        let start = nest.load(outer.clone());
        let advanced = |times: &Expr| {
            let travelled = Expr::binary(BinaryOp::Multiply, times.clone().cast(WRAPPING), step.clone());
            Expr::binary(BinaryOp::Add, start.clone().cast(WRAPPING), travelled).cast(start.ty)
        };
        let is_counter = counting == Some(scalar);
        let now = if is_counter { counter.clone() } else { advanced(&done) };
        before.push(Node::Assign(Assign::new(inner, now)));
        // The counter's exit value is assigned last, since the trip count reads its first value.
        let place = if is_counter { after.len() } else { 0 };
        after.insert(place, Node::Assign(Assign::new(outer, advanced(&trips))));
        closed.insert(scalar);
    }
    for_loop.body.splice(0..0, before);
    after
}

/// What one iteration adds to the scalar, if it only ever adds to it, and under no branch or loop.
fn increment(nest: &Nest, scalar: ArrayId, body: &[Node]) -> Option<Expr> {
    let array = &nest.arrays[scalar];
    let ty = Some(array.element).filter(|ty| array.is_scalar() && ty.is_index())?;
    let stores = body.iter().filter(|node| written(std::slice::from_ref(node)).contains(&scalar));
    let amounts: Option<Vec<_>> = stores.map(|node| added(&node.as_assign()?.value, scalar, ty)).collect();
    Expr::joined(BinaryOp::Add, amounts?)
}

/// Makes the scalar that the loop's test follows its counter.
fn adopt_counter(nest: &mut Nest, for_loop: &mut Loop, steps: &[(ArrayId, Expr)]) -> Option<ArrayId> {
    let tested =
        |(scalar, _): &&(ArrayId, Expr)| for_loop.condition.loads().any(|load| load.array == *scalar);
    let (scalar, step) = steps.iter().find(tested)?;
    for_loop.step = constant(step).filter(|&step| step != 0 && step.abs() <= i32::MAX.into())?;
    for_loop.start = nest.load(Access::scalar(*scalar, for_loop.at));
    let (name, ty) = (nest.arrays[*scalar].name.clone(), for_loop.start.ty);
    nest.vars[for_loop.counter] = Var { name, ty, kind: VarKind::Counter { result: None } };
    for_loop
        .condition
        .replace(&|part| (*part == for_loop.start).then(|| Expr::new(ExprKind::Var(for_loop.counter), ty)));
    if !matches!(for_loop.condition.kind, ExprKind::Binary(op, _) if op.is_test()) {
        let zero = Expr::integer(0, for_loop.condition.ty);
        for_loop.condition = Expr::binary(BinaryOp::Unequal, for_loop.condition.clone(), zero);
    }
    Some(*scalar)
}

fn is_fixed(expr: &Expr, counter: VarId, changing: &BTreeSet<ArrayId>) -> bool {
    !expr.mentions(counter)
        && expr.loads().all(|load| load.subscripts.is_empty() && !changing.contains(&load.array))
}

/// `scalar = scalar_start`, where the latter is a new input, so that the scalar's first value can be a size.
pub fn value_on_entry(nest: &mut Nest, scalar: ArrayId) -> Option<Node> {
    let Array { name, element, kind: ArrayKind::Scalar { origin, .. }, .. } = nest.arrays[scalar].clone()
    else {
        return None;
    };
    // Its storage is already checked against the arrays. Reading it here must not count as the nest's own read.
    let origin = Some(Origin { addressable: false, ..origin })
        .filter(|origin| !origin.place.is_behind_pointer() && element.is_index())?;
    let start =
        nest.vars.add(Var { name: format!("{name}_start"), ty: element, kind: VarKind::Input(origin) });
    let value = Expr::new(ExprKind::Var(start), element);
    Some(Node::Assign(Assign::new(Access::scalar(scalar, Default::default()), value)))
}

/// `amount`, if `value` is `scalar + amount` in at least the width of `ty`.
fn added(value: &Expr, scalar: ArrayId, ty: Type) -> Option<Expr> {
    match &value.kind {
        _ if !value.ty.is_index() || value.ty.bytes < ty.bytes => None,
        ExprKind::Load(load) if load.array == scalar => Some(Expr::integer(0, WRAPPING)),
        ExprKind::Cast(operand) => added(operand, scalar, ty),
        ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract), sides) => {
            let with = |rest: Expr, other: &Expr| Expr::binary(*op, rest, other.clone().cast(WRAPPING));
            let from = |own: usize| Some(with(added(&sides[own], scalar, ty)?, &sides[1 - own]));
            from(0).or_else(|| from(1).filter(|_| *op == BinaryOp::Add))
        }
        _ => None,
    }
}

fn constant(step: &Expr) -> Option<i64> {
    match &step.kind {
        ExprKind::Integer(value) => i64::try_from(*value).ok(),
        ExprKind::Cast(operand) if matches!(operand.kind, ExprKind::Integer(_)) => constant(operand),
        ExprKind::Binary(BinaryOp::Add, sides) => constant(&sides[0])?.checked_add(constant(&sides[1])?),
        ExprKind::Binary(BinaryOp::Subtract, sides) => constant(&sides[0])?.checked_sub(constant(&sides[1])?),
        _ => None,
    }
}

/// How far `to` lies beyond `from` in the direction of `step`.
fn distance(from: Expr, to: Expr, step: i64) -> Expr {
    let [near, far] = if step > 0 { [from, to] } else { [to, from] };
    Expr::binary(BinaryOp::Subtract, far.cast(Type::LONG), near.cast(Type::LONG))
}

fn number(value: i64) -> Expr {
    Expr::integer(value.into(), Type::LONG)
}

fn divided(value: Expr, by: i64) -> Expr {
    if by == 1 { value } else { Expr::binary(BinaryOp::Divide, value, number(by)) }
}

/// The number of iterations of a loop that compares its counter, give or take a constant, with something else.
fn trips(for_loop: &Loop) -> Option<Expr> {
    use BinaryOp::*;
    let ExprKind::Binary(op, sides) = &for_loop.condition.kind else { return None };
    let side = sides.iter().position(|side| follows(side, for_loop.counter))?;
    let (mut first, limit) = (sides[side].clone(), sides[1 - side].clone());
    let inclusive = match (op, (side == 0) == (for_loop.step > 0)) {
        _ if limit.mentions(for_loop.counter) || !limit.ty.is_index() => return None,
        (Less, true) | (Greater, false) | (Unequal, _) => 0,
        (AtMost, true) | (AtLeast, false) => 1,
        _ => return None,
    };
    first.replace(&|part| (part.kind == ExprKind::Var(for_loop.counter)).then(|| for_loop.start.clone()));
    let span = Expr::binary(Add, distance(first, limit, for_loop.step), number(inclusive));
    let span = Expr::select(Expr::binary(Greater, span.clone(), number(0)), span, number(0));
    Some(divided(Expr::binary(Add, span, number(for_loop.step.abs() - 1)), for_loop.step.abs()))
}

/// Whether the expression moves one for one with the counter.
fn follows(expr: &Expr, counter: VarId) -> bool {
    match &expr.uncast().kind {
        ExprKind::Var(var) => *var == counter,
        ExprKind::Binary(BinaryOp::Add | BinaryOp::Subtract, sides) => {
            follows(&sides[0], counter) && !sides[1].mentions(counter)
        }
        _ => false,
    }
}

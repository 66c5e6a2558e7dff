//! Gives a closed form to each integer that advances by the same amount in every iteration: `k += 2`,
//! the offset of `*p++`, and the counter of a `while` loop, which thereby becomes a counted one.
//!
//! The forms are computed in `unsigned long`, where nothing overflows and every narrower type agrees.

use std::collections::BTreeSet;

use ir::{
    Access, Array, ArrayId, ArrayKind, Assign, BinaryOp, Class, Expr, ExprKind, Loop, Nest, Node, Origin,
    Reason, Type, Var, VarId, VarKind, change_accesses, walk, written,
};
use itertools::Itertools;

use super::forward::Forwarder;
use super::hoist::hoist_common;

const WRAPPING: Type = Type::unsigned(8);

pub fn close_forms(nest: &mut Nest) {
    let mut body = std::mem::take(&mut nest.body);
    hoist_common(nest, &mut body);
    let forwarder = Forwarder::new(nest, &body);
    forwarder.merge_branches(nest, &mut body);
    let mut pass = Pass { nest, closed: BTreeSet::new() };
    pass.block(&mut body);
    let closed = pass.closed;
    nest.body = body;
    forward_from_entry(nest, closed);
}

/// Puts definitions in the place of their uses, from the values that `scalars` have on entry onward.
pub fn forward_from_entry(nest: &mut Nest, scalars: BTreeSet<ArrayId>) {
    let mut body: Vec<_> = scalars.into_iter().filter_map(|scalar| value_on_entry(nest, scalar)).collect();
    body.append(&mut nest.body);
    // Once for the new definitions, and once for the inner ones that those made plain.
    (0..2).for_each(|_| Forwarder::new(nest, &body).run(&mut body));
    nest.body = body;
}

struct Pass<'a> {
    nest: &'a mut Nest,
    closed: BTreeSet<ArrayId>,
}

impl Pass<'_> {
    /// Inner loops first, since each leaves one addition for the loop around it.
    fn block(&mut self, block: &mut Vec<Node>) {
        for mut node in std::mem::take(block) {
            node.blocks_mut().into_iter().for_each(|inner| self.block(inner));
            let Node::Loop(it) = &mut node else {
                block.push(node);
                continue;
            };
            Forwarder::new(self.nest, &it.body).run(&mut it.body);
            let (before, after) = (self.count_in_advance(it).unwrap_or_default(), self.close(it));
            block.extend(before.into_iter().chain([node]).chain(after));
        }
    }

    /// Has a loop such as `j += size` run a number of times. Gives the statements that work that number out.
    fn count_in_advance(&mut self, it: &mut Loop) -> Option<Vec<Node>> {
        use BinaryOp::{Add, AtMost, Divide, Greater, Multiply, Subtract};
        let changing = written(&it.body);
        let tested = it.condition.loads().filter(|load| changing.contains(&load.array)).exactly_one().ok()?;
        let step = self.step(tested.array, &it.body).filter(|step| is_fixed(step, it.counter, &changing))?;
        let updates = it.body.iter().filter_map(Node::as_assign).filter(|it| it.target == *tested);
        let cannot_wrap =
            updates.map(|it| &it.value).chain([&it.condition]).flat_map(Expr::parts).all(|part| {
                let narrows = matches!(&part.kind, ExprKind::Cast(from) if from.ty.bytes > part.ty.bytes);
                part.ty.class == Class::Signed && !narrows && !self.nest.semantics.signed_overflow_wraps
            });
        // The loops inside one over blocks do better as nests of their own, where a block's ends are sizes.
        let headers = walk(&it.body).filter(|node| matches!(node, Node::Loop(_))).flat_map(Node::inputs);
        let has_blocks = headers.flat_map(Expr::loads).any(|load| changing.contains(&load.array));
        let is_open = matches!(it.condition.kind, ExprKind::Binary(BinaryOp::Unequal, _));
        if constant(&step).is_some()
            || it.condition.mentions(it.counter)
            || !cannot_wrap
            || has_blocks
            || is_open
        {
            return None;
        }

        let mut by_ones = Loop { start: self.nest.load(tested.clone()), ..it.header() };
        let counter = |ty| Expr::new(ExprKind::Var(it.counter), ty);
        by_ones.condition.replace(&|part| (part.as_load() == Some(tested)).then(|| counter(part.ty)));
        let (sign, span) =
            [1, -1].into_iter().find_map(|step| Some((step, trips(&Loop { step, ..by_ones.header() })?)))?;
        let number = |value: i64| Expr::integer(value.into(), Type::LONG);
        let length = Expr::binary(Multiply, step.cast(Type::LONG), number(sign));
        let stands_still = Expr::binary(AtMost, length.clone(), number(0));
        let length = Expr::select(Expr::binary(Greater, length.clone(), number(1)), length, number(1));
        let rounded_up = Expr::binary(Subtract, Expr::binary(Add, span, length.clone()), number(1));
        let count = self.nest.add_temporary("steps", Type::LONG, &[], it.at);
        it.condition = Expr::binary(BinaryOp::Less, counter(Type::LONG), self.nest.load(count.clone()));
        let then = vec![Node::Unreachable(Reason::NotCounted.at(it.at))];
        Some(vec![
            Node::If { condition: stands_still, then, otherwise: vec![], at: it.at },
            Node::Assign(Assign::new(count, Expr::binary(Divide, rounded_up, length))),
        ])
    }

    /// Gives the statements that leave the scalars with their last values.
    fn close(&mut self, it: &mut Loop) -> Vec<Node> {
        let original = (it.clone(), self.nest.vars[it.counter].clone());
        let changing = written(&it.body);
        let is_fixed = |expr: &Expr, counter| is_fixed(expr, counter, &changing);
        let step_of = |&scalar: &ArrayId| {
            Some((scalar, self.step(scalar, &it.body).filter(|step| is_fixed(step, it.counter))?))
        };
        let steps: Vec<_> = changing.iter().filter_map(step_of).collect();
        if steps.is_empty() {
            return vec![];
        }
        let is_counted = it.condition.mentions(it.counter);
        let counting = if is_counted { None } else { self.adopt_counter(it, &steps) };
        let sound_start = counting.is_some() || is_counted && is_fixed(&it.start, it.counter);
        let others_in_test = it.condition.loads().any(|load| changing.contains(&load.array));
        let Some(trips) = trips(it).filter(|_| {
            sound_start && !others_in_test && it.condition.loads().all(|load| load.subscripts.is_empty())
        }) else {
            (*it, self.nest.vars[original.0.counter]) = (original.0.clone(), original.1);
            return vec![];
        };
        let counter = Expr::new(ExprKind::Var(it.counter), self.nest.vars[it.counter].ty);
        let done = divided(distance(it.start.clone(), counter.clone(), it.step), it.step.abs());
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for (scalar, step) in steps {
            let (outer, inner) =
                (Access::scalar(scalar, it.at), Access::scalar(self.rename(scalar, &mut it.body), it.at));
            let start = self.nest.load(outer.clone());
            let advanced = |times: &Expr| {
                let travelled = Expr::binary(BinaryOp::Multiply, times.clone().cast(WRAPPING), step.clone());
                Expr::binary(BinaryOp::Add, start.clone().cast(WRAPPING), travelled).cast(start.ty)
            };
            before.push(Node::Assign(Assign::new(
                inner,
                if counting == Some(scalar) { counter.clone() } else { advanced(&done) },
            )));
            // The counter's own comes last, since the number of trips reads its first value.
            after.insert(
                if counting == Some(scalar) { after.len() } else { 0 },
                Node::Assign(Assign::new(outer, advanced(&trips))),
            );
            self.closed.insert(scalar);
        }
        it.body.splice(0..0, before);
        after
    }

    /// What one iteration adds to the scalar, if it only ever adds to it, and under no branch or loop.
    fn step(&self, scalar: ArrayId, body: &[Node]) -> Option<Expr> {
        let ty =
            Some(&self.nest.arrays[scalar]).filter(|it| it.is_scalar() && it.element.is_index())?.element;
        let stores = body.iter().filter(|node| written(std::slice::from_ref(node)).contains(&scalar));
        let amounts: Option<Vec<_>> =
            stores.map(|node| added(&node.as_assign()?.value, scalar, ty)).collect();
        Expr::joined(BinaryOp::Add, amounts?)
    }

    /// Makes the scalar that the loop's test follows its counter.
    fn adopt_counter(&mut self, it: &mut Loop, steps: &[(ArrayId, Expr)]) -> Option<ArrayId> {
        let tested = |(scalar, _): &&(ArrayId, Expr)| it.condition.loads().any(|load| load.array == *scalar);
        let (scalar, step) = steps.iter().find(tested)?;
        it.step = constant(step).filter(|&step| step != 0 && step.abs() <= i32::MAX.into())?;
        it.start = self.nest.load(Access::scalar(*scalar, it.at));
        let (name, ty) = (self.nest.arrays[*scalar].name.clone(), it.start.ty);
        self.nest.vars[it.counter] = Var { name, ty, kind: VarKind::Counter { result: None } };
        it.condition.replace(&|part| (*part == it.start).then(|| Expr::new(ExprKind::Var(it.counter), ty)));
        if !matches!(it.condition.kind, ExprKind::Binary(op, _) if op.is_test()) {
            it.condition =
                Expr::binary(BinaryOp::Unequal, it.condition.clone(), Expr::integer(0, it.condition.ty));
        }
        Some(*scalar)
    }

    /// Gives the body a scalar of its own.
    fn rename(&mut self, scalar: ArrayId, body: &mut [Node]) -> ArrayId {
        let original = self.nest.arrays[scalar].clone();
        let own = self.nest.arrays.add(Array { kind: ArrayKind::Private { counters: vec![] }, ..original });
        change_accesses(body, |access| {
            access.array = if access.array == scalar { own } else { access.array }
        });
        own
    }
}

fn is_fixed(expr: &Expr, counter: VarId, changing: &BTreeSet<ArrayId>) -> bool {
    !expr.mentions(counter)
        && expr.loads().all(|load| load.subscripts.is_empty() && !changing.contains(&load.array))
}

/// Lets a scalar of the code around the nest start as a size.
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
    Some(Node::Assign(Assign::new(
        Access::scalar(scalar, Default::default()),
        Expr::new(ExprKind::Var(start), element),
    )))
}

/// `amount`, if `value` is `scalar + amount` in at least the width of `ty`.
fn added(value: &Expr, scalar: ArrayId, ty: Type) -> Option<Expr> {
    match &value.kind {
        _ if !value.ty.is_index() || value.ty.bytes < ty.bytes => None,
        ExprKind::Load(load) if load.array == scalar => Some(Expr::integer(0, WRAPPING)),
        ExprKind::Cast(operand) => added(operand, scalar, ty),
        ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract), sides) => {
            let with = |rest: Expr, other: &Expr| Expr::binary(*op, rest, other.clone().cast(WRAPPING));
            let mirrored = || {
                added(&sides[1], scalar, ty)
                    .filter(|_| *op == BinaryOp::Add)
                    .map(|rest| with(rest, &sides[0]))
            };
            added(&sides[0], scalar, ty).map(|rest| with(rest, &sides[1])).or_else(mirrored)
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

fn divided(value: Expr, by: i64) -> Expr {
    if by == 1 { value } else { Expr::binary(BinaryOp::Divide, value, Expr::integer(by.into(), Type::LONG)) }
}

/// The number of iterations of a loop that compares its counter, give or take a constant, with something else.
fn trips(it: &Loop) -> Option<Expr> {
    use BinaryOp::*;
    let ExprKind::Binary(op, sides) = &it.condition.kind else { return None };
    let side = sides.iter().position(|side| follows(side, it.counter))?;
    let (mut first, limit) = (sides[side].clone(), sides[1 - side].clone());
    let inclusive = match (op, (side == 0) == (it.step > 0)) {
        _ if limit.mentions(it.counter) || !limit.ty.is_index() => return None,
        (Less, true) | (Greater, false) | (Unequal, _) => 0,
        (AtMost, true) | (AtLeast, false) => 1,
        _ => return None,
    };
    first.replace(&|part| (part.kind == ExprKind::Var(it.counter)).then(|| it.start.clone()));
    let number = |value: i64| Expr::integer(value.into(), Type::LONG);
    let span = Expr::binary(Add, distance(first, limit, it.step), number(inclusive));
    let span = Expr::select(Expr::binary(Greater, span.clone(), number(0)), span, number(0));
    Some(divided(Expr::binary(Add, span, number(it.step.abs() - 1)), it.step.abs()))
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

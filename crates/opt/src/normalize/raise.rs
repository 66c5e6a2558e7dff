//! Moves the one update of a scalar in front of its uses in an innermost loop, as in `out[count++] = x`, an exclusive
//! prefix sum, or `a[i] -= last; last = x`. Lanes can then work out its values among themselves.

use ir::{Access, Assign, BinaryOp, Errno, Expr, Nest, Node, VarId};
use itertools::Itertools;

use super::flat_loops::change_flat_loops;

/// An amount of more operations is not computed a second time.
const CHEAP: i64 = 8;

pub fn raise_updates(nest: &mut Nest) {
    change_flat_loops(nest, |nest, _, mut body, around| {
        let scalars = body.iter().map(|it| it.target.clone()).filter(|it| it.subscripts.is_empty());
        for scalar in scalars.collect_vec() {
            raise(nest, &mut body, &scalar, around);
        }
        Some(body.into_iter().map(Node::Assign).collect())
    });
}

/// The uses that it passes take an integer's amount off again, or else get a copy of the old value.
fn raise(nest: &mut Nest, body: &mut Vec<Assign>, scalar: &Access, around: &[VarId]) -> Option<()> {
    let place = body.iter().positions(|it| it.target == *scalar).exactly_one().ok()?;
    let (update, ty) = (body[place].clone(), body[place].value.ty);
    let first = body[..place].iter().position(|it| it.loads().contains(scalar))?;
    let passed = &mut body[first..place];
    if update.errno() != Errno::Never
        || passed.iter().any(|it| update.loads().any(|load| load.array == it.target.array))
    {
        return None;
    }
    let now = nest.load(scalar.clone());
    let replace = |user: &mut Assign, old: &Expr| {
        user.inputs_mut().for_each(|input| input.replace(&|part| (*part == now).then(|| old.clone())));
    };
    if update.replaces() {
        let copy = nest.add_temporary("before", ty, around, scalar.at);
        passed.iter_mut().for_each(|user| replace(user, &nest.load(copy.clone())));
        body[first..=place].rotate_right(1);
        body.insert(first, Assign::new(copy, now));
        return Some(());
    }
    let amount = update.increment(scalar).filter(|_| ty.is_index() && update.operations() < CHEAP)?;
    for user in passed {
        let amount =
            if update.counts() && user.guard == update.guard { Expr::integer(1, ty) } else { amount.clone() };
        replace(user, &Expr::binary(BinaryOp::Subtract, now.clone(), amount));
    }
    body[first..=place].rotate_right(1);
    Some(())
}

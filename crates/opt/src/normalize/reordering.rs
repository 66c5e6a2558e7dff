//! Statement reordering: moves the one update of a scalar ahead of its uses in an innermost loop. A vector loop can
//! then compute the scalar's values as a scan or a shift.
//! ```text
//! out[k] = x; k += 1   becomes   k += 1; out[k - 1] = x
//! ```

use ir::{Access, Assign, BinaryOp, Errno, Expr, Nest, Node, VarId};
use itertools::Itertools;

use super::edit::{change_flat_loops, replace_loads};

/// An amount of more operations is not computed a second time.
const CHEAP: i64 = 8;

pub fn hoist_updates(nest: &mut Nest) {
    change_flat_loops(nest, |nest, _, mut body, around| {
        let scalars =
            body.iter().map(|assign| assign.target.clone()).filter(|access| access.subscripts.is_empty());
        for scalar in scalars.collect_vec() {
            hoist(nest, &mut body, &scalar, around);
        }
        Some(body.into_iter().map(Node::Assign).collect())
    });
}

/// The uses that the update moves past subtract an integer's increment again, or else read a copy of the old value.
fn hoist(nest: &mut Nest, body: &mut Vec<Assign>, scalar: &Access, around: &[VarId]) -> Option<()> {
    let place = body.iter().positions(|assign| assign.target == *scalar).exactly_one().ok()?;
    let (update, ty) = (body[place].clone(), body[place].value.ty);
    let first = body[..place].iter().position(|user| user.loads().contains(scalar))?;
    let passed = &mut body[first..place];
    if update.errno() != Errno::Never
        || passed.iter().any(|assign| update.loads().any(|load| load.array == assign.target.array))
    {
        return None;
    }
    let now = nest.load(scalar.clone());
    if update.replaces() {
        let copy = nest.add_temporary("before", ty, around, scalar.at);
        replace_loads(passed.iter_mut().flat_map(Assign::inputs_mut), scalar, &nest.load(copy.clone()));
        body[first..=place].rotate_right(1);
        body.insert(first, Assign::new(copy, now));
        return Some(());
    }
    let amount = update.increment(scalar).filter(|_| ty.is_index() && update.operations() < CHEAP)?;
    for user in passed {
        let amount =
            if update.counts() && user.guard == update.guard { Expr::integer(1, ty) } else { amount.clone() };
        replace_loads(user.inputs_mut(), scalar, &Expr::binary(BinaryOp::Subtract, now.clone(), amount));
    }
    body[first..=place].rotate_right(1);
    Some(())
}

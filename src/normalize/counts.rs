//! Integers that a loop adds to and also uses, as in `out[count++] = x` and in exclusive prefix sums.
//!
//! The addition moves in front of the uses, which makes it a running sum that lanes can work out. A subscript that
//! counts gets a known reach, so that the guard can rule out overlaps.

use itertools::Itertools;

use super::induction::value_on_entry;
use super::linear::{Reader, fits};
use crate::ir::{
    Access, Affine, Assign, Assumption, BinaryOp, Class, Condition, Expr, Loop, Nest, Node, Reach, walk_mut,
    written,
};

pub fn raise_additions(nest: &mut Nest) {
    let mut body = std::mem::take(&mut nest.body);
    walk_mut(&mut body, &mut |node| {
        let Node::Loop(it) = node else { return };
        let Some(mut assigns) = assignments(it) else { return };
        for place in 0..assigns.len() {
            raise(nest, &mut assigns, place);
        }
        it.body = assigns.into_iter().map(Node::Assign).collect();
    });
    nest.body = body;
}

fn assignments(it: &Loop) -> Option<Vec<Assign>> {
    it.body.iter().map(|node| node.as_assign().cloned()).collect()
}

/// Those that it passes take the amount off again.
fn raise(nest: &Nest, body: &mut [Assign], place: usize) -> Option<()> {
    let update = body[place].clone();
    let (sum, ty) = (&update.target, update.value.ty);
    let is_alone = body.iter().filter(|it| it.target.array == sum.array).count() == 1;
    let is_cheap = update.operations() < 8;
    let amount = update
        .increment(sum)
        .filter(|_| sum.subscripts.is_empty() && ty.is_index() && is_alone && is_cheap)?;
    let first = body[..place].iter().position(|it| it.loads().contains(sum))?;
    if body[first..place].iter().any(|it| update.loads().any(|load| load.array == it.target.array)) {
        return None;
    }
    let before = |amount| Expr::binary(BinaryOp::Subtract, nest.load(sum.clone()), amount);
    for user in &mut body[first..place] {
        let counted = update.counts().then(|| Expr::integer(1, ty)).filter(|_| user.guard == update.guard);
        let old = before(counted.unwrap_or_else(|| amount.clone()));
        user.inputs_mut()
            .for_each(|input| input.replace(&|it| (it.as_load() == Some(sum)).then(|| old.clone())));
    }
    body[first..=place].rotate_right(1);
    Some(())
}

/// In a nest of one loop, notes where each subscript may lead that follows a count.
pub fn find_reaches(nest: &mut Nest) {
    let Ok(it) = nest.loops().exactly_one().cloned().map_err(drop) else { return };
    let is_plain = it.step == 1 && !it.is_irregular() && nest.outermost().count() == 1;
    let Some(body) = assignments(&it).filter(|_| is_plain) else { return };
    for (place, update) in body.iter().enumerate().filter(|(_, it)| it.counts()) {
        let count = &update.target;
        let users = body[place + 1..].iter().filter(|it| it.guard == update.guard);
        let offset = |access: &Access| access.subscripts.iter().exactly_one().ok()?.offset_from(count);
        let followers =
            users.flat_map(Assign::accesses).filter_map(|it| Some((it, offset(it)?))).unique().collect_vec();
        let is_alone = body.iter().filter(|it| it.target == *count).count() == 1;
        // Another use of the same spelling might run where nothing was counted.
        let is_elsewhere = |(nth, it): (usize, &Assign)| {
            (nth < place || it.guard != update.guard) && it.accesses().any(|it| offset(it).is_some())
        };
        let changes_guard = |it: &Assign| update.loads().any(|load| load.array == it.target.array);
        if followers.is_empty()
            || !is_alone
            || body.iter().enumerate().any(is_elsewhere)
            || body[place + 1..].iter().any(changes_guard)
        {
            continue;
        }
        let Some(start) = first_value(nest, count) else { continue };
        let most = start.clone() + it.counter - it.bounds().0 + 1;
        let (ty, name) = (update.value.ty, nest.arrays[count.array].name.clone());
        for (access, offset) in followers {
            let (least, mut greatest) = (start.clone() + 1 + offset, most.clone() + offset);
            if ty.class == Class::Unsigned || nest.signed_overflow_wraps {
                let holds = fits(&most, ty) & fits(&least, ty) & fits(&greatest, ty);
                assume(nest, &it, holds, format!("{name} does not wrap around"));
            }
            // A filter may work in place, as long as it stores no further on than it has read.
            let own = body.iter().flat_map(Assign::loads).filter(|load| load.array == access.array);
            let reads =
                own.filter_map(|load| load.indices()?.pop()).filter(|at| at.slope(it.counter) == Some(1));
            if let Ok(read) = reads.unique().exactly_one()
                && body.iter().any(|it| it.target == *access)
            {
                let holds = Condition::at_most(&greatest, &read);
                assume(nest, &it, holds, format!("{name} does not run ahead of what is read"));
                greatest = read;
            }
            nest.reaches.push(Reach { access: access.clone(), least, greatest });
        }
    }
}

fn assume(nest: &mut Nest, it: &Loop, holds: Condition, description: String) {
    nest.assumptions.push(Assumption { within: it.iterations(), holds, description, at: it.at });
}

/// Of a scalar, when the nest's loop begins.
fn first_value(nest: &mut Nest, scalar: &Access) -> Option<Affine> {
    let before = nest.body.iter().take_while(|node| !matches!(node, Node::Loop(_)));
    let last =
        before.filter(|node| written(std::slice::from_ref(node)).contains(&scalar.array)).last().cloned();
    let node = last.or_else(|| value_on_entry(nest, scalar.array))?;
    let value = &node.as_assign().filter(|it| it.guard.is_none())?.value;
    let mut reader = Reader { nest, obligations: vec![] };
    reader.value(value).filter(|_| reader.is_unconditional())
}

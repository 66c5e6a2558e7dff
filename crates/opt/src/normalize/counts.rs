//! Gives a known reach to a subscript that follows a count, as in `out[count++] = x`, so that overlaps can be ruled out.

use ir::{Access, Affine, Assign, Assumption, Class, Condition, Loop, Nest, Node, Reach, written};
use itertools::Itertools;

use super::induction::value_on_entry;
use super::linear::{Reader, fits};

/// Only in a nest of one loop, whose updates have been raised.
pub fn find_reaches(nest: &mut Nest) {
    let Ok(it) = nest.loops().exactly_one().cloned().map_err(drop) else { return };
    let is_plain = it.step == 1 && !it.is_irregular() && nest.outermost().count() == 1;
    let Some(body) = it.assignments().filter(|_| is_plain) else { return };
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
            if ty.class == Class::Unsigned || nest.semantics.signed_overflow_wraps {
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

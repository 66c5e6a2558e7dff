//! Monotonic variables: bounds a subscript that follows a conditional count, so that alias checks can cover it.
//! ```text
//! k = 0; for i in 0..n { if c { k++; out[k - 1] = x } }   gives   0 <= k - 1 <= i
//! ```

use ir::{Access, Affine, Assign, Class, Condition, Nest, Node, SubscriptBounds, written};
use itertools::Itertools;

use super::affine_reader::{AffineReader, fits};
use super::edit::assume;
use super::induction::value_on_entry;

/// Only for a nest of one loop, whose updates have been hoisted.
pub fn bound_subscripts(nest: &mut Nest) {
    let Ok(for_loop) = nest.loops().exactly_one().cloned().map_err(drop) else { return };
    let is_plain = for_loop.step == 1 && !for_loop.is_irregular() && nest.outermost().count() == 1;
    let Some(body) = for_loop.assignments().filter(|_| is_plain) else { return };
    let (counter, iterations, at) = (for_loop.counter, for_loop.iterations(), for_loop.at);
    for (place, update) in body.iter().enumerate().filter(|(_, assign)| assign.counts()) {
        let count = &update.target;
        let users = body[place + 1..].iter().filter(|assign| assign.guard == update.guard);
        let offset = |access: &Access| access.subscripts.iter().exactly_one().ok()?.offset_from(count);
        let followers = users.flat_map(Assign::accesses).filter_map(|own| Some((own, offset(own)?)));
        let followers = followers.unique().collect_vec();
        let is_alone = body.iter().filter(|assign| assign.target == *count).count() == 1;
        // The bounds are looked up by subscript, so none like it may run where the count has not just grown.
        let is_elsewhere = |(nth, assign): (usize, &Assign)| {
            (nth < place || assign.guard != update.guard)
                && assign.accesses().any(|access| offset(access).is_some())
        };
        let changes_guard = |assign: &Assign| update.loads().any(|load| load.array == assign.target.array);
        if followers.is_empty()
            || !is_alone
            || body.iter().enumerate().any(is_elsewhere)
            || body[place + 1..].iter().any(changes_guard)
        {
            continue;
        }
        let Some(start) = first_value(nest, count) else { continue };
        let most = start.clone() + counter - for_loop.bounds().0 + 1;
        let (ty, name) = (update.value.ty, nest.arrays[count.array].name.clone());
        for (access, offset) in followers {
            let (least, mut greatest) = (start.clone() + 1 + offset, most.clone() + offset);
            if ty.class == Class::Unsigned || nest.semantics.signed_overflow_wraps {
                let holds = fits(&most, ty) & fits(&least, ty) & fits(&greatest, ty);
                assume(nest, iterations.clone(), holds, format!("{name} does not wrap around"), at);
            }
            // A filter may work in place, as long as it stores no further on than it has read.
            let own = body.iter().flat_map(Assign::loads).filter(|load| load.array == access.array);
            let reads =
                own.filter_map(|load| load.indices()?.pop()).filter(|index| index.slope(counter) == Some(1));
            if let Ok(read) = reads.unique().exactly_one()
                && body.iter().any(|assign| assign.target == *access)
            {
                let holds = Condition::at_most(&greatest, &read);
                let description = format!("{name} does not run ahead of what is read");
                assume(nest, iterations.clone(), holds, description, at);
                greatest = read;
            }
            nest.reaches.push(SubscriptBounds { access: access.clone(), least, greatest });
        }
    }
}

/// The value of a scalar when the nest's loop begins.
fn first_value(nest: &mut Nest, scalar: &Access) -> Option<Affine> {
    let before = nest.body.iter().take_while(|node| !matches!(node, Node::Loop(_)));
    let last =
        before.filter(|node| written(std::slice::from_ref(node)).contains(&scalar.array)).last().cloned();
    let node = last.or_else(|| value_on_entry(nest, scalar.array))?;
    let value = &node.as_assign().filter(|assign| assign.guard.is_none())?.value;
    let mut reader = AffineReader::new(nest);
    reader.value(value).filter(|_| reader.is_unconditional())
}

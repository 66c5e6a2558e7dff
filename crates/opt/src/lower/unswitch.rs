//! Loop unswitching, of the guard that all statements of a loop share.
//!
//! ```text
//! for j: when (taken) a[j] = 0   =>   if taken: for j: a[j] = 0
//! ```

use ir::{BinaryOp, Expr, Nest};
use itertools::Itertools;

use super::scan::{Item, Outline};
use crate::transform::{change_leaves, leaves};

/// The shared guard, and the body without it. It must be the saved outcome of a branch, or a test
/// without loads that `is_known` before the loop.
pub fn unswitch(
    body: &[Outline],
    nest: &Nest,
    is_known: &dyn Fn(&Item, &Expr) -> bool,
) -> Option<(Expr, Vec<Outline>)> {
    let items = leaves(body);
    let test = items
        .iter()
        .map(|item| item.assign.guard.as_ref().map(|guard| guard.conjuncts()[0]))
        .all_equal_value()
        .ok()??;
    let is_fixed = match test.loads().at_most_one().ok()? {
        None => items.iter().all(|item| is_known(item, test)),
        Some(outcome) => {
            let is_saved = nest.arrays[outcome.array].synthetic
                && outcome.subscripts.is_empty()
                && test.parts().count() <= 2;
            is_saved && items.iter().all(|item| item.assign.target.array != outcome.array)
        }
    };

    if !is_fixed {
        return None;
    }
    let mut body = body.to_vec();
    change_leaves(&mut body, &mut |Item { assign, .. }| {
        let rest = assign.guard.iter().flat_map(Expr::conjuncts).skip(1).cloned();
        assign.guard = Expr::joined(BinaryOp::And, rest);
    });
    Some((test.clone(), body))
}

//! What can still be said of a subscript that is not affine, such as `label[p] * n + j`.

use std::collections::BTreeSet;

use ir::{Affine, ArrayId, Condition, Expr, Nest, VarId};

/// Where two subscripts may be equal. `prime` renames the counters of the second, and the nest stores to `changing`.
///
/// If both are the same expression, its non-affine part has one value as long as the counters in that part do not
/// change.
pub fn may_be_equal(
    [first, second]: [&Expr; 2],
    prime: &dyn Fn(VarId) -> Option<Affine>,
    nest: &Nest,
    changing: &BTreeSet<ArrayId>,
) -> Condition {
    if let Some((first, second)) = first.as_index().zip(second.as_index()) {
        return Condition::equal(first, second.substitute(prime));
    }
    if first != second || first.loads().any(|load| changing.contains(&load.array)) {
        return Condition::TRUE;
    }
    let is_alike = |value: Affine| Condition::equal(value.substitute(prime), value);
    let (mut affine, mut same_base) = (Affine::default(), Condition::TRUE);
    for counter in first.vars().into_iter().filter(|&var| nest.is_counter(var)) {
        match first.slope(counter) {
            Some(slope) => affine = affine + Affine::from(counter) * slope,
            None => same_base = same_base & is_alike(counter.into()),
        }
    }
    // Equal only if the affine parts are, or else the non-affine parts may differ.
    Condition::any([is_alike(affine), !same_base])
}

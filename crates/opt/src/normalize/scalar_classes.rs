//! Scalar classification: which scalars of a loop are private or induction variables, and so carry no dependence.

use std::collections::{BTreeMap, BTreeSet};

use ir::{ArrayId, ArrayKind, Loop, Nest, Node, VarId, walk, written};

use super::scalar_privatization::rename_scalars;

#[derive(Debug, Default)]
pub struct Scalars {
    /// Each iteration writes these before it reads them.
    pub written_first: BTreeSet<ArrayId>,
    /// Those of them that nothing needs afterwards, or only as the last iteration leaves them.
    pub private: BTreeSet<ArrayId>,
    /// Those of them that advance by a fixed amount, and are computed from the counter.
    pub inductions: BTreeSet<ArrayId>,
}

/// By the loops' counters.
pub fn classify(nest: &Nest) -> BTreeMap<VarId, Scalars> {
    let (mut needed, mut unneeded) = (nest.clone(), nest.clone());
    for id in nest.arrays.ids() {
        if let ArrayKind::Scalar { live, .. } = &mut unneeded.arrays[id].kind {
            *live = false;
        }
    }
    [&mut needed, &mut unneeded].into_iter().for_each(rename_scalars);
    let of_loop = |for_loop: &Loop| {
        let closed_forms =
            for_loop.body.iter().map_while(Node::as_assign).take_while(|own| own.target.at == for_loop.at);
        let inductions: BTreeSet<_> = closed_forms.map(|assign| assign.target.array).collect();
        let [written_first, private] =
            [&unneeded, &needed].map(|renamed| &private(nest, for_loop, renamed) | &inductions);
        Scalars { written_first, private, inductions }
    };
    nest.loops().map(|for_loop| (for_loop.counter, of_loop(for_loop))).collect()
}

/// The scalars of which the loop only touches copies of its own, once they are `renamed`.
fn private(nest: &Nest, for_loop: &Loop, renamed: &Nest) -> BTreeSet<ArrayId> {
    let arrays = &renamed.arrays;
    let is_copy_out = |node: &&Node| {
        let ends = node.as_assign().and_then(|assign| Some((&assign.target, assign.value.as_load()?)));
        ends.is_some_and(|(to, from)| to.at == from.at && arrays[to.array].name == arrays[from.array].name)
    };
    let twin = renamed.loops().filter(|own| own.counter == for_loop.counter).flat_map(|own| walk(&own.body));
    let shared: BTreeSet<_> = twin
        .filter(|node| !is_copy_out(node))
        .flat_map(Node::accesses)
        .filter(|access| !arrays[access.array].is_private_to(for_loop.counter))
        .map(|access| (&arrays[access.array].name, access.at))
        .collect();
    let mut scalars = written(&for_loop.body);
    for access in walk(&for_loop.body).flat_map(Node::accesses) {
        let array = &nest.arrays[access.array];
        if !array.is_scalar() || shared.contains(&(&array.name, access.at)) {
            scalars.remove(&access.array);
        }
    }
    scalars
}

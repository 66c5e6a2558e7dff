//! What a verdict takes for granted, and what the guard tests.

use std::collections::BTreeSet;

use ir::{Addressing, Array, ArrayKind, Expr, Node, Type, VarKind, walk, written};
use itertools::Itertools;
use pipeline::Analysed;
use report::list;

use super::Subject;

impl Subject<'_> {
    pub fn assumptions(&self) -> Vec<String> {
        let counter = self.it.counter;
        let own =
            self.nest.assumptions.iter().filter(|it| it.at == self.it.at || it.within.mentions(counter));
        own.map(|it| it.description.clone()).unique().chain(apart(self.possible_overlaps())).collect()
    }

    /// Pairs of what the loop writes and what else it uses, unless C itself keeps the two apart.
    fn possible_overlaps(&self) -> Vec<(String, String)> {
        let (arrays, stored) = (&self.nest.arrays, written(&self.it.body));
        let used: BTreeSet<_> = walk(&self.it.body).flat_map(Node::accesses).map(|it| it.array).collect();
        let inputs =
            walk(&self.it.body).flat_map(Node::inputs).chain([&self.it.condition]).flat_map(Expr::vars);
        let inputs = inputs.unique().map(|var| &self.nest.vars[var]).collect_vec();
        let mut pairs = Vec::new();
        for array in stored.iter().map(|&id| &arrays[id]) {
            let Some(origin) = array.origin() else { continue };
            let others = used.iter().map(|&id| &arrays[id]).filter(|other| may_overlap(array, other));
            pairs.extend(others.filter_map(|other| Some((origin.to_string(), other.origin()?.to_string()))));
            let reached = inputs.iter().filter(|var| {
                matches!(&var.kind, VarKind::Input(it) if it.addressable)
                    && is_open(array)
                    && may_alias(array.element, var.ty)
            });
            pairs.extend(reached.map(|var| (origin.to_string(), var.name.clone())));
        }
        pairs
    }
}

/// The tests that the optimized nest begins with.
pub fn guard(Analysed { nest, requirements, .. }: &Analysed) -> Vec<String> {
    let conditions = requirements.conditions.iter().map(|(_, description)| description.clone());
    let pairs = requirements.disjoint.iter().map(|(a, b)| (a.name(nest), b.name(nest))).collect();
    let distinct = requirements
        .distinct
        .iter()
        .map(|it| format!("{} holds no index twice", nest.arrays[it.indices].name));
    conditions.chain(apart(pairs)).chain(distinct).unique().collect()
}

/// One sentence for each first name. A name that is paired with itself is a table of rows.
fn apart(pairs: Vec<(String, String)>) -> Vec<String> {
    let pairs = pairs.iter().map(|(a, b)| (a.as_str(), b.as_str())).unique_by(|&(a, b)| (a.min(b), a.max(b)));
    let (tables, pairs): (Vec<_>, Vec<_>) = pairs.partition(|(a, b)| a == b);
    let sentence = |first| match &pairs.iter().filter(|it| it.0 == first).map(|it| it.1).collect_vec()[..] {
        [only] => format!("{first} and {only} do not overlap"),
        others => format!("{first} does not overlap {}", list(others, "or")),
    };
    let rows = tables.iter().map(|(table, _)| format!("the rows of {table} do not overlap"));
    rows.chain(pairs.iter().map(|it| it.0).unique().map(sentence)).collect()
}

fn may_overlap(a: &Array, b: &Array) -> bool {
    let Some((first, second)) = a.origin().zip(b.origin()) else { return false };
    let reaches = |pointer, other: &Array| {
        let is_in_reach = other.is_memory() || other.origin().is_some_and(|it| it.addressable);
        is_open(pointer) && is_in_reach && !is_restricted(other)
    };
    match first.place == second.place {
        true => is_table(a),
        false => {
            (reaches(a, b) || reaches(b, a))
                && (a.is_memory() && b.is_memory() || may_alias(a.element, b.element))
        }
    }
}

/// Whether it lies behind a pointer that may point anywhere.
fn is_open(array: &Array) -> bool {
    let is_behind_pointer = array.origin().is_some_and(|origin| origin.place.is_behind_pointer());
    is_table(array) || is_behind_pointer || matches!(array.kind, ArrayKind::Pointer { exclusive: false, .. })
}

fn is_restricted(array: &Array) -> bool {
    !is_table(array) && matches!(array.kind, ArrayKind::Pointer { exclusive: true, .. })
}

fn is_table(array: &Array) -> bool {
    matches!(array.addressing, Addressing::Table(_))
}

/// Whether C lets one object be accessed as both types.
fn may_alias(a: Type, b: Type) -> bool {
    a.bytes == 1 || b.bytes == 1 || (a.bytes, a.is_float()) == (b.bytes, b.is_float())
}

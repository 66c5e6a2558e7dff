//! Joins an optimized nest to the function around it, for the simulated machines.

use std::collections::BTreeMap;
use std::ops::Range;

use ir::{Access, ArrayId, ArrayKind, Expr, Function, Meaning, Place, Scope, VarId, VarKind};
use itertools::Itertools;
use opt::lower::{Code, Program};

/// What the names of a nest stand for, in the function's terms.
#[derive(Default)]
pub struct Links {
    pub inputs: BTreeMap<VarId, Expr>,
    pub scalars: BTreeMap<ArrayId, Access>,
    /// The first element of each.
    pub arrays: BTreeMap<ArrayId, Access>,
    /// For the distance that a pointer is to be moved by: the scalar that says where it points.
    pub advances: BTreeMap<ArrayId, Access>,
}

/// How many of some loops that follow one another a nest with these bytes replaces, if it begins with the first.
pub fn covered(scopes: &[&Scope], span: &Range<usize>) -> Option<usize> {
    let last = scopes.iter().position(|scope| scope.span.end == span.end)?;
    (span.start == scopes[0].span.start).then_some(last + 1)
}

impl Links {
    /// The error says why the nest cannot run there. Objects lie apart, so this also rules out any overlap.
    pub fn find(function: &Function, program: &Program, scopes: &[&Scope]) -> Result<Self, String> {
        let (nest, mut links) = (&program.nest, Self::default());
        let lost = |name: &str| format!("`{name}` cannot be followed into the nest");
        let meaning = |place: &Place, name: &str| {
            let scope = scopes.iter().find(|scope| scope.locals.contains_key(place)).unwrap_or(&scopes[0]);
            function.meaning(scope, place, name).ok_or_else(|| lost(name))
        };
        for (id, var) in nest.vars.iter() {
            let VarKind::Input(origin) = &var.kind else { continue };
            let found = meaning(&origin.place, &origin.to_string())?;
            let Meaning::Value(value) = found else { return Err(lost(&var.name)) };
            links.inputs.insert(id, value.cast(var.ty));
        }
        for (id, array) in nest.arrays.iter().filter(|(_, array)| array.private_counters().is_none()) {
            let scalar = |value: &Expr| {
                let load = value.as_load().filter(|load| load.subscripts.is_empty());
                load.cloned().ok_or_else(|| lost(&array.name))
            };
            let (origin, name) = match &array.kind {
                ArrayKind::Advance { pointer } => (pointer, &pointer.to_string()),
                _ => (array.origin().expect("it is not private"), &array.name),
            };
            match (&array.kind, meaning(&origin.place, name)?) {
                (ArrayKind::Scalar { .. }, Meaning::Value(value)) => {
                    links.scalars.insert(id, scalar(&value)?)
                }
                (ArrayKind::Advance { .. }, Meaning::Address(first)) if first.subscripts.len() == 1 => {
                    links.advances.insert(id, scalar(&first.subscripts[0])?)
                }
                (_, Meaning::Address(first)) if array.is_memory() => links.arrays.insert(id, first),
                _ => return Err(lost(name)),
            };
        }
        let stored = Code::assignments(&program.body).map(|assign| assign.target.array).collect_vec();
        for [(a, first), (b, second)] in links.arrays.iter().array_combinations() {
            let is_shared = function.array_homes[&first.array] == function.array_homes[&second.array];
            let [own, other] = [a, b].map(|id| &nest.arrays[*id]);
            if is_shared && own.origin() != other.origin() && (stored.contains(a) || stored.contains(b)) {
                return Err(format!("`{}` and `{}` lead into the same array", own.name, other.name));
            }
        }
        Ok(links)
    }
}

//! Versioning for distinct indices: takes the indices of a scatter to be all different, which the guard checks.
//! ```text
//! y[index[i]] += x[i]   becomes   y[i] += x[i], with y addressed through index
//! ```

use ir::{
    Access, Addressing, Affine, ArrayId, Condition, Expr, Loop, Nest, Promise, Reference, Scan, Statement,
    Type, VarId, written,
};
use itertools::Itertools;

use super::error::Result;
use super::footprint::subscript_range;
use crate::polyhedra::Solver;

/// What checking one index costs, where an addition costs 1.
const CHECK_COST: i64 = 16;

/// The values of `scan` must all differ. They lie from `least` to `greatest`.
#[derive(Debug, Clone)]
pub struct Distinct {
    pub indices: ArrayId,
    pub scan: Scan,
    pub least: VarId,
    pub greatest: VarId,
}

pub fn assume_distinct(nest: &mut Nest, solver: &Solver) -> Result<Vec<Distinct>> {
    let (references, stored) =
        (nest.statements().values().flat_map(Statement::references).collect_vec(), written(&nest.body));
    let mut checks = Vec::new();
    let is_light = nest.loops().count() == 1
        && nest.statements().values().map(|own| own.assign.operations()).sum::<i64>() < CHECK_COST;
    for &array in &stored {
        let own = references.iter().filter(|reference| reference.access.array == array);
        // A vector scatter keeps the order of plain stores, and threads would not win back the time of the check.
        if is_light && own.clone().all(|reference| reference.writes) {
            continue;
        }
        let lookup = |user: &Reference| {
            Some(Reference { access: user.access.lookup().filter(|_| user.certain)?.clone(), ..user.clone() })
        };
        let is_direct = nest.arrays[array].is_memory() && nest.arrays[array].addressing == Addressing::Direct;
        let Some(lookups) = own.map(lookup).collect::<Option<Vec<_>>>().filter(|_| is_direct) else {
            continue;
        };
        let is_promised = |for_loop: &Loop| {
            for_loop.promise == Promise::Independent
                && lookups.iter().all(|own| own.access.mentions(for_loop.counter))
        };
        if nest.loops().any(is_promised) {
            continue;
        }
        let Ok(indices) = lookups.iter().map(|own| own.access.array).all_equal_value() else {
            continue;
        };
        let table = &nest.arrays[indices];
        let moves = |all: Vec<Affine>| all.len() == 1 && nest.has_counter(&all[0]);
        let are_affine = lookups.iter().all(|lookup| lookup.access.indices().is_some_and(moves));
        // Indices of one byte would soon repeat.
        if stored.contains(&indices) || !table.is_memory() || table.element.bytes == 1 || !are_affine {
            continue;
        }
        let Some(range) = subscript_range(nest, &lookups.iter().collect_vec(), 0, solver)? else { continue };
        let at = lookups[0].access.at;
        let domain = Condition::any(lookups.iter().map(|reference| reference.domain.clone()));
        let when = solver.exists(&nest.counters_in(&domain), &domain)?;
        let counter = nest.add_counter("at");
        let each = Loop::affine(counter, range.first, Condition::at_most(counter, range.last), vec![], at);
        let value =
            nest.load(Access { array: indices, subscripts: vec![Expr::index(counter)], at }).cast(Type::LONG);
        let scan = Scan { loops: vec![Loop { step: range.step, ..each }], when, value };
        let [least, greatest] = [false, true].map(|greatest| nest.extreme(&scan, greatest));
        nest.arrays[array].addressing = Addressing::Through(indices);
        checks.push(Distinct { indices, scan, least, greatest });
    }
    Ok(checks)
}

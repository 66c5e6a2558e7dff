//! Takes the indices of a scatter such as `y[index[i]] += x[i]` to be distinct, which the guard then checks.

use ir::{
    Access, Addressing, ArrayId, Condition, Expr, Loop, Nest, Promise, Reference, Scan, Statement, Type,
    VarId, written,
};
use isl;
use itertools::Itertools;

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

pub fn assume_distinct(nest: &mut Nest, solver: &Solver) -> isl::Result<Vec<Distinct>> {
    let (references, stored) =
        (nest.statements().values().flat_map(Statement::references).collect_vec(), written(&nest.body));
    let mut checks = Vec::new();
    let is_light = nest.loops().count() == 1
        && nest.statements().values().map(|it| it.assign.operations()).sum::<i64>() < CHECK_COST;
    for &array in &stored {
        let own = references.iter().filter(|it| it.access.array == array);
        // Lanes keep the order of plain stores, and threads would not win back the time of the check.
        if is_light && own.clone().all(|it| it.writes) {
            continue;
        }
        let lookups: Option<Vec<_>> = own
            .map(|it| {
                Some(Reference { access: it.access.lookup()?.clone(), ..it.clone() }).filter(|it| it.certain)
            })
            .collect();
        let Some(lookups) = lookups.filter(|_| {
            nest.arrays[array].is_memory() && nest.arrays[array].addressing == Addressing::Direct
        }) else {
            continue;
        };
        let is_promised = |it: &Loop| {
            it.promise == Promise::Independent && lookups.iter().all(|own| own.access.mentions(it.counter))
        };
        if nest.loops().any(is_promised) {
            continue;
        }
        let Ok(indices) = lookups.iter().map(|it| it.access.array).all_equal_value() else { continue };
        let table = &nest.arrays[indices];
        // Bytes soon repeat.
        if stored.contains(&indices)
            || !table.is_memory()
            || table.element.bytes == 1
            || !lookups
                .iter()
                .all(|it| it.access.indices().is_some_and(|all| all.len() == 1 && nest.has_counter(&all[0])))
        {
            continue;
        }
        let Some(range) = subscript_range(nest, &lookups.iter().collect_vec(), 0, solver)? else { continue };
        let at = lookups[0].access.at;
        let reached = Condition::any(lookups.iter().map(|it| it.domain.clone()));
        let when = solver.exists(&nest.counters_in(&reached), &reached)?;
        let counter = nest.add_counter("at");
        let each = Loop {
            condition: Expr::test(Condition::at_most(counter, range.last)),
            ..Loop::new(counter, Expr::index(range.first), range.step, at)
        };
        let value =
            nest.load(Access { array: indices, subscripts: vec![Expr::index(counter)], at }).cast(Type::LONG);
        let scan = Scan { loops: vec![each], when, value };
        let [least, greatest] = [false, true].map(|greatest| nest.extreme(&scan, greatest));
        nest.arrays[array].addressing = Addressing::Through(indices);
        checks.push(Distinct { indices, scan, least, greatest });
    }
    Ok(checks)
}

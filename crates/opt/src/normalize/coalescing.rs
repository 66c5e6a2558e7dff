//! Storage coalescing: keeps an accumulator in the element that receives its result. Both spellings then reach the
//! planner alike, and the loops can be distributed without scratch memory.
//! ```text
//! s = 0; for k { s += x }; c[i][j] = s   becomes   c[i][j] = 0; for k { c[i][j] += x }
//! ```

use ir::{Access, ArrayId, Condition, Nest, Statement, change_accesses, remove_assignments};

use super::error::Result;
use crate::polyhedra::Solver;

pub fn coalesce_accumulators(nest: &mut Nest, solver: &Solver) -> Result {
    let list = |nest: &Nest| nest.statements().values().cloned().collect::<Vec<_>>();
    let mut statements = list(nest);
    for private in nest.arrays.ids() {
        let Some(home) = find_home(nest, &statements, private, solver)? else { continue };
        change_accesses(&mut nest.body, |access| {
            if access.array == private {
                *access = Access { at: access.at, ..home.clone() };
            }
        });
        remove_assignments(&mut nest.body, &|assign| {
            assign.target == home && assign.value.as_load() == Some(&home)
        });
        statements = list(nest);
    }
    Ok(())
}

fn find_home(nest: &Nest, all: &[Statement], private: ArrayId, solver: &Solver) -> Result<Option<Access>> {
    let Some(counters) = nest.arrays[private].private_counters() else { return Ok(None) };
    let uses = |statement: &Statement| statement.assign.accesses().any(|access| access.array == private);
    let Some((start, end)) = all.iter().position(uses).zip(all.iter().rposition(uses)) else {
        return Ok(None);
    };
    let (lifetime, last) = (&all[start..=end], &all[end]);
    let home = &last.assign.target;
    let is_update = |own: &Statement| own.assign.target.array == private;
    // A sum that may be reordered does better as a private reduction, unless it is an element of a matrix product.
    let only_sums = lifetime.iter().all(|own| is_update(own) || own.loops.len() == counters.len());
    let stays_private = (nest.semantics.reassociate || !nest.arrays[private].element.is_float())
        && !(only_sums && counters.len() >= 2);
    let suitable = lifetime.iter().any(|own| is_update(own) && own.loops.len() > counters.len())
        && nest.arrays[private].is_scalar()
        && !stays_private
        && nest.arrays[home.array].is_memory()
        && nest.arrays[home.array].element == nest.arrays[private].element
        && counters.last().is_some_and(|&innermost| home.mentions(innermost))
        && lifetime.iter().all(|statement| statement.assign.guard.is_none())
        && last.counters() == counters
        && lifetime[0].domain == last.domain;
    let Some(cell) = home.indices().filter(|_| suitable) else { return Ok(None) };

    // In the same iteration, nothing else may touch the element once the first statement has read it.
    for (index, statement) in lifetime.iter().enumerate().skip(1) {
        for reference in statement.references() {
            if reference.access.array != home.array || reference.writes && index + 1 == lifetime.len() {
                continue;
            }
            let same_cell =
                reference.access.indices().map_or(Condition::TRUE, |other| Condition::same(&cell, &other));
            if solver.is_satisfiable(&(reference.domain & same_cell))? {
                return Ok(None);
            }
        }
    }
    Ok(Some(home.clone()))
}

//! Lets an accumulator live in the element that receives its result.
//!
//! `s = 0; for (k) s += …; c[i][j] = s;` becomes the same sum in `c[i][j]`, so that both spellings
//! reach the planner alike, and its loops can be separated without scratch memory.

use ir::{Access, ArrayId, Condition, Nest, Node, Statement, remove_assignments, walk_mut};
use isl;

use crate::polyhedra::Solver;

pub fn accumulate_in_place(nest: &mut Nest, solver: &Solver) -> isl::Result<()> {
    let list = |nest: &Nest| nest.statements().values().cloned().collect::<Vec<_>>();
    let mut statements = list(nest);
    for private in nest.arrays.ids() {
        let Some(home) = find_home(nest, &statements, private, solver)? else { continue };
        walk_mut(&mut nest.body, &mut |node| {
            let Node::Assign(assign) = node else { return };
            assign.rewrite_accesses(&mut |access| {
                if access.array == private {
                    *access = Access { at: access.at, ..home.clone() };
                }
            });
        });
        remove_assignments(&mut nest.body, &|assign| {
            assign.target == home && assign.value.as_load() == Some(&home)
        });
        statements = list(nest);
    }
    Ok(())
}

fn find_home(
    nest: &Nest,
    statements: &[Statement],
    private: ArrayId,
    solver: &Solver,
) -> isl::Result<Option<Access>> {
    let Some(counters) = nest.arrays[private].private_counters() else { return Ok(None) };
    let uses = |statement: &Statement| statement.assign.accesses().any(|access| access.array == private);
    let Some((start, end)) = statements.iter().position(uses).zip(statements.iter().rposition(uses)) else {
        return Ok(None);
    };
    let (lifetime, last) = (&statements[start..=end], &statements[end]);
    let home = &last.assign.target;
    // A sum that may be reordered gains more from that, unless it is an element of a product.
    let only_sums =
        lifetime.iter().all(|it| it.assign.target.array == private || it.loops.len() == counters.len());
    let stays_private = (nest.semantics.reassociate || !nest.arrays[private].element.is_float())
        && !(only_sums && counters.len() >= 2);
    let suitable =
        lifetime.iter().any(|it| it.assign.target.array == private && it.loops.len() > counters.len())
            && nest.arrays[private].is_scalar()
            && !stays_private
            && nest.arrays[home.array].is_memory()
            && nest.arrays[home.array].element == nest.arrays[private].element
            && counters.last().is_some_and(|&innermost| home.mentions(innermost))
            && lifetime.iter().all(|it| it.assign.guard.is_none())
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

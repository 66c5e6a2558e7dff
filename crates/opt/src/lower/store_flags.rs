//! Records whether a nest has stored to a scalar that other code can see.
//!
//! ```text
//! if (x[i] < 0) r->found = i;   =>   if (x[i] < 0) stored = 1;  if (x[i] < 0) found = i;
//! ```
//!
//! The nest works on a copy, which must go back only if the original would have stored. Comparing it with the old
//! value would tell, but the program may never have set that, and valgrind would report the comparison.

use std::collections::BTreeMap;

use ir::{Access, ArrayId, ArrayKind, Assign, Expr, Nest, Statement, Type};

use super::Code;

/// Gives the flag of each scalar that needs one.
pub fn flag_stores(nest: &mut Nest, body: &mut Vec<Code>) -> BTreeMap<ArrayId, ArrayId> {
    let mut flags = BTreeMap::new();
    for scalar in nest.arrays.ids() {
        let is_shared =
            matches!(nest.arrays[scalar].kind, ArrayKind::Scalar { live: true, shared: true, .. });
        let is_on_cpu = nest.capabilities.memory == ir::Memory::Shared;
        if is_shared
            && is_on_cpu
            && !is_read_first(nest, scalar)
            && Code::assignments(body).any(|assign| assign.overwrites(scalar))
        {
            let flag = nest.add_private(format!("{}_stored", nest.arrays[scalar].name), Type::INT, vec![]);
            set_flag(body, scalar, &Access::scalar(flag, Default::default()));
            flags.insert(scalar, flag);
        }
    }
    flags
}

/// Whether the nest is sure to use the value that the scalar comes with, which is then set.
fn is_read_first(nest: &Nest, scalar: ArrayId) -> bool {
    let statements = nest.statements();
    let first = statements.values().flat_map(Statement::references).find(|own| own.access.array == scalar);
    first.is_some_and(|reference| reference.certain && !reference.writes)
}

fn set_flag(block: &mut Vec<Code>, scalar: ArrayId, flag: &Access) {
    for mut code in std::mem::take(block) {
        match &mut code {
            Code::Assign(store, stamp) if store.overwrites(scalar) => {
                let set = Assign::new(flag.clone(), Expr::integer(1, Type::INT));
                block.push(Code::Assign(Assign { guard: store.guard.clone(), ..set }, stamp.clone()));
            }
            // Where lanes or threads each have a copy of the scalar, the flag goes with the copy that wins.
            Code::Loop(node) if Code::assignments(&node.body).any(|store| store.overwrites(scalar)) => {
                let own = node
                    .reductions
                    .iter_mut()
                    .filter(|own| own.cells.iter().any(|cell| cell.array == scalar));
                own.for_each(|reduction| reduction.cells.push(flag.clone()));
            }
            _ => {}
        }
        code.body_mut().into_iter().for_each(|body| set_flag(body, scalar, flag));
        block.push(code);
    }
}

//! Dereferenceability: finds when the guard may read what the nest reads through a pointer, such as `m->cols`.
//!
//! The pointer may be null or dangling if the original would not have got that far. Under the thread sanitizer the
//! same goes for any shared variable, which another thread may then be writing.

use std::collections::BTreeSet;

use ir::{Condition, Expr, ExprKind, Nest, Node, Origin, Place, Reason, VarId, VarKind};

use super::error::Result;
use crate::polyhedra::Solver;

/// Tests that imply that the original reads every such object. Each reads only what those before it show to exist.
pub fn conditions(nest: &Nest, solver: &Solver) -> Result<Vec<Condition>> {
    let inputs = nest.vars.ids().filter_map(|var| input(nest, var));
    let origins: Vec<_> = inputs
        .chain(nest.arrays.values().filter_map(|array| array.origin()))
        .chain(&nest.base_pointers)
        .collect();
    let mut finder = Finder { nest, solver, dereferenceable: BTreeSet::new(), tests: vec![] };
    if origins.iter().any(|origin| !finder.is_dereferenceable(origin)) {
        // A loop with early exits is entered only after the user's loop has run a whole iteration.
        if let Some(exit) = &nest.exit {
            let mut origins = Vec::new();
            exit.tests.iter().for_each(|test| surely_read(nest, test, &mut origins));
            surely_read(nest, &Expr::index(exit.count), &mut origins);
            finder.note(origins, &Condition::TRUE)?;
            nest.outermost().try_for_each(|for_loop| finder.block(&for_loop.body, &Condition::TRUE))?;
        }
        finder.block(&nest.body, &Condition::TRUE)?;
    }
    match origins.iter().find(|origin| !finder.is_dereferenceable(origin)) {
        Some(origin) => Err(Reason::MayNotExist(origin.to_string()).into()),
        None => Ok(finder.tests),
    }
}

/// What the node itself reads or writes whenever it runs.
fn surely_used<'a>(nest: &'a Nest, node: &Node) -> Vec<&'a Origin> {
    let mut origins =
        Vec::from_iter(node.as_assign().and_then(|assign| nest.arrays[assign.target.array].origin()));
    node.inputs().into_iter().for_each(|expr| surely_read(nest, expr, &mut origins));
    origins
}

fn surely_read<'a>(nest: &'a Nest, expr: &Expr, found: &mut Vec<&'a Origin>) {
    let vars = match &expr.kind {
        ExprKind::Var(var) => BTreeSet::from([*var]),
        ExprKind::Index(index) => index.vars(),
        ExprKind::Test(test) => test.values().first().map(|first| first.vars()).unwrap_or_default(),
        _ => BTreeSet::new(),
    };
    for var in vars {
        found.extend(input(nest, var));
        if let VarKind::Derived(value) = &nest.vars[var].kind {
            surely_read(nest, value, found);
        }
    }
    found.extend(expr.as_load().and_then(|access| nest.arrays[access.array].origin()));
    expr.strict_operands().iter().for_each(|operand| surely_read(nest, operand, found));
}

/// The objects that evaluating an origin reads, and that may be read only if the original does.
fn objects<'a>(nest: &Nest, origin: &'a Origin) -> impl Iterator<Item = &'a Place> + use<'a> {
    let shared = (nest.semantics.detects_races && origin.addressable).then_some(&origin.place);
    origin.place.pointees().into_iter().chain(shared)
}

fn input(nest: &Nest, var: VarId) -> Option<&Origin> {
    if let VarKind::Input(origin) = &nest.vars[var].kind { Some(origin) } else { None }
}

struct Finder<'a> {
    nest: &'a Nest,
    solver: &'a Solver,
    dereferenceable: BTreeSet<&'a Place>,
    tests: Vec<Condition>,
}

impl<'a> Finder<'a> {
    fn is_dereferenceable(&self, origin: &Origin) -> bool {
        objects(self.nest, origin).all(|object| self.dereferenceable.contains(object))
    }

    fn block(&mut self, block: &[Node], domain: &Condition) -> Result<()> {
        for node in block {
            self.note(surely_used(self.nest, node), domain)?;
            if node.as_loop().is_none_or(|for_loop| for_loop.data_bounds.is_none()) {
                for (domain, inner) in node.domains(domain).into_iter().zip(node.blocks()) {
                    self.block(inner, &domain)?;
                }
            }
        }
        Ok(())
    }

    fn note(&mut self, origins: Vec<&'a Origin>, domain: &Condition) -> Result<()> {
        let nest = self.nest;
        let is_safe = |origin: &Origin| self.is_dereferenceable(origin);
        let is_readable = |var| nest.is_counter(var) || input(nest, var).is_some_and(is_safe);
        if origins.iter().copied().all(is_safe) || !domain.vars().into_iter().all(is_readable) {
            return Ok(());
        }
        let test = self.solver.exists(&nest.counters_in(domain), domain)?;
        if test.is_linear() {
            self.tests.extend(Some(test).filter(|test| *test != Condition::TRUE));
            self.dereferenceable.extend(origins.into_iter().flat_map(|origin| objects(nest, origin)));
        }
        Ok(())
    }
}

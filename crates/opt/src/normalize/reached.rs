//! Finds when it is safe to read, before the nest, what the nest reads through a pointer, such as `m->cols`.
//!
//! The pointer may be null or dangling if the original would not have got that far. Under the thread sanitizer the same
//! goes for any shared variable, which another thread may then be writing.

use std::collections::BTreeSet;

use ir::{
    ArrayKind, Condition, Expr, ExprKind, Nest, Node, Origin, Place, Position, Reason, Refusal, VarId,
    VarKind,
};
use isl;

use crate::polyhedra::Solver;

/// Tests that imply that the original reads every such object. Each reads only what those before it vouch for.
pub fn find(nest: &Nest, solver: &Solver, at: Position) -> isl::Result<Result<Vec<Condition>, Refusal>> {
    let inputs = nest.vars.ids().filter_map(|var| input(nest, var));
    let origins: Vec<_> =
        inputs.chain(nest.arrays.values().filter_map(|array| array.origin())).chain(&nest.anchors).collect();
    let mut finder = Finder { nest, solver, reached: BTreeSet::new(), tests: vec![] };
    if origins.iter().any(|origin| !finder.is_vouched_for(origin)) {
        // A loop that is taken up under way has run a whole iteration.
        if let Some(exit) = &nest.exit {
            let mut origins = Vec::new();
            exit.tests
                .iter()
                .chain([&Expr::index(exit.count)])
                .for_each(|it| surely_read(nest, it, &mut origins));
            finder.note(origins, &Condition::TRUE)?;
            nest.outermost().try_for_each(|it| finder.block(&it.body, &Condition::TRUE))?;
        }
        finder.block(&nest.body, &Condition::TRUE)?;
    }
    Ok(match origins.iter().find(|origin| !finder.is_vouched_for(origin)) {
        Some(origin) => Err(Reason::MayNotExist(origin.to_string()).at(at)),
        None => Ok(finder.tests),
    })
}

/// Whether a size or a pointer is used only under a branch. The program need never have set it.
pub fn has_optional_inputs(nest: &Nest) -> bool {
    let (mut used, mut pending) = (Vec::new(), Vec::from_iter(&nest.body));
    let leaves = nest.exit.iter().flat_map(|exit| &exit.tests);
    leaves.for_each(|test| surely_read(nest, test, &mut used));
    while let Some(node) = pending.pop() {
        used.extend(surely_used(nest, node));
        pending.extend(node.as_loop().into_iter().flat_map(|it| &it.body));
    }
    let sizes =
        nest.vars.ids().filter(|&var| !nest.vars[var].ty.is_float()).filter_map(|var| input(nest, var));
    let pointers = nest.arrays.values().filter(|it| matches!(it.kind, ArrayKind::Pointer { .. }));
    sizes.chain(pointers.filter_map(|it| it.origin())).any(|origin| !used.contains(&origin))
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
    let may_skip = matches!(expr.kind, ExprKind::Select(_))
        || matches!(expr.kind, ExprKind::Binary(op, _) if op.is_logical());
    expr.operands()
        .iter()
        .take(if may_skip { 1 } else { usize::MAX })
        .for_each(|operand| surely_read(nest, operand, found));
}

/// Those that evaluating it reads, and that may be read only if the original does.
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
    reached: BTreeSet<&'a Place>,
    tests: Vec<Condition>,
}

impl<'a> Finder<'a> {
    fn is_vouched_for(&self, origin: &Origin) -> bool {
        objects(self.nest, origin).all(|object| self.reached.contains(object))
    }

    fn block(&mut self, block: &[Node], domain: &Condition) -> isl::Result<()> {
        for node in block {
            self.note(surely_used(self.nest, node), domain)?;
            match node {
                Node::Loop(it) if it.window.is_none() => {
                    self.block(&it.body, &(domain.clone() & it.iterations()))?
                }

                Node::If { condition, then, otherwise, .. } => {
                    if let Some(test) = condition.as_test() {
                        self.block(then, &(domain.clone() & test.clone()))?;
                        self.block(otherwise, &(domain.clone() & !test.clone()))?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn note(&mut self, origins: Vec<&'a Origin>, domain: &Condition) -> isl::Result<()> {
        let nest = self.nest;
        let is_at_hand =
            |var| nest.is_counter(var) || input(nest, var).is_some_and(|origin| self.is_vouched_for(origin));
        if origins.iter().all(|origin| self.is_vouched_for(origin))
            || !domain.vars().into_iter().all(is_at_hand)
        {
            return Ok(());
        }
        let test = self.solver.exists(&nest.counters_in(domain), domain)?;
        if test.is_linear() {
            self.tests.extend(Some(test).filter(|test| *test != Condition::TRUE));
            self.reached.extend(origins.into_iter().flat_map(|origin| objects(nest, origin)));
        }
        Ok(())
    }
}

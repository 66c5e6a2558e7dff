//! The dependences that only link the updates of one accumulator, and so need not be kept as they are.

use itertools::Itertools;

use super::Dependence;
use crate::ir::{Accumulation, Arena, ExprKind, Nest, Reduction, Reference, Statement, StatementId};

#[derive(Debug, Clone)]
pub struct Reducible {
    pub reduction: Reduction,
    pub statements: Vec<StatementId>,
    /// The first of equal values wins, so the updates keep their order. Threads can still each take a stretch of them.
    pub ordered: bool,
}

impl Reducible {
    pub fn covers(&self, dependence: &Dependence) -> bool {
        [&dependence.source, &dependence.sink].iter().all(|end| {
            self.statements.contains(&end.statement) && self.reduction.cells.contains(&end.reference.access)
        })
    }
}

pub fn find(nest: &Nest, statements: &Arena<Statement>) -> Vec<Reducible> {
    let mut found = Vec::<Reducible>::new();
    for (id, statement) in statements.iter() {
        let Some(new) = single(nest, id, statement).or_else(|| selection(nest, statements, id)) else {
            continue;
        };
        let shares = |old: &&mut Reducible| {
            old.reduction.cells.iter().any(|cell| new.reduction.cells.iter().any(|it| it.array == cell.array))
        };
        match found.iter_mut().find(shares) {
            Some(old) if old.reduction == new.reduction && old.ordered == new.ordered => {
                old.statements.extend(new.statements)
            }
            Some(_) => {}
            None => found.push(new),
        }
    }
    found
}

fn single(nest: &Nest, id: StatementId, statement: &Statement) -> Option<Reducible> {
    let assign = Some(&statement.assign).filter(|it| nest.is_accumulator(&it.target))?;
    // Folding touches the element, which need not exist unless every iteration does.
    let is_touched = |it: &Reference| it.certain && it.access == assign.target;
    if nest.arrays[assign.target.array].is_memory() && !statement.references().iter().any(is_touched) {
        return None;
    }
    let (how, ordered) = (assign.accumulation()?, assign.value.ty.is_float() && !nest.reassociate);
    let (test, new) = match (&assign.guard, &assign.value.kind) {
        (Some(guard), _) => (guard.conjuncts().pop(), &assign.value),
        (None, ExprKind::Select(parts)) => (Some(&parts[0]), &parts[1]),
        _ => (None, &assign.value),
    };
    let is_exact = !ordered
        || test.and_then(|test| test.improves(new, &assign.target)).map(Accumulation::Extreme) == Some(how);
    is_exact.then(|| Reducible {
        reduction: Reduction { cells: vec![assign.target.clone()], how },
        statements: vec![id],
        ordered,
    })
}

/// `if (value < best) { best = value; where = i; }`, from the statement that keeps which way the branch went.
fn selection(nest: &Nest, statements: &Arena<Statement>, id: StatementId) -> Option<Reducible> {
    let outcome = Some(&statements[id].assign)
        .filter(|it| nest.arrays[it.target.array].made_up && it.guard.is_none())?;
    let ExprKind::Select(parts) = &outcome.value.kind else { return None };
    let users = statements.iter().filter(|(_, it)| it.assign.loads().contains(&outcome.target)).collect_vec();
    let guard = Some(nest.load(outcome.target.clone()));
    let (best, order) = users.iter().find_map(|(_, it)| {
        Some((&it.assign.target, parts[0].improves(&it.assign.value, &it.assign.target)?))
    })?;
    let cells = [best]
        .into_iter()
        .chain(users.iter().map(|(_, it)| &it.assign.target))
        .unique()
        .cloned()
        .collect_vec();
    let is_plain = |(_, it): &(_, &Statement)| {
        it.assign.guard == guard
            && it.loops.len() == statements[id].loops.len()
            && nest.arrays[it.assign.target.array].is_scalar()
            && it.assign.value.loads().all(|load| cells.iter().all(|cell| cell.array != load.array))
    };
    let keeps_truth = [&parts[1].kind, &parts[2].kind] == [&ExprKind::Integer(1), &ExprKind::Integer(0)];
    let statements = [id].into_iter().chain(users.iter().map(|(user, _)| *user)).collect();
    (keeps_truth && users.len() == cells.len() && users.iter().all(is_plain)).then(|| Reducible {
        reduction: Reduction { cells: cells.clone(), how: Accumulation::Extreme(order) },
        statements,
        ordered: true,
    })
}

//! Finds reductions, whose updates may be reordered in spite of the dependences between them.

use ir::{
    Accumulation, Arena, Assign, Expr, ExprKind, MathFunction, Nest, Node, Reduction, Reference, Statement,
    StatementId, Tie, walk,
};
use itertools::Itertools;

use super::{Dependence, Kind};

#[derive(Debug, Clone)]
pub struct Reducible {
    pub reduction: Reduction,
    pub statements: Vec<StatementId>,
}

impl Reducible {
    /// Whether the updates keep their order. Threads or lanes can still share them, and settle ties afterwards.
    pub fn is_ordered(&self) -> bool {
        self.reduction.tie.is_some()
    }

    pub fn covers(&self, dependence: &Dependence) -> bool {
        [&dependence.source, &dependence.sink].iter().all(|end| {
            self.statements.contains(&end.statement) && self.reduction.cells.contains(&end.reference.access)
        })
    }

    /// Whether the dependence takes the outcome of a comparison with the accumulator to an update that it guards.
    pub fn passes_outcome(&self, dependence: &Dependence) -> bool {
        let Dependence { kind, source, sink, .. } = dependence;
        *kind == Kind::Flow
            && [source, sink].iter().all(|end| self.statements.contains(&end.statement))
            && self.reduction.cells.iter().all(|cell| cell.array != source.reference.access.array)
    }
}

pub fn find(nest: &Nest, statements: &Arena<Statement>) -> Vec<Reducible> {
    let mut found = Vec::<Reducible>::new();
    let skips_nan = |reducible: &Reducible| calls_extreme(&statements[reducible.statements[0]].assign);
    let folds = statements
        .iter()
        .filter_map(|(id, stmt)| single(nest, id, stmt).or_else(|| selection(nest, statements, id)));
    // These come last, since a step of another reduction may look like one of them.
    for new in folds.chain(statements.iter().filter_map(|(id, stmt)| latest(nest, id, stmt))) {
        let arrays = new.reduction.cells.iter().map(|cell| cell.array).collect_vec();
        let shares =
            |old: &&mut Reducible| old.reduction.cells.iter().any(|cell| arrays.contains(&cell.array));
        match found.iter_mut().find(shares) {
            Some(old) if old.reduction == new.reduction && skips_nan(old) == skips_nan(&new) => {
                old.statements.extend(new.statements)
            }
            Some(_) => {}
            None => found.push(new),
        }
    }
    // An element of a table only counts as an accumulator if the innermost loop updates it many times.
    let folds_many = |id: &StatementId| {
        let Statement { assign, loops, .. } = &statements[*id];
        !picks_from_table(assign)
            || loops.last().is_some_and(|header| !assign.target.mentions(header.counter))
    };
    found.retain(|reducible| reducible.statements.iter().any(folds_many));
    found
}

fn single(nest: &Nest, id: StatementId, statement: &Statement) -> Option<Reducible> {
    let assign = Some(&statement.assign)
        .filter(|assign| nest.is_accumulator(&assign.target) || picks_from_table(assign))?;
    // Folding touches the element, which need not exist unless every iteration does.
    let is_touched = |reference: &Reference| reference.certain && reference.access == assign.target;
    if nest.arrays[assign.target.array].is_memory() && !statement.references().iter().any(is_touched) {
        return None;
    }
    let (how, ordered) = (assign.accumulation()?, assign.value.ty.is_float() && !nest.semantics.reassociate);
    let (test, new) = match (&assign.guard, &assign.value.kind) {
        (Some(guard), _) if guard.loads().contains(&assign.target) => {
            (guard.conjuncts().pop(), &assign.value)
        }
        (_, ExprKind::Select(parts)) => (Some(&parts[0]), &parts[1]),
        _ => (None, &assign.value),
    };
    let tie = match (ordered, &assign.value.kind) {
        (false, _) => None,
        (true, ExprKind::Call(_, arguments)) if calls_extreme(assign) => {
            arguments.iter().any(|argument| is_magnitude(argument, nest)).then_some(None)?
        }
        (true, _) => {
            let (_, tie) =
                test?.improves(new, &assign.target).filter(|found| Accumulation::Extreme(found.0) == how)?;
            Some(tie).filter(|&tie| tie == Tie::Last || !is_magnitude(new, nest))
        }
    };
    Some(Reducible { reduction: Reduction::new(vec![assign.target.clone()], how, tie), statements: vec![id] })
}

fn calls_extreme(assign: &Assign) -> bool {
    matches!(assign.value.kind, ExprKind::Call(function, _) if ["fmin", "fmax"].contains(&function.name))
}

/// Whether the value is never a negative zero. Equal values then have equal bits, so the order of a search does not
/// matter.
fn is_magnitude(value: &Expr, nest: &Nest) -> bool {
    match &value.kind {
        ExprKind::Call(function, _) => *function == MathFunction::FABS,
        ExprKind::Cast(operand) => is_magnitude(operand, nest),
        ExprKind::Load(load) if nest.arrays[load.array].private_counters().is_some() => {
            let mut definitions = walk(&nest.body)
                .filter_map(Node::as_assign)
                .filter(|assign| assign.target.array == load.array);
            definitions.all(|assign| matches!(assign.value.kind, ExprKind::Call(MathFunction::FABS, _)))
        }
        _ => false,
    }
}

/// Whether it keeps the least or greatest of integers that it computes from other cells of its own array.
fn picks_from_table(assign: &Assign) -> bool {
    assign.value.ty.is_index()
        && assign.target.indices().is_some()
        && matches!(assign.accumulation(), Some(Accumulation::Extreme(_)))
        && assign.loads().any(|load| load.array == assign.target.array && *load != assign.target)
}

/// `if (condition) found = value`.
fn latest(nest: &Nest, id: StatementId, statement: &Statement) -> Option<Reducible> {
    let Assign { guard, target, .. } = &statement.assign;
    let is_latest = guard.is_some()
        && nest.arrays[target.array].is_scalar()
        && !target.mentions(statement.loops.last()?.counter)
        && statement.assign.loads().all(|load| load.array != target.array);
    let reduction = Reduction::new(vec![target.clone()], Accumulation::Latest, Some(Tie::Last));
    is_latest.then(|| Reducible { reduction, statements: vec![id] })
}

/// `if (value < best) { best = value; where = i; }`, given the statement that stores the outcome of the test.
fn selection(nest: &Nest, statements: &Arena<Statement>, id: StatementId) -> Option<Reducible> {
    let outcome = Some(&statements[id].assign)
        .filter(|assign| nest.arrays[assign.target.array].synthetic && assign.guard.is_none())?;
    let ExprKind::Select(parts) = &outcome.value.kind else { return None };
    let users =
        statements.iter().filter(|(_, user)| user.assign.loads().contains(&outcome.target)).collect_vec();
    let guard = Some(nest.load(outcome.target.clone()));
    let (best, (order, tie)) = users.iter().find_map(|(_, user)| {
        Some((&user.assign.target, parts[0].improves(&user.assign.value, &user.assign.target)?))
    })?;
    let targets = users.iter().map(|(_, user)| &user.assign.target);
    let cells = [best].into_iter().chain(targets).unique().cloned().collect_vec();
    let is_plain = |(_, user): &(_, &Statement)| {
        user.assign.guard == guard
            && user.loops.len() == statements[id].loops.len()
            && nest.arrays[user.assign.target.array].is_scalar()
            && user.assign.value.loads().all(|load| cells.iter().all(|cell| cell.array != load.array))
    };
    let keeps_truth = [&parts[1].kind, &parts[2].kind] == [&ExprKind::Integer(1), &ExprKind::Integer(0)];
    let statements = [id].into_iter().chain(users.iter().map(|(user, _)| *user)).collect();
    let is_selection = keeps_truth && users.len() == cells.len() && users.iter().all(is_plain);
    let reduction = Reduction::new(cells, Accumulation::Extreme(order), Some(tie));
    is_selection.then_some(Reducible { reduction, statements })
}

/// The prefix sums, if their additions may be reassociated, and the statements that overwrite a scalar which the loop
/// goes on to read.
pub fn running_sums(nest: &Nest, statements: &Arena<Statement>) -> Vec<StatementId> {
    let is_running = |Statement { assign, loops, .. }: &Statement| {
        let Some(header) = loops.last().filter(|header| header.step == 1 && header.data_bounds.is_none())
        else {
            return false;
        };
        let previous = assign.target.moved(header.counter, -1);
        let is_plain = previous.indices().is_some()
            && nest.arrays[previous.array].is_memory() != (previous == assign.target);
        let is_watched = statements.values().any(|other| {
            other.assign.loads().contains(&previous) && other.counters().contains(&header.counter)
        });
        let adds = (nest.semantics.reassociate || !assign.value.ty.is_float())
            && assign.increment(&previous).is_some();
        is_plain && (adds || assign.replaces() && is_watched)
    };
    statements.ids_where(is_running).collect()
}

//! Early exits: takes them out of a loop, as tests that a search evaluates ahead of it. See [`Exit`].
//! ```text
//! while i < n { if a[i] == x { break }; s }   becomes   count = first k with a[i + k] == x; for k in 0..count { s }
//! ```

use std::collections::BTreeMap;

use ir::{
    Access, Addressing, Affine, ArrayId, ArrayKind, Assign, BinaryOp, Condition, Exit, Expr, ExprKind, Loop,
    LoopSyntax, Nest, Node, Obstacle, Position, Reason, Refusal, Type, UnaryOp, Var, VarId, VarKind,
    remove_assignments, replace_nodes, walk, written,
};

use super::Requirements;
use super::edit::assignments;
use super::error::{Error, Result};

/// The most iterations of a search that no size limits. The user's loop runs any further ones.
const FURTHEST: i64 = 1 << 30;

/// A search among no more elements than this cannot repay its call.
const FEW: i64 = 64;

fn refusal(exit: &Exit) -> Error {
    Reason::Unsupported("a way out that cannot be looked for in advance").at(exit.at).into()
}

/// Makes a counted loop of one with early exits. The user's own loop takes over at the top of the iteration that would
/// leave. Each exit becomes [`Node::Unreachable`]. `at` is where the loop's test begins.
pub fn count_up_to_exit(nest: &mut Nest, at: Position, header: LoopSyntax) -> Result<(), Refusal> {
    let is_own = |obstacle: &Obstacle| obstacle.within.is_some_and(|left| left.at == nest.at());
    let label =
        |obstacle: Obstacle| if let Node::Leave(leave) = obstacle.node { Some(leave.label) } else { None };
    let exits: Vec<_> = nest.obstacles().into_iter().filter(is_own).filter_map(label).collect();
    replace_nodes(&mut nest.body, &mut |node| match node {
        Node::Leave(leave) if exits.contains(&leave.label) => vec![Node::Unreachable(leave.refusal())],
        Node::Block { label, body } if exits.contains(&label) => body,
        other => vec![other],
    });
    let place =
        nest.body.iter().position(|node| node.as_loop().is_some()).ok_or(Reason::NotCounted.at(at))?;
    // The side effects of the test that ends the loop are left to the user's loop too.
    nest.body.truncate(place + 1);
    let count =
        nest.vars.add(Var { name: "count".into(), ty: Type::LONG, kind: VarKind::Derived(Expr::index(0)) });
    let outcome = nest.add_private("leaves", Type::INT, vec![]);
    let Node::Loop(search) = &mut nest.body[place] else { unreachable!("it was found to be a loop") };
    let [done, all] = [search.counter, count].map(|var| Expr::new(ExprKind::Var(var), Type::LONG));
    let condition = std::mem::replace(&mut search.condition, Expr::binary(BinaryOp::Less, done, all));
    if condition.as_test() != Some(&Condition::TRUE) {
        let otherwise = vec![Node::Unreachable(Reason::NotCounted.at(search.at))];
        search.body.insert(0, Node::If { condition, then: vec![], otherwise, at: search.at });
    }
    nest.exit = Some(Exit { counter: search.counter, count, tests: vec![], outcome, at, header });
    Ok(())
}

/// Moves the exit tests to the top of the body, as assignments, so that later passes make their subscripts affine.
pub fn hoist_exits(nest: &mut Nest) -> Result {
    let Some(exit) = nest.exit.clone() else { return Ok(()) };
    let Some(Node::Loop(for_loop)) = nest.body.last_mut() else { return Err(refusal(&exit)) };
    let mut tests = Vec::new();
    let body =
        Stores::default().trace(std::mem::take(&mut for_loop.body), &[], &mut tests).ok_or(refusal(&exit))?;
    let outcome = Access::scalar(exit.outcome, for_loop.at);
    for_loop.body = tests.into_iter().map(|test| assign_test(test, &outcome)).chain(body).collect();
    Ok(())
}

fn assign_test(test: Expr, outcome: &Access) -> Node {
    let truth = Expr::select(test, Expr::integer(1, Type::INT), Expr::integer(0, Type::INT));
    Node::Assign(Assign::new(outcome.clone(), truth))
}

/// The last store of the iteration so far to each array, if it is known. All is in terms of the values at its top.
#[derive(Clone, Default)]
struct Stores(BTreeMap<ArrayId, Option<(Access, Expr)>>);

impl Stores {
    /// The block without its exits, whose conditions go to `tests`. It runs if all of `path` holds.
    fn trace(&mut self, block: Vec<Node>, path: &[Expr], tests: &mut Vec<Expr>) -> Option<Vec<Node>> {
        let is_exit = |node: &Node| matches!(node, Node::Unreachable(_));
        let mut remaining = Vec::new();
        for mut node in block {
            let changed = written(std::slice::from_ref(&node));
            match &mut node {
                Node::Assign(Assign { target, value, .. }) => {
                    let subscripts =
                        target.subscripts.iter().map(|own| self.resolved(own)).collect::<Option<_>>();
                    let element = subscripts.map(|subscripts| Access { subscripts, ..target.clone() });
                    self.0.insert(target.array, element.zip(self.resolved(value)));
                }
                Node::If { condition, then, otherwise, .. }
                    if then.iter().chain(&*otherwise).any(is_exit) =>
                {
                    let (holds, leaves_if_so) = (self.resolved(condition)?, then.iter().any(is_exit));
                    let leaves = if leaves_if_so { holds } else { holds.negated() };
                    let both = |all, test: &Expr| Expr::binary(BinaryOp::And, test.clone(), all);
                    match path {
                        [] => tests.extend(alternatives(leaves)),
                        _ => tests.push(path.iter().rfold(leaves, both)),
                    }
                    let stays = std::mem::take(if leaves_if_so { otherwise } else { then });
                    remaining.extend(self.trace(stays, path, tests)?);
                    continue;
                }
                Node::If { condition, then, otherwise, .. } => {
                    for (arm, outcome) in [(then, true), (otherwise, false)] {
                        if walk(arm).any(is_exit) {
                            let holds = self.resolved(condition)?;
                            let path = [path, &[if outcome { holds } else { holds.negated() }]].concat();
                            *arm = self.clone().trace(std::mem::take(arm), &path, tests)?;
                        }
                    }
                    self.0.extend(changed.into_iter().map(|array| (array, None)));
                }
                _ => return None,
            }
            remaining.push(node);
        }
        Some(remaining)
    }

    fn resolved(&self, expr: &Expr) -> Option<Expr> {
        /// Keeps a chain of temporaries that each use the last one twice from growing exponentially.
        const LARGEST: usize = 200;
        let (mut expr, mut is_known) = (expr.clone(), true);
        expr.rewrite(
            &mut |part| match part.as_load().and_then(|load| Some((load, self.0.get(&load.array)?))) {
                Some((load, Some((element, value)))) if load == element => *part = value.clone(),
                Some(_) => is_known = false,
                None => {}
            },
        );
        (is_known && expr.parts().count() <= LARGEST).then_some(expr)
    }
}

/// Splits a test at each `||`, and at each `&&` under a negation.
fn alternatives(test: Expr) -> Vec<Expr> {
    let negated =
        if let ExprKind::Unary(UnaryOp::Not, inner) = &test.kind { Some(&inner.kind) } else { None };
    let parts = match (&test.kind, negated) {
        (ExprKind::Binary(BinaryOp::Or, sides), _) => sides.to_vec(),
        (_, Some(ExprKind::Binary(BinaryOp::And, sides))) => sides.clone().map(Expr::negated).to_vec(),
        (_, Some(ExprKind::Unary(UnaryOp::Not, inner))) => vec![(**inner).clone()],
        _ => return vec![test],
    };
    parts.into_iter().flat_map(alternatives).collect()
}

/// Takes the hoisted tests out of the body. Those on sizes limit the trip count, and the search gets the others.
pub fn extract_exits(nest: &mut Nest) -> Result {
    let Some(mut exit) = nest.exit.take() else { return Ok(()) };
    let mut limits = Vec::new();
    for assign in assignments(&nest.body).filter(|assign| assign.target.array == exit.outcome) {
        // A test that is a constant has been folded.
        let test = assign.value.operands().first().unwrap_or(&assign.value);
        match test.as_test().and_then(|affine| earliest_exit(affine, exit.counter)) {
            Some(limit) => limits.push(limit),
            None => exit.tests.push(test.clone()),
        }
    }
    remove_assignments(&mut nest.body, &|assign| assign.target.array == exit.outcome);

    // Without a limit, no overlap could be ruled out before the search.
    let stores = written(&nest.body).into_iter().any(|array| nest.arrays[array].is_memory());
    let is_safe = nest.loops().count() <= 1 && !(limits.is_empty() && stores) && can_run_ahead(nest, &exit);
    if !is_safe || !may_be_long(nest, &exit, &limits) {
        return Err(refusal(&exit));
    }
    let most = if limits.is_empty() { FURTHEST.into() } else { Affine::least(limits) };
    nest.vars[exit.count].kind = VarKind::Derived(Expr::index(most));
    nest.exit = Some(exit);
    Ok(())
}

/// Whether the search is worth a call. Most that skip blanks or look for the next larger element end at once, so one
/// without a limit must be waiting for one particular value.
fn may_be_long(nest: &Nest, exit: &Exit, limits: &[Affine]) -> bool {
    let is_near = |limit: &Affine| limit.constant() <= FEW && limit.terms().all(|(_, factor)| factor < 0);
    let is_small = |load: &Access| {
        let array = &nest.arrays[load.array];
        let has_few = matches!(array.kind, ArrayKind::Object { rows: Some(..=FEW), .. });
        has_few && array.extents.is_empty() && load.mentions(exit.counter)
    };
    let awaits_value = |test: &Expr| match &test.kind {
        ExprKind::Unary(UnaryOp::Not, stays) => {
            matches!(stays.uncast().kind, ExprKind::Load(_) | ExprKind::Binary(BinaryOp::Unequal, _))
        }
        kind => matches!(kind, ExprKind::Binary(BinaryOp::Equal, _)),
    };
    !limits.iter().any(is_near)
        && !exit.tests.iter().flat_map(Expr::loads).any(is_small)
        && (!limits.is_empty() || exit.tests.iter().all(awaits_value))
}

/// A value of the counter before which the test cannot hold.
fn earliest_exit(test: &Condition, counter: VarId) -> Option<Affine> {
    let reaches_zero = |value: &Affine| {
        let slope = value.slope(counter).filter(|&slope| slope > 0)?;
        Some(-value.replace(counter, &0.into()).floor(slope))
    };
    match test {
        Condition::NonNegative(value) => reaches_zero(value),
        Condition::Zero(value) => reaches_zero(value).or_else(|| reaches_zero(&-value.clone())),
        Condition::All(parts) => parts.iter().find_map(|part| earliest_exit(part, counter)),
        Condition::Any(parts) if parts.is_empty() => None,
        Condition::Any(parts) => {
            let each: Option<Vec<_>> = parts.iter().map(|part| earliest_exit(part, counter)).collect();
            each.map(Affine::least)
        }
    }
}

/// Whether the tests give before the loop what they would in it, and do no harm on what lies beyond its end.
fn can_run_ahead(nest: &Nest, exit: &Exit) -> bool {
    let references: Vec<_> = exit.tests.iter().flat_map(Expr::references).collect();
    let stride = |access: &Access| nest.stride(access, exit.counter);
    let is_known_ahead = |access: &Access| {
        let stores = assignments(&nest.body).map(|assign| &assign.target);
        let moves = matches!(stride(access), Some(1 | -1));
        let is_sure =
            references.iter().any(|reference| reference.access == *access && reference.is_unconditional());
        (access.subscripts.is_empty() || is_sure && (moves || stride(access) == Some(0)))
            && nest.arrays[access.array].private_counters().is_none()
            && stores.filter(|other| other.array == access.array).all(|store| store == access && moves)
    };
    let parts = || exit.tests.iter().flat_map(Expr::parts);
    let is_harmless = |part: &Expr| match &part.kind {
        ExprKind::Call(function, _) => function.is_cheap(),
        ExprKind::Binary(BinaryOp::Divide | BinaryOp::Remainder, sides) => {
            part.ty.is_float() || matches!(sides[1].kind, ExprKind::Integer(1..))
        }
        _ => true,
    };
    let floats = || parts().filter(|part| part.ty.is_float());
    let has = |wanted| floats().any(|part| matches!(part.kind, ExprKind::Binary(op, _) if op == wanted));
    // Alignment decides which iterations are tested in vectors, and there the host compiler may contract a
    // multiplication and an addition differently.
    let may_fuse = has(BinaryOp::Multiply) && (has(BinaryOp::Add) || has(BinaryOp::Subtract));
    references.iter().any(|reference| reference.access.mentions(exit.counter))
        && references.iter().all(|reference| is_known_ahead(&reference.access))
        && parts().all(is_harmless)
        && !may_fuse
}

/// Puts a loop over the tests before the others, for the guard and the planner to see.
pub fn add_search_loop(nest: &mut Nest) -> Result {
    let Some(exit) = nest.exit.clone() else { return Ok(()) };
    let is_recovered =
        |load: &Access| matches!(nest.arrays[load.array].addressing, Addressing::Recovered { .. });
    if exit.tests.iter().flat_map(Expr::loads).any(is_recovered) {
        return Err(refusal(&exit));
    }
    let counter = nest.add_counter(nest.vars[exit.counter].name.clone());
    let cell = nest.add_temporary("leaves", Type::INT, &[counter], exit.at);
    let body = exit.tests.iter().cloned().map(|mut test| {
        test.substitute(&|var| (var == exit.counter).then(|| counter.into()));
        assign_test(test, &cell)
    });
    let search = Loop::affine(counter, 0, Condition::less(counter, exit.count), body.collect(), exit.at);
    nest.body.insert(0, Node::Loop(search));
    nest.exit = Some(Exit { outcome: cell.array, ..exit });
    Ok(())
}

/// The guard runs before the search, so it must neither read data nor compute sizes from the count.
pub fn require_plain_guard(nest: &Nest, requirements: &Requirements) -> Result {
    let Some(exit) = &nest.exit else { return Ok(()) };
    let is_early = |var| nest.needs_data(var) || nest.needs(var).contains(&exit.count);
    let reads_tables = requirements.disjoint.iter().any(|(a, b)| a.is_table() || b.is_table());
    if reads_tables || nest.vars.ids().any(is_early) { Err(refusal(exit)) } else { Ok(()) }
}

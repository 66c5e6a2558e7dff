//! Takes the ways out of a loop from its body, and makes them tests that a search can run ahead on. See [`Exit`].

use std::collections::BTreeMap;

use ir::{
    Access, Addressing, Affine, ArrayId, ArrayKind, Assign, BinaryOp, Condition, Exit, Expr, ExprKind,
    Header, Loop, Nest, Node, Position, Reason, Refusal, Type, UnaryOp, Var, VarId, VarKind,
    remove_assignments, replace_nodes, walk, written,
};

use super::Requirements;

/// Where no size limits a search, it covers so many iterations. The user's loop takes any others.
const FURTHEST: i64 = 1 << 30;

/// A search among no more elements than this cannot repay its call.
const FEW: i64 = 64;

fn refusal(exit: &Exit) -> Refusal {
    Reason::Unsupported("a way out that cannot be looked for in advance").at(exit.at)
}

/// Makes a counted loop of one that may be handed back to the user's text at the top of any iteration. Each way out
/// becomes [`Node::Unreachable`]. `at` is where the loop's test begins.
pub fn count_up_to_exit(nest: &mut Nest, at: Position, header: Header) -> Result<(), Refusal> {
    let ways_out = nest.obstacles().into_iter().filter_map(|obstacle| match obstacle.node {
        Node::Leave(leave)
            if obstacle
                .within
                .is_some_and(|own| Some(own.at) == nest.loops().next().map(|first| first.at)) =>
        {
            Some(leave.label)
        }
        _ => None,
    });
    let ways_out: Vec<_> = ways_out.collect();
    replace_nodes(&mut nest.body, &mut |node| match node {
        Node::Leave(leave) if ways_out.contains(&leave.label) => vec![Node::Unreachable(leave.refusal())],
        Node::Block { label, body } if ways_out.contains(&label) => body,
        other => vec![other],
    });
    let place =
        nest.body.iter().position(|node| node.as_loop().is_some()).ok_or(Reason::NotCounted.at(at))?;
    // What the last test does is left to the user's loop too.
    nest.body.truncate(place + 1);
    let count =
        nest.vars.add(Var { name: "count".into(), ty: Type::LONG, kind: VarKind::Derived(Expr::index(0)) });
    let outcome = nest.add_private("leaves", Type::INT, vec![]);
    let Node::Loop(search) = &mut nest.body[place] else { unreachable!("it was found to be a loop") };
    let [done, all] = [search.counter, count].map(|var| Expr::new(ExprKind::Var(var), Type::LONG));
    let condition = std::mem::replace(&mut search.condition, Expr::binary(BinaryOp::Less, done, all));
    if condition.as_test().is_none() {
        let otherwise = vec![Node::Unreachable(Reason::NotCounted.at(search.at))];
        search.body.insert(0, Node::If { condition, then: vec![], otherwise, at: search.at });
    }
    nest.exit = Some(Exit { counter: search.counter, count, tests: vec![], outcome, at, header });
    Ok(())
}

/// Moves the tests to the top of the body. There the passes that follow make their subscripts affine.
pub fn raise_tests(nest: &mut Nest) -> Result<(), Refusal> {
    let Some(exit) = nest.exit.clone() else { return Ok(()) };
    let Some(Node::Loop(it)) = nest.body.last_mut() else { return Err(refusal(&exit)) };
    let mut tests = Vec::new();
    let body =
        Stores::default().trace(std::mem::take(&mut it.body), &[], &mut tests).ok_or(refusal(&exit))?;
    let outcome = Access::scalar(exit.outcome, it.at);
    it.body = tests.into_iter().map(|test| noted(test, &outcome)).chain(body).collect();
    Ok(())
}

fn noted(test: Expr, outcome: &Access) -> Node {
    let truth = Expr::select(test, Expr::integer(1, Type::INT), Expr::integer(0, Type::INT));
    Node::Assign(Assign::new(outcome.clone(), truth))
}

/// The last store of the iteration so far to each array, if it is known. All is in terms of the values at its top.
#[derive(Clone, Default)]
struct Stores(BTreeMap<ArrayId, Option<(Access, Expr)>>);

impl Stores {
    /// The block without its ways out, which go to `tests`. It runs if all of `path` holds.
    fn trace(&mut self, block: Vec<Node>, path: &[Expr], tests: &mut Vec<Expr>) -> Option<Vec<Node>> {
        let is_exit = |node: &Node| matches!(node, Node::Unreachable(_));
        let mut kept = Vec::new();
        for mut node in block {
            let changed = written(std::slice::from_ref(&node));
            match &mut node {
                Node::Assign(Assign { target, value, .. }) => {
                    let subscripts =
                        target.subscripts.iter().map(|it| self.resolved(it)).collect::<Option<_>>();
                    let element = subscripts.map(|subscripts| Access { subscripts, ..target.clone() });
                    self.0.insert(target.array, element.zip(self.resolved(value)));
                }
                Node::If { condition, then, otherwise, .. }
                    if then.iter().chain(&*otherwise).any(is_exit) =>
                {
                    let (holds, leaves_if_so) = (self.resolved(condition)?, then.iter().any(is_exit));
                    let leaves = if leaves_if_so { holds } else { holds.negated() };
                    match path {
                        [] => alternatives(leaves, tests),
                        _ => tests.push(
                            path.iter().rfold(leaves, |all, it| Expr::binary(BinaryOp::And, it.clone(), all)),
                        ),
                    }
                    let stays = std::mem::take(if leaves_if_so { otherwise } else { then });
                    kept.extend(self.trace(stays, path, tests)?);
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
            kept.push(node);
        }
        Some(kept)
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
fn alternatives(test: Expr, found: &mut Vec<Expr>) {
    let negated =
        if let ExprKind::Unary(UnaryOp::Not, inner) = &test.kind { Some(&inner.kind) } else { None };
    match (&test.kind, negated) {
        (ExprKind::Binary(BinaryOp::Or, sides), _) => {
            sides.iter().for_each(|it| alternatives(it.clone(), found))
        }
        (_, Some(ExprKind::Binary(BinaryOp::And, sides))) => {
            sides.iter().for_each(|it| alternatives(it.clone().negated(), found));
        }
        (_, Some(ExprKind::Unary(UnaryOp::Not, inner))) => alternatives((**inner).clone(), found),
        _ => found.push(test),
    }
}

/// Takes the raised tests out of the body. Those on sizes limit the count, and the search gets the others.
pub fn take_tests(nest: &mut Nest) -> Result<(), Refusal> {
    let Some(mut exit) = nest.exit.take() else { return Ok(()) };
    let mut limits = Vec::new();
    for assign in walk(&nest.body).filter_map(Node::as_assign).filter(|it| it.target.array == exit.outcome) {
        // A test that is a constant has been folded.
        let test = assign.value.operands().first().unwrap_or(&assign.value);
        match test.as_test().and_then(|it| first_chance(it, exit.counter)) {
            Some(limit) => limits.push(limit),
            None => exit.tests.push(test.clone()),
        }
    }
    remove_assignments(&mut nest.body, &|it| it.target.array == exit.outcome);

    // Without a limit, no overlap could be ruled out before the search.
    let stores = written(&nest.body).into_iter().any(|array| nest.arrays[array].is_memory());
    if nest.loops().count() > 1
        || limits.is_empty() && stores
        || !can_run_ahead(nest, &exit)
        || !may_be_long(nest, &exit, &limits)
    {
        return Err(refusal(&exit));
    }
    let most = if limits.is_empty() { FURTHEST.into() } else { Affine::least(limits) };
    nest.vars[exit.count].kind = VarKind::Derived(Expr::index(most));
    nest.exit = Some(exit);
    Ok(())
}

/// The call slows a search that ends at once, as most do that skip blanks or look for the next larger element.
/// So one without a limit must be waiting for one particular value.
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
fn first_chance(test: &Condition, counter: VarId) -> Option<Affine> {
    let reaches_zero = |value: &Affine| {
        let slope = value.slope(counter).filter(|&slope| slope > 0)?;
        Some(-value.replace(counter, &0.into()).floor(slope))
    };
    match test {
        Condition::NonNegative(value) => reaches_zero(value),
        Condition::Zero(value) => reaches_zero(value).or_else(|| reaches_zero(&-value.clone())),
        Condition::All(parts) => parts.iter().find_map(|part| first_chance(part, counter)),
        Condition::Any(parts) if parts.is_empty() => None,
        Condition::Any(parts) => parts
            .iter()
            .map(|part| first_chance(part, counter))
            .collect::<Option<Vec<_>>>()
            .map(Affine::least),
    }
}

/// Whether the tests give before the loop what they would in it, and do no harm on what lies beyond its end.
fn can_run_ahead(nest: &Nest, exit: &Exit) -> bool {
    let references: Vec<_> = exit.tests.iter().flat_map(Expr::references).collect();
    let stride = |access: &Access| nest.stride(access, exit.counter);
    let is_foreseeable = |access: &Access| {
        let stores = walk(&nest.body).filter_map(Node::as_assign).map(|it| &it.target);
        let moves = matches!(stride(access), Some(1 | -1));
        let is_sure = references.iter().any(|it| it.access == *access && it.is_unconditional());
        (access.subscripts.is_empty() || is_sure && (moves || stride(access) == Some(0)))
            && nest.arrays[access.array].private_counters().is_none()
            && stores.filter(|it| it.array == access.array).all(|it| it == access && moves)
    };
    let parts = || exit.tests.iter().flat_map(Expr::parts);
    let is_harmless = |part: &Expr| match &part.kind {
        ExprKind::Call(function, _) => function.is_cheap(),
        ExprKind::Binary(BinaryOp::Divide | BinaryOp::Remainder, sides) => {
            part.ty.is_float() || matches!(sides[1].kind, ExprKind::Integer(1..))
        }
        _ => true,
    };
    let has = |wanted: &[BinaryOp]| {
        parts()
            .any(|it| it.ty.is_float() && matches!(&it.kind, ExprKind::Binary(op, _) if wanted.contains(op)))
    };
    // Addresses decide which iterations are tested in lanes, where the host may fuse these otherwise.
    let may_fuse = has(&[BinaryOp::Multiply]) && has(&[BinaryOp::Add, BinaryOp::Subtract]);
    references.iter().any(|it| it.access.mentions(exit.counter))
        && references.iter().all(|it| is_foreseeable(&it.access))
        && parts().all(is_harmless)
        && !may_fuse
}

/// Puts a loop over the tests before the others, for the guard and the planner to see.
pub fn show_tests(nest: &mut Nest) -> Result<(), Refusal> {
    let Some(exit) = nest.exit.clone() else { return Ok(()) };
    if exit
        .tests
        .iter()
        .flat_map(Expr::loads)
        .any(|it| matches!(nest.arrays[it.array].addressing, Addressing::Recovered { .. }))
    {
        return Err(refusal(&exit));
    }
    let counter = nest.add_counter(nest.vars[exit.counter].name.clone());
    let cell = nest.add_temporary("leaves", Type::INT, &[counter], exit.at);
    let body = exit.tests.iter().cloned().map(|mut test| {
        test.substitute(&|var| (var == exit.counter).then(|| counter.into()));
        noted(test, &cell)
    });
    let (condition, body) = (Expr::test(Condition::less(counter, exit.count)), body.collect());
    nest.body
        .insert(0, Node::Loop(Loop { condition, body, ..Loop::new(counter, Expr::index(0), 1, exit.at) }));
    nest.exit = Some(Exit { outcome: cell.array, ..exit });
    Ok(())
}

/// The guard runs before the search, so it must neither read data nor compute sizes from the count.
pub fn require_plain_guard(nest: &Nest, requirements: &Requirements) -> Result<(), Refusal> {
    let Some(exit) = &nest.exit else { return Ok(()) };
    let is_early = |var| nest.needs_data(var) || nest.needs(var).contains(&exit.count);
    let reads_tables = requirements.disjoint.iter().any(|(a, b)| a.is_table() || b.is_table());
    if reads_tables || nest.vars.ids().any(is_early) { Err(refusal(exit)) } else { Ok(()) }
}

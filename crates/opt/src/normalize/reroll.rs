//! Rolls up a loop that was unrolled by hand, so that its accesses have unit strides again.

use ir::{Affine, Assign, BinaryOp, Condition, Expr, ExprKind, Loop, Nest, Node, walk_mut};

pub fn reroll_loops(nest: &mut Nest) {
    walk_mut(&mut nest.body, &mut |node| {
        if let Node::Loop(it) = node {
            reroll(it);
        }
    });
}

fn reroll(it: &mut Loop) -> Option<()> {
    let (start, condition) = Some(&*it).filter(|it| it.step.abs() > 1 && it.window.is_none())?.bounds();
    let trips = it.trips().filter(|_| condition.is_linear())?;
    let whole: Vec<_> = it.body.iter().map(|node| node.as_assign().cloned()).collect::<Option<_>>()?;
    let termwise = whole.iter().cloned().flat_map(term_by_term).collect();
    let (step, body) = [whole, termwise].into_iter().find_map(|body| one_copy(it, &body))?;
    let travelled = (Affine::from(it.counter) - start) * step.signum();
    let of_sizes = condition.conjuncts().iter().filter(|part| !part.mentions(it.counter)).cloned();
    it.condition = Expr::test(Condition::all(of_sizes) & Condition::less(travelled, trips * it.step.abs()));
    (it.step, it.body) = (step, body.into_iter().map(Node::Assign).collect());
    Some(())
}

/// The shortest step for which the body is copies of its first part, and that part.
fn one_copy(it: &Loop, body: &[Assign]) -> Option<(i64, Vec<Assign>)> {
    let mut counts = (2..=body.len())
        .rev()
        .filter(|&count| body.len().is_multiple_of(count) && it.step % count as i64 == 0);
    counts.find_map(|count| {
        let (step, first) = (it.step / count as i64, &body[..body.len() / count]);
        let repeats = body.iter().enumerate().all(|(place, own)| {
            let (mut copy, ahead) = (first[place % first.len()].clone(), (place / first.len()) as i64 * step);
            copy.substitute(&|var| (var == it.counter).then(|| Affine::from(var) + ahead));
            copy.target == own.target && copy.value == own.value
        });
        repeats.then(|| (step, first.to_vec()))
    })
}

/// `s = s + x + y` as `s = s + x; s = s + y`, which makes the same additions.
fn term_by_term(assign: Assign) -> Vec<Assign> {
    let (mut sum, mut terms) = (&assign.value, Vec::new());
    while let ExprKind::Binary(BinaryOp::Add, sides) = &sum.kind {
        terms.insert(0, &sides[1]);
        sum = &sides[0];
    }
    let reads = assign.loads().filter(|load| load.array == assign.target.array).count();
    if terms.is_empty() || reads != 1 || sum.as_load() != Some(&assign.target) {
        return vec![assign];
    }
    let add = |term: &Expr| {
        Assign::new(assign.target.clone(), Expr::binary(BinaryOp::Add, sum.clone(), term.clone()))
    };
    terms.into_iter().map(add).collect()
}

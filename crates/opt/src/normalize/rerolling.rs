//! Loop rerolling: undoes unrolling by hand, so that the accesses have unit stride again.
//! ```text
//! for i in 0..n by 2 { a[i] = x; a[i + 1] = x }   becomes   for i in 0..round_up(n, 2) { a[i] = x }
//! ```

use ir::{Affine, Assign, BinaryOp, Condition, Expr, ExprKind, Loop, Nest, Node};

use super::edit::change_loops;

pub fn reroll_loops(nest: &mut Nest) {
    change_loops(&mut nest.body, |for_loop| _ = reroll(for_loop));
}

fn reroll(for_loop: &mut Loop) -> Option<()> {
    let (start, condition) = for_loop.bounds();
    let is_plain = for_loop.step.abs() > 1 && for_loop.data_bounds.is_none() && condition.is_linear();
    let trips = is_plain.then(|| for_loop.trips())??;
    let whole = for_loop.assignments()?;
    let termwise = whole.iter().cloned().flat_map(term_by_term).collect();
    let (step, body) = [whole, termwise].into_iter().find_map(|body| one_copy(for_loop, &body))?;
    let travelled = (Affine::from(for_loop.counter) - start) * step.signum();
    let of_sizes = condition.conjuncts().iter().filter(|part| !part.mentions(for_loop.counter)).cloned();
    for_loop.condition =
        Expr::test(Condition::all(of_sizes) & Condition::less(travelled, trips * for_loop.step.abs()));
    (for_loop.step, for_loop.body) = (step, body.into_iter().map(Node::Assign).collect());
    Some(())
}

/// The shortest step for which the body is copies of its first part, and that part.
fn one_copy(for_loop: &Loop, body: &[Assign]) -> Option<(i64, Vec<Assign>)> {
    let divides = |&count: &usize| body.len().is_multiple_of(count) && for_loop.step % count as i64 == 0;
    (2..=body.len()).rev().filter(divides).find_map(|count| {
        let (step, first) = (for_loop.step / count as i64, &body[..body.len() / count]);
        let repeats = body.iter().enumerate().all(|(place, own)| {
            let (mut copy, ahead) = (first[place % first.len()].clone(), (place / first.len()) as i64 * step);
            copy.substitute(&|var| (var == for_loop.counter).then(|| Affine::from(var) + ahead));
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

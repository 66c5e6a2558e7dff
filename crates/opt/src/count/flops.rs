//! Floating-point operations: each `+`, `-`, `*` and `/`, and each call of a function that computes. `fma` is two.

use ir::{Condition, Expr, ExprKind, Nest, Node, Statement, Type, walk};
use itertools::Itertools;
use machine::roofline::{Bounds, Doubt};

use super::{Counter, Result};

/// So many operations in each iteration in which a condition holds.
struct Term {
    when: Condition,
    least: u128,
    most: u128,
}

impl Counter<'_> {
    pub(super) fn flops(&mut self, statements: &[Statement]) -> Result<Bounds> {
        let (mut least, mut most) = (0u128, 0u128);
        for statement in statements {
            for (when, terms) in terms(statement).into_iter().into_group_map_by(|term| term.when.clone()) {
                let iterations = self.iterations(statement, &when)?;
                for term in terms {
                    least = least.saturating_add(iterations.saturating_mul(term.least));
                    most = most.saturating_add(iterations.saturating_mul(term.most));
                }
            }
        }
        self.doubts.extend((least != most).then_some(Doubt::Branch));
        Ok(Bounds { least, most: Some(most) })
    }
}

pub fn has_any(statement: &Statement) -> bool {
    terms(statement).iter().any(|term| term.most > 0)
}

pub fn conditions(statement: &Statement) -> impl Iterator<Item = Condition> {
    terms(statement).into_iter().map(|term| term.when)
}

/// Whether any of the arithmetic is in `float`. Only the single-precision peak then bounds its speed.
pub fn are_single(nest: &Nest) -> bool {
    let mut parts = walk(&nest.body).flat_map(Node::inputs).flat_map(Expr::parts);
    parts.any(|part| own_operations(part) > 0 && part.ty == Type::FLOAT)
}

fn terms(Statement { assign, domain, .. }: &Statement) -> Vec<Term> {
    let evaluated = assign.target.subscripts.iter().chain([&assign.value]).collect_vec();
    match &assign.guard {
        Some(guard) => branch(guard, [&evaluated, &[]], domain),
        None => of_all(&evaluated, domain),
    }
}

fn of_all(values: &[&Expr], when: &Condition) -> Vec<Term> {
    let of_one = |value: &&Expr| match value.as_branch() {
        Some((test, [then, otherwise])) => branch(test, [then.as_slice(), otherwise.as_slice()], when),
        None => {
            let (mut terms, own) =
                (of_all(&value.operands().iter().collect_vec(), when), own_operations(value));
            terms.extend((own > 0).then(|| Term { when: when.clone(), least: own, most: own }));
            terms
        }
    };
    values.iter().flat_map(of_one).collect()
}

/// A condition, then the first arm if it holds and else the second.
fn branch(condition: &Expr, arms: [&[&Expr]; 2], when: &Condition) -> Vec<Term> {
    if let Some(test) = condition.as_test() {
        let cases = [when.clone() & test.clone(), when.clone() & !test.clone()];
        return arms.iter().zip(&cases).flat_map(|(arm, case)| of_all(arm, case)).collect();
    }
    let [first, second] = arms.map(|arm| {
        let terms = of_all(arm, when);
        let least: u128 = terms.iter().filter(|term| term.when == *when).map(|term| term.least).sum();
        (least, terms.iter().map(|term| term.most).sum::<u128>())
    });
    let mut terms = of_all(&[condition], when);
    terms.push(Term { when: when.clone(), least: first.0.min(second.0), most: first.1.max(second.1) });
    terms
}

/// Arithmetic on constants does not count, since the compiler folds it.
fn own_operations(part: &Expr) -> u128 {
    use ExprKind::{Binary, Call, Index, Load, Test, Var};
    match &part.kind {
        _ if !part.ty.is_float() => 0,
        _ if !part.parts().any(|inner| matches!(inner.kind, Var(_) | Index(_) | Test(_) | Load(_))) => 0,
        Binary(..) => 1,
        Call(function, _) if function.name == "fma" => 2,
        Call(function, _) => u128::from(!function.is_cheap()),
        _ => 0,
    }
}

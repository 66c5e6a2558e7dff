//! What the dependences mean for one loop as it was written.

use std::cmp::Ordering;

use itertools::Itertools;

use super::{Analysis, Dependence, Witness, common_times};
use crate::ir::{Assign, BinaryOp, Condition, Expr, ExprKind, VarId};
use crate::isl;
use crate::polyhedra::{Solver, axes, primed, values};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Parallel,
    Reduction,
    Sequential,
    /// All that it carries comes from subscripts that are not affine.
    Possible,
}

/// The part of a dependence that one loop carries, or that stays within one of its iterations.
pub struct Finding<'a> {
    pub dependence: &'a Dependence,
    pub carried: bool,
    /// Whether it only links the updates of one accumulator.
    pub accumulates: bool,
    /// In iterations of each loop around both ends, where that is constant.
    pub distance: Vec<Option<i64>>,
    /// How the source's iteration may compare with the sink's in each of those loops.
    pub direction: Vec<Vec<Ordering>>,
    pub witness: Option<Witness>,
}

pub fn examine<'a>(
    analysis: &'a Analysis,
    counter: VarId,
    solver: &Solver,
) -> isl::Result<(Verdict, Vec<Finding<'a>>)> {
    let mut findings = Vec::new();
    for dependence in &analysis.dependences {
        let (from, to) = (
            &analysis.statements[dependence.source.statement],
            &analysis.statements[dependence.sink.statement],
        );
        let (early, late) = common_times(from, to);
        let Some(level) = from.counters()[..early.len()].iter().position(|&own| own == counter) else {
            continue;
        };
        let carried = Condition::same(&early[..level], &late) & Condition::less(&early[level], &late[level]);
        let within = Condition::same(&early, &late) & (level + 1 == early.len()).into();
        for (part, carried) in [(carried, true), (within, false)] {
            findings.extend(finding(analysis, dependence, part, carried, solver)?);
        }
    }
    let carried: Vec<_> = findings.iter().filter(|finding| finding.carried).collect();
    let verdict = if carried.is_empty() {
        Verdict::Parallel
    } else if carried.iter().all(|finding| finding.accumulates && finding.dependence.is_proved()) {
        Verdict::Reduction
    } else if carried.iter().any(|finding| finding.dependence.is_proved() && !finding.accumulates) {
        Verdict::Sequential
    } else {
        Verdict::Possible
    };
    Ok((verdict, findings))
}

fn finding<'a>(
    analysis: &Analysis,
    dependence: &'a Dependence,
    part: Condition,
    carried: bool,
    solver: &Solver,
) -> isl::Result<Option<Finding<'a>>> {
    let (from, to) =
        (&analysis.statements[dependence.source.statement], &analysis.statements[dependence.sink.statement]);
    let condition = dependence.condition.clone() & part;
    let (early, late) = common_times(from, to);
    let gaps: Vec<_> = early.iter().zip(late).map(|(early, late)| late - early).collect();
    let dimensions = axes(gaps.len());
    let counters: Vec<_> = from.counters().into_iter().chain(to.counters().into_iter().map(primed)).collect();
    let measured = condition.clone() & Condition::same(&values(&dimensions), &gaps);
    let distances = solver.projection(&dimensions, &counters, &measured)?;
    if distances.is_empty()? {
        return Ok(None);
    }
    let (mut distance, mut direction) = (Vec::new(), Vec::new());
    for (level, &gap) in dimensions.iter().enumerate() {
        let ((least, greatest), step) = (distances.range(level)?, from.loops[level].step.abs());
        distance
            .push(least.filter(|&least| Some(least) == greatest && least % step == 0).map(|gap| gap / step));
        let possible = [
            (Ordering::Less, greatest.is_none_or(|gap| gap > 0)),
            (Ordering::Equal, solver.admits(&distances, &Condition::equal(gap, 0))?),
            (Ordering::Greater, least.is_none_or(|gap| gap < 0)),
        ];
        direction
            .push(possible.into_iter().filter_map(|(order, possible)| possible.then_some(order)).collect());
    }
    let on_targets = [(&dependence.source, from), (&dependence.sink, to)]
        .iter()
        .all(|(end, it)| end.reference.access == it.assign.target);
    let accumulates =
        on_targets && accumulation(&from.assign).is_some_and(|own| Some(own) == accumulation(&to.assign));
    let witness = Witness::find(&condition, &from.counters(), &to.counters(), solver)?;
    Ok(Some(Finding { dependence, carried, accumulates, distance, direction, witness }))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Accumulation {
    Operator(BinaryOp),
    /// A minimum or a maximum, by how the kept value compares with the other.
    Extreme(Ordering),
}

/// How an assignment folds a value into its target, if it does that and no more.
fn accumulation(assign: &Assign) -> Option<Accumulation> {
    let is_target = |expr: &Expr| expr.as_load() == Some(&assign.target);
    let reads = |expr: &Expr| expr.loads().filter(|load| **load == assign.target).count();
    // `condition ? kept : other`, where the condition compares those two.
    let extreme = |condition: &Expr, kept: &Expr, other: &Expr| {
        let ExprKind::Binary(op, sides) = &condition.kind else { return None };
        let order = match op {
            BinaryOp::Less | BinaryOp::AtMost => Ordering::Less,
            BinaryOp::Greater | BinaryOp::AtLeast => Ordering::Greater,
            _ => return None,
        };
        let order = if [kept, other] == sides.each_ref() {
            order
        } else {
            ([other, kept] == sides.each_ref()).then_some(order.reverse())?
        };
        ((is_target(kept) || is_target(other)) && reads(condition) == 1)
            .then_some(Accumulation::Extreme(order))
    };
    let value = match &assign.value.kind {
        ExprKind::Cast(wide) if wide.ty.is_float() == assign.value.ty.is_float() => wide,
        _ => &assign.value,
    };
    match (&assign.guard, &value.kind) {
        (Some(guard), _) if reads(guard) > 0 => {
            extreme(guard, &assign.value, &Expr::new(ExprKind::Load(assign.target.clone()), assign.value.ty))
        }
        (_, ExprKind::Select(parts)) => extreme(&parts[0], &parts[1], &parts[2]),
        (_, ExprKind::Call(function, arguments)) if reads(value) == 1 && arguments.iter().any(is_target) => {
            [("fmin", Ordering::Less), ("fmax", Ordering::Greater)]
                .into_iter()
                .find_map(|(name, order)| (name == function.name).then_some(Accumulation::Extreme(order)))
        }
        _ if reads(value) == 1 => operators_above(value, &is_target)?
            .into_iter()
            .dedup()
            .exactly_one()
            .ok()
            .map(Accumulation::Operator),
        _ => None,
    }
}

/// The operators between `expr` and the target inside it, if all are associative.
fn operators_above(expr: &Expr, is_target: &dyn Fn(&Expr) -> bool) -> Option<Vec<BinaryOp>> {
    use BinaryOp::*;
    let (op, candidates) = match &expr.kind {
        ExprKind::Cast(narrow) if is_target(narrow) => return Some(vec![]),
        ExprKind::Binary(Subtract, sides) => (Add, &sides[..1]),
        ExprKind::Binary(op @ (Add | Multiply | BitAnd | BitOr | BitXor), sides) => (*op, &sides[..]),
        _ => return is_target(expr).then(Vec::new),
    };
    let below = candidates.iter().find_map(|side| operators_above(side, is_target))?;
    Some([below, vec![op]].concat())
}

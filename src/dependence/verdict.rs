//! What the dependences mean for one loop as it was written.

use std::cmp::Ordering;

use super::{Analysis, Dependence, Witness, common_times};
use crate::ir::{Condition, VarId};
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
    } else if carried
        .iter()
        .all(|finding| finding.accumulates && finding.dependence.sink.reference.access.indices().is_some())
    {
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
    let accumulates = on_targets
        && from.assign.accumulation().is_some_and(|own| Some(own) == to.assign.accumulation())
        || analysis.reducibles.iter().any(|it| it.covers(dependence));
    let witness = Witness::find(&condition, &from.counters(), &to.counters(), solver)?;
    Ok(Some(Finding { dependence, carried, accumulates, distance, direction, witness }))
}

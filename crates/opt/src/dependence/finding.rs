//! Splits each dependence by the loop that carries it, with distance and direction vectors.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::rc::Rc;

use ir::{Accumulation, ArrayId, Assign, Class, Condition, ExprKind, Nest, VarId};
use isl::Set;
use itertools::Itertools;

use super::{Analysis, Dependence, common_times};
use crate::polyhedra::{Solver, axes, values};

/// The part of a dependence that one loop carries, or that stays within one iteration of all.
#[derive(Clone)]
pub struct Finding {
    pub dependence: Rc<Dependence>,
    /// The pairs of iterations in this part.
    pub condition: Rc<Condition>,
    /// The counters of the loops around both ends.
    pub loops: Vec<VarId>,
    /// Which of those carries it, or else the innermost.
    pub level: usize,
    pub carried: bool,
    /// How both ends update one accumulator, if they do.
    pub accumulation: Option<Accumulation>,
    /// Whether partial results would remove it. That needs an accumulator whose address does not depend on data.
    pub is_reduction: bool,
    /// In iterations of each loop, where that is constant.
    pub distance: Vec<Option<i64>>,
    /// How the source's iteration may compare with the sink's in each.
    pub direction: Vec<Vec<Ordering>>,
}

impl Finding {
    pub fn counter(&self) -> VarId {
        self.loops[self.level]
    }

    pub fn array(&self) -> ArrayId {
        self.dependence.array()
    }

    pub fn is_carried_by(&self, counter: VarId) -> bool {
        self.carried && self.counter() == counter
    }

    /// Whether its ends share an iteration of the loop, or that loop carries it.
    pub fn lies_in(&self, counter: VarId) -> bool {
        self.loops[..=self.level].contains(&counter)
    }
}

/// The parts of all dependences that have a loop around both ends.
pub fn find(nest: &Nest, analysis: &Analysis, solver: &Solver) -> isl::Result<Vec<Finding>> {
    let (mut findings, mut known) = (Vec::new(), HashMap::new());
    for dependence in &analysis.dependences {
        // The scalars of one loop all have the same condition, and there may be thousands of pairs of them.
        let parts = match known.entry(&dependence.condition) {
            Entry::Occupied(place) => place.into_mut(),
            Entry::Vacant(place) => place.insert(split(dependence, nest, analysis, solver)?),
        };
        let (accumulation, cell) = (accumulation(dependence, analysis), &dependence.sink.reference.access);
        let loops = &analysis.statements[dependence.sink.statement].loops;
        let is_placed_by_data = cell.indices().is_none()
            || loops.iter().any(|header| header.data_bounds.is_some() && cell.mentions(header.counter));
        let (dependence, is_reduction) =
            (Rc::new(dependence.clone()), accumulation.is_some() && !is_placed_by_data);
        let finding = |part: &Finding| Finding {
            dependence: dependence.clone(),
            accumulation,
            is_reduction,
            ..part.clone()
        };
        findings.extend(parts.iter().map(finding));
    }
    Ok(findings)
}

/// What follows from the dependence's condition alone.
fn split(
    dependence: &Dependence,
    nest: &Nest,
    analysis: &Analysis,
    solver: &Solver,
) -> isl::Result<Vec<Finding>> {
    let [from, to] = [&dependence.source, &dependence.sink].map(|end| &analysis.statements[end.statement]);
    let (early, late) = common_times(from, to);
    let Some(innermost) = early.len().checked_sub(1) else { return Ok(vec![]) };
    let vars = dependence.condition.vars();
    let unsigned = nest.vars.iter().filter(|(id, var)| var.ty.class == Class::Unsigned && vars.contains(id));
    let condition =
        dependence.condition.clone() & Condition::all(unsigned.map(|(id, _)| Condition::at_most(0, id)));

    // { late - early : condition }, for any sizes.
    let (components, zero) = (axes(early.len()), vec![0.into(); early.len()]);
    let differences = early.iter().zip(&late).map(|(early, late)| late.clone() - early).collect_vec();
    let measured = condition.clone() & Condition::same(&values(&components), &differences);
    let hidden = measured.vars().into_iter().filter(|var| !components.contains(var)).collect_vec();
    let vectors = solver.projection(&components, &hidden, &measured)?;

    let (mut findings, dependence) = (Vec::new(), Rc::new(dependence.clone()));
    for (level, carried) in (0..early.len()).map(|level| (level, true)).chain([(innermost, false)]) {
        let part = |early: &[_], late: &[_]| match carried {
            true => Condition::precedes_at(early, late, level),
            false => Condition::same(early, late),
        };
        let own = vectors.intersect(&solver.set(&components, &part(&zero, &values(&components)))?)?;
        if own.is_empty()? {
            continue;
        }
        let measure = |at| match at < level || !carried {
            true => Ok((Some(0), vec![Ordering::Equal])),
            false => measure(&own, components[at], at, from.loops[at].step.abs(), solver),
        };
        let (distance, direction) = (0..components.len()).map(measure).collect::<isl::Result<_>>()?;
        findings.push(Finding {
            dependence: dependence.clone(),
            condition: Rc::new(part(&early, &late) & condition.clone()),
            loops: from.counters()[..early.len()].to_vec(),
            level,
            carried,
            accumulation: None,
            is_reduction: false,
            distance,
            direction,
        });
    }
    Ok(findings)
}

/// The distance and the direction along one loop.
fn measure(
    vectors: &Set,
    component: VarId,
    level: usize,
    step: i64,
    solver: &Solver,
) -> isl::Result<(Option<i64>, Vec<Ordering>)> {
    let (least, greatest) = vectors.range(level)?;
    let spans_zero =
        least.is_none_or(|component| component <= 0) && greatest.is_none_or(|component| component >= 0);
    let orders = [
        greatest.is_none_or(|component| component > 0).then_some(Ordering::Less),
        (spans_zero && solver.admits(vectors, &Condition::equal(component, 0))?).then_some(Ordering::Equal),
        least.is_none_or(|component| component < 0).then_some(Ordering::Greater),
    ];
    let constant = least.filter(|&least| Some(least) == greatest && least % step == 0);
    Ok((constant.map(|component| component / step), orders.into_iter().flatten().collect()))
}

fn accumulation(dependence: &Dependence, analysis: &Analysis) -> Option<Accumulation> {
    let [first, second] = [&dependence.source, &dependence.sink].map(|end| {
        let assign = &analysis.statements[end.statement].assign;
        let how = assign.accumulation().or_else(|| logical_fold(assign));
        how.filter(|_| end.reference.access == assign.target)
    });
    let covering = || analysis.reducibles.iter().find(|reducible| reducible.covers(dependence));
    first.filter(|_| first == second).or_else(|| Some(covering()?.reduction.how))
}

/// `all = all && test`. It is a reduction to the user, but the optimizer leaves it, since it short-circuits.
fn logical_fold(assign: &Assign) -> Option<Accumulation> {
    let ExprKind::Binary(op, sides) = &assign.value.uncast().kind else { return None };
    let keeps = sides.iter().any(|side| side.uncast().as_load() == Some(&assign.target));
    let reads_once = assign.loads().filter(|load| load.array == assign.target.array).count() == 1;
    (op.is_logical() && keeps && reads_once).then_some(Accumulation::Operator(*op))
}

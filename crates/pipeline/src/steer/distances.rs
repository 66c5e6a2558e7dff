//! How far apart the ends of each dependence lie in the loops of a schedule.

use ir::{Affine, Condition, Statement, gcd};
use isl;
use itertools::Itertools;
use opt::dependence::Dependence;
use opt::polyhedra::{Distances, primed, priming};
use opt::transform::{Leaf, LoopId, Step};
use report::{Distance, Stage};

use super::Draft;

/// Each step with the distances before it and after it, for as far as the solver can find them.
/// `drafts` has the nest before each step and after the last.
pub fn stages(drafts: &[Draft]) -> Vec<Stage> {
    let measured = drafts.iter().map_while(|draft| Some((draft.steps.last(), distances(draft).ok()?)));
    let stage = |((_, before), (step, after)): (_, (Option<&Step>, _))| {
        Some(Stage { step: step?.to_string(), before, after })
    };
    measured.tuple_windows().filter_map(stage).collect()
}

/// One for each part of a dependence that one of the user's loops carried, or that none did. The order of the list
/// does not depend on the steps.
fn distances(draft: &Draft) -> isl::Result<Vec<Distance>> {
    let (analysis, placed) = (draft.analysis(), draft.schedule.placed_leaves());
    let own =
        analysis.dependences.iter().filter(|it| !draft.nest().arrays[it.sink.reference.access.array].made_up);
    let mut found = Vec::new();
    for dependence in own {
        let [sources, sinks] = [&dependence.source, &dependence.sink]
            .map(|end| placed.iter().filter(|(_, leaf)| leaf.statement == end.statement).collect_vec());
        let [from, to] =
            [&dependence.source, &dependence.sink].map(|end| &analysis.statements[end.statement]);
        for level in 0..=from.common_depth(to) {
            draft.solver.renew();
            let part = dependence.condition.clone() & carried_at(level, from, to);
            let pairs = draft.solver.relation(
                &from.counters(),
                &to.counters().into_iter().map(primed).collect_vec(),
                &part,
            )?;
            if pairs.is_empty()? {
                continue;
            }
            for (source, sink) in sources.iter().cartesian_product(&sinks) {
                found.extend(measure(draft, dependence, &pairs, [source, sink])?.map(|it| (level, it)));
            }
        }
    }
    Ok(found.into_iter().sorted_by_key(|(level, _)| *level).map(|(_, it)| it).dedup().collect())
}

/// Both ends are in one iteration of the loops outside `level`, and not of the one there, if there is one.
fn carried_at(level: usize, from: &Statement, to: &Statement) -> Condition {
    let (counters, depth) = (to.counters(), from.common_depth(to));
    let distances = from.loops[..depth]
        .iter()
        .map(|it| it.time().substitute(&priming(&counters)) - it.time())
        .collect_vec();
    Condition::same(&distances, &vec![0.into(); level])
        & distances.get(level).map_or(Condition::TRUE, |distance| Condition::less(0, distance))
}

/// None if the ends share no loop, or these pieces of their statements never meet.
fn measure(
    draft: &Draft,
    dependence: &Dependence,
    pairs: &isl::Map,
    [(path, source), (other, sink)]: [&(Vec<LoopId>, &Leaf); 2],
) -> isl::Result<Option<Distance>> {
    let statements = &draft.analysis().statements;
    let depth = path.iter().zip(other).take_while(|(a, b)| a == b).count();
    let distances =
        Distances::new(draft.solver, pairs, [source, sink].map(|leaf| leaf.timing(statements, depth)))?;
    if depth == 0 || !distances.admit(|_| Condition::TRUE)? {
        return Ok(None);
    }
    let bounds = (0..depth).map(|level| {
        let (least, greatest) = distances.range(|_| Condition::TRUE, |distances| distances[level].clone())?;
        let step = stride(&source.rows[level], &statements[source.statement]);
        let in_iterations = least
            .filter(|&distance| greatest == Some(distance) && distance % step == 0)
            .map(|distance| distance / step);
        Ok((in_iterations.or(least), in_iterations.or(greatest)))
    });
    let bounds: Vec<_> = bounds.collect::<isl::Result<_>>()?;
    Ok(Some(Distance {
        kind: dependence.kind.name(),
        variable: draft.nest().arrays[dependence.sink.reference.access.array].name.clone(),
        source: source.name.clone(),
        sink: sink.name.clone(),
        loops: path[..depth].iter().map(|&id| draft.schedule.headers[id].name.clone()).collect(),
        distance: bounds.iter().map(|&(least, greatest)| least.filter(|_| least == greatest)).collect(),
        direction: bounds.iter().map(direction).collect(),
    }))
}

/// How far the values of a loop lie apart.
fn stride(row: &Affine, statement: &Statement) -> i64 {
    let strides =
        statement.loops.iter().map(|it| row.slope(it.counter).map_or(1, |slope| (slope * it.step).abs()));
    strides.fold(0, gcd).max(1)
}

fn direction(bounds: &(Option<i64>, Option<i64>)) -> &'static str {
    match bounds {
        (Some(0), Some(0)) => "=",
        (Some(1..), _) => "<",
        (Some(0), _) => "<=",
        (_, Some(..0)) => ">",
        (_, Some(0)) => ">=",
        _ => "*",
    }
}

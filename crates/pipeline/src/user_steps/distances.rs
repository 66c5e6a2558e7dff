//! How far apart the ends of each dependence lie in the loops of a schedule.

use ir::{Affine, Condition, Loop, Statement, gcd};
use itertools::Itertools;
use opt::dependence::{Dependence, common_times};
use opt::polyhedra::{Distances, primed};
use opt::transform::{Leaf, LoopId, Step};
use report::{Distance, Stage};

use super::Snapshot;

/// Each step with the distances before it and after it, for as far as the solver can find them.
/// `history` has the nest before each step and after the last.
pub fn step_distances(history: &[Snapshot]) -> Vec<Stage> {
    let measured =
        history.iter().map_while(|snapshot| Some((snapshot.steps.last(), distances(snapshot).ok()?)));
    let stage = |((_, before), (step, after)): (_, (Option<&Step>, _))| {
        Some(Stage { step: step?.to_string(), before, after })
    };
    measured.tuple_windows().filter_map(stage).collect()
}

/// One for each dependence and each original loop that carries it, and one for its loop-independent part. The order
/// does not depend on the steps.
fn distances(snapshot: &Snapshot) -> isl::Result<Vec<Distance>> {
    let (analysis, placed) = (snapshot.analysis(), snapshot.schedule.placed_leaves());
    let is_declared = |dep: &&Dependence| !snapshot.nest().arrays[dep.array()].synthetic;
    let mut found = Vec::new();
    for dependence in analysis.dependences.iter().filter(is_declared) {
        let ends = [dependence.source.statement, dependence.sink.statement];
        let [sources, sinks] =
            ends.map(|id| placed.iter().filter(|(_, leaf)| leaf.statement == id).collect_vec());
        let [from, to] = ends.map(|id| &analysis.statements[id]);
        let sink_counters = to.counters().into_iter().map(primed).collect_vec();
        let (early, late) = common_times(from, to);
        let carried = (0..early.len()).map(|level| Condition::precedes_at(&early, &late, level));
        for (level, part) in carried.chain([Condition::same(&early, &late)]).enumerate() {
            snapshot.solver.renew();
            let part = dependence.condition.clone() & part;
            let pairs = snapshot.solver.relation(&from.counters(), &sink_counters, &part)?;
            if pairs.is_empty()? {
                continue;
            }
            for (source, sink) in sources.iter().cartesian_product(&sinks) {
                let distance = measure(snapshot, dependence, &pairs, [source, sink])?;
                found.extend(distance.map(|distance| (level, distance)));
            }
        }
    }
    Ok(found.into_iter().sorted_by_key(|(level, _)| *level).map(|(_, distance)| distance).dedup().collect())
}

/// None if the ends share no loop, or these pieces of their statements never meet.
fn measure(
    snapshot: &Snapshot,
    dependence: &Dependence,
    pairs: &isl::Map,
    [(path, source), (other, sink)]: [&(Vec<LoopId>, &Leaf); 2],
) -> isl::Result<Option<Distance>> {
    let statements = &snapshot.analysis().statements;
    let depth = path.iter().zip(other).take_while(|(a, b)| a == b).count();
    let distances =
        Distances::new(snapshot.solver, pairs, [source, sink].map(|leaf| leaf.timing(statements, depth)))?;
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
        variable: snapshot.nest().arrays[dependence.array()].name.clone(),
        source: source.name.clone(),
        sink: sink.name.clone(),
        loops: path[..depth].iter().map(|&id| snapshot.schedule.headers[id].name.clone()).collect(),
        distance: bounds.iter().map(|&(least, greatest)| least.filter(|_| least == greatest)).collect(),
        direction: bounds.iter().map(direction).collect(),
    }))
}

/// The step between successive values of a schedule's loop.
fn stride(row: &Affine, statement: &Statement) -> i64 {
    let along = |each: &Loop| row.slope(each.counter).map_or(1, |slope| (slope * each.step).abs());
    statement.loops.iter().map(along).fold(0, gcd).max(1)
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

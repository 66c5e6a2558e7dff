//! Orders the parts of a loop's body by their dependences: after a shift, and to find what can be distributed.

use ir::{Affine, Condition};
use isl;
use itertools::Itertools;
use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;

use super::distribute::names;
use super::{LoopId, Schedule, Tree, leaves};
use crate::dependence::Analysis;
use crate::polyhedra::Solver;

/// Within `id`, a part that another depends on in the same iteration goes before it. Nothing else moves.
pub fn reorder(schedule: &mut Schedule, id: LoopId, analysis: &Analysis, solver: &Solver) -> isl::Result<()> {
    let body = schedule.inside(id).to_vec();
    let links = links(&body, schedule.depth(id) + 1, analysis, solver)?;
    // A cycle is for the checker to report.
    if let Some(order) = forward_order(body.len(), &links) {
        *schedule.inside_mut(id) = order.into_iter().map(|part| body[part].clone()).collect();
    }
    body.iter().filter_map(Tree::as_loop).try_for_each(|inner| reorder(schedule, inner, analysis, solver))
}

/// An order of so many parts in which all links lead forward, and the earlier part goes first where they allow.
pub fn forward_order(parts: usize, links: &[(usize, usize)]) -> Option<Vec<usize>> {
    let mut order = Vec::new();
    while order.len() < parts {
        order.push((0..parts).find(|part| {
            !order.contains(part) && links.iter().all(|(from, to)| to != part || order.contains(from))
        })?);
    }
    Some(order)
}

/// The finest groups of statements that a loop can be distributed over, in an order that keeps their dependences.
pub fn components(
    schedule: &Schedule,
    id: LoopId,
    analysis: &Analysis,
    solver: &Solver,
) -> isl::Result<Vec<Vec<String>>> {
    let body = schedule.inside(id);
    // Components come out sinks first, so the links are turned round.
    let mut graph = DiGraphMap::<usize, ()>::new();
    (0..body.len()).for_each(|part| _ = graph.add_node(part));
    graph.extend(
        links(body, schedule.depth(id), analysis, solver)?.into_iter().map(|(from, to)| (to, from, ())),
    );
    let group =
        |parts: Vec<usize>| parts.into_iter().sorted().flat_map(|part| names(&body[part..=part])).collect();
    Ok(tarjan_scc(&graph).into_iter().map(group).collect())
}

/// Which part of a body depends on which, within one iteration of the `depth` outermost loops.
fn links(
    body: &[Tree],
    depth: usize,
    analysis: &Analysis,
    solver: &Solver,
) -> isl::Result<Vec<(usize, usize)>> {
    let together = |distance: &[Affine]| Condition::same(distance, &vec![0.into(); depth]);
    let placed =
        body.chunks(1).enumerate().flat_map(|(part, it)| leaves(it).into_iter().map(move |it| (part, it)));
    let (placed, mut links) = (placed.collect_vec(), Vec::new());
    for (&(from, source), &(to, sink)) in placed.iter().cartesian_product(&placed).filter(|(a, b)| a.0 != b.0)
    {
        let ends = [source, sink].map(|leaf| leaf.timing(&analysis.statements, depth));
        let distances = analysis.distances((source.statement, sink.statement), ends, solver)?;
        if distances.map_or(Ok(false), |distances| distances.admit(together))? {
            links.push((from, to));
        }
    }
    Ok(links)
}

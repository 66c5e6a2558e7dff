//! Statement reordering: sorts a loop's body by its dependences, after a shift and to find what can be distributed.
//!
//! ```text
//! for i { S1; S2 }   becomes   for i { S2; S1 }   if S1 now depends on S2 within one iteration
//! ```

use ir::{Affine, Condition};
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
    let edges = edges(&body, schedule.depth(id) + 1, analysis, solver)?;
    // A cycle is for the checker to report.
    if let Some(order) = forward_order(body.len(), &edges) {
        *schedule.inside_mut(id) = order.into_iter().map(|part| body[part].clone()).collect();
    }
    body.iter().filter_map(Tree::as_loop).try_for_each(|inner| reorder(schedule, inner, analysis, solver))
}

/// A topological order of so many parts, which keeps the earlier part first where the edges allow.
pub fn forward_order(parts: usize, edges: &[(usize, usize)]) -> Option<Vec<usize>> {
    let mut order = Vec::new();
    while order.len() < parts {
        order.push((0..parts).find(|part| {
            !order.contains(part) && edges.iter().all(|(from, to)| to != part || order.contains(from))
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
    // Tarjan's algorithm gives sinks first, so the edges are reversed.
    let mut graph = DiGraphMap::<usize, ()>::new();
    (0..body.len()).for_each(|part| _ = graph.add_node(part));
    graph.extend(
        edges(body, schedule.depth(id), analysis, solver)?.into_iter().map(|(from, to)| (to, from, ())),
    );
    let group =
        |parts: Vec<usize>| parts.into_iter().sorted().flat_map(|part| names(&body[part..=part])).collect();
    Ok(tarjan_scc(&graph).into_iter().map(group).collect())
}

/// Which part of a body depends on which, within one iteration of the `depth` outermost loops.
fn edges(
    body: &[Tree],
    depth: usize,
    analysis: &Analysis,
    solver: &Solver,
) -> isl::Result<Vec<(usize, usize)>> {
    let together = |distance: &[Affine]| Condition::same(distance, &vec![0.into(); depth]);
    let placed = (0..body.len()).flat_map(|part| std::iter::repeat(part).zip(leaves(&body[part..=part])));
    let (placed, mut edges) = (placed.collect_vec(), Vec::new());
    for (&(from, source), &(to, sink)) in placed.iter().cartesian_product(&placed).filter(|(a, b)| a.0 != b.0)
    {
        let ends = [source, sink].map(|leaf| leaf.timing(&analysis.statements, depth));
        let distances = analysis.distances((source.statement, sink.statement), ends, solver)?;
        if distances.map_or(Ok(false), |distances| distances.admit(together))? {
            edges.push((from, to));
        }
    }
    Ok(edges)
}

//! Loop distribution by the components of the dependence graph, so that the parts carry fewer dependences.
//!
//! ```text
//! for i: { a[i] = a[i - 1] + b[i];  c[i] = 2 * b[i] }
//! for i: a[i] = a[i - 1] + b[i];  parallel for i: c[i] = 2 * b[i]
//! ```

use ir::Condition;
use itertools::Itertools;
use opt::dependence::Dependence;
use opt::transform::{Cell, Leaf, LoopId, Step, Storage, storage};
use petgraph::graphmap::DiGraphMap;

use crate::Planner;
use crate::declined::{Declined, Outcome, ensure};

/// The dependences among the leaves of one loop, by their places. An edge is true if the loop carries it.
type Graph = DiGraphMap<usize, bool>;

/// Whether statements that share a private scalar may be parted, which takes memory to expand it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Temporaries {
    Keep,
    Expand,
}

impl Planner<'_> {
    /// Distributes a loop if that frees some of its work from the dependences of the rest.
    pub fn plan_components(&mut self, id: LoopId) -> Outcome {
        let copies = self.distribute(id, &self.useful_groups(id)?)?;
        self.plan_loops(copies);
        Ok(())
    }

    /// The groups of leaves for such a distribution, if there are several.
    pub fn useful_groups(&self, id: LoopId) -> Outcome<Vec<Vec<usize>>> {
        let (leaves, innermost) = (self.leaves(id), self.is_innermost(id));
        ensure(leaves.len() > 1 && (innermost && !self.is_uniform(id) || self.carries(id)?))?;
        let graph = self.graph(id, Temporaries::Keep)?;
        let is_parallel = |group: &[usize]| carries_nothing(&graph, group);
        let alike = |group: &[usize]| group.iter().all(|&at| self.run_alike(&leaves[at], &leaves[group[0]]));
        let groups = components(&graph, |group, next| {
            let both = [group, next].concat();
            match innermost {
                // Several recurrences in one loop hide each other's latency.
                true => alike(&both) && (is_parallel(&both) || !is_parallel(group) && !is_parallel(next)),
                false => is_parallel(&both),
            }
        });
        ensure(groups.len() > 1).map(|()| groups)
    }

    /// Where only light statements keep a loop in order, as a total of inner sums does, saves what they need for later.
    pub fn plan_totals_apart(&mut self, id: LoopId) -> Outcome {
        let (leaves, hot) = (self.leaves(id), self.hot_leaves(id));
        ensure(hot.len() < leaves.len() && !self.is_tiled(id) && self.carries(id)?)?;
        let graph = self.graph(id, Temporaries::Expand)?;
        let groups = components(&graph, |group, next| carries_nothing(&graph, &[group, next].concat()));
        let long_loops =
            |leaf: &Leaf| self.path(id, leaf).into_iter().filter(|&inner| !self.is_short(inner)).count();
        let is_light = |&at: &usize| long_loops(&leaves[at]) < long_loops(&hot[0]);
        ensure(
            groups.len() > 1
                && groups.iter().all(|group| carries_nothing(&graph, group) || group.iter().all(is_light)),
        )?;
        let copies = self.distribute(id, &groups)?;
        self.plan_loops(copies);
        Ok(())
    }

    /// Distributes a loop so that neither these leaves nor those of a recurrence share a copy with the others.
    pub fn set_apart(&mut self, id: LoopId, apart: &[Leaf]) -> Outcome<Vec<LoopId>> {
        let (leaves, graph) = (self.leaves(id), self.graph(id, Temporaries::Expand)?);
        let is_parallel = |group: &[usize]| {
            carries_nothing(&graph, group) && group.iter().all(|&at| !apart.contains(&leaves[at]))
        };
        let groups = components(&graph, |group, next| {
            is_parallel(&[group, next].concat()) || !is_parallel(group) && !is_parallel(next)
        });
        ensure(groups.len() > 1)?;
        self.distribute(id, &groups)
    }

    /// The leaves that would keep the loop in order even if it were distributed.
    pub fn bound_leaves(&self, id: LoopId) -> Outcome<Vec<Leaf>> {
        let (leaves, graph) = (self.leaves(id), self.graph(id, Temporaries::Expand)?);
        let bound =
            components(&graph, |_, _| false).into_iter().filter(|group| !carries_nothing(&graph, group));
        Ok(bound.flatten().map(|at| leaves[at].clone()).collect())
    }

    /// The `chosen` leaves, and all that depend on them.
    pub fn with_dependents(&self, id: LoopId, chosen: impl Fn(&Leaf) -> bool) -> Outcome<Vec<Leaf>> {
        let (leaves, graph) = (self.leaves(id), self.graph(id, Temporaries::Expand)?);
        let follows = |&later: &usize| {
            let mut sources = leaves.iter().positions(&chosen);
            sources.any(|source| petgraph::algo::has_path_connecting(&graph, source, later, None))
        };
        Ok(graph.nodes().filter(follows).map(|at| leaves[at].clone()).collect())
    }

    /// Distributes `id` into a loop for the other leaves, and one for these after it.
    pub fn part_in_two(&mut self, id: LoopId, later: &[Leaf]) -> Outcome<[LoopId; 2]> {
        let leaves = self.leaves(id);
        let (later, earlier) =
            (0..leaves.len()).partition(|&at| later.iter().any(|leaf| leaf.name == leaves[at].name));
        self.distribute(id, &[earlier, later])?.try_into().map_err(|_| Declined::Form)
    }

    /// Distributes `id` so that the leaf has a copy with as few others as can be. Gives that copy, and the others.
    pub fn isolate(&mut self, id: LoopId, leaf: &Leaf) -> Outcome<(LoopId, Vec<LoopId>)> {
        let place = self.leaves(id).iter().position(|own| own.name == leaf.name).ok_or(Declined::Form)?;
        let graph = self.graph(id, Temporaries::Expand)?;
        let groups = components(&graph, |group, next| !group.contains(&place) && !next.contains(&place));
        let own = groups.iter().position(|group| group.contains(&place)).ok_or(Declined::Form)?;
        let mut copies = if groups.len() > 1 { self.distribute(id, &groups)? } else { vec![id] };
        Ok((copies.remove(own), copies))
    }

    /// The ways to part a loop so that more of the loops inside it come to be nested perfectly. Each does something for the
    /// hottest statements: taking only light ones out of a time loop would keep their results for every step.
    pub fn partings(&self, id: LoopId) -> Outcome<Vec<Vec<Vec<usize>>>> {
        let (leaves, hot) = (self.leaves(id), self.hot_leaves(id));
        let innermost = |&at: &usize| self.path(id, &leaves[at]).pop();
        let is_alone = |group: &[usize]| group.iter().map(innermost).all_equal();
        let mut partings = Vec::new();
        for (temporaries, joins) in
            [(Temporaries::Keep, true), (Temporaries::Expand, true), (Temporaries::Keep, false)]
        {
            let graph = self.graph(id, temporaries)?;
            let groups = components(&graph, |group, next| {
                let both = [group, next].concat();
                joins && both.iter().map(innermost).all_equal() && carries_nothing(&graph, &both)
            });
            let hot_groups = groups.iter().filter(|group| group.iter().any(|&at| hot.contains(&leaves[at])));
            let gains = hot_groups.clone().count() > 1
                || hot_groups.into_iter().any(|group| carries_nothing(&graph, group) || is_alone(group));
            partings.extend(gains.then_some(groups));
        }
        Ok(partings.into_iter().filter(|groups| groups.len() > 1).unique().collect())
    }

    pub fn distribute(&mut self, id: LoopId, groups: &[Vec<usize>]) -> Outcome<Vec<LoopId>> {
        let leaves = self.leaves(id);
        let names = groups
            .iter()
            .map(|group| group.iter().sorted().map(|&at| leaves[at].name.clone()).collect())
            .collect();
        self.replace(id, |name| Step::Distribute(name, names))
    }

    fn graph(&self, id: LoopId, temporaries: Temporaries) -> Outcome<Graph> {
        let (leaves, mut graph) = (self.leaves(id), Graph::new());
        (0..leaves.len()).for_each(|place| _ = graph.add_node(place));
        let privates = |place: usize| {
            let arrays = self.statement(&leaves[place]).assign.accesses().map(|access| access.array);
            let is_compact = |storage: Storage| storage.cells.iter().all(|cell| *cell == Cell::Fixed);
            arrays
                .filter(|&array| {
                    storage(&self.schedule, self.nest, &self.analysis.statements, array)
                        .is_some_and(is_compact)
                })
                .collect_vec()
        };
        let privates = (0..leaves.len()).map(privates).collect_vec();
        for [a, b] in (0..leaves.len()).array_combinations().filter(|_| temporaries == Temporaries::Keep) {
            if privates[a].iter().any(|array| privates[b].contains(array)) {
                graph.extend([(a, b, false), (b, a, false)]);
            }
        }
        // Lanes and threads can share a minimum only while its test stays with its updates.
        let is_outcome = |dependence: &&Dependence| {
            self.analysis.reducibles.iter().any(|own| own.passes_outcome(dependence))
        };
        for dependence in self.analysis.dependences.iter().filter(is_outcome) {
            let [tests, updates] = [&dependence.source, &dependence.sink]
                .map(|end| leaves.iter().positions(|leaf| leaf.statement == end.statement).collect_vec());
            graph.extend(
                updates.into_iter().cartesian_product(tests).map(|(update, test)| (update, test, false)),
            );
        }
        for edge in self.edges(id, 1)? {
            let carried = edge.is_carried()?;
            if carried || edge.admits(|_| Condition::TRUE)? {
                graph.add_edge(edge.source, edge.sink, carried);
            }
        }
        Ok(graph)
    }
}

fn carries_nothing(graph: &Graph, group: &[usize]) -> bool {
    !graph.all_edges().any(|(a, b, &carried)| carried && group.contains(&a) && group.contains(&b))
}

/// The strongly connected components in an order that keeps the dependences, merged where `joins` allows.
fn components(graph: &Graph, joins: impl Fn(&[usize], &[usize]) -> bool) -> Vec<Vec<usize>> {
    let mut pending = petgraph::algo::tarjan_scc(graph);
    pending.sort_by_key(|component| component.iter().min().copied());
    let mut groups = Vec::<Vec<usize>>::new();
    while !pending.is_empty() {
        let feeds = |a: &[usize], b: &[usize]| {
            a.iter().cartesian_product(b).any(|(&a, &b)| graph.contains_edge(a, b))
        };
        let ready = pending
            .iter()
            .positions(|next| pending.iter().all(|other| other == next || !feeds(other, next)))
            .collect_vec();
        match groups
            .last_mut()
            .and_then(|group| Some((*ready.iter().find(|&&at| joins(group, &pending[at]))?, group)))
        {
            Some((at, group)) => group.extend(pending.remove(at)),
            None => groups.push(pending.remove(ready[0])),
        }
    }
    groups
}

//! What the planner asks about a loop of the schedule as it stands.

use std::rc::Rc;

use ir::{Access, Affine, Assign, Atom, Condition, Loop, Statement};
use itertools::Itertools;
use machine::blocking::MAX_SKEW;
use machine::costs::SHORT_LOOP;
use opt::polyhedra::{Distances, axes};
use opt::transform::{Leaf, LoopId, LoopName, Tree, carries, leaves};

use crate::Planner;
use crate::declined::{Declined, Outcome, require};
use crate::stride::{Direction, Stride, memory_accesses};

/// The dependences from one leaf to another within one iteration of all loops around a given one, if any.
pub struct Edge {
    /// Places among the leaves of that loop.
    pub source: usize,
    pub sink: usize,
    distances: Rc<Distances>,
    depth: usize,
}

impl Edge {
    /// Whether some have distances, from that loop inward, that pass the test.
    pub fn admits(&self, test: impl Fn(&[Affine]) -> Condition) -> Outcome<bool> {
        Ok(self.distances.admit(|distances| self.together(distances) & test(&distances[self.depth..]))?)
    }

    pub fn is_carried(&self) -> Outcome<bool> {
        self.admits(|distances| Condition::less(0, &distances[0]))
    }

    /// The distance along that loop, if all have the same.
    pub fn distance(&self) -> Option<i64> {
        let (least, greatest) = self
            .distances
            .range(|distances| self.together(distances), |distances| distances[self.depth].clone())
            .ok()?;
        least.filter(|_| least == greatest)
    }

    fn together(&self, distances: &[Affine]) -> Condition {
        Condition::same(distances, &vec![0.into(); self.depth])
    }
}

impl<'a> Planner<'a> {
    pub fn leaves(&self, id: LoopId) -> Vec<Leaf> {
        leaves(self.schedule.inside(id)).into_iter().cloned().collect()
    }

    pub fn statement(&self, leaf: &Leaf) -> &'a Statement {
        &self.analysis.statements[leaf.statement]
    }

    pub fn assign(&self, leaf: &Leaf) -> &'a Assign {
        &self.statement(leaf).assign
    }

    pub fn name(&self, id: LoopId) -> LoopName {
        self.schedule.name_of(id)
    }

    pub fn children(&self, parent: Option<LoopId>) -> Vec<LoopId> {
        self.schedule.inside(parent).iter().filter_map(Tree::as_loop).collect()
    }

    pub fn has_threads_for(&self, id: LoopId) -> bool {
        self.goal.threads
            && !self.schedule.marks(&self.schedule.around(id)).iter().any(|marks| marks.parallel)
    }

    pub fn direction(&self, leaf: &Leaf, along: LoopId) -> Direction {
        Direction::new(self.statement(leaf), leaf, self.schedule.depth(along))
    }

    pub fn stride(&self, leaf: &Leaf, access: &Access, along: LoopId) -> Stride {
        self.direction(leaf, along).stride(self.nest, access)
    }

    /// Whether the leaf writes the same element in each iteration of the loop.
    pub fn accumulates(&self, leaf: &Leaf, along: LoopId) -> bool {
        self.stride(leaf, &self.assign(leaf).target, along) == Stride::Still
    }

    pub fn memory_accesses(&self, leaf: &Leaf) -> Vec<&'a Access> {
        memory_accesses(self.nest, self.assign(leaf))
    }

    /// Those of the leaf's [accesses](Self::memory_accesses).
    pub fn strides(&self, leaf: &Leaf, along: LoopId) -> Vec<Stride> {
        let direction = self.direction(leaf, along);
        self.memory_accesses(leaf).into_iter().map(|access| direction.stride(self.nest, access)).collect()
    }

    pub fn are_contiguous(&self, leaves: &[Leaf], along: LoopId) -> bool {
        leaves.iter().flat_map(|leaf| self.strides(leaf, along)).all(Stride::is_contiguous)
    }

    pub fn operations(&self, leaves: &[Leaf]) -> i64 {
        leaves.iter().map(|leaf| self.assign(leaf).operations()).sum()
    }

    /// The loops from `id` down to the leaf.
    pub fn path(&self, id: LoopId, leaf: &Leaf) -> Vec<LoopId> {
        let path = self
            .schedule
            .placed_leaves()
            .into_iter()
            .find(|(_, own)| own.name == leaf.name)
            .map(|(path, _)| path);
        path.unwrap_or_default().into_iter().skip_while(|&outer| outer != id).collect()
    }

    /// The last loop of that path.
    pub fn innermost_around(&self, id: LoopId, leaf: &Leaf) -> LoopId {
        self.path(id, leaf).pop().unwrap_or(id)
    }

    /// The leaves that run most often: those inside the most loops that are not short.
    pub fn hot_leaves(&self, id: LoopId) -> Vec<Leaf> {
        let is_long =
            |source: &&Loop| !source.runs_once && source.most_trips().is_none_or(|trips| trips > SHORT_LOOP);
        let rank = |leaf: &Leaf| {
            (self.statement(leaf).loops.iter().filter(is_long).count(), self.statement(leaf).loops.len())
        };
        self.leaves(id).into_iter().max_set_by_key(rank)
    }

    /// Of the hot leaves that write memory, or else of all, the first with the most operations.
    pub fn hottest(&self, id: LoopId) -> Leaf {
        let hottest = self.hot_leaves(id).into_iter().min_by_key(|leaf| {
            let assign = self.assign(leaf);
            (!self.nest.arrays[assign.target.array].is_memory(), -assign.operations())
        });
        hottest.expect("a loop has a leaf")
    }

    pub fn is_innermost(&self, id: LoopId) -> bool {
        self.children(Some(id)).is_empty()
    }

    /// Whether data give its bounds. Such a loop must run as it was written.
    pub fn has_data_bounds(&self, id: LoopId) -> bool {
        let depth = self.schedule.depth(id);
        self.leaves(id).iter().any(|leaf| {
            self.statement(leaf).loops.get(depth).is_some_and(|source| source.data_bounds.is_some())
        })
    }

    /// The loops from `id` inward, if they are nested perfectly all the way.
    pub fn perfect_band(&self, id: LoopId) -> Option<Vec<LoopId>> {
        Some(self.schedule.band(id)).filter(|band| band.last().is_some_and(|&last| self.is_innermost(last)))
    }

    pub fn is_tiled(&self, id: LoopId) -> bool {
        self.leaves(id).iter().any(|leaf| !leaf.rows.iter().all(Affine::is_linear))
    }

    /// Whether a loop around the leaf's loop `id` cuts it into blocks.
    pub fn is_in_block(&self, leaf: &Leaf, id: LoopId) -> bool {
        let points = &leaf.rows[self.schedule.depth(id)];
        leaf.rows.iter().any(|row| matches!(row.as_atom(), Some(Atom::Floor(own, _)) if **own == *points))
    }

    /// The most iterations that it can have, if that is a constant and the loop is one that the user wrote.
    pub fn trips(&self, id: LoopId) -> Option<i64> {
        let depth = self.schedule.depth(id);
        let of_leaf = |leaf: &Leaf| {
            let (row, loops) = (&leaf.rows[depth], &self.statement(leaf).loops);
            let is_steadied = |source: &&Loop| {
                row.terms().count() == 2
                    && row.terms().map(|(_, factor)| factor).sum::<i64>() == 0
                    && row.slope(source.counter) == Some(1)
            };
            let source = loops.iter().find(|source| row.is_linear() && row.vars() == [source.counter].into());
            source.or(loops.get(depth).filter(is_steadied))?.most_trips()
        };
        self.leaves(id).iter().try_fold(0, |most, leaf| Some(of_leaf(leaf)?.max(most)))
    }

    pub fn is_short(&self, id: LoopId) -> bool {
        self.trips(id).is_some_and(|trips| trips <= SHORT_LOOP)
    }

    /// The lanes of a vector for all that is inside the loop.
    pub fn lanes(&self, id: LoopId) -> Option<usize> {
        self.goal.cpu.lanes(self.leaves(id).iter().flat_map(|leaf| self.assign(leaf).types()))
    }

    /// Whether two leaves run in the same iterations of the loops around them.
    pub fn run_alike(&self, first: &Leaf, second: &Leaf) -> bool {
        let anonymous = |leaf: &Leaf| {
            let counters = self.statement(leaf).counters();
            let names = axes(counters.len());
            let rename = |var| counters.iter().position(|&own| own == var).map(|place| names[place].into());
            let rows = leaf.rows.iter().map(|row| row.substitute(&rename)).collect_vec();
            (rows, leaf.domain(&self.analysis.statements).substitute(&rename))
        };
        anonymous(first) == anonymous(second)
    }

    /// The dependences inside `id`, measured along the first `levels` loops of its band.
    pub fn edges(&self, id: LoopId, levels: usize) -> Outcome<Vec<Edge>> {
        let (depth, leaves) = (self.schedule.depth(id), self.leaves(id));
        let mut edges = Vec::new();
        for ((source, from), (sink, to)) in
            leaves.iter().enumerate().cartesian_product(leaves.iter().enumerate())
        {
            let ends = [from, to].map(|leaf| leaf.timing(&self.analysis.statements, depth + levels));
            let distances = self.analysis.distances((from.statement, to.statement), ends, self.solver)?;
            edges.extend(distances.map(|distances| Edge { source, sink, distances, depth }));
        }
        Ok(edges)
    }

    /// Whether some dependence inside `id` has distances along the first `levels` loops of its band that pass the test.
    pub fn has_distance(
        &self,
        id: LoopId,
        levels: usize,
        test: impl Fn(&[Affine]) -> Condition,
    ) -> Outcome<bool> {
        for edge in self.edges(id, levels)? {
            if edge.admits(&test)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn carries(&self, id: LoopId) -> Outcome<bool> {
        Ok(carries(&self.schedule, id, self.analysis, self.solver)?)
    }

    pub fn require_parallel(&self, id: LoopId) -> Outcome {
        require(!self.carries(id)?, Declined::Dependence)
    }

    /// The least skew of the next loop by `rows` after which the points of a column are independent.
    pub fn parallelizing_skew(&self, rows: LoopId) -> Option<i64> {
        let collides = |factor: i64| {
            self.has_distance(rows, 2, |distance| {
                Condition::less(0, &distance[0])
                    & Condition::at_most(distance[0].clone() * factor + &distance[1], 0)
            })
        };
        (0..=MAX_SKEW).find(|&factor| collides(factor).is_ok_and(|collides| !collides))
    }

    /// Whether no dependence inside `band` crosses iterations of its loop at `level`.
    pub fn is_parallel(&self, band: &[LoopId], level: usize) -> Outcome<bool> {
        Ok(!self.has_distance(band[0], level + 1, |distance| !Condition::equal(&distance[level], 0))?)
    }

    /// Whether the loops of `band` may be tiled and put in any order.
    pub fn is_permutable(&self, band: &[LoopId]) -> Outcome<bool> {
        Ok(!self.has_distance(band[0], band.len(), |distances| {
            Condition::any(distances.iter().map(|distance| Condition::less(distance, 0)))
        })?)
    }
}

//! The legality checker. It sees a finished schedule and the dependences, and nothing of how the
//! schedule was made. No schedule is emitted unless it passes.

mod relaxed;
mod violation;

use std::collections::BTreeMap;
use std::ptr;

use ir::{Access, Affine, Condition, Nest, StatementId};
use isl::Map;
use itertools::Itertools;

use super::marks::conflict;
use super::{Leaf, LoopId, PackSite, Schedule, leaves};
use crate::dependence::{Analysis, Dependence, Kind, Reducible, runs_before};
use crate::polyhedra::{Distances, Solver, Timing};
pub use relaxed::shared_reductions;
pub use violation::{BrokenDependence, Counterexample};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    #[error("{0} would not run each of its iterations exactly once")]
    Coverage(String),
    #[error("{0}")]
    Dependence(Box<BrokenDependence>),
    #[error("the loops around {0} are marked in a way that cannot be combined: {1}")]
    Marks(String, &'static str),
    #[error(transparent)]
    Solver(#[from] isl::Error),
}

type Result<T = ()> = std::result::Result<T, Violation>;

/// Checks the order of all statements, or `only` of some among themselves.
pub fn check(
    schedule: &Schedule,
    only: Option<&[StatementId]>,
    nest: &Nest,
    analysis: &Analysis,
    solver: &Solver,
) -> Result {
    Checker { schedule, nest, analysis, solver, mode: Mode::Verdict }.check(only)
}

/// Whether some dependence leads from one iteration of the loop to another.
pub fn carries(schedule: &Schedule, id: LoopId, analysis: &Analysis, solver: &Solver) -> isl::Result<bool> {
    let (inside, depth) = (leaves(schedule.inside(id)), schedule.depth(id));
    let crosses = |distance: &[Affine]| {
        Condition::same(distance, &vec![0.into(); depth]) & Condition::less(0, &distance[depth])
    };
    for (source, sink) in inside.iter().cartesian_product(&inside) {
        let ends = [source, sink].map(|leaf| leaf.timing(&analysis.statements, depth + 1));
        let distances = analysis.distances((source.statement, sink.statement), ends, solver)?;
        if distances.map_or(Ok(false), |distances| distances.admit(crosses))? {
            return Ok(true);
        }
    }
    Ok(false)
}

pub struct Checker<'a> {
    pub schedule: &'a Schedule,
    pub nest: &'a Nest,
    pub analysis: &'a Analysis,
    pub solver: &'a Solver,
    pub mode: Mode<'a>,
}

/// What a violation must come with.
pub enum Mode<'a> {
    Verdict,
    /// Slower, since it finds a witness for each violation, and reports none without one.
    Witness,
    /// It must be about this dependence.
    Only(&'a Dependence),
}

struct Pair<'a> {
    source: &'a Leaf,
    sink: &'a Leaf,
    sink_path: &'a [LoopId],
    /// The loops around both.
    loops: &'a [LoopId],
    /// Whether the sink does not stand before the source in the tree.
    in_order: bool,
    partial: &'a Partial<'a>,
}

/// For each loop, the reductions of which its lanes or threads each keep a part.
type Partial<'a> = BTreeMap<LoopId, Vec<&'a Reducible>>;

/// A condition on the distances in the loops around both ends.
type Test<'a> = &'a dyn Fn(&[Affine]) -> Condition;
type Filter<'a> = &'a dyn Fn(&Dependence) -> bool;

impl Pair<'_> {
    /// Whether the loop at `level` keeps the dependence by folding partial results.
    fn is_relaxed(&self, level: usize, dependence: &Dependence) -> bool {
        self.partial[&self.loops[level]].iter().any(|reducible| reducible.covers(dependence))
    }
}

impl Checker<'_> {
    pub fn check(&self, only: Option<&[StatementId]>) -> Result {
        let mut placed = self.schedule.placed_leaves();
        match only {
            Some(statements) => placed.retain(|(_, leaf)| statements.contains(&leaf.statement)),
            None => self.coverage(&placed.iter().map(|(_, leaf)| *leaf).collect_vec())?,
        }
        let loops = placed.iter().flat_map(|(path, _)| path).unique();
        let partial: Partial =
            loops.map(|&id| self.partial_reductions(id).map(|reductions| (id, reductions))).try_collect()?;
        for (first, (source_path, source)) in placed.iter().enumerate() {
            self.leaf(source_path, source)?;
            for (second, (sink_path, sink)) in placed.iter().enumerate() {
                let common = source_path.iter().zip(sink_path).take_while(|(a, b)| a == b).count();
                let (loops, in_order) = (&source_path[..common], first <= second);
                self.pair(&Pair { source, sink, sink_path, loops, in_order, partial: &partial })?;
            }
        }
        Ok(())
    }

    /// The pieces of each statement are disjoint, and together they are the whole.
    fn coverage(&self, leaves: &[&Leaf]) -> Result {
        for (id, statement) in self.analysis.statements.iter() {
            let pieces = leaves.iter().filter(|leaf| leaf.statement == id);
            let filters = pieces.map(|leaf| leaf.filter.clone()).collect_vec();
            let twice = filters.iter().array_combinations().map(|[a, b]| a.clone() & b.clone());
            for fault in
                twice.chain([!Condition::any(filters.clone())]).filter(|fault| *fault != Condition::FALSE)
            {
                if self.solver.is_satisfiable(&(statement.domain.clone() & fault))? {
                    return Err(Violation::Coverage(format!("S{}", id.index() + 1)));
                }
            }
        }
        Ok(())
    }

    /// The schedule of one leaf is injective, and the marks of its loops are compatible.
    fn leaf(&self, path: &[LoopId], leaf: &Leaf) -> Result {
        if path.len() != leaf.rows.len() || !self.time(leaf)?.is_injective()? {
            return Err(Violation::Coverage(leaf.name.clone()));
        }
        conflict(self.schedule, path, leaf, self.nest)
            .map_or(Ok(()), |why| Err(Violation::Marks(leaf.name.clone(), why)))
    }

    /// `{ iteration -> time }`, without the loops over tiles, which the others determine.
    fn time(&self, leaf: &Leaf) -> isl::Result<Map> {
        let statement = &self.analysis.statements[leaf.statement];
        let rows = leaf.rows.iter().filter(|row| row.is_linear()).cloned().collect_vec();
        self.solver.function(&statement.counters(), &rows, &statement.domain)
    }

    fn ends(&self, pair: &Pair) -> [Timing; 2] {
        [pair.source, pair.sink].map(|leaf| leaf.timing(&self.analysis.statements, pair.loops.len()))
    }

    fn pair(&self, pair: &Pair) -> Result {
        let statements = (pair.source.statement, pair.sink.statement);
        let Some(distances) = self.analysis.distances(statements, self.ends(pair), self.solver)? else {
            return Ok(());
        };
        let zero = vec![Affine::default(); pair.loops.len()];
        let backward = |distance: &[Affine]| runs_before(distance, &zero, !pair.in_order);
        let binds = |dependence: &Dependence| self.analysis.orders(dependence);
        if distances.admit(backward)? {
            self.reject(pair, None, &backward, &binds)?;
        }
        let header = |level: usize| &self.schedule.headers[pair.loops[level]];
        for level in 0..pair.loops.len() {
            let marks = &header(level).marks;
            let carried = |distance: &[Affine]| Condition::precedes_at(&zero, distance, level);
            // Unroll-and-jam runs the inner loops first. A vectorized loop among those no longer orders anything.
            let reversed_by_jam = |distance: &[Affine]| {
                let scalar =
                    (level + 1..distance.len()).filter(|&inner| header(inner).marks.vectors.is_none());
                let scalar = scalar.map(|inner| distance[inner].clone()).collect_vec();
                carried(distance) & Condition::any([backward(&distance[level + 1..]), backward(&scalar)])
            };
            // Lanes keep a dependence that is also carried forward by an inner loop, unless that is jammed.
            let inside_is_plain =
                (level + 1..pair.loops.len()).all(|inner| header(inner).marks.jam.is_none());
            let in_one_vector = |distance: &[Affine]| {
                carried(distance)
                    & !(Condition::precedes(&zero[level + 1..], &distance[level + 1..])
                        & inside_is_plain.into())
            };
            // A pipeline keeps every dependence whose distance in the next loop is not negative.
            let is_pipeline = level + 1 < pair.loops.len() && header(level + 1).marks.pipelined;
            let races = |distance: &[Affine]| {
                carried(distance)
                    & if is_pipeline { Condition::less(&distance[level + 1], 0) } else { Condition::TRUE }
            };
            let carrier = |how| Some((header(level).name.clone(), how));
            if marks.stretch.is_some() && distances.admit(carried)? {
                self.reject(pair, carrier("shared"), &carried, &binds)?;
            }
            let binds_threads =
                |dependence: &Dependence| binds(dependence) && !pair.is_relaxed(level, dependence);
            if marks.parallel && distances.admit(races)? && self.admits(pair, &races, &binds_threads)? {
                self.reject(pair, carrier("parallel"), &races, &binds_threads)?;
            }
            let binds_lanes = |dependence: &Dependence| !self.lanes_keep(pair, level, dependence);
            if marks.vectors.is_some()
                && distances.admit(in_one_vector)?
                && self.admits(pair, &in_one_vector, &binds_lanes)?
            {
                self.reject(pair, carrier("vectorized"), &in_one_vector, &binds_lanes)?;
            }
            if marks.jam.is_some() && distances.admit(reversed_by_jam)? {
                self.reject(pair, carrier("jammed"), &reversed_by_jam, &binds)?;
            }
            // An iteration must not pack a value that it has yet to write.
            let within = |distance: &[Affine]| Condition::same(&distance[..=level], &zero);
            let packed = self.packed_reads(pair, level);
            let feeds = |dependence: &Dependence| {
                dependence.kind == Kind::Flow && packed.contains(&dependence.sink.reference.access)
            };
            if self.admits(pair, &within, &feeds)? {
                self.reject(pair, carrier("packed"), &within, &feeds)?;
            }
        }
        Ok(())
    }

    /// The numbers of the pair's dependences that `matter`.
    fn suspects(&self, pair: &Pair, matters: Filter) -> impl Iterator<Item = usize> {
        let ends = (pair.source.statement, pair.sink.statement);
        self.analysis.dependences.iter().positions(move |own| own.statements() == ends && matters(own))
    }

    /// Whether one of the dependences of the pair that `matter` may have distances that pass the test.
    fn admits(&self, pair: &Pair, test: Test, matters: Filter) -> isl::Result<bool> {
        for dependence in self.suspects(pair, matters).map(|nth| &self.analysis.dependences[nth]) {
            if Distances::new(self.solver, &dependence.pairs, self.ends(pair))?.admit(test)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Reports that a dependence which matters may have distances that pass the test, unless the mode disproves that.
    fn reject(
        &self,
        pair: &Pair,
        carrier: Option<(String, &'static str)>,
        test: Test,
        matters: Filter,
    ) -> Result {
        let counterexample = match self.mode {
            Mode::Witness => match self.counterexample(pair, test, matters)? {
                None => return Ok(()),
                found => found,
            },
            Mode::Only(own)
                if !self.admits(pair, test, &|other| ptr::eq(other, own) && matters(other))? =>
            {
                return Ok(());
            }
            Mode::Only(_) | Mode::Verdict => None,
        };
        let (source, sink) = (pair.source.name.clone(), pair.sink.name.clone());
        Err(Violation::Dependence(Box::new(BrokenDependence { source, sink, carrier, counterexample })))
    }

    /// The reads of the sink that the loop at `level` makes in advance.
    fn packed_reads(&self, pair: &Pair, level: usize) -> Vec<Access> {
        let reader = &self.analysis.statements[pair.sink.statement];
        let arrays = &self.schedule.headers[pair.loops[level]].marks.packed;
        let marks = self.schedule.marks(pair.sink_path);
        let site = PackSite { leaf: pair.sink, statement: reader, marks, depth: level, nest: self.nest };
        let operands = arrays.iter().flat_map(|&array| site.operands(array)).collect_vec();
        operands.iter().flat_map(|operand| operand.value.loads()).cloned().collect()
    }
}

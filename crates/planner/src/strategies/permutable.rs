//! Turns an imperfect nest into one band of loops that may be tiled: no dependence runs backward along any.
//!
//! The direct way keeps the user's loops, and adds the least skews and shifts. isl's scheduler takes the rest.

use ir::{Affine, Condition};
use itertools::Itertools;
use machine::blocking::MAX_SKEW;
use opt::dependence::End;
use opt::polyhedra::{Distances, Timing, axes, values};
use opt::transform::{Leaf, LoopId, Step, Sum};

use crate::Planner;
use crate::declined::{Declined, Outcome, ensure};

/// isl's scheduler is slow on more statements. On more loops, or more divisions in a dependence, the budget does not
/// hold it back, since each operation is slow.
const MAX_SCHEDULED: usize = 8;
const MAX_SCHEDULED_LOOPS: usize = 4;
/// With the loops around those, whose counters are its parameters.
const MAX_SCHEDULED_DEPTH: usize = 5;
const MAX_SCHEDULED_DIVISIONS: usize = 2;

/// For each leaf, the value of each new loop.
type Rows = Vec<Vec<Affine>>;

impl Planner<'_> {
    pub fn make_permutable(&mut self, id: LoopId) -> Outcome<Vec<LoopId>> {
        if let Some(band) = self.perfect_band(id)
            && self.is_permutable(&band)?
        {
            return Ok(band);
        }
        let (leaves, hottest, depth) = (self.leaves(id), self.hottest(id), self.schedule.depth(id));
        let directly = |late| {
            move |this: &mut Self| {
                let places = this.places(id, late);
                let rows = this.skewed(id, places.ok_or(Declined::Form)?)?;
                this.reschedule(id, &rows)
            }
        };
        let shallower = leaves.iter().any(|leaf| leaf.rows.len() != hottest.rows.len());
        self.attempt(id, directly(true))
            .or_else(|_| ensure(shallower).and_then(|()| self.attempt(id, directly(false))))
            .or_else(|_| self.attempt(id, |this| this.reschedule(id, &this.scheduled_rows(&leaves, depth)?)))
    }

    /// Where the leaves belong. A temporary with no place of its own goes with the first statement that reads it.
    fn places(&self, id: LoopId, late: bool) -> Option<Rows> {
        let (leaves, hottest, depth) = (self.leaves(id), self.hottest(id), self.schedule.depth(id));
        let mut places = vec![None; leaves.len()];
        for (at, leaf) in leaves.iter().enumerate().rev() {
            let target = &self.assign(leaf).target;
            let reads = |later: &Leaf| later.rows == leaf.rows && self.assign(later).loads().contains(target);
            let is_temporary =
                leaf.rows.len() < hottest.rows.len() && !self.nest.arrays[target.array].is_memory();
            let reader = (at + 1..leaves.len()).find(|&later| is_temporary && reads(&leaves[later]));
            places[at] = reader.map_or_else(
                || self.place(leaf, &hottest, depth, late).or_else(|| self.beside(leaf, &hottest, depth)),
                |reader| places[reader].clone(),
            );
        }
        places.into_iter().collect()
    }

    /// Just before or after the one inner loop that a leaf stands beside.
    fn beside(&self, leaf: &Leaf, hottest: &Leaf, depth: usize) -> Option<Vec<Affine>> {
        let (inner, outer) = self.statement(hottest).loops.split_last()?;
        let is_beside =
            self.statement(leaf).counters() == outer.iter().map(|source| source.counter).collect_vec();
        let end = if leaf.statement < hottest.statement {
            inner.bounds().0.clone() - inner.step
        } else {
            inner.limit()? + inner.step
        };
        is_beside.then(|| [&leaf.rows[depth..], &[end * inner.step.signum()]].concat())
    }

    /// Where a leaf belongs along the loops of the hottest one: at the element that it writes, and along
    /// a loop that this leaves open, `late` or early among its own values.
    fn place(&self, leaf: &Leaf, hottest: &Leaf, depth: usize, late: bool) -> Option<Vec<Affine>> {
        if leaf.rows.len() == hottest.rows.len() {
            return Some(leaf.rows[depth..].to_vec());
        }
        let [model, written] = [hottest, leaf].map(|leaf| self.assign(leaf).target.indices());
        let (model, written) = model.zip(written).filter(|(model, written)| model.len() == written.len())?;
        let by_element = |row: &Affine| {
            let mut signs = model.iter().zip(&written).cartesian_product([1, -1]);
            signs.find_map(|((model, own), sign)| {
                Some(own.clone() * sign + (row.clone() - model.clone() * sign).as_constant()?)
            })
        };
        let fixed = hottest.rows[depth..].iter().map(by_element).collect_vec();
        let own = &leaf.rows[depth..];
        let mut spare =
            own.iter().filter(|row| !fixed.iter().flatten().any(|taken| taken.vars() == row.vars()));
        let filler = if late { own.last() } else { own.first() };
        fixed.iter().map(|place| place.clone().or_else(|| spare.next().or(filler).cloned())).collect()
    }

    /// Adds to each loop the least multiples of those around it, and to each leaf the least shifts.
    fn skewed(&self, id: LoopId, places: Rows) -> Outcome<Rows> {
        let (leaves, depth) = (self.leaves(id), self.schedule.depth(id));
        let timing = |at: usize| {
            let whole = leaves[at].timing(&self.analysis.statements, depth);
            Timing { rows: [&whole.rows[..], &places[at]].concat(), ..whole }
        };
        let together = |distances: &[Affine]| Condition::same(distances, &vec![0.into(); depth]);
        let mut edges = Vec::new();
        for ((source, from), (sink, to)) in
            leaves.iter().enumerate().cartesian_product(leaves.iter().enumerate())
        {
            let Some(pairs) = self.analysis.order.get(&(from.statement, to.statement)) else { continue };
            let distances = Distances::new(self.solver, pairs, [timing(source), timing(sink)])?;
            edges.extend(distances.admit(together)?.then_some((source, sink, distances)));
        }
        // Shifted apart, the users of a temporary would need a copy of it for every iteration.
        let temporaries = |at: usize| {
            self.statement(&leaves[at])
                .assign
                .accesses()
                .map(|access| access.array)
                .filter(|&array| self.nest.arrays[array].private_counters().is_some())
                .collect_vec()
        };
        let tied = (0..leaves.len()).cartesian_product(0..leaves.len()).filter(|&(a, b)| {
            places[a] == places[b] && temporaries(a).iter().any(|array| temporaries(b).contains(array))
        });
        let tied = tied.map(|(a, b)| (a, b, 0)).collect_vec();
        let mut rows = vec![Vec::new(); leaves.len()];
        for level in 0..places[0].len() {
            let choices =
                (0..level).map(|outer| 0..=if outer == 0 { MAX_SKEW } else { 1 }).multi_cartesian_product();
            let combine = |factors: &[i64], parts: &[Affine]| {
                factors
                    .iter()
                    .zip(parts)
                    .fold(parts[level].clone(), |sum, (&factor, part)| sum + part.clone() * factor)
            };
            let solve = |factors: Vec<i64>| {
                let least = |distances: &Distances| {
                    distances.range(together, |distances| combine(&factors, &distances[depth..])).ok()?.0
                };
                let edges: Option<Vec<_>> = edges
                    .iter()
                    .map(|(source, sink, distances)| Some((*source, *sink, least(distances)?)))
                    .collect();
                Some((shifts(leaves.len(), &[edges?, tied.clone()].concat())?, factors))
            };
            let (shifts, factors) = choices
                .sorted_by_key(|factors| factors.iter().sum::<i64>())
                .find_map(solve)
                .ok_or(Declined::Form)?;
            for ((rows, place), shift) in rows.iter_mut().zip(&places).zip(shifts) {
                rows.push(combine(&factors, place) + shift);
            }
        }
        Ok(rows)
    }

    fn reschedule(&mut self, id: LoopId, rows: &Rows) -> Outcome<Vec<LoopId>> {
        let (leaves, hottest, depth) = (self.leaves(id), self.hottest(id), self.schedule.depth(id));
        let own = &rows[leaves.iter().position(|leaf| *leaf == hottest).ok_or(Declined::Form)?];
        ensure(own.len() == hottest.rows.len() - depth)?;
        // Each new loop is named after the innermost counter that it brings in.
        let mut unnamed = self.statement(&hottest).counters()[depth..].to_vec();
        let mut loops = Vec::new();
        for row in own {
            let counter = unnamed
                .remove(unnamed.iter().rposition(|&counter| row.mentions(counter)).ok_or(Declined::Form)?);
            loops.push(self.nest.vars[counter].name.clone());
        }
        let names = self.nest.names();
        let sums = |rows: &[Affine]| rows.iter().map(|row| Sum::new(row, &names)).collect();
        let statements =
            leaves.iter().zip(rows).map(|(leaf, rows)| (leaf.name.clone(), sums(rows))).collect();
        let new = self.replace(id, |replaces| Step::Affine { replaces, loops, statements })?;
        Ok(self.schedule.band(new[0]))
    }

    /// What isl's scheduler finds for the leaves, within one iteration of the `depth` loops around them.
    fn scheduled_rows(&self, leaves: &[Leaf], depth: usize) -> Outcome<Rows> {
        let statements = &self.analysis.statements;
        let outer = self.statement(&leaves[0]).counters();
        let same_outer = |leaf: &Leaf| {
            self.statement(leaf).counters().get(..depth).is_some_and(|own| outer.starts_with(own))
        };
        ensure(leaves.len() <= MAX_SCHEDULED && leaves.iter().all(same_outer))?;
        let inner = |leaf: &Leaf| self.statement(leaf).counters()[depth..].to_vec();
        let most = MAX_SCHEDULED_LOOPS.min(MAX_SCHEDULED_DEPTH.saturating_sub(depth));
        ensure(leaves.iter().all(|leaf| inner(leaf).len() <= most))?;
        let is_own = |end: &End| leaves.iter().any(|leaf| leaf.statement == end.statement);
        let mut own = self
            .analysis
            .dependences
            .iter()
            .filter(|dependence| is_own(&dependence.source) && is_own(&dependence.sink));
        ensure(own.all(|dependence| dependence.condition.divisions() <= MAX_SCHEDULED_DIVISIONS))?;
        // The outer counters become parameters.
        let narrow = |leaf: &Leaf| {
            let all = self.statement(leaf).counters();
            let twins = axes(all.len());
            self.solver.relation(
                &twins,
                &inner(leaf),
                &(Condition::same(&values(&twins), &values(&all)) & leaf.domain(statements)),
            )
        };
        let narrowed: Vec<_> = leaves.iter().map(narrow).try_collect()?;
        let domains: Vec<_> = leaves
            .iter()
            .map(|leaf| self.solver.set(&inner(leaf), &leaf.domain(statements)))
            .try_collect()?;
        let mut order = Vec::new();
        for ((source, from), (sink, to)) in
            leaves.iter().enumerate().cartesian_product(leaves.iter().enumerate())
        {
            if let Some(pairs) = self.analysis.order.get(&(from.statement, to.statement)) {
                order.push((
                    source,
                    sink,
                    pairs.apply_domain(&narrowed[source])?.apply_range(&narrowed[sink])?,
                ));
            }
        }
        let band = isl::outermost_band(&domains, &order)?.ok_or(Declined::Form)?;
        Ok(band
            .iter()
            .zip(leaves)
            .map(|(function, leaf)| self.solver.results(function, &inner(leaf)))
            .try_collect()?)
    }
}

/// The least shifts that leave no `(source, sink, distance)` with a negative distance, if there are any.
fn shifts(count: usize, edges: &[(usize, usize, i64)]) -> Option<Vec<i64>> {
    let mut shifts = vec![0; count];
    for _ in 0..=count {
        let before = shifts.clone();
        for &(source, sink, distance) in edges {
            shifts[sink] = shifts[sink].max(shifts[source] - distance);
        }
        if shifts == before {
            return Some(shifts);
        }
    }
    None
}

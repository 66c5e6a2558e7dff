//! Nests whose outer loops all carry dependences: stencils in time, factorizations and dynamic programs.
//!
//! Their loops are made permutable and tiled, and the tiles of each diagonal run on threads.

use itertools::Itertools;

use super::contraction::BLOCK_ROWS;
use super::stride::Stride;
use super::{Declined, Outcome, Planner, ensure};
use crate::ir::{Affine, Condition, VarId};
use crate::isl;
use crate::polyhedra::{axes, values};
use crate::transform::{Leaf, LoopId, Step, Sum};

/// isl's scheduler is slow on more.
const MAX_STATEMENTS: usize = 24;

impl Planner<'_> {
    pub fn plan_wavefront(&mut self, id: LoopId) -> Outcome {
        ensure(!self.is_tiled(id) && !self.is_short(id) && self.carries(id)?)?;
        let leaf = self.hottest(id);
        let (path, band) = (self.path(id, &leaf), self.schedule.band(id));
        for level in 1..band.len() {
            // Threads can have that loop to themselves.
            ensure(!self.is_free(&band, level)?)?;
        }
        let target = &self.statement(&leaf).assign.target;
        let repeats = self.strides(&leaf, id).iter().all(|stride| *stride == Stride::Still);
        let reductions =
            path.iter().filter(|&&along| self.stride(&leaf, target, along) == Stride::Still).count();
        if repeats {
            return self.tile_in_time(id);
        }
        if reductions == 1 && self.attempt(id, |this| this.tile_solver(id)).is_ok() {
            return Ok(());
        }
        ensure(band.len() >= 2 && self.carries(band[1])?)?;
        let band = if self.is_permutable(&band[..2])? { band } else { self.make_permutable(id)? };
        let sizes = if self.is_innermost(band[1]) { [64, 1024] } else { [64, 64] };
        let blocks = self.tile(&[(band[0], sizes[0]), (band[1], sizes[1])])?;
        self.run_diagonals(blocks[0], blocks[1])?;
        self.plan_loop(band[0]);
        Ok(())
    }

    /// A tile takes several steps in time while its part of the grid stays in the cache.
    fn tile_in_time(&mut self, id: LoopId) -> Outcome {
        for leaf in self.hot_leaves(id) {
            let innermost = *self.path(id, &leaf).last().ok_or(Declined)?;
            let strides = self.strides(&leaf, innermost);
            ensure(
                strides.last().is_some_and(|write| *write != Stride::Still)
                    && !strides.contains(&Stride::Far),
            )?;
        }
        let band = self.make_permutable(id)?;
        let sizes: &[i64] = match band.len() {
            2 => &[64, 4096],
            3 => &[16, 32, 1024],
            4 => &[8, 16, 16, 1024],
            _ => return Err(Declined),
        };
        let blocks = self.tile(&band.iter().copied().zip(sizes.iter().copied()).collect_vec())?;
        self.run_diagonals(blocks[0], blocks[1])?;
        self.plan_loop(band[1]);
        Ok(())
    }

    /// Off the diagonal, a tile of a factorization or a triangular solve is a plain contraction.
    fn tile_solver(&mut self, id: LoopId) -> Outcome {
        let band = self.make_permutable(id)?;
        let leaf = self.hottest(band[0]);
        let stride = |along: &LoopId| self.stride(&leaf, &self.statement(&leaf).assign.target, *along);
        let order = band
            .iter()
            .copied()
            .sorted_by_key(|id| [Stride::Forward, Stride::Still].map(|it| stride(id) == it))
            .collect_vec();
        let (reduction, mut spatial): (Vec<_>, Vec<_>) =
            order.into_iter().partition(|id| stride(id) == Stride::Still);
        ensure(reduction.len() == 1 && (1..=2).contains(&spatial.len()))?;
        spatial.extend(reduction);
        let order = spatial;
        self.permute(&order)?;
        let size = if order.len() == 3 { BLOCK_ROWS } else { 128 };
        let blocks = self.tile(&order.iter().map(|&id| (id, size)).collect_vec())?;
        let (&depth, outer) = blocks.split_last().ok_or(Declined)?;
        let diagonal = Affine::least(outer.iter().map(|id| VarId::new(id.index()).into()));
        let diagonal =
            Sum::new(&diagonal, &|var| self.schedule.headers[LoopId::new(var.index())].name.clone());
        let parts = self.replace(depth, |name| Step::Split(name, diagonal))?;
        ensure(parts.len() == 2)?;
        if let [first, second] = *outer {
            self.run_diagonals(first, second)?;
        }
        parts.into_iter().for_each(|part| self.plan_inside(Some(part)));
        Ok(())
    }

    fn run_diagonals(&mut self, first: LoopId, second: LoopId) -> Outcome {
        if self.has_threads_for(first) {
            self.apply(Step::Skew { inner: self.name(first), outer: self.name(second), factor: 1 })?;
            self.thread(second)?;
        }
        Ok(())
    }

    /// Turns `id` and all inside it into one perfect nest of permutable loops.
    fn make_permutable(&mut self, id: LoopId) -> Outcome<Vec<LoopId>> {
        if let Some(band) = self.perfect_band(id)
            && self.is_permutable(&band)?
        {
            return Ok(band);
        }
        let (leaves, depth) = (self.leaves(id), self.schedule.depth(id));
        ensure(leaves.len() <= MAX_STATEMENTS)?;
        let hottest = self.hottest(id);
        let rows = self.scheduled_rows(&leaves, depth)?;
        let own = &rows[leaves.iter().position(|leaf| *leaf == hottest).ok_or(Declined)?];
        ensure(own.len() == hottest.rows.len() - depth)?;

        // Each new loop is named after the innermost counter that it brings in.
        let mut unnamed = self.statement(&hottest).counters()[depth..].to_vec();
        let mut loops = Vec::new();
        for row in own {
            let counter =
                unnamed.remove(unnamed.iter().rposition(|&counter| row.mentions(counter)).ok_or(Declined)?);
            loops.push(self.nest.vars[counter].name.clone());
        }
        let names = self.nest.names();
        let sums = |rows: &[Affine]| rows.iter().map(|row| Sum::new(row, &names)).collect();
        let statements =
            leaves.iter().zip(&rows).map(|(leaf, rows)| (leaf.name.clone(), sums(rows))).collect();
        let new = self
            .attempt(id, |this| this.replace(id, |replaces| Step::Affine { replaces, loops, statements }))?;
        Ok(self.schedule.band(new[0]))
    }

    /// What isl's scheduler finds for the leaves, within one iteration of the `depth` loops around them.
    fn scheduled_rows(&self, leaves: &[Leaf], depth: usize) -> Outcome<Vec<Vec<Affine>>> {
        let statements = &self.analysis.statements;
        let inner = |leaf: &Leaf| self.statement(leaf).counters()[depth..].to_vec();
        let outer = self.statement(&leaves[0]).counters();
        ensure(leaves.iter().all(|leaf| self.statement(leaf).counters().get(..depth) == outer.get(..depth)))?;
        // The outer counters become parameters.
        let narrow = |leaf: &Leaf| {
            let (all, twins) = (self.statement(leaf).counters(), axes(self.statement(leaf).loops.len()));
            let pinned = Condition::same(&values(&twins), &values(&all));
            self.solver.relation(&twins, &inner(leaf), &(pinned & leaf.domain(statements)))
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
        let band = isl::outermost_band(&domains, &order)?.ok_or(Declined)?;
        Ok(band
            .iter()
            .zip(leaves)
            .map(|(function, leaf)| self.solver.results(function, &inner(leaf)))
            .try_collect()?)
    }
}

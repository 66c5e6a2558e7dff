//! Strategies for a GPU, where up to three parallel loops inside one another become a grid of threads.

use itertools::Itertools;
use opt::transform::{Leaf, LoopId, Step, shared_reductions};

use crate::Planner;
use crate::declined::{Declined, Outcome, ensure};

const AXES: usize = 3;

impl Planner<'_> {
    /// Makes a grid of the parallel loops of the band. Neighbouring threads get the one with which it is cheapest.
    pub fn spread(&mut self, id: LoopId) -> Outcome {
        let band =
            self.schedule.band(id).into_iter().take_while(|&id| !self.has_data_bounds(id)).collect_vec();
        let mut parallel = Vec::new();
        for level in (0..band.len()).filter(|&level| !self.is_short(band[level])) {
            parallel.extend(self.is_parallel(&band, level)?.then_some(band[level]));
        }
        let spread = |this: &mut Self, nearest| {
            let grid = parallel
                .iter()
                .copied()
                .filter(|&id| id != nearest)
                .tail(AXES - 1)
                .chain([nearest])
                .collect_vec();
            this.permute(&grid.iter().chain(&band).copied().unique().collect_vec())?;
            grid.into_iter().try_for_each(|id| this.apply(Step::Parallel(this.name(id))))
        };
        let nearest = self.cheapest(id, &parallel.iter().copied().rev().collect_vec(), spread)?;
        spread(self, nearest)
    }

    /// The same where the loops carry only reductions, in which ties need not be broken.
    pub fn spread_reduction(&mut self, id: LoopId) -> Outcome {
        ensure(!self.analysis.reducibles.is_empty() && self.carries(id)?)?;
        let share = |this: &mut Self, id| {
            ensure(!this.has_data_bounds(id) && !this.is_short(id))?;
            this.apply(Step::Parallel(this.name(id)))?;
            ensure(
                shared_reductions(&this.schedule, id, this.analysis, this.solver)?
                    .iter()
                    .all(|shared| shared.reduction.is_orderless()),
            )
        };
        share(self, id)?;
        let mut inner = self.schedule.band(id).into_iter().take(AXES).skip(1);
        let _ = inner.try_for_each(|id| self.attempt(id, |this| share(this, id)));
        Ok(())
    }

    pub fn spread_apart(&mut self, id: LoopId) -> Outcome {
        // A grid of two dimensions is enough, and needs no temporary expanded.
        let band = self.schedule.band(id);
        ensure(band.len() < 2 || !self.is_parallel(&band, 0)? || !self.is_parallel(&band, 1)?)?;
        let apart = |groups: Vec<_>| move |this: &mut Self, id| this.spread_groups(id, &groups);
        self.choose(
            id,
            self.partings(id)?.into_iter().map(|groups| ("distribution", apart(groups))).collect(),
        )
    }

    fn spread_groups(&mut self, id: LoopId, groups: &[Vec<usize>]) -> Outcome {
        let copies = self.attempt(id, |this| this.distribute(id, groups))?;
        self.plan_loops(copies);
        Ok(())
    }

    pub fn spread_around_pivot(&mut self, id: LoopId) -> Outcome {
        ensure(self.is_regular(id))?;
        self.plan_around_pivot(id)
    }

    /// A parallel loop around one with a pivot gets a grid for each side of that.
    pub fn spread_around_inner_pivot(&mut self, id: LoopId) -> Outcome {
        let inner = *self.schedule.band(id).get(1).ok_or(Declined::Form)?;
        ensure(self.is_regular(id) && !self.carries(id)?)?;
        self.split_around_pivot(inner)?;
        let groups = self.partings(id)?.into_iter().next().ok_or(Declined::Form)?;
        self.spread_groups(id, &groups)
    }

    /// Each iteration launches the grids inside.
    pub fn leave_on_host(&mut self, id: LoopId) -> Outcome {
        ensure(self.is_short(id) || self.carries(id).unwrap_or(true))?;
        self.descend(id)
    }

    pub fn sweep_plane(&mut self, id: LoopId) -> Outcome {
        self.may_skew(id)?;
        self.sweep(self.schedule.band(id).get(..2).ok_or(Declined::Form)?)
    }

    pub fn sweep_all(&mut self, id: LoopId) -> Outcome {
        self.may_skew(id)?;
        self.make_permutable(id).and_then(|band| self.sweep(&band))
    }

    /// A launch for each wavefront of a band.
    fn sweep(&mut self, band: &[LoopId]) -> Outcome {
        ensure(band.len() > 1 && self.is_permutable(band)?)?;
        for &inner in &band[1..] {
            self.apply(Step::Skew { inner: self.name(band[0]), outer: self.name(inner), factor: 1 })?;
        }
        self.descend(band[0])
    }

    /// A factorization or a solve updates all that is left at once if its loop over the terms comes first.
    pub fn lead_with_another(&mut self, id: LoopId) -> Outcome {
        self.may_skew(id)?;
        let band = self.make_permutable(id)?;
        let lead = |level: usize| {
            let mut order = band.clone();
            order[..=level].rotate_right(1);
            move |this: &mut Self, _| this.permute(&order).and_then(|()| this.descend(order[0]))
        };
        self.choose(band[0], (1..band.len()).map(|level| ("loop order", lead(level))).collect())
    }

    fn may_skew(&self, id: LoopId) -> Outcome {
        ensure(self.is_regular(id) && !self.is_short(id) && self.carries(id)?)
    }

    fn is_regular(&self, id: LoopId) -> bool {
        self.leaves(id).iter().all(|leaf| !self.statement(leaf).loops.iter().any(ir::Loop::is_irregular))
    }

    /// Whether each of these statements has a grid. A single thread of a GPU is slower than the host.
    pub fn has_grids(&self, statements: &[Leaf]) -> bool {
        let mut placed = self.schedule.placed_leaves();
        placed.retain(|(path, _)| self.schedule.marks(path).iter().any(|marks| marks.parallel));
        statements.iter().all(|own| placed.iter().any(|(_, leaf)| leaf.statement == own.statement))
    }
}

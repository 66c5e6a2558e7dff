//! Plans for a GPU, where up to three parallel loops inside one another become a grid of threads.
//!
//! Each way of getting such loops is tried, and the cheapest by `grid_cost.rs` is kept.

use itertools::Itertools;
use opt::transform::{LoopId, Step, shared_reductions};

use super::{Declined, Outcome, Planner, ensure};

const AXES: usize = 3;

type Way = Box<dyn Fn(&mut Planner) -> Outcome>;

impl Planner<'_> {
    pub fn plan_grids(&mut self, id: LoopId) {
        let statements = self.leaves(id).iter().map(|leaf| leaf.statement).collect_vec();
        let (hot, host) = (self.hot_leaves(id), self.schedule.around(id));
        let start = (self.schedule.clone(), self.steps.clone());
        let (mut best, mut least) = (start.clone(), self.device_time(&statements, &host));
        // A full grid is enough. So is one just inside the loop, before any skewing.
        'search: for (ways, depth) in
            [self.plain_ways(id), self.skewing_ways(id)].into_iter().zip(host.len()..)
        {
            for way in ways {
                (self.schedule, self.steps) = best.clone();
                if (host.len()..=depth).any(|depth| self.fills_device(&hot, depth)) {
                    break 'search;
                }
                (self.schedule, self.steps) = start.clone();
                let time = self.attempt(id, |this| way(this)).map(|()| self.device_time(&statements, &host));
                if let Some(time) = time.ok().filter(|&time| time < least) {
                    (best, least) = ((self.schedule.clone(), self.steps.clone()), time);
                }
            }
        }
        (self.schedule, self.steps) = best;
    }

    /// From the least change to the greatest.
    fn plain_ways(&self, id: LoopId) -> Vec<Way> {
        let mut ways: Vec<Way> =
            vec![Box::new(move |this| this.spread(id)), Box::new(move |this| this.spread_reduction(id))];
        if self.has_window(id) {
            return ways;
        }
        for groups in self.partings(id).unwrap_or_default() {
            ways.push(Box::new(move |this| this.spread_apart(id, &groups)));
        }
        if self.is_regular(id) {
            ways.push(Box::new(move |this| this.plan_around_pivot(id)));
            ways.push(Box::new(move |this| this.spread_around_inner_pivot(id)));
        }
        if !self.is_innermost(id) && (self.is_short(id) || self.carries(id).unwrap_or(true)) {
            ways.push(Box::new(move |this| this.leave_on_host(id)));
        }
        ways
    }

    fn skewing_ways(&self, id: LoopId) -> Vec<Way> {
        if !self.is_regular(id)
            || self.is_short(id)
            || self.is_innermost(id)
            || !self.carries(id).unwrap_or(false)
        {
            return vec![];
        }
        let mut ways: Vec<Way> = vec![
            Box::new(move |this| this.sweep(this.schedule.band(id).get(..2).ok_or(Declined)?)),
            Box::new(move |this| this.make_permutable(id).and_then(|band| this.sweep(&band))),
        ];
        for level in 1..self.path(id, &self.hottest(id)).len() {
            ways.push(Box::new(move |this| this.lead_with(id, level)));
        }
        ways
    }

    /// Makes a grid of the free loops of the band. Neighbouring threads get the one along which addresses are nearest.
    fn spread(&mut self, id: LoopId) -> Outcome {
        let band = self.schedule.band(id).into_iter().take_while(|&it| !self.has_window(it)).collect_vec();
        let mut free = Vec::new();
        for level in (0..band.len()).filter(|&level| !self.is_short(band[level])) {
            free.extend(self.is_free(&band, level)?.then_some(band[level]));
        }
        let cost = |along| self.hot_leaves(id).iter().map(|leaf| self.access_time(leaf, along)).sum::<f64>();
        let nearest =
            free.iter().copied().rev().min_by(|&a, &b| cost(a).total_cmp(&cost(b))).ok_or(Declined)?;
        let grid = free.into_iter().filter(|&it| it != nearest).tail(AXES - 1).chain([nearest]).collect_vec();
        self.permute(&grid.iter().chain(&band).copied().unique().collect_vec())?;
        grid.into_iter().try_for_each(|it| self.apply(Step::Parallel(self.name(it))))
    }

    /// The same where the loops carry only reductions, in which ties need not be broken.
    fn spread_reduction(&mut self, id: LoopId) -> Outcome {
        ensure(!self.analysis.reducibles.is_empty() && self.carries(id)?)?;
        let share = |this: &mut Self, it| {
            ensure(!this.has_window(it) && !this.is_short(it))?;
            this.apply(Step::Parallel(this.name(it)))?;
            ensure(
                shared_reductions(&this.schedule, it, this.analysis, this.solver)?
                    .iter()
                    .all(|it| it.reduction.is_orderless()),
            )
        };
        share(self, id)?;
        let mut inner = self.schedule.band(id).into_iter().take(AXES).skip(1);
        let _ = inner.try_for_each(|it| self.attempt(it, |this| share(this, it)));
        Ok(())
    }

    fn spread_apart(&mut self, id: LoopId, groups: &[Vec<usize>]) -> Outcome {
        let copies = self.attempt(id, |this| this.distribute(id, groups))?;
        copies.into_iter().for_each(|copy| self.plan_grids(copy));
        Ok(())
    }

    /// A free loop around one with a pivot gets a grid for each side of that.
    fn spread_around_inner_pivot(&mut self, id: LoopId) -> Outcome {
        let inner = *self.schedule.band(id).get(1).ok_or(Declined)?;
        ensure(!self.carries(id)?)?;
        self.split_around_pivot(inner)?;
        let groups = self.partings(id)?.into_iter().next().ok_or(Declined)?;
        self.spread_apart(id, &groups)
    }

    /// Each iteration launches the grids inside.
    fn leave_on_host(&mut self, id: LoopId) -> Outcome {
        self.plan_inside(Some(id));
        Ok(())
    }

    /// A launch for each wavefront of a band.
    fn sweep(&mut self, band: &[LoopId]) -> Outcome {
        ensure(band.len() > 1 && self.is_permutable(band)?)?;
        for &inner in &band[1..] {
            self.apply(Step::Skew { inner: self.name(band[0]), outer: self.name(inner), factor: 1 })?;
        }
        self.leave_on_host(band[0])
    }

    /// A factorization or a solve updates all that is left at once if its loop over the terms comes first.
    fn lead_with(&mut self, id: LoopId, level: usize) -> Outcome {
        let mut band = self.make_permutable(id)?;
        band.get_mut(..=level).ok_or(Declined)?.rotate_right(1);
        self.permute(&band)?;
        self.leave_on_host(band[0])
    }

    fn is_regular(&self, id: LoopId) -> bool {
        self.leaves(id).iter().all(|leaf| !self.statement(leaf).loops.iter().any(|it| it.is_irregular()))
    }
}

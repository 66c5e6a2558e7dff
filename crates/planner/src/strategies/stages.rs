//! Fusion with shifting of sweeps that read nearby rows of one another's results, as the stages of an image filter do.
//! So that threads can take blocks of rows, the first rows of each block, which need the block above, wait until all
//! blocks are done.
//!
//! ```text
//! for y: b[y] = f(a[y]);  for y: c[y] = g(b[y - 1], b[y + 1])
//! for y: { b[y] = f(a[y]);  c[y - 1] = g(b[y - 2], b[y]) }
//! ```

use ir::Condition;
use itertools::Itertools;
use machine::blocking::{FUSED_ROWS, LONGEST_SHIFT};
use opt::transform::{LoopId, Step};

use crate::Planner;
use crate::declined::{Declined, Outcome, ensure};
use crate::stride::Stride;

/// Where a stage runs: so many rows behind, and without so many at the top of each block.
#[derive(Clone, Copy, Default)]
struct Lag {
    shift: i64,
    seam: i64,
}

impl Planner<'_> {
    /// Plans all of `stages`, which are neighbours.
    pub fn fuse_stages(&mut self, stages: &[LoopId]) -> Outcome {
        for &stage in stages {
            ensure(self.is_sweep(stage) && !self.carries(stage)?)?;
        }
        let lags = self.lags(stages)?;
        let shares = self.has_threads_for(stages[0]);
        let (mut fused, mut seams) = (vec![], vec![]);
        for (&stage, lag) in stages.iter().zip(lags) {
            for leaf in self.leaves(stage).into_iter().filter(|_| lag.shift != 0) {
                self.apply(Step::Shift { statement: leaf.name, along: self.name(stage), by: lag.shift })?;
            }
            let mut own = vec![stage];
            if shares {
                own.insert(0, self.tile(&[(stage, FUSED_ROWS)])?[0]);
            }
            let mut seam = vec![];
            if shares && lag.seam > 0 {
                let [top, _] = self.split_by_block(stage, own[0], FUSED_ROWS, lag.seam)?;
                let [rest, waiting] = self.part_in_two(own[0], &self.leaves(top))?;
                (own, seam) = (vec![rest, self.children(Some(rest))[0]], vec![waiting]);
            }
            self.join(&mut fused, own)?;
            self.join(&mut seams, seam)?;
        }
        for loops in [fused, seams].into_iter().filter(|loops| !loops.is_empty()) {
            ensure(!shares || self.thread(loops[0]).is_ok())?;
            self.plan_loops(self.children(loops.last().copied()));
        }
        Ok(())
    }

    /// Fuses a band of loops into the one that is `fused`, if there is one yet.
    fn join(&mut self, fused: &mut Vec<LoopId>, band: Vec<LoopId>) -> Outcome {
        for (&first, &second) in fused.iter().zip(&band) {
            self.apply(Step::Fuse(self.name(first), self.name(second)))?;
        }
        if fused.is_empty() {
            *fused = band;
        }
        Ok(())
    }

    /// Whether it runs once over the rows of a grid, and along each of them.
    fn is_sweep(&self, id: LoopId) -> bool {
        let sweeps = |leaf: &_| {
            let long = self.path(id, leaf).into_iter().filter(|&inner| !self.is_short(inner)).collect_vec();
            matches!(long[..], [rows, columns] if rows == id && !self.strides(leaf, columns).contains(&Stride::Far))
        };
        !self.is_tiled(id) && self.hot_leaves(id).iter().all(sweeps)
    }

    fn lags(&self, stages: &[LoopId]) -> Outcome<Vec<Lag>> {
        let mut lags = vec![Lag::default(); stages.len()];
        for later in 1..stages.len() {
            let mut reaches = Vec::new();
            for earlier in 0..later {
                reaches.extend(
                    self.rows_apart(stages[earlier], stages[later])?.map(|rows| (lags[earlier], rows)),
                );
            }
            let shift =
                reaches.iter().map(|(lag, [least, _])| lag.shift - least).max().ok_or(Declined::Form)?;
            let seams = reaches.iter().map(|(lag, [_, most])| lag.seam + most + shift - lag.shift);
            lags[later] = Lag { shift, seam: seams.max().unwrap_or(0) };
        }
        Ok(lags)
    }

    /// The least and the greatest number of rows that a dependence leads down from one stage to another, if any does.
    fn rows_apart(&self, earlier: LoopId, later: LoopId) -> Outcome<Option<[i64; 2]>> {
        let (depth, mut all) = (self.schedule.depth(earlier), Vec::new());
        for (from, to) in self.leaves(earlier).iter().cartesian_product(&self.leaves(later)) {
            let ends = [from, to].map(|leaf| leaf.timing(&self.analysis.statements, depth + 1));
            let Some(distances) =
                self.analysis.distances((from.statement, to.statement), ends, self.solver)?
            else {
                continue;
            };
            let together = |distances: &[_]| Condition::same(distances, &vec![0.into(); depth]);
            if distances.admit(together)? {
                let (least, most) = distances.range(together, |distances| distances[depth].clone())?;
                all.extend([least.ok_or(Declined::Form)?, most.ok_or(Declined::Form)?]);
            }
        }
        ensure(all.iter().all(|distance| distance.abs() <= LONGEST_SHIFT))?;
        Ok(all.into_iter().minmax().into_option().map(Into::into))
    }
}

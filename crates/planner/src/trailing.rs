//! Eliminations that finish one column in each step, and sweep all later ones with it, as Gram-Schmidt does.
//!
//! A block of steps first runs on its own columns. Each later strip then takes all of them while it is in the cache.

use opt::transform::{LoopId, Step};

use super::stride::Stride;
use super::{Declined, Outcome, Planner, ensure};

const STEPS: i64 = 16;
/// Each row is on another page, so a narrower strip would spend its time translating addresses.
const COLUMNS: i64 = 128;

impl Planner<'_> {
    pub fn plan_trailing_updates(&mut self, id: LoopId) -> Outcome {
        let leaf = self.hottest(id);
        let [_, later, _, ..] = self.path(id, &leaf)[..] else { return Err(Declined) };
        ensure(!self.is_tiled(id) && !self.is_short(id) && self.strides(&leaf, id).contains(&Stride::Still))?;
        let (loops, depth) = (&self.statement(&leaf).loops, self.schedule.depth(id));
        let [step, column] = loops.get(depth..depth + 2).ok_or(Declined)? else { return Err(Declined) };
        let begins_at_step =
            (column.bounds().0.clone() - step.time()).as_constant().is_some_and(|distance| distance >= 0);
        ensure(begins_at_step && column.step == 1 && self.carries(id)? && !self.carries(later)?)?;

        let blocks = self.tile(&[(id, STEPS)])?[0];
        let [_, far] = self.split_by_block(later, blocks, STEPS, STEPS)?;
        let [near, far] = self.part_in_two(id, &self.leaves(far))?;
        let [steps, columns, ..] = self.schedule.band(far)[..] else { return Err(Declined) };
        let strips = self.tile(&[(columns, COLUMNS)])?[0];
        self.attempt(blocks, |this| this.permute(&[strips, steps]))?;
        let _ = self.thread(strips);
        let sweeps = self.replace(columns, |name| Step::Distribute(name, vec![]))?;
        self.plan_loops(sweeps);
        self.plan_inside(Some(near));
        Ok(())
    }
}

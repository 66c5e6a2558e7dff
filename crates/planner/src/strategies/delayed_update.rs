//! Delayed updates, as in a blocked right-looking factorization: each step finishes one column, and updates all later ones.
//! A block of steps first runs on its own columns. Each later strip then takes all of them while it is in the cache.
//!
//! ```text
//! for k: { finish(k);  for j > k: update(j, k) }
//! for blocks: { for k: { finish(k);  for j in the block: update(j, k) }  for later strips, k, j: update(j, k) }
//! ```

use machine::blocking::{DELAYED_STEPS, STRIP_COLUMNS};
use opt::transform::{LoopId, Step};

use crate::Planner;
use crate::declined::{Declined, Outcome, ensure};
use crate::stride::Stride;

impl Planner<'_> {
    pub fn delay_updates(&mut self, id: LoopId) -> Outcome {
        let leaf = self.hottest(id);
        let [_, later, _, ..] = self.path(id, &leaf)[..] else { return Err(Declined::Form) };
        ensure(!self.is_tiled(id) && !self.is_short(id) && self.strides(&leaf, id).contains(&Stride::Still))?;
        let (loops, depth) = (&self.statement(&leaf).loops, self.schedule.depth(id));
        let [step, column] = loops.get(depth..depth + 2).ok_or(Declined::Form)? else {
            return Err(Declined::Form);
        };
        let begins_at_step =
            (column.bounds().0.clone() - step.time()).as_constant().is_some_and(|distance| distance >= 0);
        ensure(begins_at_step && column.step == 1 && self.carries(id)? && !self.carries(later)?)?;

        let blocks = self.tile(&[(id, DELAYED_STEPS)])?[0];
        let [_, far] = self.split_by_block(later, blocks, DELAYED_STEPS, DELAYED_STEPS)?;
        let [near, far] = self.part_in_two(id, &self.leaves(far))?;
        let [steps, columns, ..] = self.schedule.band(far)[..] else { return Err(Declined::Form) };
        let strips = self.tile(&[(columns, STRIP_COLUMNS)])?[0];
        self.attempt(blocks, |this| this.permute(&[strips, steps]))?;
        let _ = self.thread(strips);
        let sweeps = self.replace(columns, |name| Step::Distribute(name, vec![]))?;
        self.plan_loops(sweeps);
        self.plan_inside(Some(near));
        Ok(())
    }
}

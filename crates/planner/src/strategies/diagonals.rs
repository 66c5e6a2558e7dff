//! Unskewing of a table that is filled one diagonal at a time. Along its own rows and columns it can be tiled.
//!
//! ```text
//! for length, i: best[i][i + length] = …
//! for i downward, j: best[i][j] = …
//! ```

use opt::transform::{LoopId, Step};

use crate::Planner;
use crate::declined::{Declined, Outcome, ensure};

impl Planner<'_> {
    pub fn plan_diagonals(&mut self, id: LoopId) -> Outcome {
        let [_, along, ..] = self.schedule.band(id)[..] else { return Err(Declined::Form) };
        let leaf = self.hottest(id);
        let cell = self.assign(&leaf).target.indices().ok_or(Declined::Form)?;
        let slopes = |id| {
            let counter = leaf.rows[self.schedule.depth(id)].vars().pop_first()?;
            let [row, column] = &cell[..] else { return None };
            Some([row.slope(counter)?, column.slope(counter)?])
        };
        let (across, within) = slopes(id).zip(slopes(along)).ok_or(Declined::Form)?;
        let moved = usize::from(across[0] == 0);
        ensure(
            across[moved].abs() == 1 && across[1 - moved] == 0 && within.iter().all(|slope| slope.abs() == 1),
        )?;
        ensure(!self.is_tiled(id) && self.carries(id)? && !self.carries(along)?)?;

        let factor = within[moved] * across[moved];
        self.apply(Step::Skew { inner: self.name(id), outer: self.name(along), factor })?;
        if factor > 0 {
            self.apply(Step::Reverse(self.name(along)))?;
        }
        let order = if moved == 1 { [along, id] } else { [id, along] };
        self.permute(&order)?;
        ensure(self.is_permutable(&order)?)?;
        self.plan_wavefront(order[0])
    }
}

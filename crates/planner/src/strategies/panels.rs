//! Blocks a contraction for the caches, the way that libraries block a matrix product.
//!
//! Each thread packs its columns of one operand into panels, each as wide as a register tile, which together
//! stay in an outer cache. A few rows of the other operand stay in an inner one while the panels pass.

use ir::ExprKind;
use machine::blocking::{LEAST_PANELS, PACKED_ROWS};
use opt::transform::{LoopId, Step};

use super::contraction::Roles;
use crate::Planner;
use crate::declined::{Declined, Outcome, ensure};
use crate::stride::Stride;

impl Planner<'_> {
    pub fn plan_panels(&mut self, band: &[LoopId], roles: &Roles) -> Outcome {
        let Roles { rows, columns, ref batch, .. } = *roles;
        let &[depth] = &roles.reductions[..] else { return Err(Declined::Form) };
        let (cpu, lanes) = (&self.goal.cpu, self.lanes(columns).ok_or(Declined::Form)?);
        let width = (cpu.tile_vectors() * lanes) as i64;
        ensure(self.trips(columns).is_none_or(|trips| trips >= LEAST_PANELS * width))?;
        ensure(self.is_parallel(band, band.iter().position(|&id| id == columns).ok_or(Declined::Form)?)?)?;

        self.permute(&[&batch[..], &[rows, columns, depth]].concat())?;
        let bytes = cpu.room_for_panels() / self.panels(roles);
        // A square block of 8-byte elements balances the passes over the rows against those over the result.
        let block_depth = 1 << (bytes / 8).isqrt().ilog2();
        let longest = (bytes / (block_depth * cpu.tile_vectors() * cpu.vector_bytes)).max(1) as i64;
        let packs_rows = self.rows_need_packing(roles, depth);

        let cuts_rows = packs_rows && !self.is_in_block(&self.hottest(rows), rows);
        self.thread_first(batch);
        let shares = self.has_threads_for(rows);
        let sizes = [
            cuts_rows.then_some((rows, PACKED_ROWS)),
            Some((depth, block_depth as i64)),
            (!shares).then_some((columns, longest * width)),
        ];
        let blocks = self.tile(&Vec::from_iter(sizes.into_iter().flatten()))?;
        let depth_blocks = blocks[usize::from(cuts_rows)];
        // The blocks begin at the outermost loop that was cut.
        self.permute(&[&blocks[..], &[rows, columns, depth]].concat())?;
        let panels = self.tile(&[(columns, width)])?[0];
        if shares {
            // Packed rows serve all threads, which must then take each block of the depth together.
            let around = self.name(if packs_rows { rows } else { depth_blocks });
            self.apply(Step::Share { blocks: self.name(panels), around, longest })?;
        }
        self.mark_register_tile(roles)?;
        if packs_rows {
            self.pack_operands(rows, columns, depth_blocks);
        }
        self.pack_operands(columns, rows, self.schedule.parent(rows).ok_or(Declined::Form)?);
        Ok(())
    }

    /// Rows are read in place if they lie along the depth, and nothing is computed from them alone.
    fn rows_need_packing(&self, roles: &Roles, depth: LoopId) -> bool {
        let (leaf, reads) = (self.hottest(depth), self.operands_along(roles.rows, roles.columns));
        let computes = self.assign(&leaf).value.parts().any(|part| {
            let of_rows = part.loads().any(|read| reads.contains(read))
                && part.loads().all(|read| self.stride(&leaf, read, roles.columns) == Stride::Still);
            of_rows && !matches!(part.kind, ExprKind::Load(_))
        });
        computes || reads.iter().any(|read| self.stride(&leaf, read, depth) == Stride::Far)
    }
}

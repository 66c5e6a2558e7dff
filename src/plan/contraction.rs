//! Contractions: a statement that folds products of two operands into a table, as a matrix product does.
//!
//! A few rows by a few vectors of the table stay in registers while the reduction runs in its own order.

use itertools::Itertools;

use super::stride::Stride;
use super::{Declined, Outcome, Planner, ensure};
use crate::ir::Access;
use crate::transform::{Leaf, LoopId, Step};

/// The rows of a register tile. With 4 vectors (2 where there are 16 registers) it leaves room for the operands.
const TILE_ROWS: usize = 6;
/// The rows that share one packed panel.
pub const BLOCK_ROWS: i64 = 96;
const BLOCK_DEPTH: i64 = 256;

/// The parts that loops play in a contraction.
pub struct Roles {
    /// One operand stands still along it.
    pub rows: LoopId,
    /// The other stands still along it, and the result moves one element at a time.
    pub columns: LoopId,
    pub reductions: Vec<LoopId>,
    /// The remaining loops over the result.
    pub batch: Vec<LoopId>,
}

impl Planner<'_> {
    pub fn plan_contraction(&mut self, id: LoopId) -> Outcome {
        let contracts = |leaf: &Leaf| self.roles(leaf, &self.path(id, leaf)).is_some();
        let leaf = self.hot_leaves(id).into_iter().find(contracts).ok_or(Declined)?;
        // Outside a batch loop, a private result would have to be kept for the whole batch.
        let is_private = !self.nest.arrays[self.statement(&leaf).assign.target.array].is_memory();
        ensure(
            !is_private
                || self.roles(&leaf, &self.path(id, &leaf)).is_some_and(|roles| !roles.batch.contains(&id)),
        )?;
        let (band, others) = self.isolate_band(id, &leaf)?;
        let roles = self.roles(&leaf, &band).ok_or(Declined)?;
        if self.is_tiled(band[0]) {
            self.permute(&[&roles.batch[..], &[roles.columns, roles.rows], &roles.reductions].concat())?;
        } else {
            self.block_for_caches(&band, &roles)?;
        }
        self.tile_registers(&roles)?;
        others.into_iter().for_each(|other| self.plan_loop(other));
        Ok(())
    }

    /// Makes the leaf a perfect nest of its own. Gives its loops, and the loops that now stand beside it.
    fn isolate_band(&mut self, id: LoopId, leaf: &Leaf) -> Outcome<(Vec<LoopId>, Vec<LoopId>)> {
        let (own, others) = self.isolate(id, leaf)?;
        ensure(self.leaves(own).len() == 1)?;
        Ok((self.schedule.band(own), others))
    }

    pub fn roles(&self, leaf: &Leaf, loops: &[LoopId]) -> Option<Roles> {
        let assign = &self.statement(leaf).assign;
        let still = |access: &Access, id: LoopId| self.stride(leaf, access, id) == Stride::Still;
        let (reductions, spatial): (Vec<_>, Vec<_>) =
            loops.iter().partition(|&&id| still(&assign.target, id));
        let operands =
            assign.loads().filter(|read| reductions.iter().any(|&id| !still(read, id))).collect_vec();
        let shared = |moving: LoopId, across: LoopId| {
            operands.iter().any(|read| !still(read, moving) && still(read, across))
        };
        let columns =
            *spatial.iter().find(|&&id| self.stride(leaf, &assign.target, id) == Stride::Forward)?;
        let rows = *spatial.iter().rfind(|&&id| shared(columns, id) && shared(id, columns))?;
        let batch = spatial.into_iter().filter(|id| ![rows, columns].contains(id)).collect();
        // A loop along which nothing moves repeats the contraction, and is no part of it.
        let reduces = reductions.iter().all(|&id| operands.iter().any(|read| !still(read, id)));
        let sizable = !self.is_short(rows)
            && !self.is_short(columns)
            && reductions.iter().any(|&id| !self.is_short(id));
        (reduces && sizable && assign.loads().contains(&assign.target)).then_some(Roles {
            rows,
            columns,
            reductions,
            batch,
        })
    }

    fn block_for_caches(&mut self, band: &[LoopId], roles: &Roles) -> Outcome {
        let Roles { rows, columns, reductions, batch } = roles;
        let is_free = |id: &LoopId| self.is_free(band, band.iter().position(|own| own == id).unwrap_or(0));
        let mut sizes = vec![(*rows, BLOCK_ROWS)];
        if batch.is_empty() && !is_free(rows)? {
            sizes.insert(0, (*columns, 128));
        }
        if let [only] = reductions[..] {
            sizes.push((only, BLOCK_DEPTH));
        }
        self.permute(&[&batch[..], &[*columns, *rows], reductions].concat())?;
        let mut blocks = self.tile(&sizes)?;
        // Tiling one loop leaves its blocks just outside it.
        blocks.splice(0..0, batch.iter().copied());
        self.permute(&[&blocks[..], &[*columns, *rows], reductions].concat())?;
        let _ = blocks.into_iter().any(|id| self.thread(id).is_ok());
        Ok(())
    }

    /// The loops are in the order columns, rows, reductions.
    fn tile_registers(&mut self, roles: &Roles) -> Outcome {
        let Roles { rows, columns, .. } = *roles;
        let vectors = if self.lanes(columns).is_some() { self.goal.cpu.vector_registers / 8 } else { 0 };
        if vectors > 0 {
            self.apply(Step::Vectorize(self.name(columns), vectors))?;
        }
        self.apply(Step::Jam(self.name(rows), TILE_ROWS))?;
        let leaf = self.hottest(columns);
        let panels = self
            .memory_accesses(&leaf)
            .into_iter()
            .filter(|read| self.stride(&leaf, read, rows) == Stride::Still);
        let panels = panels.filter(|read| self.stride(&leaf, read, columns) != Stride::Still);
        let names = panels.map(|read| self.nest.arrays[read.array].name.clone()).unique().collect_vec();
        for array in names {
            let _ =
                self.attempt(columns, |this| this.apply(Step::Pack { array, inside: this.name(columns) }));
        }
        Ok(())
    }
}

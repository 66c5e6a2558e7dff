//! Contractions: a statement that folds products of two operands into a table, as a matrix product does.
//!
//! A few rows by a few vectors of the table stay in registers while the reduction runs in its own order.

use ir::{Access, Expr};
use itertools::Itertools;
use opt::transform::{Leaf, LoopId, Step};

use super::panels::PACKED_ROWS;
use super::stride::Stride;
use super::{Declined, Outcome, Planner, ensure};

/// The rows of a register tile. With 4 vectors (2 where there are 16 registers) it leaves room for the operands.
pub const TILE_ROWS: usize = 6;
/// The rows that share one packed panel.
pub const BLOCK_ROWS: i64 = 96;
const BLOCK_DEPTH: i64 = 256;
/// With no more operations than this, a statement feels the cost of its loop.
const LIGHT: i64 = 12;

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
        let roles = self.roles(&leaf, &self.path(id, &leaf)).ok_or(Declined)?;
        let in_tile = self.is_tiled(id);
        if !self.nest.arrays[self.statement(&leaf).assign.target.array].is_memory() {
            // Outside a batch loop, a private result would have to be kept for the whole batch.
            ensure(!roles.batch.contains(&id))?;
            if roles.rows == id && !in_tile {
                self.bound_private_result(id, &leaf)?;
            }
        }
        let leaf = self.leaves(id).into_iter().find(|own| own.name == leaf.name).ok_or(Declined)?;
        let others = self.plan_contraction_of(id, &leaf, in_tile)?;
        self.plan_loops(others);
        Ok(())
    }

    /// Within a block of `rows`, a private result takes memory for those alone.
    fn bound_private_result(&mut self, rows: LoopId, leaf: &Leaf) -> Outcome {
        let counters =
            self.statement(leaf).assign.target.subscripts.iter().flat_map(Expr::vars).collect_vec();
        let is_stored = self.leaves(rows).iter().map(|it| &self.statement(it).assign.target).any(|target| {
            self.nest.arrays[target.array].is_memory() && counters.iter().all(|&it| target.mentions(it))
        });
        // If each row is only summed up or searched, the columns are often too few for threads.
        let size = if is_stored { PACKED_ROWS } else { PACKED_ROWS / 5 };
        if self.trips(rows).is_none_or(|trips| trips > size) {
            let blocks = self.tile(&[(rows, size)])?[0];
            let _ = ensure(!is_stored).and_then(|()| self.thread(blocks));
        }
        Ok(())
    }

    /// Gives the loops that hold the other statements. One that is `in_tile` already fits the caches.
    pub fn plan_contraction_of(&mut self, id: LoopId, leaf: &Leaf, in_tile: bool) -> Outcome<Vec<LoopId>> {
        let (band, others) = self.isolate_band(id, leaf)?;
        let roles = self.roles(leaf, &band).ok_or(Declined)?;
        if in_tile {
            self.permute(&[&roles.batch[..], &[roles.columns, roles.rows], &roles.reductions].concat())?;
            if let [depth] = roles.reductions[..]
                && !self.is_in_block(&self.hottest(depth), depth)
            {
                let blocks = self.tile(&[(depth, BLOCK_DEPTH)])?[0];
                self.permute(&[blocks, roles.columns, roles.rows])?;
            }
            self.tile_registers(&roles)?;
        } else if self.attempt(band[0], |this| this.plan_panels(&band, &roles)).is_err() {
            self.block_for_caches(&band, &roles)?;
            self.tile_registers(&roles)?;
        }
        Ok(others)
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
        let columns = *spatial.iter().find(|&&id| self.is_along_row(leaf, &assign.target, id))?;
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
        self.thread_first(&blocks);
        Ok(())
    }

    /// The loops are in the order columns, rows, reductions.
    fn tile_registers(&mut self, roles: &Roles) -> Outcome {
        self.mark_register_tile(roles)?;
        self.pack_operands(roles.columns, roles.rows, roles.columns);
        Ok(())
    }

    pub fn tile_vectors(&self) -> usize {
        self.goal.cpu.vector_registers / 8
    }

    pub fn mark_register_tile(&mut self, roles: &Roles) -> Outcome {
        if let Some(lanes) = self.lanes(roles.columns) {
            let fitting =
                self.trips(roles.columns).map_or(usize::MAX, |trips| (trips as usize / lanes).max(1));
            self.apply(Step::Vectorize(self.name(roles.columns), self.tile_vectors().min(fitting)))?;
        }
        // Each further operand takes the registers of a row or two, and so few rows would leave too many over.
        let is_plain = self.panels(roles) == 1 && !matches!(self.trips(roles.rows), Some(8 | 16));
        self.apply(Step::Jam(self.name(roles.rows), if is_plain { TILE_ROWS } else { TILE_ROWS / 2 + 1 }))?;
        match roles.reductions[..] {
            [only] if self.leaves(only).iter().all(|it| self.statement(it).assign.operations() <= LIGHT) => {
                self.apply(Step::Unroll(self.name(only), 4))
            }
            _ => Ok(()),
        }
    }

    /// How many arrays a register tile loads vectors from.
    pub fn panels(&self, roles: &Roles) -> usize {
        self.operands_along(roles.columns, roles.rows).iter().map(|read| read.array).unique().count().max(1)
    }

    /// The reads in a register tile that move along one of its loops, and are shared across the other.
    pub fn operands_along(&self, moving: LoopId, across: LoopId) -> Vec<Access> {
        let leaf = self.hottest(moving);
        let is_still = |read: &Access, id| self.stride(&leaf, read, id) == Stride::Still;
        let reads = self.memory_accesses(&leaf).into_iter();
        reads.filter(|read| is_still(read, across) && !is_still(read, moving)).cloned().collect()
    }

    /// Packs those of the [operands](Self::operands_along) that can be.
    pub fn pack_operands(&mut self, moving: LoopId, across: LoopId, inside: LoopId) {
        for array in self.operands_along(moving, across).into_iter().map(|read| read.array).unique() {
            let array = self.nest.arrays[array].name.clone();
            let _ = self.attempt(inside, |this| this.apply(Step::Pack { array, inside: this.name(inside) }));
        }
    }
}

//! Register tiling of a contraction: a statement that folds products of two operands into a table. A few rows by a few
//! vectors of the table stay in registers while the reduction runs in its own order.
//!
//! ```text
//! for i, j, k: c[i][j] += a[i][k] * b[k][j]
//! for blocks: vector for j: jammed for i: for k: c[i][j] += a[i][k] * b[k][j]
//! ```

use ir::{Access, Expr};
use itertools::Itertools;
use machine::blocking::{
    BLOCK_DEPTH, BLOCK_ROWS, CHAINS, PACKED_ROWS, SMALL_PRODUCT, STRIP_COLUMNS, TILE_ROWS,
};
use opt::transform::{Leaf, LoopId, Step};

use crate::Planner;
use crate::declined::{Declined, Outcome, ensure};
use crate::stride::{Stride, narrowing};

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
        let contracts = |leaf: &Leaf| {
            let is_regular =
                !self.holds_irregular(id) || !self.statement(leaf).loops.iter().any(ir::Loop::is_irregular);
            is_regular && self.roles(leaf, &self.path(id, leaf)).is_some()
        };
        let leaf = self.hot_leaves(id).into_iter().find(contracts).ok_or(Declined::Form)?;
        let roles = self.roles(&leaf, &self.path(id, &leaf)).ok_or(Declined::Form)?;
        let in_tile = self.is_tiled(id);
        let assign = self.assign(&leaf);
        let is_private = |access: &Access| !self.nest.arrays[access.array].is_memory();
        // Outside a batch loop, a private result would have to be kept for the whole batch.
        ensure(!is_private(&assign.target) || !roles.batch.contains(&id))?;
        let grows = |read: &Access| is_private(read) && self.stride(&leaf, read, id) != Stride::Still;
        if roles.rows == id && !in_tile && (is_private(&assign.target) || assign.loads().any(grows)) {
            self.bound_privates(id, &leaf)?;
        }
        let leaf = self.leaves(id).into_iter().find(|own| own.name == leaf.name).ok_or(Declined::Form)?;
        let others = self.plan_contraction_of(id, &leaf, in_tile)?;
        self.plan_loops(others);
        Ok(())
    }

    /// Within a block of `rows`, a private result or operand takes memory for those alone.
    fn bound_privates(&mut self, rows: LoopId, leaf: &Leaf) -> Outcome {
        let counters = self.assign(leaf).target.subscripts.iter().flat_map(Expr::vars).collect_vec();
        let is_stored = self.leaves(rows).iter().map(|other| &self.assign(other).target).any(|target| {
            self.nest.arrays[target.array].is_memory()
                && counters.iter().all(|&counter| target.mentions(counter))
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
        let roles = self.roles(leaf, &band).ok_or(Declined::Form)?;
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
        let assign = self.assign(leaf);
        let still = |access: &Access, id: LoopId| self.stride(leaf, access, id) == Stride::Still;
        let (reductions, spatial): (Vec<_>, Vec<_>) =
            loops.iter().partition(|&&id| still(&assign.target, id));
        let operands =
            assign.loads().filter(|read| reductions.iter().any(|&id| !still(read, id))).collect_vec();
        let shared = |moving: LoopId, across: LoopId| {
            operands.iter().any(|read| !still(read, moving) && still(read, across))
        };
        let columns =
            *spatial.iter().find(|&&id| self.direction(leaf, id).is_along_row(self.nest, &assign.target))?;
        let rows = *spatial.iter().rfind(|&&id| shared(columns, id) && shared(id, columns))?;
        let batch = spatial.into_iter().filter(|id| ![rows, columns].contains(id)).collect();
        // A loop along which nothing moves repeats the contraction, and is no part of it.
        let reduces = reductions.iter().all(|&id| operands.iter().any(|read| !still(read, id)));
        let sizable = !self.is_short(rows)
            && !self.is_short(columns)
            && reductions.iter().any(|&id| !self.is_short(id));
        // A register tile has lanes of 32 bits, and the reduction alone would have four times as many.
        let has_wide_lanes = narrowing(self.nest, assign) < 4;
        (reduces && sizable && has_wide_lanes && assign.loads().contains(&assign.target)).then_some(Roles {
            rows,
            columns,
            reductions,
            batch,
        })
    }

    fn block_for_caches(&mut self, band: &[LoopId], roles: &Roles) -> Outcome {
        let Roles { rows, columns, reductions, batch } = roles;
        let is_parallel =
            |id: &LoopId| self.is_parallel(band, band.iter().position(|own| own == id).unwrap_or(0));
        let mut sizes = vec![(*rows, BLOCK_ROWS)];
        if batch.is_empty() && !is_parallel(rows)? {
            sizes.insert(0, (*columns, STRIP_COLUMNS));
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

    pub fn mark_register_tile(&mut self, roles: &Roles) -> Outcome {
        if let Some(lanes) = self.lanes(roles.columns) {
            let fitting =
                self.trips(roles.columns).map_or(usize::MAX, |trips| (trips as usize / lanes).max(1));
            self.apply(Step::Vectorize(self.name(roles.columns), self.goal.cpu.tile_vectors().min(fitting)))?;
        }
        // Each further operand takes the registers of a row or two. Fewer rows may also leave fewer over.
        let jam = |this: &mut Self, rows| this.apply(Step::Jam(this.name(roles.rows), rows));
        let choices = [TILE_ROWS, TILE_ROWS / 2 + 1];
        let rows = match self.trips(roles.rows) {
            _ if self.panels(roles) > 1 => choices[1],
            Some(_) => self.cheapest(roles.rows, &choices, jam)?,
            None => choices[0],
        };
        jam(self, rows)?;
        match roles.reductions[..] {
            [only] if self.operations(&self.leaves(only)) <= SMALL_PRODUCT => {
                self.apply(Step::Unroll(self.name(only), CHAINS))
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

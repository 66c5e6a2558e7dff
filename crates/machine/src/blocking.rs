//! The sizes of the tiles, strips and register blocks that the planner proposes for a CPU.

use crate::{Cpu, InstructionSet};

/// The rows of a register tile. With [`Cpu::tile_vectors`] they leave room for the operands.
pub const TILE_ROWS: usize = 6;
/// Enough independent chains, or vectors of them, to hide the latency of an addition, and few enough for the registers.
pub const CHAINS: usize = 4;
/// Of lanes across recurrences. One vector leaves the units idle, and the rows of four overflow the registers.
pub const RECURRENCE_VECTORS: usize = 2;
/// The processor itself overlaps chains of fewer steps than this.
pub const LONG_CHAIN: i64 = 8;
/// A body with fewer operations than this, or than twice this if it is a reduction, waits for its loop or for itself.
pub const SMALL_BODY: i64 = 10;
/// A register tile's statement with no more operations than this feels the cost of its loop, and is unrolled.
pub const SMALL_PRODUCT: i64 = 12;
/// A body with more than this leaves registers for only two chains.
pub const LARGE_BODY: i64 = 60;

/// The rows of a contraction that share one packed panel, and the length of that. They stay in the second-level cache.
pub const BLOCK_ROWS: i64 = 96;
pub const BLOCK_DEPTH: i64 = 256;
/// The rows that are packed together. The panels are packed again for each such block.
pub const PACKED_ROWS: i64 = 170 * TILE_ROWS as i64;
/// Fewer panels than this are too few to deal out.
pub const LEAST_PANELS: i64 = 8;

/// Two such squares of doubles fill half of the first-level cache.
pub const TRANSPOSED_TILE: i64 = 32;
/// Of a strip that goes down all rows. Each is on another page, so a narrower one would spend its time translating addresses.
pub const STRIP_COLUMNS: i64 = 128;
/// The most such strips that a thread takes as one.
pub const SHARED_STRIPS: i64 = 16;
/// The points in one row of a skewed tile: enough to hide its ends.
pub const WAVEFRONT_ROW: i64 = 1024;
/// Its rows: enough to repay a pipeline's waits.
pub const WAVEFRONT_ROWS: i64 = 64;
/// The same for planes and rows, where each point is a whole row of a volume.
pub const WAVEFRONT_VOLUME: [i64; 2] = [4, 32];
/// Tiles that lean more than this keep little of their data from one step to the next.
pub const MAX_SKEW: i64 = 4;
/// Whole register tiles, but small, since what lies within the tile gets none.
pub const SPLIT_REDUCTION_TILE: [i64; 2] = [8 * TILE_ROWS as i64, 64];
/// The rows that stay in the second-level cache between two passes, and the columns that a pipeline hands on.
pub const REUSED_BLOCK: [i64; 2] = [32, 512];
/// The steps of an elimination that each later column takes at once. Within the block they run singly.
pub const DELAYED_STEPS: i64 = 16;
/// The rows of a block of fused stages: enough for those that wait at its top to be few.
pub const FUSED_ROWS: i64 = 128;
/// Statements are not shifted further than this, in iterations or rows, since the ends are then run apart.
pub const LONGEST_SHIFT: i64 = 8;

/// The terms that are computed ahead of their sum: enough to hide the ends, and few enough for the first-level cache.
pub const TERMS: i64 = 256;
/// Those that threads share have to repay their meeting.
pub const SHARED_TERMS: i64 = 16384;
/// Strips within a dependence's distance. Shorter ones would cost more to enter than the host's own vectors do.
pub const STRIPS: [i64; 4] = [2048, 256, 64, 32];
/// In long vectors these still repay their start-up.
pub const SHORT_STRIPS: [i64; 3] = [16, 8, 4];

impl Cpu {
    /// The vectors in each row of a register tile.
    pub fn tile_vectors(&self) -> usize {
        self.vector_registers / 8
    }

    /// The largest cache that delivers a panel as fast as a register tile, at two operations a cycle, uses it up.
    pub fn room_for_panels(&self) -> usize {
        if 2 * self.vector_bytes / TILE_ROWS <= self.level3_bandwidth {
            self.level3_cache
        } else {
            self.level2_cache * 3 / 4
        }
    }

    /// The tile of a stencil in so many `loops`, with time first, whose arrays have so many bytes for a `point`.
    /// It has as many rows as fit in the second-level cache. A lone row fits in the first.
    pub fn time_tile(&self, loops: usize, point: usize) -> Option<Vec<i64>> {
        let fitting = |cache: usize| 1i64 << (cache / point.max(1)).max(1).ilog2();
        let rows = fitting(self.level2_cache) / WAVEFRONT_ROW;
        // The rows of a volume are seldom that long.
        let side = (4 * rows).isqrt().max(12);
        // A tile's sides lean by a point or two each step, so that more steps would reuse little. Fewer also
        // give a pipeline more stages.
        match loops {
            2 => Some(vec![WAVEFRONT_ROWS, fitting(self.level1_cache).max(WAVEFRONT_ROW)]),
            3 => Some(vec![8, rows.max(32), WAVEFRONT_ROW]),
            4 => Some(vec![side / 2, side, side, WAVEFRONT_ROW]),
            _ => None,
        }
    }

    /// The same processor as the host compiler vectorizes for it, which keeps to what the flags promise.
    pub fn as_host_uses_it(&self) -> Self {
        if self.is_dispatched {
            Self { vector_bytes: 16, instructions: InstructionSet::Sse2, ..self.clone() }
        } else {
            self.clone()
        }
    }
}

//! How many blocks of a kernel fit on a GPU's multiprocessor at once.

/// The threads of a warp.
pub const WARP: u64 = 32;

/// What one multiprocessor can hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    pub warps: u64,
    pub blocks: u64,
    /// Of 32 bits each.
    pub registers: u64,
    pub shared_bytes: u64,
    pub block_threads: u64,
    pub thread_registers: u64,
    /// A warp gets its registers in multiples of this.
    register_unit: u64,
    /// And a block its shared bytes.
    shared_unit: u64,
}

/// What one block needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Demand {
    pub threads: u64,
    /// Of each thread.
    pub registers: u64,
    pub shared_bytes: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resource {
    Warps,
    Blocks,
    Registers,
    SharedMemory,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Occupancy {
    /// Those that are resident together. None is if the block is too large for the machine.
    pub blocks: u64,
    pub warps: u64,
    /// The resident warps, of those that the multiprocessor has room for.
    pub fraction: f64,
    /// What keeps one more block out. Of several, it is the first.
    pub limit: Resource,
}

impl Limits {
    pub const FERMI: Self = Self {
        warps: 48,
        blocks: 8,
        registers: 32 << 10,
        shared_bytes: 48 << 10,
        block_threads: 1024,
        thread_registers: 63,
        register_unit: 64,
        shared_unit: 128,
    };

    /// The least of each among NVIDIA's GPUs from Ampere on.
    pub const CURRENT: Self = Self {
        blocks: 16,
        registers: 64 << 10,
        shared_bytes: 100 << 10,
        thread_registers: 255,
        register_unit: 256,
        ..Self::FERMI
    };

    pub fn occupancy(&self, demand: Demand) -> Occupancy {
        let warps = demand.threads.div_ceil(WARP).max(1);
        // A thread that wants more registers than it may have spills the rest.
        let warp_registers = WARP * demand.registers.clamp(1, self.thread_registers);
        let shared_bytes = demand.shared_bytes.next_multiple_of(self.shared_unit);
        let room = [
            (if demand.threads > self.block_threads { 0 } else { self.warps / warps }, Resource::Warps),
            (self.blocks, Resource::Blocks),
            (
                self.registers / warp_registers.next_multiple_of(self.register_unit) / warps,
                Resource::Registers,
            ),
            (self.shared_bytes.checked_div(shared_bytes).unwrap_or(u64::MAX), Resource::SharedMemory),
        ];
        let (blocks, limit) =
            room.into_iter().fold(room[0], |least, next| if next.0 < least.0 { next } else { least });
        Occupancy {
            blocks,
            warps: blocks * warps,
            fraction: (blocks * warps) as f64 / self.warps as f64,
            limit,
        }
    }

    /// The threads of the block with the best occupancy, given a thread's registers and the shared bytes of
    /// a block of so many threads. It is a power of two, so it can be cut into rows or summed by a tree.
    pub fn best_block(&self, registers: u64, shared_bytes: impl Fn(u64) -> u64) -> u64 {
        // Of equals the first wins. Small blocks cost more to launch, and large ones leave longer tails.
        let sizes = [256, 128, 512, 64, 1024, 32].into_iter().rev();
        let resident = |&threads: &u64| {
            self.occupancy(Demand { threads, registers, shared_bytes: shared_bytes(threads) }).warps
        };
        sizes.max_by_key(resident).unwrap_or(WARP)
    }
}

impl Resource {
    pub fn name(self) -> &'static str {
        match self {
            Self::Warps => "warps",
            Self::Blocks => "blocks",
            Self::Registers => "registers",
            Self::SharedMemory => "shared memory",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_limit_can_bind() {
        let fit = |threads, registers, shared_bytes| {
            let occupancy = Limits::FERMI.occupancy(Demand { threads, registers, shared_bytes });
            (occupancy.blocks, occupancy.warps, occupancy.limit)
        };
        assert_eq!(fit(512, 20, 0), (3, 48, Resource::Warps));
        assert_eq!(fit(64, 20, 0), (8, 16, Resource::Blocks));
        assert_eq!(fit(512, 21, 0), (2, 32, Resource::Registers));
        assert_eq!(fit(256, 100, 0), (2, 16, Resource::Registers));
        assert_eq!(fit(256, 20, (16 << 10) + 1), (2, 16, Resource::SharedMemory));
        assert_eq!(fit(1024, 63, 0), (0, 0, Resource::Registers));
        assert_eq!(fit(1025, 1, 0), (0, 0, Resource::Warps));
    }

    #[test]
    fn the_best_block_keeps_most_warps_resident() {
        assert_eq!(Limits::FERMI.best_block(16, |_| 0), 256);
        assert_eq!(Limits::FERMI.best_block(16, |_| 16 << 10), 512);
        assert_eq!(Limits::FERMI.best_block(36, |_| 0), 128);
        assert_eq!(Limits::CURRENT.best_block(32, |threads| 8 * threads), 256);
    }
}

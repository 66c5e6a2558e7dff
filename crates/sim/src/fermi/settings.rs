//! The parameters of the machine, and of a launch.

use std::fmt::{self, Display, Formatter};

use machine::occupancy::Limits;

use crate::settings::{Configurable, Setter, count, positive, whole};

/// The lanes that one scheduler issues to. The load and store units are as many.
pub const SIMD_LANES: u64 = 16;

#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    pub block: Option<Shape>,
    pub grid: Option<Shape>,
    /// Of a thread, in place of the estimate.
    pub registers: Option<u64>,
    /// The bytes that a launch adds to a block's shared memory.
    pub dynamic_shared: Option<u64>,
    pub multiprocessors: usize,
    pub schedulers: usize,
    pub limits: Limits,
    pub clock_mhz: f64,
    pub bandwidth_gbs: f64,
    pub l1_bytes: u64,
    pub l2_bytes: u64,
    pub latency: Latencies,
    /// The warp whose branch stack is recorded, counted through the grid.
    pub traced_warp: Option<u64>,
    pub instruction_limit: u64,
    pub seed: u64,
}

/// The cycles from issuing an instruction until its result can be used.
#[derive(Debug, Clone, PartialEq)]
pub struct Latencies {
    pub arithmetic: u64,
    pub special: u64,
    /// Shared memory is the same storage.
    pub l1: u64,
    pub l2: u64,
    pub memory: u64,
}

/// Counts along x, y and z.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shape(pub [u64; 3]);

impl Default for Settings {
    fn default() -> Self {
        Self {
            block: None,
            grid: None,
            registers: None,
            dynamic_shared: None,
            multiprocessors: 16,
            schedulers: 2,
            limits: Limits::FERMI,
            clock_mhz: 1150.0,
            bandwidth_gbs: 144.0,
            l1_bytes: 16 << 10,
            l2_bytes: 768 << 10,
            latency: Latencies { arithmetic: 22, special: 44, l1: 45, l2: 300, memory: 600 },
            traced_warp: None,
            instruction_limit: 10_000_000,
            seed: 1,
        }
    }
}

fn cycles(text: &str) -> Result<u64, String> {
    whole(text, 1..=100_000)
}

const SETTERS: [(&str, Setter<Settings>); 22] = [
    ("block", |gpu, text| {
        Shape::parse(text, Limits::FERMI.block_threads).map(|value| gpu.block = Some(value))
    }),
    ("grid", |gpu, text| Shape::parse(text, 1 << 31).map(|value| gpu.grid = Some(value))),
    ("registers", |gpu, text| {
        whole(text, 1..=Limits::FERMI.thread_registers).map(|value| gpu.registers = Some(value))
    }),
    ("dynamic_shared", |gpu, text| whole(text, 0..=1 << 20).map(|value| gpu.dynamic_shared = Some(value))),
    ("multiprocessors", |gpu, text| count(text, 256).map(|value| gpu.multiprocessors = value)),
    ("schedulers", |gpu, text| count(text, 8).map(|value| gpu.schedulers = value)),
    ("max_warps", |gpu, text| whole(text, 1..=128).map(|value| gpu.limits.warps = value)),
    ("max_blocks", |gpu, text| whole(text, 1..=128).map(|value| gpu.limits.blocks = value)),
    ("register_file", |gpu, text| whole(text, 64..=1 << 20).map(|value| gpu.limits.registers = value)),
    ("shared_bytes", |gpu, text| whole(text, 0..=1 << 20).map(|value| gpu.limits.shared_bytes = value)),
    ("l1_bytes", |gpu, text| whole(text, 0..=1 << 20).map(|value| gpu.l1_bytes = value)),
    ("l2_bytes", |gpu, text| whole(text, 0..=1 << 27).map(|value| gpu.l2_bytes = value)),
    ("clock_mhz", |gpu, text| positive(text).map(|value| gpu.clock_mhz = value)),
    ("bandwidth_gbs", |gpu, text| positive(text).map(|value| gpu.bandwidth_gbs = value)),
    ("latency.arithmetic", |gpu, text| cycles(text).map(|value| gpu.latency.arithmetic = value)),
    ("latency.special", |gpu, text| cycles(text).map(|value| gpu.latency.special = value)),
    ("latency.l1", |gpu, text| cycles(text).map(|value| gpu.latency.l1 = value)),
    ("latency.l2", |gpu, text| cycles(text).map(|value| gpu.latency.l2 = value)),
    ("latency.memory", |gpu, text| cycles(text).map(|value| gpu.latency.memory = value)),
    ("trace_warp", |gpu, text| whole(text, 0..=u32::MAX.into()).map(|value| gpu.traced_warp = Some(value))),
    ("instruction_limit", |gpu, text| whole(text, 1..=1 << 40).map(|value| gpu.instruction_limit = value)),
    ("seed", |gpu, text| whole(text, 0..=u32::MAX.into()).map(|value| gpu.seed = value)),
];

impl Configurable for Settings {
    const SETTERS: &[(&str, Setter<Self>)] = &SETTERS;
}

impl Settings {
    /// Each lane does a multiply-add in a cycle, and a `double` takes two lanes.
    pub fn peak_double_gflops(&self) -> f64 {
        (self.multiprocessors * self.schedulers) as f64 * SIMD_LANES as f64 * self.clock_mhz / 1e3
    }

    /// In thousands of millions a second.
    pub fn rate(&self, count: u64, cycles: u64) -> f64 {
        count as f64 * self.clock_mhz / 1e3 / cycles.max(1) as f64
    }
}

impl Shape {
    fn parse(text: &str, most: u64) -> Result<Self, String> {
        let sizes: Option<Vec<u32>> =
            text.split(['x', 'X', '×']).map(|size| size.trim().parse().ok()).collect();
        let shape = sizes.and_then(|sizes| Self::of(&sizes)).filter(|shape| shape.count() <= most);
        shape
            .ok_or_else(|| format!("a number from 1 to {most}, or a shape such as `16x16` of no more in all"))
    }

    /// From up to three sizes, none of them zero.
    pub(super) fn of(sizes: &[u32]) -> Option<Self> {
        let shape = Self(std::array::from_fn(|axis| sizes.get(axis).map_or(1, |&size| size.into())));
        (sizes.len() <= 3 && shape.count() > 0).then_some(shape)
    }

    pub fn count(self) -> u64 {
        self.0.into_iter().fold(1, u64::saturating_mul)
    }

    /// Where the one with this number lies along an axis.
    pub(super) fn coordinate(self, number: u64, axis: usize) -> u64 {
        number / self.0[..axis].iter().product::<u64>() % self.0[axis]
    }
}

impl Display for Shape {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let axes = self.0.iter().rposition(|&size| size > 1).unwrap_or(0) + 1;
        f.write_str(&itertools::join(&self.0[..axes], "x"))
    }
}

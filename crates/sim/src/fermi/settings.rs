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
    ("block", |it, text| Shape::parse(text, Limits::FERMI.block_threads).map(|value| it.block = Some(value))),
    ("grid", |it, text| Shape::parse(text, 1 << 31).map(|value| it.grid = Some(value))),
    ("registers", |it, text| {
        whole(text, 1..=Limits::FERMI.thread_registers).map(|value| it.registers = Some(value))
    }),
    ("dynamic_shared", |it, text| whole(text, 0..=1 << 20).map(|value| it.dynamic_shared = Some(value))),
    ("multiprocessors", |it, text| count(text, 256).map(|value| it.multiprocessors = value)),
    ("schedulers", |it, text| count(text, 8).map(|value| it.schedulers = value)),
    ("max_warps", |it, text| whole(text, 1..=128).map(|value| it.limits.warps = value)),
    ("max_blocks", |it, text| whole(text, 1..=128).map(|value| it.limits.blocks = value)),
    ("register_file", |it, text| whole(text, 64..=1 << 20).map(|value| it.limits.registers = value)),
    ("shared_bytes", |it, text| whole(text, 0..=1 << 20).map(|value| it.limits.shared_bytes = value)),
    ("l1_bytes", |it, text| whole(text, 0..=1 << 20).map(|value| it.l1_bytes = value)),
    ("l2_bytes", |it, text| whole(text, 0..=1 << 27).map(|value| it.l2_bytes = value)),
    ("clock_mhz", |it, text| positive(text).map(|value| it.clock_mhz = value)),
    ("bandwidth_gbs", |it, text| positive(text).map(|value| it.bandwidth_gbs = value)),
    ("latency.arithmetic", |it, text| cycles(text).map(|value| it.latency.arithmetic = value)),
    ("latency.special", |it, text| cycles(text).map(|value| it.latency.special = value)),
    ("latency.l1", |it, text| cycles(text).map(|value| it.latency.l1 = value)),
    ("latency.l2", |it, text| cycles(text).map(|value| it.latency.l2 = value)),
    ("latency.memory", |it, text| cycles(text).map(|value| it.latency.memory = value)),
    ("trace_warp", |it, text| whole(text, 0..=u32::MAX.into()).map(|value| it.traced_warp = Some(value))),
    ("instruction_limit", |it, text| whole(text, 1..=1 << 40).map(|value| it.instruction_limit = value)),
    ("seed", |it, text| whole(text, 0..=u32::MAX.into()).map(|value| it.seed = value)),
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
        let sizes: Option<Vec<u32>> = text.split(['x', 'X', '×']).map(|it| it.trim().parse().ok()).collect();
        let shape = sizes.and_then(|sizes| Self::of(&sizes)).filter(|it| it.count() <= most);
        shape
            .ok_or_else(|| format!("a number from 1 to {most}, or a shape such as `16x16` of no more in all"))
    }

    /// From up to three sizes, none of them zero.
    pub(super) fn of(sizes: &[u32]) -> Option<Self> {
        let shape = Self(std::array::from_fn(|axis| sizes.get(axis).map_or(1, |&it| it.into())));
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

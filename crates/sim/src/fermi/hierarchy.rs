//! What a warp's access costs: coalescing, the banks of shared memory, the two caches and the memory behind them.

use itertools::Itertools;
use machine::occupancy::WARP;

use super::cache::{Cache, LINE, Line};
use super::execute::Touch;
use super::instruction::{Instruction, Op, Space};
use super::run::Tally;
use super::settings::{SIMD_LANES, Settings};

const BANKS: u64 = 32;
/// The bytes of a bank's word.
const WORD: u64 = 4;
/// The cycles for which one line, or one round of the banks, keeps the load and store units.
const PASS: u64 = WARP / SIMD_LANES;
/// The L2 has a slice for each memory controller, and a slice moves a line in so many cycles.
const SLICES: usize = 6;
const SLICE_CYCLES: u64 = 4;
/// Private memory has lines of its own, from this one on.
const FIRST_PRIVATE_LINE: u64 = 1 << 48;

pub struct Hierarchy<'a> {
    settings: &'a Settings,
    /// By multiprocessor.
    l1: Vec<Cache>,
    l2: Cache,
    /// The cycle from which each slice of the L2, and memory, can take a request.
    slices: [u64; SLICES],
    memory: f64,
}

/// One instruction's accesses.
pub struct Request<'a> {
    pub instruction: &'a Instruction,
    pub touched: &'a [Touch],
    pub multiprocessor: usize,
    /// The warp's place there.
    pub slot: usize,
    pub now: u64,
}

pub struct Cost {
    /// The cycles for which it keeps the load and store units.
    pub busy: u64,
    /// The cycle in which it is complete.
    pub done: u64,
}

impl<'a> Hierarchy<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        Self { settings, l1: vec![], l2: Cache::new(settings.l2_bytes, 16), slices: [0; SLICES], memory: 0.0 }
    }

    /// The L1s are not coherent, so each launch finds them empty.
    pub fn begin_launch(&mut self) {
        self.l1 = (0..self.settings.multiprocessors).map(|_| Cache::new(self.settings.l1_bytes, 4)).collect();
    }

    /// The cycle by which memory has moved all that was asked of it.
    pub fn drained(&self) -> u64 {
        self.memory.ceil() as u64
    }

    pub fn serve(&mut self, request: &Request, tally: &mut Tally) -> Cost {
        let (passes, latency) = (bank_passes(request, tally), self.settings.latency.l1);
        let mut cost =
            Cost { busy: passes * PASS, done: request.now + passes.saturating_sub(1) * PASS + latency };
        for (line, sharers) in lines(request, tally) {
            let (now, l1) = (request.now + cost.busy, &mut self.l1[request.multiprocessor]);
            let (is_private, held) = (line >= FIRST_PRIVATE_LINE, l1.take(line));
            let (ready, stays) = match (request.instruction.op, held) {
                (Op::Load(_), Some(held)) => {
                    tally.l1_hits += 1;
                    (held.ready.max(now + latency), true)
                }
                (Op::Load(_), None) => (self.through_l2(line, now, 1, request.instruction.op, tally), true),
                (Op::Store(_), _) if is_private => {
                    tally.l1_hits += 1;
                    (now + latency, true)
                }
                // Global stores and atomics pass the L1, and drop its copy.
                (op, _) => (self.through_l2(line, now, sharers, op, tally), false),
            };
            if stays {
                self.l1[request.multiprocessor].put(Line { number: line, ready, is_dirty: is_private });
            }
            cost = Cost { busy: cost.busy + PASS, done: cost.done.max(ready) };
        }
        Cost { busy: cost.busy.max(PASS), ..cost }
    }

    /// Gives the cycle in which the answer is back. Atomics on one word take `turns`.
    fn through_l2(&mut self, number: u64, now: u64, turns: u64, op: Op, tally: &mut Tally) -> u64 {
        let (slice, latency) = (&mut self.slices[number as usize % SLICES], &self.settings.latency);
        let start = now.max(*slice) + (turns - 1) * SLICE_CYCLES;
        *slice = start + SLICE_CYCLES;
        let held = self.l2.take(number);
        tally.l2_hits += u64::from(held.is_some());
        let mut line = held.unwrap_or_else(|| {
            let ready =
                if let Op::Store(_) = op { start } else { self.move_line(start, tally) + latency.memory };
            Line { number, ready, is_dirty: false }
        });
        // It must be written back once, whenever that will be.
        if !matches!(op, Op::Load(_)) && !std::mem::replace(&mut line.is_dirty, true) {
            self.move_line(start, tally);
        }
        self.l2.put(line);
        line.ready.max(start + latency.l2)
    }

    /// Gives the cycle in which memory gets to it.
    fn move_line(&mut self, now: u64, tally: &mut Tally) -> u64 {
        let start = self.memory.max(now as f64);
        self.memory = start + LINE as f64 * self.settings.clock_mhz / (1e3 * self.settings.bandwidth_gbs);
        tally.memory_bytes += LINE;
        start as u64
    }
}

/// The lanes and words that an access touches in one space.
fn words(request: &Request, space: Space) -> impl Iterator<Item = (usize, u64)> {
    let count = request.instruction.width().div_ceil(WORD);
    let touched = request.touched.iter().filter(move |touch| touch.space == space);
    touched.flat_map(move |touch| (0..count).map(move |nth| (touch.lane, touch.address / WORD + nth)))
}

/// Each bank gives one word in a pass, to any number of threads. Atomics cannot share it.
fn bank_passes(request: &Request, tally: &mut Tally) -> u64 {
    let mut words = words(request, Space::Shared).map(|(_, word)| word).sorted_unstable().collect_vec();
    if !matches!(request.instruction.op, Op::Atomic(..)) {
        words.dedup();
    }
    let mut queues = [0; BANKS as usize];
    words.iter().for_each(|word| queues[(word % BANKS) as usize] += 1);
    let passes = queues.into_iter().max().unwrap_or(0);
    tally.bank_passes += passes;
    tally.bank_conflicts += passes - (words.len() as u64).div_ceil(BANKS);
    passes
}

/// The lines that the threads' accesses coalesce into, each with the most atomics on any one of its words.
fn lines(request: &Request, tally: &mut Tally) -> Vec<(u64, u64)> {
    const WORDS: u64 = LINE / WORD;
    // A line of private memory holds the same word of each thread of a warp.
    let first = FIRST_PRIVATE_LINE + ((request.multiprocessor << 32) + (request.slot << 19)) as u64;
    let private = words(request, Space::Private).map(|(lane, word)| (first + word) * WORDS + lane as u64);
    let all = words(request, Space::Global).map(|(_, word)| word).chain(private);
    let distinct = all.sorted_unstable().dedup_with_count().collect_vec();
    let is_atomic = matches!(request.instruction.op, Op::Atomic(..));
    let lines = distinct.chunk_by(|a, b| a.1 / WORDS == b.1 / WORDS).map(|words| {
        let sharers = words.iter().map(|(count, _)| *count as u64).max().filter(|_| is_atomic);
        (words[0].1 / WORDS, sharers.unwrap_or(1))
    });
    let lines = lines.collect_vec();
    tally.transactions += lines.len() as u64;
    tally.fewest_transactions += (WARP * request.instruction.width()).div_ceil(LINE).min(lines.len() as u64);
    lines
}

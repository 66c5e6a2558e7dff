//! The cycle in which each element enters its unit.
//!
//! Instructions start in order, so each one's cycles follow from those before it and no clock need tick.
//! An element that enters in cycle t can be chained from in cycle t + start-up, and is done a cycle later.

use std::ops::RangeInclusive;

use itertools::Itertools;

use super::Settings;
use super::banks::Banks;
use super::convoy::OpenConvoy;
use super::usage::{Register, SCALARS, STREAMS, Slot, Unit, Usage};

named_enum! {
    pub enum Stall {
        /// Its unit is taken.
        Unit = "unit",
        /// An operand is not yet computed.
        Operand = "operand",
        /// The register that it writes is still in use.
        Overwrite = "overwrite",
        /// It loads what a vector store has yet to write.
        Store = "store",
        Bank = "bank",
        /// The last convoy has not drained, and may not be overlapped.
        Convoy = "convoy",
    }
}

/// Cycles, by cause.
pub type Stalls = [u64; Stall::ALL.len()];

/// One run of a vector instruction.
#[derive(Debug, Clone, Copy)]
pub struct Event {
    pub index: usize,
    pub unit: Unit,
    /// Which of that unit's copies.
    pub copy: usize,
    pub start: u64,
    pub first_result: u64,
    pub end: u64,
}

/// The memory that an instruction touches.
#[derive(Clone, Copy)]
pub struct Touched<'a> {
    pub addresses: &'a [u64],
    pub element_bytes: u8,
}

impl Touched<'_> {
    fn span(self) -> Option<RangeInclusive<u64>> {
        let (first, last) = self.addresses.iter().minmax().into_option()?;
        Some(*first..=last.saturating_add(u64::from(self.element_bytes) - 1))
    }
}

/// A register with elements.
struct Stream {
    /// When each element can be chained from.
    ready: Vec<u64>,
    /// When each may be replaced.
    free: Vec<u64>,
    finished: u64,
}

/// The latest of the cycles that an instruction waits for.
struct Wait {
    from: u64,
    until: u64,
    cause: Stall,
}

impl Wait {
    fn new(from: u64) -> Self {
        Self { from, until: from, cause: Stall::Unit }
    }

    fn extend(&mut self, until: u64, cause: Stall) {
        if until > self.until {
            (self.until, self.cause) = (until, cause);
        }
    }

    fn end(self, stalls: &mut Stalls) -> u64 {
        stalls[self.cause as usize] += self.until - self.from;
        self.until
    }
}

pub struct Timing<'a> {
    settings: &'a Settings,
    /// When the last instruction started.
    now: u64,
    /// The scalar side starts one instruction a cycle.
    scalar_free: u64,
    scalars_ready: [u64; SCALARS],
    streams: [Stream; STREAMS],
    /// When each copy of each unit can take another instruction.
    units_free: [Vec<u64>; Unit::ALL.len()],
    banks: Option<Banks>,
    /// The vector stores in flight, each with its end.
    stores: Vec<(RangeInclusive<u64>, u64)>,
    convoy: OpenConvoy,
    /// The cycle of each element of the present instruction.
    entries: Vec<u64>,
    pub cycles: u64,
}

impl<'a> Timing<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        let elements = || vec![0; settings.mvl];
        Self {
            settings,
            now: 0,
            scalar_free: 0,
            scalars_ready: [0; SCALARS],
            streams: std::array::from_fn(|_| Stream { ready: elements(), free: elements(), finished: 0 }),
            units_free: Unit::ALL.map(|unit| vec![0; settings.copies(unit)]),
            banks: settings.banks.map(|count| Banks::new(count, settings.bank_busy())),
            stores: vec![],
            convoy: OpenConvoy::default(),
            entries: vec![],
            cycles: 0,
        }
    }

    pub fn scalar(&mut self, index: usize, usage: &Usage, touched: Touched, stalls: &mut Stalls) {
        let mut wait = Wait::new(self.now.max(self.scalar_free));
        self.await_inputs(usage, touched, &mut wait);
        self.convoy.admit(index, usage, self.settings);
        self.now = wait.end(stalls);
        self.scalar_free = self.now + 1;
        let end = self.now + self.settings.latency(usage);
        for register in &usage.writes {
            match register.slot() {
                Slot::Scalar(slot) => self.scalars_ready[slot] = end.max(self.scalars_ready[slot]),
                Slot::Stream(slot) => {
                    self.streams[slot].ready.fill(end);
                    self.streams[slot].finished = end;
                }
            }
        }
        self.cycles = self.cycles.max(end);
    }

    /// `length` is at least 1.
    pub fn vector(
        &mut self,
        index: usize,
        usage: &Usage,
        length: usize,
        touched: Touched,
        stalls: &mut Stalls,
    ) -> Event {
        let (unit, startup) = (usage.unit, self.settings.latency(usage));
        let copies = &self.units_free[unit as usize];
        let copy = copies.iter().position_min().expect("there is one of each unit");
        let mut wait = Wait::new(self.now);
        wait.extend(copies[copy], Stall::Unit);
        self.await_inputs(usage, touched, &mut wait);
        if let Some(stream) = replaced(&self.streams, usage) {
            wait.extend(stream.free[0].saturating_sub(startup), Stall::Overwrite);
        }
        if !self.settings.overlap && self.convoy.admit(index, usage, self.settings).is_some() {
            wait.extend(self.cycles, Stall::Convoy);
        }
        self.now = wait.end(stalls);
        self.bound_entries(usage, length, startup);
        self.space_entries(touched, stalls);

        let (first, last) = (self.entries[0], self.entries[length - 1]);
        let end = last + startup + 1;
        self.units_free[unit as usize][copy] = last + 1;
        self.book_registers(usage, startup, end);
        if usage.is_store() {
            self.stores.retain(|(_, end)| *end > self.now);
            self.stores.extend(touched.span().map(|span| (span, end)));
        }
        self.cycles = self.cycles.max(end);
        Event { index, unit, copy, start: first, first_result: first + startup, end }
    }

    fn await_inputs(&self, usage: &Usage, touched: Touched, wait: &mut Wait) {
        for register in &usage.reads {
            let ready = match register.slot() {
                Slot::Scalar(slot) => self.scalars_ready[slot],
                Slot::Stream(slot) if usage.is_vector && self.settings.chaining => {
                    self.streams[slot].ready[0]
                }
                Slot::Stream(slot) => self.streams[slot].finished,
            };
            wait.extend(ready, Stall::Operand);
        }
        if let Some(loaded) = (!self.stores.is_empty() && !usage.is_store()).then(|| touched.span()).flatten()
        {
            for (stored, end) in &self.stores {
                if stored.start() <= loaded.end() && loaded.start() <= stored.end() {
                    wait.extend(*end, Stall::Store);
                }
            }
        }
    }

    /// No element enters before its operands are there, or so early that its result would replace one in use.
    fn bound_entries(&mut self, usage: &Usage, length: usize, startup: u64) {
        self.entries.clear();
        self.entries.resize(length, self.now);
        let inputs = Usage::streams(&usage.reads).map(|slot| &self.streams[slot]);
        for input in inputs.filter(|input| input.finished > self.now) {
            for (entry, ready) in self.entries.iter_mut().zip(&input.ready) {
                *entry = (*entry).max(*ready);
            }
        }
        if let Some(stream) = replaced(&self.streams, usage) {
            for (entry, free) in self.entries.iter_mut().zip(&stream.free) {
                *entry = (*entry).max(free.saturating_sub(startup));
            }
        }
    }

    /// Elements enter in order, one a cycle in each lane, and each when its bank is free.
    fn space_entries(&mut self, touched: Touched, stalls: &mut Stalls) {
        let mut banks = self.banks.as_mut().filter(|_| !touched.addresses.is_empty());
        let (mut previous, word_shift) = (self.now, touched.element_bytes.trailing_zeros());
        for index in 0..self.entries.len() {
            let ahead = index.checked_sub(self.settings.lanes).map_or(0, |ahead| self.entries[ahead] + 1);
            let turn = previous.max(ahead);
            let wanted = turn.max(self.entries[index]);
            previous = match &mut banks {
                Some(banks) => banks.book(touched.addresses[index] >> word_shift, wanted, self.now),
                None => wanted,
            };
            stalls[Stall::Operand as usize] += wanted - turn;
            stalls[Stall::Bank as usize] += previous - wanted;
            self.entries[index] = previous;
        }
    }

    fn book_registers(&mut self, usage: &Usage, startup: u64, end: u64) {
        for slot in Usage::streams(&usage.reads).filter(|&slot| Some(slot) != Register::Mask.stream()) {
            for (free, entry) in self.streams[slot].free.iter_mut().zip(&self.entries) {
                *free = (*free).max(entry + 1);
            }
        }
        for slot in Usage::streams(&usage.writes) {
            let Stream { ready, free, finished } = &mut self.streams[slot];
            for ((ready, free), entry) in ready.iter_mut().zip(free).zip(&self.entries) {
                (*ready, *free) = (entry + startup, entry + startup + 1);
            }
            *finished = end.max(*finished);
        }
    }
}

/// The vector register that is written. The mask does not count: an instruction keeps the one it began with.
fn replaced<'a>(streams: &'a [Stream], usage: &Usage) -> Option<&'a Stream> {
    Some(&streams[usage.writes.iter().find(|written| **written != Register::Mask)?.stream()?])
}

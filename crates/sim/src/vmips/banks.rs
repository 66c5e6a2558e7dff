//! Interleaved memory banks.

use std::collections::VecDeque;

pub struct Banks {
    busy: u64,
    /// For each bank, the cycles in which an access begins, in order. One time would not do, since an
    /// instruction on a second pipe takes the gaps that an earlier one leaves.
    bookings: Vec<VecDeque<u64>>,
}

impl Banks {
    pub fn new(count: usize, busy: u64) -> Self {
        Self { busy, bookings: vec![VecDeque::new(); count] }
    }

    /// Books a word's bank for the first cycle from `wanted` on. No later call wants one before `now`.
    #[inline]
    pub fn book(&mut self, word: u64, wanted: u64, now: u64) -> u64 {
        let bank = (word % self.bookings.len() as u64) as usize;
        let (busy, bookings) = (self.busy, &mut self.bookings[bank]);
        while bookings.front().is_some_and(|start| start + busy <= now) {
            bookings.pop_front();
        }
        if bookings.back().is_none_or(|start| start + busy <= wanted) {
            bookings.push_back(wanted);
            return wanted;
        }
        let (mut cycle, mut place) = (wanted, bookings.partition_point(|start| start + busy <= wanted));
        while let Some(start) = bookings.get(place).filter(|start| **start < cycle + busy) {
            (cycle, place) = (start + busy, place + 1);
        }
        bookings.insert(place, cycle);
        cycle
    }
}

//! A warp's branch synchronization stack.

use std::fmt::{self, Display, Formatter};

use machine::occupancy::WARP;

pub const LANES: usize = WARP as usize;

/// A bit for each thread of a warp, with lane 0 in the lowest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mask(pub u32);

named_enum! {
    pub enum StackOperation {
        /// The threads disagree at a branch. The mask is saved, and one side runs.
        Push = "push",
        /// That side has come to the join, and the other runs.
        Complement = "complement",
        /// Both have, and go on together.
        Pop = "pop",
    }
}

pub struct Branches {
    /// The instruction that the warp is to run.
    pub next: usize,
    pub active: Mask,
    stack: Vec<Entry>,
}

struct Entry {
    branch: usize,
    join: usize,
    saved: Mask,
    /// The side that has yet to run: its first instruction and its threads.
    waiting: Option<(usize, Mask)>,
}

impl Branches {
    pub fn new(threads: u64) -> Self {
        Self { next: 0, active: Mask(u32::MAX >> (WARP - threads.min(WARP))), stack: vec![] }
    }

    pub fn depth(&self) -> usize {
        self.stack.len()
    }

    /// Sends the threads of `taken` to the target, and the others on. Gives whether that takes a push.
    pub fn branch(&mut self, taken: Mask, target: usize, join: usize) -> bool {
        let (branch, saved) = (self.next, self.active);
        let mut sides = [(branch + 1, Mask(saved.0 & !taken.0)), (target, taken)];
        if let [(_, Mask(0)), (next, _)] | [(next, _), (_, Mask(0))] = sides {
            self.next = next;
            return false;
        }
        // A side that begins at the join has nothing to run.
        sides.sort_by_key(|(first, _)| *first == join);
        (self.next, self.active) = sides[0];
        let waiting = Some(sides[1]).filter(|(first, _)| *first != join);
        self.stack.push(Entry { branch, join, saved, waiting });
        true
    }

    /// The next thing to do if the warp stands at a join, with the branch that this belongs to.
    pub fn rejoin(&mut self) -> Option<(StackOperation, usize)> {
        let top = self.stack.last_mut().filter(|top| top.join == self.next)?;
        if let Some(side) = top.waiting.take() {
            (self.next, self.active) = side;
            return Some((StackOperation::Complement, top.branch));
        }
        self.active = top.saved;
        self.stack.pop().map(|top| (StackOperation::Pop, top.branch))
    }
}

impl Mask {
    pub fn of(holds: impl Fn(usize) -> bool) -> Self {
        Self((0..LANES).map(|lane| u32::from(holds(lane)) << lane).sum())
    }

    pub fn has(self, lane: usize) -> bool {
        self.0 >> lane & 1 == 1
    }

    pub fn lanes(self) -> impl Iterator<Item = usize> {
        (0..LANES).filter(move |&lane| self.has(lane))
    }

    pub fn count(self) -> u64 {
        self.0.count_ones().into()
    }
}

/// Lane 0 comes first.
impl Display for Mask {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        (0..LANES).try_for_each(|lane| write!(f, "{}", u8::from(self.has(lane))))
    }
}

//! The tags of a set-associative cache. The data stay in `memory`.

/// In bytes.
pub const LINE: u64 = 128;

pub struct Cache {
    /// Each has its most recent line first.
    sets: Vec<Vec<Line>>,
    ways: usize,
}

#[derive(Clone, Copy)]
pub struct Line {
    pub number: u64,
    /// The cycle in which its data arrive.
    pub ready: u64,
    pub is_dirty: bool,
}

impl Cache {
    pub fn new(bytes: u64, ways: u64) -> Self {
        let lines = bytes / LINE;
        Self { sets: vec![vec![]; (lines / ways).max(1) as usize], ways: ways.min(lines) as usize }
    }

    /// Takes a line out. One that is put back counts as just used.
    pub fn take(&mut self, number: u64) -> Option<Line> {
        let set = self.set(number);
        set.iter().position(|line| line.number == number).map(|way| set.remove(way))
    }

    pub fn put(&mut self, line: Line) {
        let (ways, set) = (self.ways, self.set(line.number));
        set.insert(0, line);
        set.truncate(ways);
    }

    /// Higher bits take part, so that arrays and rows a power of two apart do not all meet in one set.
    fn set(&mut self, number: u64) -> &mut Vec<Line> {
        let index = (number ^ number >> 5 ^ number >> 10 ^ number >> 19) % self.sets.len() as u64;
        &mut self.sets[index as usize]
    }
}

//! What one instruction does to a warp and to memory.

use std::array::from_fn;

use machine::occupancy::WARP;

use super::arithmetic::{Words, compute};
use super::branches::{Branches, LANES, Mask};
use super::gpu::Launch;
use super::instruction::{Access, Input, Instruction, Op, Shuffle, Source, Space, Special, Vote};
use super::memory::{Memory, part};
use crate::data::{load, store};

type Lanes = [u64; LANES];

pub const BALLOT: Vote = |ayes, _| ayes;
pub const VOTES: [(&str, Vote); 4] = [
    ("all", |ayes, voters| (ayes == voters).into()),
    ("any", |ayes, _| (ayes != 0).into()),
    ("uni", |ayes, voters| (ayes == 0 || ayes == voters).into()),
    ("ballot", BALLOT),
];

pub struct Warp {
    /// The number of its block in the grid, and its own in the block.
    pub block: u64,
    pub number: u64,
    pub branches: Branches,
    registers: Vec<Lanes>,
    /// That of one thread after another.
    private: Vec<u8>,
}

/// What a warp can reach outside itself.
pub struct Surroundings<'a> {
    pub launch: &'a Launch<'a>,
    pub global: &'a mut Memory,
    pub shared: &'a mut [u8],
    pub parameters: &'a mut [u8],
    /// Is given the accesses of the instruction.
    pub touched: &'a mut Vec<Touch>,
}

#[derive(Clone, Copy)]
pub struct Touch {
    pub lane: usize,
    pub space: Space,
    pub address: u64,
}

impl Warp {
    pub fn new(launch: &Launch, block: u64, number: u64) -> Self {
        Self {
            block,
            number,
            branches: Branches::new(launch.block.count() - number * WARP),
            registers: vec![[0; LANES]; launch.kernel.registers.len()],
            private: vec![0; launch.kernel.private_bytes as usize * LANES],
        }
    }

    /// Gives the threads that took part. The caller moves the warp on.
    pub fn execute(&mut self, instruction: &Instruction, around: &mut Surroundings) -> Result<Mask, String> {
        let mut mask = self.branches.active;
        if let Some(guard) = instruction.guard.map(|guard| self.read(guard, around.launch)) {
            mask.0 &= Mask::of(|lane| guard[lane] != 0).0;
        }
        // A store of four elements has the most.
        let mut inputs = [[0; LANES]; 5];
        for (lanes, input) in inputs.iter_mut().zip(&instruction.inputs) {
            *lanes = self.read(*input, around.launch);
        }
        let from = |first: usize, lane: usize| from_fn(|nth| inputs[first + nth][lane]);
        around.touched.clear();
        for lane in mask.lanes() {
            let results = match instruction.op {
                Op::Compute(operation, mode) => compute(operation, mode, instruction.ty, from(0, lane)),
                Op::Load(access) | Op::Store(access) | Op::Atomic(access, _) => {
                    match self.reach(access, inputs[0][lane], instruction.width(), lane, around) {
                        Ok(bytes) => transfer(instruction, bytes, from(1, lane)),
                        Err(why) => return Err(format!("{} makes a bad access: {why}", self.thread(lane))),
                    }
                }
                Op::Vote(vote) => {
                    let ayes = Mask::of(|lane| mask.has(lane) && inputs[0][lane] != 0);
                    [vote(ayes.0, mask.0).into(), 0, 0, 0]
                }
                Op::Shuffle(kind) => {
                    let other = partner(kind, lane, inputs[1][lane], inputs[2][lane]);
                    [inputs[0][other.unwrap_or(lane)], other.is_some().into(), 0, 0]
                }
                Op::Trap => return Err(format!("{} traps", self.thread(lane))),
                Op::Branch(_) | Op::Barrier | Op::Fence => break,
            };
            for (&output, bits) in instruction.outputs.iter().zip(results) {
                self.registers[output][lane] = bits;
            }
        }
        Ok(mask)
    }

    fn thread(&self, lane: usize) -> String {
        format!("thread {} of block {}", self.number * WARP + lane as u64, self.block)
    }

    #[inline]
    fn read(&self, Input { source, ty }: Input, launch: &Launch) -> Lanes {
        match source {
            Source::Register(register) => self.registers[register].map(|bits| ty.extend(bits)),
            Source::Not(register) => self.registers[register].map(|bits| !bits & 1),
            Source::Constant(bits) => [ty.extend(bits); LANES],
            Source::Special(special) => from_fn(|lane| match special {
                Special::Thread(axis) => launch.block.coordinate(self.number * WARP + lane as u64, axis),
                Special::Threads(axis) => launch.block.0[axis],
                Special::Block(axis) => launch.grid.coordinate(self.block, axis),
                Special::Blocks(axis) => launch.grid.0[axis],
                Special::Lane => lane as u64,
                Special::LanesBelow => (1 << lane) - 1,
                Special::Warp => self.number,
            }),
        }
    }

    #[inline]
    fn reach<'a>(
        &'a mut self,
        access: Access,
        base: u64,
        width: u64,
        lane: usize,
        around: &'a mut Surroundings,
    ) -> Result<&'a mut [u8], String> {
        let (space, address) = access.resolve(base);
        if address & (width - 1) != 0 {
            return Err(format!("address {address:#x} is not a multiple of {width}"));
        }
        around.touched.push(Touch { lane, space, address });
        let own = self.private.len() / LANES;
        let whole = match space {
            Space::Global => return around.global.bytes(address, width),
            Space::Shared => &mut *around.shared,
            Space::Private => &mut self.private[lane * own..][..own],
            Space::Parameter => &mut *around.parameters,
        };
        let (length, at) = (whole.len(), address as i64);
        part(whole, address, width)
            .ok_or_else(|| format!("byte {at} is outside the {length} of {space} memory"))
    }
}

/// Moves one thread's elements to or from memory.
#[inline]
fn transfer(&Instruction { op, ty, .. }: &Instruction, bytes: &mut [u8], values: Words) -> Words {
    let mut found = [0; 4];
    for (nth, element) in bytes.chunks_exact_mut(ty.bytes() as usize).enumerate() {
        found[nth] = ty.extend(load(element));
        match op {
            Op::Store(_) => store(element, values[nth]),
            Op::Atomic(_, update) => store(element, update(ty, found[nth], [values[0], values[1]])),
            _ => {}
        }
    }
    found
}

/// The lane that a shuffle reads from, if that is within the segment. `limits` has the last lane in its low
/// byte, and in the next the bits that pick a segment.
fn partner(kind: Shuffle, lane: usize, operand: u64, limits: u64) -> Option<usize> {
    let [operand, last, segment] = [operand, limits, limits >> 8].map(|bits| bits as usize % LANES);
    let (first, limit) = (lane & segment, lane & segment | last & !segment);
    match kind {
        Shuffle::Up => lane.checked_sub(operand).filter(|&source| source >= limit),
        Shuffle::Down => Some(lane + operand).filter(|&source| source <= limit),
        Shuffle::Butterfly => Some(lane ^ operand).filter(|&source| source <= limit),
        Shuffle::Index => Some(first | operand & !segment).filter(|&source| source <= limit),
    }
}

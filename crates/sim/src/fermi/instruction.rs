//! PTX instructions, decoded.

use std::cmp::Ordering;

use crate::types::Type;

/// Its number within a kernel.
pub type Register = usize;

#[derive(Debug, Clone)]
pub struct Instruction {
    pub op: Op,
    /// The type that its name gives. For a conversion, that of the result.
    pub ty: Type,
    /// The predicate that a thread needs to take part.
    pub guard: Option<Input>,
    pub outputs: Vec<Register>,
    /// An access has its address first.
    pub inputs: Vec<Input>,
}

#[derive(Debug, Clone, Copy)]
pub struct Input {
    pub source: Source,
    pub ty: Type,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Register(Register),
    /// The opposite of a predicate.
    Not(Register),
    Constant(u64),
    Special(Special),
}

/// Those with a number have one for each axis.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Special {
    Thread(usize),
    Threads(usize),
    Block(usize),
    Blocks(usize),
    Lane,
    LanesBelow,
    Warp,
}

#[derive(Debug, Clone, Copy)]
pub enum Op {
    Compute(Operation, Mode),
    Load(Access),
    Store(Access),
    Atomic(Access, Update),
    /// The end of the kernel is a target too.
    Branch(usize),
    Barrier,
    Vote(Vote),
    Shuffle(Shuffle),
    /// Memory is always in order here, and a warp in step, so a fence has nothing to do.
    Fence,
    Trap,
}

/// What each thread computes from its own registers.
#[derive(Debug, Clone, Copy)]
pub enum Operation {
    /// Each input to the output in the same place.
    Move,
    /// From, or to, so many parts.
    Pack(u32),
    Unpack(u32),
    /// An integer sum, difference or multiply-add has a carry as its last input and its second output.
    Add,
    Subtract,
    Multiply(Part),
    MultiplyAdd(Part),
    Divide,
    Remainder,
    Absolute,
    Negate,
    Least,
    Greatest,
    CopySign,
    Function(Function),
    /// Each bit of the result is the table's bit at the place that the bits of three inputs spell.
    Logic(u8),
    ShiftLeft,
    ShiftRight,
    Funnel {
        left: bool,
        wraps: bool,
    },
    CountOnes,
    LeadingZeros,
    Reverse,
    Extract,
    Insert,
    Permute,
    /// The table joins the outcome with a third input, as [`Self::Logic`] joins its first two.
    Compare(Comparison, u8),
    Select,
    Convert {
        from: Type,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Low,
    High,
    Wide,
}

/// What a special function unit computes.
pub type Function = fn(f64) -> f64;

/// The outcomes for which it holds. None is that of a NaN.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Comparison(pub &'static [Option<Ordering>]);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Mode {
    pub rounding: Rounding,
    /// Whether a conversion rounds to a whole number.
    pub whole: bool,
    /// Whether subnormal `f32`s count as zero.
    pub flushes: bool,
    pub saturates: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Rounding {
    #[default]
    Nearest,
    Zero,
    Down,
    Up,
}

named_enum! {
    pub enum Space {
        /// Constants lie there too.
        Global = "global",
        Shared = "shared",
        Private = "private",
        Parameter = "parameter",
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Access {
    /// None if the address itself says which.
    pub space: Option<Space>,
    pub offset: u64,
}

/// What an atomic leaves in memory, from what was there and its two operands.
pub type Update = fn(Type, u64, [u64; 2]) -> u64;

/// The result of a vote, from the masks of the threads that say yes and of all that take part.
pub type Vote = fn(u32, u32) -> u32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

impl Instruction {
    pub fn new(op: Op, ty: Type, outputs: Vec<Register>, inputs: Vec<Input>) -> Self {
        Self { op, ty, guard: None, outputs, inputs }
    }

    pub fn reads(&self) -> impl Iterator<Item = Register> {
        self.inputs.iter().chain(&self.guard).filter_map(Input::register)
    }

    pub fn access(&self) -> Option<Access> {
        match self.op {
            Op::Load(access) | Op::Store(access) | Op::Atomic(access, _) => Some(access),
            _ => None,
        }
    }

    /// The hardware takes a kernel's parameter as an operand, without a load or a register.
    pub fn loads_parameter(&self) -> bool {
        self.access().is_some_and(|access| access.space == Some(Space::Parameter))
    }

    /// The bytes that one thread's access moves.
    pub fn width(&self) -> u64 {
        let elements =
            if let Op::Store(_) = self.op { self.inputs.len() - 1 } else { self.outputs.len().max(1) };
        self.ty.bytes() * elements as u64
    }

    /// Those of one thread.
    pub fn flops(&self) -> u64 {
        use Operation::*;
        match self.op {
            _ if !self.ty.is_float() => 0,
            Op::Compute(MultiplyAdd(_), _) => 2,
            Op::Compute(Add | Subtract | Multiply(_) | Divide | Function(_), _) => 1,
            // Reals have no atomic but addition.
            Op::Atomic(..) => 1,
            _ => 0,
        }
    }
}

impl Input {
    pub fn constant(bits: u64, ty: Type) -> Self {
        Self { source: Source::Constant(bits), ty }
    }

    pub fn register(&self) -> Option<Register> {
        match self.source {
            Source::Register(register) | Source::Not(register) => Some(register),
            Source::Constant(_) | Source::Special(_) => None,
        }
    }
}

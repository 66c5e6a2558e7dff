//! Instructions, and how they are written.

use std::fmt::{self, Display, Formatter};

use ir::{Class, Type};
use itertools::Itertools;

/// What a register holds. An integer of fewer than 32 bits is extended as its type demands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Predicate,
    Word,
    Long,
    Float,
    Double,
}

/// They are ordered from those that change least often.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Register {
    /// How many loops and branches are around the one place that sets it. A variable has [`Self::VARIABLE`].
    pub depth: usize,
    pub kind: Kind,
    pub number: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Operand {
    Register(Register),
    /// Also a predicate that is constant.
    Integer(i64),
    Float(u32),
    Double(u64),
    Address(Register, i32),
    /// A special register, a label, an array or the place of a parameter.
    Name(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Instruction {
    /// It runs where the predicate has this value.
    pub guard: Option<(Register, bool)>,
    pub opcode: String,
    /// An instruction with outputs has no side effects.
    pub outputs: Vec<Register>,
    pub inputs: Vec<Operand>,
}

pub enum Line {
    Label(String),
    Instruction(Instruction),
}

impl Kind {
    pub const ALL: [Self; 5] = [Self::Predicate, Self::Word, Self::Long, Self::Float, Self::Double];

    pub fn of(ty: Type) -> Self {
        match (ty.is_float(), ty.bytes) {
            (true, 4) => Self::Float,
            (true, _) => Self::Double,
            (false, 8) => Self::Long,
            (false, _) => Self::Word,
        }
    }

    /// The type for instructions that only move bits.
    pub fn bits(self) -> &'static str {
        ["pred", "b32", "b64", "f32", "f64"][self as usize]
    }

    fn prefix(self) -> &'static str {
        ["%p", "%r", "%rd", "%f", "%fd"][self as usize]
    }

    pub fn declaration(self, count: usize) -> String {
        format!(".reg .{} {}<{count}>", self.bits(), self.prefix())
    }
}

/// The type's PTX name in memory.
pub fn stored(ty: Type) -> String {
    let letter = match ty.class {
        Class::Float => 'f',
        Class::Signed => 's',
        Class::Unsigned | Class::Bool => 'u',
    };
    format!("{letter}{}", 8 * ty.bytes)
}

/// The type's PTX name in a register.
pub fn held(ty: Type) -> String {
    stored(ty.promoted())
}

impl Register {
    pub const VARIABLE: usize = usize::MAX;

    pub fn is_variable(self) -> bool {
        self.depth == Self::VARIABLE
    }
}

impl Operand {
    pub fn register(&self) -> Option<Register> {
        match self {
            Self::Register(register) | Self::Address(register, _) => Some(*register),
            _ => None,
        }
    }

    pub fn real(value: f64, ty: Type) -> Self {
        if ty.bytes == 4 { Self::Float((value as f32).to_bits()) } else { Self::Double(value.to_bits()) }
    }

    pub fn zero(ty: Type) -> Self {
        if ty.is_float() { Self::real(0.0, ty) } else { Self::Integer(0) }
    }
}

impl From<Register> for Operand {
    fn from(register: Register) -> Self {
        Self::Register(register)
    }
}

impl From<i64> for Operand {
    fn from(value: i64) -> Self {
        Self::Integer(value)
    }
}

impl Instruction {
    pub fn new(opcode: impl Into<String>, outputs: &[Register], inputs: &[Operand]) -> Self {
        Self { guard: None, opcode: opcode.into(), outputs: outputs.to_vec(), inputs: inputs.to_vec() }
    }

    pub fn copy(to: Register, from: Operand) -> Self {
        Self::new(format!("mov.{}", to.kind.bits()), &[to], &[from])
    }

    pub fn jump(guard: Option<(Register, bool)>, label: &str) -> Self {
        Self { guard, ..Self::new("bra", &[], &[Operand::Name(label.into())]) }
    }

    pub fn registers(&self) -> impl Iterator<Item = Register> {
        self.reads().chain(self.outputs.iter().copied())
    }

    pub fn reads(&self) -> impl Iterator<Item = Register> {
        self.inputs.iter().filter_map(Operand::register).chain(self.guard.map(|guard| guard.0))
    }
}

impl Line {
    pub fn instruction(&self) -> Option<&Instruction> {
        if let Self::Instruction(instruction) = self { Some(instruction) } else { None }
    }
}

impl From<Instruction> for Line {
    fn from(instruction: Instruction) -> Self {
        Self::Instruction(instruction)
    }
}

impl Display for Register {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.kind.prefix(), self.number)
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Register(register) => register.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Float(bits) => write!(f, "0f{bits:08X}"),
            Self::Double(bits) => write!(f, "0d{bits:016X}"),
            Self::Address(base, 0) => write!(f, "[{base}]"),
            Self::Address(base, offset) => write!(f, "[{base}+{offset}]"),
            Self::Name(name) => f.write_str(name),
        }
    }
}

impl Display for Line {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Instruction { guard, opcode, outputs, inputs } = match self {
            Self::Label(label) => return write!(f, "{label}:"),
            Self::Instruction(instruction) => instruction,
        };
        let guard = guard.map(|(test, holds)| format!("@{}{test} ", if holds { "" } else { "!" }));
        let (opcode, output) = match (&outputs[..], opcode.rsplit_once('.')) {
            ([_, _, ..], Some((load, ty))) => (
                format!("{load}.v{}.{ty}", outputs.len()),
                Some(format!("{{{}}}", outputs.iter().join(", "))),
            ),
            _ => (opcode.clone(), outputs.first().map(Register::to_string)),
        };
        let operands = output.into_iter().chain(inputs.iter().map(Operand::to_string)).join(", ");
        write!(f, "    {}{};", guard.unwrap_or_default(), format!("{opcode} {operands}").trim_end())
    }
}

//! An assembled program.

use std::collections::BTreeMap;
use std::ops::Range;

use super::instruction::{Instruction, Precision};
use super::usage::Register;
use crate::Value;
use crate::text::parse_bits;

/// Names are in lower case.
#[derive(Debug, Clone, Default)]
pub struct Program {
    pub instructions: Vec<Instruction>,
    /// Where in the text each instruction is written.
    pub places: Vec<Range<usize>>,
    /// Each address that `.data` gives a value, with that value's kind and bits.
    pub data: Vec<(u64, Datum, u64)>,
    pub arrays: BTreeMap<String, Array>,
    /// The registers that stand for names such as `Rx`.
    pub symbolic: BTreeMap<String, Register>,
    /// The parameters that the text mentions.
    pub parameters: Vec<String>,
    /// The bytes of memory that the arrays reach to.
    pub end: u64,
    /// That of a vector load or store that names none.
    pub precision: Precision,
}

#[derive(Debug, Clone)]
pub struct Array {
    pub bytes: Range<u64>,
    pub datum: Datum,
    /// The text gives it no values, so it holds seeded ones.
    pub is_seeded: bool,
    /// A directive gives its size and its type.
    pub is_declared: bool,
    /// The symbolic register that begins with its address.
    pub pointer: Option<Register>,
}

/// How bits are read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Datum {
    Float(Precision),
    Integer { bytes: u8 },
}

impl Datum {
    /// By the name of its directive, without the dot.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "double" => Self::Float(Precision::Double),
            "float" | "single" => Self::Float(Precision::Single),
            "dword" | "quad" => Self::Integer { bytes: 8 },
            "word" => Self::Integer { bytes: 4 },
            "half" => Self::Integer { bytes: 2 },
            "byte" => Self::Integer { bytes: 1 },
            _ => return None,
        })
    }

    pub fn bytes(self) -> u8 {
        match self {
            Self::Float(precision) => precision.bytes(),
            Self::Integer { bytes } => bytes,
        }
    }

    pub fn value(self, bits: u64) -> Value {
        match self {
            Self::Float(Precision::Double) => Value::Double(f64::from_bits(bits)),
            Self::Float(Precision::Single) => Value::Single(f32::from_bits(bits as u32)),
            Self::Integer { bytes } => Value::Integer(extend_sign(bits, bytes)),
        }
    }

    /// The bits of a number, if it is of this kind and fits.
    pub fn parse(self, text: &str) -> Result<u64, String> {
        let bits = match self {
            Self::Float(Precision::Double) => text.parse().map(f64::to_bits),
            Self::Float(Precision::Single) => text.parse::<f32>().map(|real| real.to_bits().into()),
            Self::Integer { bytes } => return parse_bits(text, 8 * u32::from(bytes)),
        };
        bits.map_err(|_| format!("`{text}` is not a number"))
    }
}

/// The value of an integer's low bytes.
pub fn extend_sign(bits: u64, bytes: u8) -> i64 {
    let unused = 64 - 8 * bytes;
    (bits as i64) << unused >> unused
}

//! The types of both machines, and how the bits of a register are read as each.

use crate::Value;
use crate::text::parse_integer;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Predicate,
    Bits,
    Unsigned,
    Signed,
    Float,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Type {
    pub kind: Kind,
    pub bits: u32,
}

impl Type {
    pub const PREDICATE: Self = Self { kind: Kind::Predicate, bits: 1 };
    pub const U32: Self = Self { kind: Kind::Unsigned, bits: 32 };
    pub const U64: Self = Self { kind: Kind::Unsigned, bits: 64 };
    pub const F32: Self = Self { kind: Kind::Float, bits: 32 };
    pub const F64: Self = Self { kind: Kind::Float, bits: 64 };

    pub fn signed(bytes: u8) -> Self {
        Self { kind: Kind::Signed, bits: 8 * u32::from(bytes) }
    }

    /// By the name of its directive in VMIPS, without the dot.
    pub fn of_directive(name: &str) -> Option<Self> {
        Some(match name {
            "double" => Self::F64,
            "float" | "single" => Self::F32,
            "dword" | "quad" => Self::signed(8),
            "word" => Self::signed(4),
            "half" => Self::signed(2),
            "byte" => Self::signed(1),
            _ => return None,
        })
    }

    /// By its name in PTX, without the dot.
    pub fn named(name: &str) -> Option<Self> {
        let kind = match name.split_at_checked(1)? {
            ("p", "red") => return Some(Self::PREDICATE),
            ("f", "32" | "64") => Kind::Float,
            ("b", "8" | "16" | "32" | "64") => Kind::Bits,
            ("u", "8" | "16" | "32" | "64") => Kind::Unsigned,
            ("s", "8" | "16" | "32" | "64") => Kind::Signed,
            _ => return None,
        };
        Some(Self { kind, bits: name[1..].parse().ok()? })
    }

    pub fn bytes(self) -> u64 {
        self.bits.div_ceil(8).into()
    }

    pub fn is_float(self) -> bool {
        self.kind == Kind::Float
    }

    /// Its own bits of a register, extended to 64 as its sign demands.
    #[inline]
    pub fn extend(self, bits: u64) -> u64 {
        let spare = 64 - self.bits;
        if self.kind == Kind::Signed {
            ((bits << spare) as i64 >> spare) as u64
        } else {
            bits << spare >> spare
        }
    }

    /// The number that extended bits stand for.
    #[inline]
    pub fn integer(self, bits: u64) -> i128 {
        if self.kind == Kind::Signed { (bits as i64).into() } else { bits.into() }
    }

    /// The nearest integer that it can hold.
    pub fn saturate(self, value: i128) -> u64 {
        let least = if self.kind == Kind::Signed { -1 << (self.bits - 1) } else { 0 };
        value.clamp(least, least + (1 << self.bits) - 1) as u64
    }

    #[inline]
    pub fn real(self, bits: u64) -> f64 {
        if self.bits == 32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
    }

    /// The bits of the nearest real of its width.
    #[inline]
    pub fn encode(self, value: f64) -> u64 {
        if self.bits == 32 { (value as f32).to_bits().into() } else { value.to_bits() }
    }

    pub fn value(self, bits: u64) -> Value {
        match self {
            Self::F32 => Value::Single(f32::from_bits(bits as u32)),
            Self::F64 => Value::Double(f64::from_bits(bits)),
            _ => Value::Integer(self.extend(bits) as i64),
        }
    }

    /// A number as the user gives it. PTX often says unsigned for signed, so an integer may be either.
    pub fn parse(self, text: &str) -> Result<u64, String> {
        let real = match self {
            Self::F32 => text.parse::<f32>().map(|real| real.to_bits().into()),
            Self::F64 => text.parse().map(f64::to_bits),
            Self { bits, .. } => {
                let fits = |value: &i64| (-1 << (bits - 1)..1 << bits).contains(&i128::from(*value));
                let value = parse_integer(text).filter(fits).map(|value| value as u64);
                return value.ok_or_else(|| format!("`{text}` is not a whole number of {bits} bits"));
            }
        };
        real.map_err(|_| format!("`{text}` is not a number"))
    }
}

//! The data that a simulation begins with, and those that it shows at its end.

use std::fmt::{self, Display, Formatter};
use std::ops::Range;

use crate::Type;

/// So many elements of an array of open length are shown unless a range is given.
pub const SHOWN: u64 = 8;

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Integer(i64),
    Double(f64),
    Single(f32),
    List(Vec<Value>),
}

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(value) => write!(f, "{value}"),
            Self::Double(value) => write!(f, "{value:?}"),
            Self::Single(value) => write!(f, "{value:?}"),
            Self::List(values) => f.write_str(&itertools::join(values, " ")),
        }
    }
}

/// A name, and the `[INDEX]` or `[FIRST..END]` after it.
pub fn split_range(text: &str) -> Result<(&str, Option<Range<u64>>), String> {
    match text.split_once('[') {
        Some((name, range)) => {
            Ok((name, Some(parse_range(range).ok_or("expected `[INDEX]` or `[FIRST..END]`")?)))
        }
        None => Ok((text, None)),
    }
}

/// What follows a `[`.
fn parse_range(text: &str) -> Option<Range<u64>> {
    let (text, number) =
        (text.strip_suffix(']')?, |text: &str| text.trim().parse::<u32>().ok().map(u64::from));
    match text.split_once("..") {
        Some((first, end)) => Some(number(first)?..number(end)?).filter(|range| range.start <= range.end),
        None => number(text).map(|index| index..index + 1),
    }
}

/// The number that little-endian bytes hold, or its low 64 bits.
#[inline]
pub fn load(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        // A length that is known here makes the common case one move.
        Some(whole) => u64::from_le_bytes(*whole),
        None => bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)),
    }
}

#[inline]
pub fn store(bytes: &mut [u8], bits: u64) {
    match bytes.first_chunk_mut() {
        Some(whole) => *whole = bits.to_le_bytes(),
        None => bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]),
    }
}

/// Where the random values of a name begin.
pub fn seed_key(name: &str, seed: u64) -> u64 {
    name.bytes().fold(scramble(seed), |key, byte| scramble(key ^ u64::from(byte)))
}

/// The bits of an integer up to 40, which can be a subscript, or of a real up to 10. Some zeros give a branch or a
/// mask something to do. The first is none, as it may be a scalar.
pub fn seeded(key: u64, index: u64, ty: Type) -> u64 {
    let random = scramble(key.wrapping_add(index));
    let number = if index > 0 && random >> 61 == 0 { 0 } else { random % 40 + 1 };
    if ty.is_float() { ty.encode(number as f64 / 4.0) } else { number }
}

pub fn scramble(value: u64) -> u64 {
    (0..3)
        .fold(value.wrapping_add(1), |bits, _| (bits ^ bits >> 29).wrapping_mul(0x9E37_79B9_7F4A_7C15))
        .rotate_left(32)
}

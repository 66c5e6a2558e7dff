//! What the readers of assembly and of settings have in common.

use std::ops::Range;

/// What is wrong with a text, or with the instruction that is written there.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    pub bytes: Range<usize>,
    pub message: String,
    pub help: Option<String>,
}

impl Fault {
    pub(super) fn new(bytes: Range<usize>, message: impl Into<String>) -> Self {
        Self { bytes, message: message.into(), help: None }
    }

    pub(super) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub(super) fn suggest(self, nearest: Option<&str>) -> Self {
        Self { help: nearest.map(|name| format!("the nearest is `{name}`")), ..self }
    }
}

/// The first of the names that are fewest edits away, whatever their case.
pub(super) fn nearest<'a>(word: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_uppercase();
    names.into_iter().min_by_key(|name| strsim::osa_distance(&word, &name.to_uppercase()))
}

/// A whole number, in decimal or after `0x`.
pub(super) fn parse_integer(text: &str) -> Option<i64> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(|bits| (bits as i64).wrapping_mul(sign)),
        // The least number is written as a sign and one that is too large by itself.
        None => text.parse().ok().or((text.parse() == Ok(i64::MIN.unsigned_abs())).then_some(i64::MIN)),
    }
}

/// The bits of a whole number that fits so many, with a sign or without.
pub(super) fn parse_bits(text: &str, bits: u32) -> Result<u64, String> {
    let fits = |value: &i64| (-1 << (bits - 1)..1 << bits).contains(&i128::from(*value));
    let value = parse_integer(text).filter(fits).map(|value| value as u64);
    value.ok_or_else(|| format!("`{text}` is not a whole number of {bits} bits"))
}

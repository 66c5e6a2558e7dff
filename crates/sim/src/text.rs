//! What the readers of assembly, of PTX and of settings have in common.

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

/// A piece of a text, without white space around it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Word<'a> {
    pub text: &'a str,
    pub start: usize,
}

impl Word<'_> {
    pub fn bytes(self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    pub fn part(self, range: Range<usize>) -> Self {
        let text = &self.text[range.clone()];
        Self { text: text.trim(), start: self.start + range.start + text.len() - text.trim_start().len() }
    }

    pub fn before(self, offset: usize) -> Self {
        self.part(0..offset)
    }

    pub fn after(self, offset: usize) -> Self {
        self.part(offset..self.text.len())
    }

    pub fn without(self, prefix: char) -> Self {
        if self.text.starts_with(prefix) { self.after(prefix.len_utf8()) } else { self }
    }

    pub fn lowercase(self) -> String {
        self.text.to_lowercase()
    }

    pub fn fault(self, message: impl Into<String>) -> Fault {
        Fault::new(self.bytes(), message)
    }

    pub fn expected(self, what: &str) -> Fault {
        match self.text {
            "" => self.fault(format!("expected {what}")),
            text => self.fault(format!("expected {what}, not `{text}`")),
        }
    }
}

pub(super) fn lines(text: &str) -> impl Iterator<Item = Word<'_>> {
    let (whole, mut start) = (Word { text, start: 0 }, 0);
    let ends = text.match_indices(['\n', '\r']).map(|(end, _)| end).chain([text.len()]);
    ends.map(move |end| whole.part(std::mem::replace(&mut start, end + 1)..end))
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

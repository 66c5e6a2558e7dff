//! Changes to a text, collected first and made in one pass.

use std::ops::Range;

use itertools::Itertools;

/// A stretch of a text, and what to put in its place.
pub type Edit = (Range<usize>, String);

/// A stretch of a text, with what goes before it and after it.
pub type Wrap = (Range<usize>, String, String);

/// An earlier wrap may go around later ones. One may end just where the next begins.
pub fn nested(wraps: impl IntoIterator<Item = Wrap>) -> impl Iterator<Item = Edit> {
    let ends = |(span, before, after): Wrap| ((span.start..span.start, before), (span.end..span.end, after));
    let (opens, closes): (Vec<_>, Vec<_>) = wraps.into_iter().map(ends).unzip();
    closes.into_iter().rev().chain(opens)
}

/// The edits must not overlap. Those at one place keep their order.
pub fn edited(text: &[u8], edits: impl IntoIterator<Item = Edit>) -> Vec<u8> {
    let (mut result, mut done) = (Vec::new(), 0);
    for (span, replacement) in edits.into_iter().sorted_by_key(|(span, _)| span.start) {
        result.extend(text[done..span.start].iter().chain(replacement.as_bytes()));
        done = span.end;
    }
    result.extend(&text[done..]);
    result
}

//! What to underline in the user's text for a construct that macros had a hand in.

use std::ops::Range;

use ir::Position;
use itertools::Itertools;

use super::Aligner;
use super::syntax::bytes;

impl Aligner<'_> {
    /// The bytes of the file for `span`: its own tokens if they were written, in a macro's arguments
    /// for instance, and otherwise all of the macro that made an end of it.
    pub fn underline(&self, span: &Range<usize>) -> Option<Range<usize>> {
        let unit = self.unit;
        let wanted = &unit.tokens[unit.token_index(span.start)..unit.token_index(span.end)];
        let [first, last] =
            [wanted.first()?, wanted.last()?].map(|token| self.written(Position(token.span.lo)));
        let [(first, is_first_written), (last, is_last_written)] = [first.clone()?, last.or(first)?];
        let (first, last) = (self.index_at(first.start), self.index_at(last.start));
        let is_wanted = |start: &usize| {
            let written =
                self.tokens[*start..].iter().take(wanted.len()).map(|token| &self.text[bytes(token.span)]);
            written.eq(wanted.iter().map(|token| unit.spelling(token)))
        };
        let invocation = || self.invocation(first).filter(|call| !is_first_written || call.contains(&first));
        let tokens = match Some(first).filter(is_wanted).or_else(|| invocation()?.find(is_wanted)) {
            Some(start) => start..start + wanted.len(),
            None => {
                let start = invocation().filter(|_| !is_first_written).map_or(first, |call| call.start);
                let end =
                    self.invocation(last).filter(|_| !is_last_written).map_or(last + 1, |call| call.end);
                start..end.max(start + 1)
            }
        };
        Some(bytes(self.tokens[tokens.start].span).start..bytes(self.tokens[tokens.end - 1].span).end)
    }

    /// The tokens of the last use of a macro that begins in the line of a token, and not after it.
    fn invocation(&self, token: usize) -> Option<Range<usize>> {
        let spelling = |index: usize| &self.text[bytes(self.tokens[index].span)];
        let before = &self.text[..bytes(self.tokens[token].span).start];
        let line = self.index_at(before.iter().rposition(|&byte| byte == b'\n').unwrap_or(0));
        let macros = &self.unit.source.macros;
        let extent = |start: usize| {
            let name = std::str::from_utf8(spelling(start)).ok()?;
            if !macros.takes_arguments(name) {
                return macros.has(name).then_some(start..start + 1);
            }
            let mut depth = 0;
            let end = (start + 1..self.tokens.len()).find(|&index| {
                depth += i32::from(spelling(index) == b"(") - i32::from(spelling(index) == b")");
                depth <= 0
            })?;
            (end > start + 1).then_some(start..end + 1)
        };
        let all = (line..=token).filter_map(extent).collect_vec();
        all.iter().rfind(|call| call.contains(&token)).or(all.last()).cloned()
    }
}

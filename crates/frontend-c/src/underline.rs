//! What a message underlines in the user's text. The IR records only where a construct begins, and macros may have had
//! a hand in it.

use std::ops::Range;

use frontend::Locator;
use ir::Position;
use itertools::Itertools;
use rucc_ast::UnaryOp;
use rucc_sema::ExprKind::{Call, Member, Subscript, Unary};

use super::syntax::bytes;
use super::{Aligner, Unit};

impl Unit<'_> {
    /// The longest element, member or call that begins at an offset, or else the token there.
    pub(super) fn reference_at(&self, offset: usize) -> Range<usize> {
        let ends = self.expressions.within(offset..offset + 1).filter_map(|&id| match self.tree[id].kind {
            Subscript { .. } | Member { .. } | Call { .. } | Unary { op: UnaryOp::Deref, .. } => {
                Some(self.tree.expr_span(id).hi as usize)
            }
            _ => None,
        });
        let Some(end) = ends.max() else { return offset..offset + 1 };
        // rucc's spans leave out the parentheses around a first or a last operand, as in `p + 1)[i]`.
        let (mut tokens, mut unclosed) = (self.tokens_in(offset..end), 0);
        for at in tokens.clone() {
            match self.word(at) {
                b"(" => unclosed += 1,
                b")" if unclosed > 0 => unclosed -= 1,
                b")" => tokens.start = tokens.start.saturating_sub(1),
                _ => {}
            }
        }
        self.bytes_of(tokens.start..self.tokens.len().min(tokens.end + unclosed))
    }
}

impl Locator for Aligner<'_> {
    /// The bytes of the file for `span`: its own tokens if they were written, in a macro's arguments
    /// for instance, and otherwise all of the macro that made an end of it.
    fn underline(&self, span: &Range<usize>) -> Option<Range<usize>> {
        let unit = self.unit;
        let wanted = &unit.tokens[unit.tokens_in(span.clone())];
        let [first, last] =
            [wanted.first()?, wanted.last()?].map(|token| self.written(Position(token.span.lo)));
        let [(first, is_first_written), (last, is_last_written)] =
            [first.clone()?, last.or(first)?].map(|(bytes, verbatim)| {
                let index = self.index_at(bytes.start);
                // The diff may pair a parenthesis of an expansion with one around the macro's arguments.
                let is_bracket =
                    |call: Range<usize>| call.len() > 1 && [call.start + 1, call.end - 1].contains(&index);
                (index, verbatim && !self.invocation(index).is_some_and(is_bracket))
            });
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
}

impl Aligner<'_> {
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

//! What a message underlines in the user's text. The IR records only where a construct begins, and macros may have had
//! a hand in it.

use std::collections::BTreeMap;
use std::ops::Range;

use frontend::Locator;
use ir::Position;
use itertools::Itertools;
use rucc_ast::UnaryOp;
use rucc_sema::ExprId;
use rucc_sema::ExprKind::{Call, Member, Subscript, Unary};

use super::syntax::bytes;
use super::{Aligner, Unit};

pub(super) struct Underliner<'a> {
    unit: &'a Unit<'a>,
    /// The end of the longest element, member or call that begins at each position.
    ends: BTreeMap<Position, usize>,
    aligners: BTreeMap<&'a str, Aligner<'a>>,
}

impl<'a> Underliner<'a> {
    pub fn new(unit: &'a Unit<'a>, written: &[(&'a str, &'a [u8])]) -> Self {
        let is_reference = |&id: &ExprId| {
            matches!(
                unit.tree[id].kind,
                Subscript { .. } | Member { .. } | Call { .. } | Unary { op: UnaryOp::Deref, .. }
            )
        };
        let references = unit.expressions_in(0..usize::MAX).filter(is_reference);
        let ends = references.map(|id| (unit.position(id), unit.tree.expr_span(id).hi as usize)).sorted();
        let aligners = written.iter().map(|&(name, text)| (name, Aligner::in_file(unit, name, text)));
        Self { unit, ends: ends.collect(), aligners: aligners.collect() }
    }
}

impl Locator for Underliner<'_> {
    /// Where no such construct begins, the range covers only the first byte of the token.
    fn reference(&self, at: Position) -> Range<usize> {
        at.0 as usize..self.ends.get(&at).copied().unwrap_or(at.0 as usize + 1)
    }

    fn written(&self, span: &Range<usize>) -> Option<Range<usize>> {
        self.aligners.get(&*self.unit.source.line(Position(span.start as u32)).file)?.underline(span)
    }
}

impl Aligner<'_> {
    /// The bytes of the file for `span`: its own tokens if they were written, in a macro's arguments
    /// for instance, and otherwise all of the macro that made an end of it.
    fn underline(&self, span: &Range<usize>) -> Option<Range<usize>> {
        let unit = self.unit;
        let wanted = &unit.tokens[unit.tokens_in(span.clone())];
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

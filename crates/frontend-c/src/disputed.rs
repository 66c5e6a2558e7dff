//! The corners of C in which gcc, clang and rucc do not all give the same type, size or value.

use std::collections::HashSet;
use std::ops::Range;

use rucc_base::Symbol;

use super::Unit;
use super::syntax::{bytes, is_listed};

const ARITHMETIC: &str = "_Bool char short int long signed unsigned float double const volatile void *";

impl Unit<'_> {
    /// The offset of each token that uses such a corner, with a description for the refusal.
    pub(super) fn disputed(&self) -> Vec<(usize, &'static str)> {
        let offset = |at: usize| self.tokens[at].span.lo as usize;
        let mut found = Vec::new();
        for at in 0..self.tokens.len() {
            found.extend(self.dispute_at(at).map(|what| (offset(at), what)));
            if let Some(tag) = self.tag_with_early_layout(at) {
                let uses = self.words.within(tag, offset(at)..usize::MAX);
                found.extend(uses.map(|offset| (offset, "a layout that is given before the members")));
            }
        }
        found
    }

    fn dispute_at(&self, at: usize) -> Option<&'static str> {
        let is_clang = || self.source.predefined.has("__clang__");
        let operand = || match self.word(at + 1) {
            b"(" => self.arguments(at + 1).into_iter().next().unwrap_or_default(),
            _ => at + 1..at + 2,
        };
        let has =
            |tokens: Range<usize>, word: &[u8]| tokens.into_iter().any(|token| self.word(token) == word);
        let is_arithmetic = || operand().all(|at| is_listed(ARITHMETIC, self.word(at)));
        match self.word(at) {
            b"_Alignof" | b"alignof" | b"__alignof" | b"__alignof__" if !is_arithmetic() => {
                Some("the alignment of an object or a derived type")
            }
            b"_Atomic" if is_clang() && !is_arithmetic() => Some("an atomic type that clang may pad"),
            b"_Generic" if self.names_bit_field(operand()) => Some("the type of a bit-field"),
            b"sizeof" if has(operand(), b"__PRETTY_FUNCTION__") => {
                Some("the length of a function's signature")
            }
            b"__builtin_classify_type" if is_clang() => Some("clang's classes of types"),
            b"enum"
                if [&b"mode"[..], b"__mode__"].iter().any(|mode| has(self.attributes_after(at), mode)) =>
            {
                Some("an enum with a machine mode")
            }
            b"enum" if self.has_large_enumerator(at) => Some("an enum with values beyond `int`"),
            _ => None,
        }
    }

    /// The tokens of the attributes that follow this one.
    fn attributes_after(&self, at: usize) -> Range<usize> {
        let mut end = at + 1;
        while matches!(self.word(end), b"__attribute__" | b"__attribute") {
            end = self.arguments(end + 1).last().map_or(end + 1, |argument| argument.end + 1);
        }
        at + 1..end
    }

    /// The tag in `struct __attribute__((packed)) tag;`. clang keeps the attribute for the definition, and gcc drops it.
    fn tag_with_early_layout(&self, at: usize) -> Option<Symbol> {
        let is_record = matches!(self.word(at), b"struct" | b"union" | b"enum");
        let tag =
            is_record.then(|| self.attributes_after(at)).filter(|attributes| !attributes.is_empty())?.end;
        self.tokens.get(tag)?.value.filter(|_| self.word(tag) != b"{" && self.word(tag + 1) != b"{")
    }

    fn names_bit_field(&self, tokens: Range<usize>) -> bool {
        let members = tokens.filter(|&at| matches!(self.word(at), b"." | b"->"));
        let members: HashSet<_> = members.filter_map(|at| self.tokens.get(at + 1)?.value).collect();
        let mut fields = self.types.records().flat_map(|(_, record)| &record.fields);
        !members.is_empty()
            && fields
                .any(|field| field.bits.is_some() && field.name.is_some_and(|name| members.contains(&name)))
    }

    /// With an enumerator beyond `int`, gcc 12 gives the others the type `int`, and clang and later gccs that of the
    /// enum.
    fn has_large_enumerator(&self, keyword: usize) -> bool {
        let tag = self.attributes_after(keyword).end;
        let open = (tag..=tag + 1).find(|&at| self.word(at) == b"{");
        let list = open.map(|at| self.arguments(at)).unwrap_or_default();
        let mut values =
            list.into_iter().filter(|entry| !entry.is_empty()).scan(-1, |value: &mut i128, tokens| {
                let parts = self.expressions.within(self.bytes_of(tokens));
                let whole = parts.max_by_key(|&&expr| bytes(self.tree.expr_span(expr)).len());
                *value =
                    whole.and_then(|&expr| self.integer_constant(expr)).unwrap_or(value.saturating_add(1));
                Some(*value)
            });
        values.any(|value| i32::try_from(value).is_err())
    }
}

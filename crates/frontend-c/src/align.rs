//! Finds the tokens of the preprocessed text in the file that the user wrote.
//!
//! The preprocessor keeps each token's line. Within a line, a diff of the two token lists pairs the
//! tokens that passed through unchanged; the others are charged to the macro that made them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;

use ir::Position;
use itertools::{Itertools, chain};
use rucc_base::Interner;
use rucc_lex::PpToken;
use similar::DiffOp;
use similar::algorithms::{Capture, Compact, Replace, myers};

use super::syntax::{bytes, tokenize};
use super::{Preprocessed, Unit};

pub struct Aligner<'a> {
    pub(super) unit: &'a Unit<'a>,
    file: &'a str,
    pub(super) text: &'a [u8],
    pub(super) tokens: Vec<PpToken>,
    line_starts: Vec<usize>,
    /// What [`Self::written`] has found, a line at a time, by the index of the preprocessed token.
    origins: RefCell<HashMap<usize, (usize, bool)>>,
}

impl<'a> Aligner<'a> {
    /// `text` is the file that the preprocessor calls `file`.
    pub fn new(unit: &'a Unit<'a>, file: &'a str, text: &'a [u8]) -> Self {
        let tokens = tokenize(text, &unit.source.predefined, &mut Interner::new());
        let line_starts = chain([0], text.iter().positions(|&byte| byte == b'\n').map(|end| end + 1));
        Self { unit, file, text, tokens, line_starts: line_starts.collect(), origins: RefCell::default() }
    }

    /// The bytes of the main file that seem to have become `span`, if its ends were written there as
    /// they stand. Macros can fool this, so [`Self::confirm`] has the last word.
    pub fn source_span(&self, span: &Range<usize>) -> Option<Range<usize>> {
        let last = &self.unit.tokens[self.unit.token_index(span.end).checked_sub(1)?];
        let verbatim = |at| self.written(at).filter(|(_, verbatim)| *verbatim).map(|(span, _)| span);
        let first = self.unit.token_index(span.start);
        // One that begins before a pragma does so at the end of a token.
        let start = match bytes(self.unit.tokens[first].span).start == span.start {
            true => verbatim(Position(span.start as u32))?.start,
            false => verbatim(Position(self.unit.tokens[first - 1].span.lo))?.end,
        };
        let end = verbatim(Position(last.span.lo))?.end;
        (start < end).then_some(start..end)
    }

    /// `probed` is the main file preprocessed with each of `marks` inserted as an identifier. Tells for
    /// each whether it came out once, at the offset of our own preprocessed text that it is paired with.
    pub fn confirm(&self, probed: &Preprocessed, marks: &[(String, usize)]) -> Vec<bool> {
        let mut found = vec![Vec::new(); marks.len()];
        let numbers: HashMap<_, usize> = marks.iter().map(|(name, _)| name.as_bytes()).zip(0..).collect();
        let mut others = 0;
        for token in tokenize(&probed.code(), &probed.predefined, &mut Interner::new()) {
            match numbers.get(&probed.text[bytes(token.span)]).copied() {
                Some(mark) => found[mark].push(others),
                None => others += 1,
            }
        }
        let intact = others == self.unit.tokens.len();
        marks
            .iter()
            .zip(found)
            .map(|((_, offset), found)| intact && found == [self.unit.token_index(*offset)])
            .collect()
    }

    /// How many tokens of the file come before this offset.
    pub(super) fn index_at(&self, offset: usize) -> usize {
        self.tokens.partition_point(|token| (token.span.lo as usize) < offset)
    }

    /// The token of the file behind a preprocessed one, and whether it is that very token.
    pub(super) fn written(&self, at: Position) -> Option<(Range<usize>, bool)> {
        let own = self.unit.token_index(at.0 as usize);
        if !self.origins.borrow().contains_key(&own) {
            self.align_line(at)?;
        }
        let &(index, verbatim) = self.origins.borrow().get(&own)?;
        Some((bytes(self.tokens[index].span), verbatim))
    }

    fn align_line(&self, at: Position) -> Option<()> {
        let (unit, source) = (self.unit, self.unit.source);
        let line = source.line(at);
        let start = *self
            .line_starts
            .get((line.number as usize).checked_sub(1)?)
            .filter(|_| *line.file == *self.file)?;
        let end = self.line_starts.get(line.number as usize).copied().unwrap_or(self.text.len());
        let first = self.index_at(start);
        let written = &self.tokens[first..self.index_at(end)];
        let last = written.len().checked_sub(1)?;

        // gcc breaks a line around the expansion of a system macro.
        let same_line = |token: &&PpToken| {
            let other = source.line(Position(token.span.lo));
            other.number == line.number && other.file == line.file
        };
        let own = unit.token_index(at.0 as usize);
        let before = unit.tokens[..own].iter().rev().take_while(same_line).count();
        let expanded: Vec<_> = unit.tokens[own - before..]
            .iter()
            .take_while(same_line)
            .map(|token| unit.spelling(token))
            .collect();
        let spelled: Vec<_> = written.iter().map(|token| &self.text[bytes(token.span)]).collect();

        for edit in diff(&spelled, &expanded) {
            let verbatim = matches!(edit, DiffOp::Equal { .. });
            for (nth, new) in edit.new_range().enumerate() {
                let old = last.min(edit.old_range().start + if verbatim { nth } else { 0 });
                self.origins.borrow_mut().insert(own - before + new, (first + old, verbatim));
            }
        }
        Some(())
    }
}

/// `similar::capture_diff_slices` would compile every algorithm that it has, to use this one.
fn diff(old: &[&[u8]], new: &[&[u8]]) -> Vec<DiffOp> {
    let mut edits = Compact::new(Replace::new(Capture::new()), old, new);
    let Ok(()) = myers::diff(&mut edits, old, 0..old.len(), new, 0..new.len());
    edits.into_inner().into_inner().into_ops()
}

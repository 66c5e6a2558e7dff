//! Cuts the text into labels, mnemonics and operands.

use std::ops::Range;

use crate::vmips::Fault;

/// A piece of the text, without white space around it.
#[derive(Debug, Clone, Copy)]
pub struct Word<'a> {
    pub text: &'a str,
    start: usize,
}

impl<'a> Word<'a> {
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

    pub fn name(self) -> String {
        self.text.to_lowercase()
    }

    pub fn is_name(self) -> bool {
        self.text.starts_with(|letter: char| letter.is_alphabetic() || matches!(letter, '_' | '.'))
            && self.text.chars().all(|letter| letter.is_alphanumeric() || matches!(letter, '_' | '.'))
    }

    /// What stands before a closing pair of brackets, and what is inside them.
    pub fn bracketed(self) -> Option<(Self, Self)> {
        let open = self.text.find(['(', '['])?;
        let close = if self.text[open..].starts_with('(') { ')' } else { ']' };
        self.text.ends_with(close).then(|| (self.before(open), self.part(open + 1..self.text.len() - 1)))
    }

    /// Cut at the commas that are outside brackets.
    pub fn items(self) -> Vec<Self> {
        let (mut items, mut start, mut depth) = (vec![], 0, 0);
        for (offset, character) in self.text.char_indices() {
            match character {
                '(' | '[' => depth += 1,
                ')' | ']' => depth -= 1,
                ',' if depth == 0 => items.push(self.part(std::mem::replace(&mut start, offset + 1)..offset)),
                _ => {}
            }
        }
        items.extend((!self.text.is_empty()).then(|| self.after(start)));
        items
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

pub struct Statement<'a> {
    pub whole: Word<'a>,
    /// A mnemonic or a directive.
    pub head: Word<'a>,
    pub operands: Vec<Word<'a>>,
}

pub enum Item<'a> {
    Label(Word<'a>),
    Statement(Statement<'a>),
}

pub fn items(text: &str) -> Vec<Item<'_>> {
    let (mut items, mut start) = (vec![], 0);
    for line in text.split_inclusive(['\n', '\r']) {
        let mut rest = Word { text: line, start }.before(comment_start(line));
        start += line.len();
        while let Some(colon) = rest.text.find(':').filter(|colon| rest.before(*colon).is_name()) {
            items.push(Item::Label(rest.before(colon)));
            rest = rest.after(colon + 1);
        }
        if !rest.text.is_empty() {
            let blank = rest.text.find(char::is_whitespace).unwrap_or(rest.text.len());
            let (head, operands) = (rest.before(blank), rest.after(blank).items());
            items.push(Item::Statement(Statement { whole: rest, head, operands }));
        }
    }
    items
}

/// No instruction's first operand is an immediate, so a `#` begins one only after a comma.
fn comment_start(line: &str) -> usize {
    let mut marks = line.match_indices([';', '#']);
    let comment = marks.find(|(offset, mark)| *mark == ";" || !line[..*offset].trim_end().ends_with(','));
    comment.map_or(line.len(), |(offset, _)| offset)
}

//! The words and marks of PTX, and a cursor over them.

use std::rc::Rc;

use super::Parsed;
use crate::text::{Fault, Word};

/// The one at the end of the file is empty.
pub type Token<'a> = Word<'a>;

#[derive(Clone)]
pub struct Cursor<'a> {
    tokens: Rc<[Token<'a>]>,
    next: usize,
}

fn split(text: &str) -> Parsed<Vec<Token<'_>>> {
    let (mut tokens, mut rest) = (vec![], text.trim_start());
    while !rest.is_empty() {
        let start = text.len() - rest.len();
        let closed = |opening: usize, closing: &str, what: &str| match rest[opening..].find(closing) {
            Some(length) => Ok(opening + length + closing.len()),
            None => Err(Fault::new(start..start + opening, format!("this {what} has no end"))),
        };
        let (length, counts) = match rest.as_bytes() {
            [b'/', b'/', ..] => (rest.find(['\n', '\r']).unwrap_or(rest.len()), false),
            [b'/', b'*', ..] => (closed(2, "*/", "comment")?, false),
            [b'"', ..] => (closed(1, "\"", "string")?, true),
            _ => (word_length(rest), true),
        };
        tokens.extend(counts.then(|| Token { text: &rest[..length], start }));
        rest = rest[length..].trim_start();
    }
    tokens.push(Token { text: "", start: text.trim_end().len() });
    Ok(tokens)
}

fn is_word_part(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "_$%.".contains(letter)
}

/// An opcode keeps its dots, and a directive ends at the next one.
fn word_length(text: &str) -> usize {
    let mut ends = text.char_indices().skip(1).filter(|&(at, letter)| {
        let (before, after) = text.split_at(at);
        let is_mantissa =
            |digits: &str| digits.chars().all(|letter| letter.is_ascii_digit() || letter == '.');
        let goes_on = match letter {
            '.' => !text.starts_with('.'),
            ':' => after.starts_with("::") || before.ends_with(':'),
            '+' | '-' => at > 1 && before.strip_suffix(['e', 'E']).is_some_and(is_mantissa),
            _ => is_word_part(letter),
        };
        !goes_on || !text.starts_with(is_word_part)
    });
    ends.next().map_or(text.len(), |(at, _)| at)
}

impl Token<'_> {
    pub fn unexpected(self, wanted: &str) -> Fault {
        match self.text {
            "" => self.fault(format!("expected {wanted}, but the file ends")),
            _ => self.expected(wanted),
        }
    }

    pub fn lacking(self) -> Fault {
        self.fault(format!("the simulator lacks `{}`", self.text))
    }

    pub fn is_identifier(self) -> bool {
        self.text.starts_with(|letter: char| letter.is_ascii_alphabetic() || "_$%".contains(letter))
    }

    /// In decimal, or in the base that its prefix says.
    pub fn integer(self) -> Option<u64> {
        let text = self.lowercase();
        let text = text.strip_suffix('u').unwrap_or(&text);
        let bases = [("0x", 16), ("0b", 2), ("0", 8), ("", 10)];
        let (prefix, base) =
            bases.into_iter().find(|(prefix, _)| text.starts_with(prefix) && text != *prefix)?;
        u64::from_str_radix(&text[prefix.len()..], base).ok()
    }
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Parsed<Self> {
        Ok(Self { tokens: split(text)?.into(), next: 0 })
    }

    pub fn peek(&self) -> Token<'a> {
        self.tokens[self.next.min(self.tokens.len() - 1)]
    }

    pub fn take(&mut self) -> Token<'a> {
        let token = self.peek();
        self.next += 1;
        token
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let is_next = self.peek().text.eq_ignore_ascii_case(text);
        self.next += usize::from(is_next);
        is_next
    }

    pub fn expect(&mut self, text: &str) -> Parsed<Token<'a>> {
        let token = self.peek();
        if self.eat(text) { Ok(token) } else { Err(token.unexpected(&format!("`{text}`"))) }
    }

    pub fn name(&mut self) -> Parsed<Token<'a>> {
        let token = self.take();
        if token.is_identifier() { Ok(token) } else { Err(token.unexpected("a name")) }
    }

    pub fn count(&mut self) -> Parsed<u32> {
        let token = self.take();
        token.integer().and_then(|number| number.try_into().ok()).ok_or_else(|| token.unexpected("a count"))
    }

    /// One or more, with commas between them.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// A list in parentheses, which may be empty or missing.
    pub fn parenthesized<T>(&mut self, item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        if !self.eat("(") || self.eat(")") {
            return Ok(vec![]);
        }
        let items = self.list(item)?;
        self.expect(")").map(|_| items)
    }

    pub fn skip_braces(&mut self) -> Parsed<()> {
        let (opening, mut depth) = (self.expect("{")?, 1);
        while depth > 0 {
            match self.take().text {
                "" => return Err(opening.fault("this `{` is never closed")),
                mark => depth += i32::from(mark == "{") - i32::from(mark == "}"),
            }
        }
        Ok(())
    }

    /// Passes the operands of a directive that only a debugger or an optimizer reads.
    pub fn skip_operands(&mut self) {
        let is_literal =
            |token: Token| token.text.starts_with(|letter: char| letter.is_ascii_digit() || letter == '"');
        loop {
            match self.peek().text {
                "function_name" | "inlined_at" => self.next += 2,
                "," | "+" | ";" => self.next += 1,
                _ if is_literal(self.peek()) => self.next += 1,
                _ => return,
            }
        }
    }
}

//! The tokens of one line.

use std::str::FromStr;

use ir::Type;
use ir::text::{type_name, types};

pub type Result<T> = std::result::Result<T, String>;

/// The rest of a line. A copy of it is a place to go back to.
#[derive(Clone, Copy)]
pub struct Lexer<'a>(pub &'a str);

impl<'a> Lexer<'a> {
    /// The next token. A name includes its backquotes and its `'2`.
    pub fn peek(&self) -> &'a str {
        let text = self.0.trim_start();
        let word = |from: usize, more: &str| {
            text[from..]
                .find(|letter: char| !letter.is_alphanumeric() && !more.contains(letter))
                .map_or(text.len(), |end| from + end)
        };
        let length = match text.chars().next() {
            None => 0,
            Some('`') => text[1..].find('`').map_or(text.len(), |end| word(end + 2, "'")),
            Some(first) if first.is_numeric() => match word(0, ".") {
                end if text[..end].ends_with('e') && end < text.len() => word(end + 1, ""),
                end => end,
            },
            Some(first) if first.is_alphabetic() || first == '_' => word(0, "_'"),
            Some(first) => {
                let pairs = ["::", "->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"];
                if pairs.iter().any(|pair| text.starts_with(pair)) { 2 } else { first.len_utf8() }
            }
        };
        &text[..length]
    }

    pub fn next(&mut self) -> &'a str {
        let token = self.peek();
        self.0 = &self.0.trim_start()[token.len()..];
        token
    }

    /// Tells whether the next token was this one.
    pub fn take(&mut self, token: &str) -> bool {
        self.peek() == token && self.next() == token
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.take(token) { Ok(()) } else { self.fail(&format!("`{token}`")) }
    }

    pub fn fail<T>(&self, wanted: &str) -> Result<T> {
        Err(format!("expected {wanted} before `{}`", self.0.trim()))
    }

    pub fn number<T: FromStr>(&mut self) -> Result<T> {
        let start = *self;
        let sign = if self.take("-") { "-" } else { "" };
        format!("{sign}{}", self.next()).parse().or_else(|_| start.fail("a number"))
    }

    /// What the next token stands for, if `known` says.
    pub fn one_of<T>(
        &mut self,
        known: impl IntoIterator<Item = T>,
        spelling: impl Fn(&T) -> String,
    ) -> Option<T> {
        known.into_iter().find(|candidate| self.take(&spelling(candidate)))
    }

    /// The value beside the next token in a table of words.
    pub fn lookup<T>(&mut self, table: impl IntoIterator<Item = (&'static str, T)>) -> Option<T> {
        table.into_iter().find(|(word, _)| self.take(word)).map(|(_, value)| value)
    }

    pub fn ty(&mut self) -> Result<Type> {
        self.one_of(types(), |ty| type_name(*ty)).map_or_else(|| self.fail("a type"), Ok)
    }

    /// A name as the nest holds it.
    pub fn name(&mut self) -> String {
        let token = self.next();
        let unquoted = token.strip_prefix('`').and_then(|rest| rest.split('`').next());
        unquoted.or(token.split('\'').next()).unwrap_or_default().into()
    }
}

//! How much C the front end reads. No nest that `normalize` would take comes near these limits.

use ir::{MAX_DEPTH, Position, Reason};
use rucc_lex::PpToken;

use super::translate::{Purpose, Result, Translator};
use super::{Site, Unit};

/// The parser and the type checker recurse as deeply as a statement is long.
const MAX_STATEMENT_TOKENS: usize = 100_000;
const MAX_NEST_TOKENS: usize = 50_000;
/// These count what is inlined too.
const MAX_STATEMENTS: usize = 2000;
const MAX_EXPRESSIONS: usize = 20_000;
const MAX_OPEN_BLOCKS: usize = 256;

/// What has been read since a bracket opened.
#[derive(Default)]
struct Group {
    is_braced: bool,
    statement: Run,
    /// Since the last comma between braces, which may turn out to hold an initializer.
    entry: Run,
    /// The longest statement or entry that has ended.
    longest: usize,
}

#[derive(Default)]
struct Run {
    tokens: usize,
    longest_group: usize,
}

impl Run {
    fn length(&self) -> usize {
        self.tokens + self.longest_group
    }
}

/// Refuses a statement that could overflow the stack. Of the groups in brackets inside it, only the longest counts.
pub(super) fn check_statements(tokens: &[PpToken], text: &[u8]) -> Result<()> {
    let mut words = tokens.iter().map(|token| &text[super::syntax::bytes(token.span)]).peekable();
    let (mut around, mut group) = (Vec::new(), Group::default());
    for token in tokens {
        let word = words.next().expect("each token has its word");
        let mut inner = 0;
        if let b")" | b"]" | b"}" | b":>" | b"%>" = word
            && let Some(outer) = around.pop()
        {
            inner = group.longest.max(group.entry.length());
            group = outer;
        }
        for run in [&mut group.statement, &mut group.entry] {
            *run = Run { tokens: run.tokens + 1, longest_group: run.longest_group.max(inner) };
        }
        let length = if word == b";" { group.statement.length() } else { group.entry.length() };
        group.longest = group.longest.max(length);
        require(length, MAX_STATEMENT_TOKENS, "tokens in one statement", Position(token.span.lo))?;
        // After a block, a word other than `else` begins the next statement.
        let ends = |next: &&[u8]| *next != b"else" && (word == b";" || next[0].is_ascii_alphabetic());
        match word {
            b"(" | b"[" | b"<:" => around.push(std::mem::take(&mut group)),
            b"{" | b"<%" => {
                around.push(std::mem::replace(&mut group, Group { is_braced: true, ..Group::default() }));
            }
            b"," if group.is_braced => group.entry = Run::default(),
            b";" | b"}" | b"%>" if words.peek().is_some_and(ends) => {
                (group.statement, group.entry) = Default::default();
            }
            _ => {}
        }
    }
    Ok(())
}

impl Unit<'_> {
    /// Passes over a large nest without reading it.
    pub(super) fn check_size(&self, site: &Site, purpose: Purpose) -> Result<()> {
        require(
            self.tokens_in(site.span.clone()).len(),
            MAX_NEST_TOKENS * purpose.scale(),
            "tokens",
            site.at(),
        )?;
        require(
            self.statements.within(site.span.clone()).count(),
            MAX_STATEMENTS * purpose.scale(),
            "statements",
            site.at(),
        )?;
        require(depth(site), MAX_DEPTH, "loops inside one another", site.at())
    }
}

/// What one attempt at translation has read, counting again what it inlines.
#[derive(Default)]
pub(super) struct Tally {
    pub statements: usize,
    pub expressions: usize,
    /// The operators around the one that is being read.
    pub depth: usize,
    /// Each is a branch inside that of the case before.
    pub cases: usize,
}

impl Translator<'_> {
    pub(super) fn check_tally(&self, at: Position) -> Result<()> {
        require(self.tally.statements, MAX_STATEMENTS * self.purpose.scale(), "statements", at)?;
        require(
            self.tally.expressions,
            MAX_EXPRESSIONS * self.purpose.scale(),
            "operands and operators",
            at,
        )?;
        require(self.tally.depth, MAX_EXPRESSIONS, "operands and operators", at)?;
        require(self.tally.cases, MAX_OPEN_BLOCKS, "cases", at)?;
        require(self.scopes.len(), MAX_OPEN_BLOCKS, "branches and loops inside one another", at)
    }
}

impl Purpose {
    /// How many times the limits on size it may have.
    fn scale(self) -> usize {
        if self == Self::Threads { 3 } else { 1 }
    }
}

fn depth(site: &Site) -> usize {
    1 + site.inner.iter().map(depth).max().unwrap_or(0)
}

fn require(size: usize, limit: usize, what: &'static str, at: Position) -> Result<()> {
    if size > limit { Err(Reason::TooLarge { what, limit }.at(at)) } else { Ok(()) }
}

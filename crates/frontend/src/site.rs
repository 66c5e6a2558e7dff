//! The loops and statements of the source.

use std::ops::Range;

use ir::{LoopSyntax, Nest, Position};

/// One loop of the program.
#[derive(Debug, Clone)]
pub struct Site {
    pub function: String,
    /// The variable that its header steps, if there is one.
    pub counter: Option<String>,
    /// Its bytes in the text.
    pub span: Range<usize>,
    /// Where code can go in front of it.
    pub opening: usize,
    /// Whether it directly follows the loop before it, in one block.
    pub follows_sibling: bool,
    /// Whether one of the user's OpenMP constructs holds it.
    pub in_openmp: bool,
    pub inner: Vec<Site>,
    /// Whether it came from [`Frontend::at_test`](crate::Frontend::at_test). `span` then begins at its test.
    pub starts_at_test: bool,
    /// The front end's own id for it.
    pub handle: usize,
}

impl Site {
    pub fn at(&self) -> Position {
        Position(self.span.start as u32)
    }

    /// The most loops around one of its statements.
    pub fn depth(sites: &[Self]) -> usize {
        sites.iter().map(|site| 1 + Self::depth(&site.inner)).max().unwrap_or(0)
    }

    /// The loops and all that are inside them, in source order.
    pub fn all(sites: &[Self]) -> Vec<&Self> {
        sites.iter().flat_map(|site| [site].into_iter().chain(Self::all(&site.inner))).collect()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Frequency {
    Unknown,
    /// It stands on one of many paths through its function.
    Aside,
    /// The program comes to it once or a few times.
    Once,
    /// The same, and it calls deeper loops again and again.
    Setup,
}

/// A loop whose counter is a variable of the code around it, so that the loop itself can go on where the nest stops.
pub struct Resumed {
    pub nest: Nest,
    /// Where its test begins.
    pub test: Position,
    pub syntax: LoopSyntax,
}

/// An expression statement, or a declaration that gives a value.
pub struct SourceStatement {
    pub span: Range<usize>,
    /// The innermost loop around it.
    pub within: Position,
}

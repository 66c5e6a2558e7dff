//! A nest that is translated only to be analysed. Nothing is generated from it.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{Nest, Position, remove_assignments};

#[derive(Debug, Clone, Default)]
pub struct Sketch {
    pub nest: Nest,
    /// The user's statements in source order, as bytes of the text.
    pub statements: Vec<Range<usize>>,
    /// The stores that only mark the declaration of a variable without a value.
    pub placeholders: BTreeSet<Position>,
}

impl Sketch {
    /// The same without the user's statement that begins at a place.
    pub fn without(mut self, statement: Position) -> Self {
        remove_assignments(&mut self.nest.body, &|assign| assign.at == statement);
        self
    }
}

//! A nest that is translated only to be analysed, with what had to be left out of it.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{Nest, Position, Refusal};

#[derive(Debug, Clone, Default)]
pub struct Sketch {
    pub nest: Nest,
    /// The user's statements in source order, as bytes of the preprocessed text.
    pub statements: Vec<Range<usize>>,
    /// The calls, jumps and statements that it lacks.
    pub obstacles: Vec<Refusal>,
    /// The inner loops whose `break` it lacks. That is no obstacle to the loops around them.
    pub left_early: Vec<Position>,
    /// The stores that only mark the declaration of a variable without a value.
    pub placeholders: BTreeSet<Position>,
}

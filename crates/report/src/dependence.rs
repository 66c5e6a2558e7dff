//! What the report says of the references and statements in a loop.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Place;

/// Two references that reach the same element, at least one of them to write it.
#[derive(Debug, Clone, Serialize)]
pub struct Dependence {
    /// `flow`, `anti` or `output`.
    pub kind: &'static str,
    /// The array or scalar.
    pub variable: String,
    /// Whether the ends lie in different iterations of the loop.
    pub carried: bool,
    /// The reference that runs first.
    pub source: Place,
    /// The one that runs second.
    pub sink: Place,
    /// In iterations of each loop around both ends, outermost first, where that is constant.
    pub distance: Vec<Option<i64>>,
    /// How the source's iteration compares with the sink's in each: `<`, `=`, `>`, `<=`, `>=`, `!=` or `*`.
    pub direction: Vec<&'static str>,
    /// Two such iterations. There is none where a subscript depends on data.
    pub witness: Option<Witness>,
    /// The names of the source's and the sink's statement.
    #[serde(skip)]
    pub statements: [String; 2],
    /// The two references and the witness, in words.
    #[serde(skip)]
    pub example: String,
}

/// The values of the counters at both ends of a dependence, and sizes for which both run.
#[derive(Debug, Clone, Serialize)]
pub struct Witness {
    /// The earlier iteration.
    pub source: BTreeMap<String, i64>,
    /// The later one.
    pub sink: BTreeMap<String, i64>,
    /// The sizes.
    pub parameters: BTreeMap<String, i64>,
}

/// Two references to one array that never reach the same element.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Independence {
    /// The array.
    pub variable: String,
    /// The first of `gcd`, `banerjee` and `exact` that proved it.
    pub test: &'static str,
    /// The proof.
    pub detail: String,
    /// The text of the two.
    #[serde(skip)]
    pub references: [String; 2],
}

/// A statement inside a loop.
#[derive(Debug, Clone, Serialize)]
pub struct Statement {
    /// `S1`, `S2`, … in source order within the nest.
    pub name: String,
    /// Where it begins.
    #[serde(flatten)]
    pub place: Place,
    /// As it was written, on one line.
    pub text: String,
}

/// Statements that depend on one another, or one that depends on itself, across iterations.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Cycle {
    /// Their names.
    pub statements: Vec<String>,
    /// Whether flow dependences alone lead round. If not, more storage would break it.
    pub recurrence: bool,
    /// Whether it is there whatever the data.
    pub proved: bool,
}

/// How the tests went for one pair of references.
#[derive(Debug, Clone, Serialize)]
pub struct Working {
    /// The text of the two. The first writes, and the counters of the second have primes.
    pub references: [String; 2],
    /// Up to the one that settles it.
    pub steps: Vec<WorkingStep>,
}

/// One line of the working.
#[derive(Debug, Clone, Serialize)]
pub struct WorkingStep {
    /// `equation`, `gcd`, `banerjee` or `exact`.
    pub test: &'static str,
    /// What it gives.
    pub detail: String,
}

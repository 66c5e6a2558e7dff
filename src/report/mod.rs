//! What was found out about each loop, and what was done to it. It serializes to `explain`'s JSON.

mod diagnostic;
mod source;
mod text;

use std::collections::BTreeMap;

use serde::Serialize;

pub use diagnostic::{Diagnostic, Severity};
pub use source::{Source, Span};

/// The loops of one or more files, in source order.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The version of the JSON's layout.
    pub version: u32,
    /// Every loop outside the system's headers.
    pub loops: Vec<LoopReport>,
}

impl Report {
    pub(crate) fn new(loops: Vec<LoopReport>) -> Self {
        Self { version: 1, loops }
    }
}

/// One loop, as the user wrote it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct LoopReport {
    /// The file that holds it.
    pub file: String,
    /// Where its keyword stands.
    #[serde(flatten)]
    pub place: Place,
    /// The function that holds it.
    pub function: String,
    /// The variable that it steps, if it has one.
    pub counter: Option<String>,
    /// Whether its iterations depend on one another.
    pub verdict: Verdict,
    /// Why, in words.
    pub reason: String,
    /// What the verdict takes for granted, and the guard tests at run time.
    pub assumes: Vec<String>,
    /// The variables of which each iteration has its own.
    pub private: Vec<String>,
    /// Those that it carries, and those within one iteration that no inner loop holds both ends of.
    pub dependences: Vec<Dependence>,
    /// The pairs of references that never meet.
    pub independent: Vec<Independence>,
    /// The steps taken, under the outermost loop of a nest.
    pub applied: Vec<String>,
    /// Why no step was taken, under the outermost loop of a nest that was analysed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unchanged: Option<String>,
    /// The `FILE:LINE` of the tuning file's entry, if that chose the steps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tuned: Option<String>,
}

/// A place in a file. Both numbers count from 1, and the column counts bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Place {
    /// The line.
    pub line: u32,
    /// The column.
    pub column: u32,
}

/// Whether a loop's iterations depend on one another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// They do not.
    Parallel,
    /// They only accumulate into the same variables.
    Reduction,
    /// One needs another to have run first.
    Sequential,
    /// It could not be decided.
    Unknown,
}

/// Two references that reach the same element, at least one of them to write it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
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
}

/// The values of the counters at both ends of a dependence, and sizes for which both run.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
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
#[non_exhaustive]
pub struct Independence {
    /// The array.
    pub variable: String,
    /// The first of `gcd`, `banerjee` and `exact` that proved it.
    pub test: &'static str,
    /// The proof.
    pub detail: String,
}

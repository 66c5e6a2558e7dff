//! What the user's own steps did to a nest.

use std::fmt;

use itertools::Itertools;
use serde::Serialize;

/// A list from `#pragma loopwright` or `--schedule`, step by step.
#[derive(Debug, Clone, Serialize)]
pub struct Steering {
    /// In the order in which they were given.
    pub steps: Vec<Stage>,
    /// The loops that they end in, a line each, with their exact bounds.
    pub result: Vec<String>,
}

/// One step, and the dependences on either side of it.
#[derive(Debug, Clone, Serialize)]
pub struct Stage {
    /// As it could be written.
    pub step: String,
    /// Their distances before it.
    pub before: Vec<Distance>,
    /// And after it.
    pub after: Vec<Distance>,
}

/// How far apart the ends of a dependence lie in the loops around both.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Distance {
    /// `flow`, `anti` or `output`.
    pub kind: &'static str,
    /// The array or scalar.
    pub variable: String,
    /// The statement that must run first, such as `S1`.
    pub source: String,
    /// The one that must run second.
    pub sink: String,
    /// The names of the loops, outermost first.
    pub loops: Vec<String>,
    /// In each of them, where it is constant.
    pub distance: Vec<Option<i64>>,
    /// How the source's iteration compares with the sink's in each: `<`, `=`, `>`, `<=`, `>=` or `*`.
    pub direction: Vec<&'static str>,
}

impl Steering {
    /// A line for the nest as written and one for each step, with the distances in a column.
    #[doc(hidden)]
    pub fn table(&self) -> String {
        let first = self.steps.first().map(|step| ("as written", Distance::show_all(&step.before)));
        let later = self.steps.iter().map(|stage| (stage.step.as_str(), stage.outcome()));
        let rows = first.into_iter().chain(later).collect_vec();
        let width =
            rows.iter().map(|(step, _)| step.chars().count()).filter(|&width| width <= 40).max().unwrap_or(0);
        rows.iter().map(|(step, distances)| format!("{step:width$}  {distances}")).join("\n")
    }
}

impl Stage {
    /// The steps that add storage change no distance, so they say which dependences they remove.
    fn outcome(&self) -> String {
        let link = |edge: &Distance| format!("{} {} -> {}", edge.kind, edge.source, edge.sink);
        let left = self.after.iter().map(link).collect_vec();
        let removed = self.before.iter().map(link).filter(|edge| !left.contains(edge)).unique().join(", ");
        match ["rename", "expand"].iter().any(|name| self.step.starts_with(name)) && !removed.is_empty() {
            true => format!("{}, without {removed}", Distance::show_all(&self.after)),
            false => Distance::show_all(&self.after),
        }
    }
}

impl Distance {
    /// `{(1, 0), (0, 1)} in (i, j)`, for each set of loops.
    fn show_all(distances: &[Self]) -> String {
        let within = |loops: &Vec<String>| {
            let mut own =
                distances.iter().filter(|distance| distance.loops == *loops).map(Self::to_string).unique();
            format!("{{{}}} in ({})", own.join(", "), loops.join(", "))
        };
        match distances {
            [] => "no dependence within a loop".into(),
            _ => distances.iter().map(|distance| &distance.loops).unique().map(within).join("; "),
        }
    }
}

/// A direction stands in for a distance that varies.
impl fmt::Display for Distance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.distance.iter().zip(&self.direction);
        let mut parts = parts.map(|(distance, sign)| distance.map_or(sign.to_string(), |by| by.to_string()));
        write!(f, "({})", parts.join(", "))
    }
}

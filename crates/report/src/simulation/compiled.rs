//! What became of a C function's loops on a machine, and how its run compares with the reference interpreter's.

use itertools::Itertools;
use serde_json::json;

use crate::layout::section;
use crate::{LoopReport, Verdict};

/// What is known of a program that was compiled from C.
pub struct Compiled {
    pub function: String,
    /// The integers that it was given.
    pub parameters: Vec<(String, i64)>,
    /// The first result that is not the reference's.
    pub difference: Option<String>,
    /// Whether sums were reordered, so that reals had only to be close.
    pub reordered: bool,
    pub loops: Vec<LoopReport>,
    /// These two are for standard error.
    pub notes: Vec<String>,
    pub dump: String,
}

impl Compiled {
    /// What became of each loop of the C.
    pub(super) fn section(&self) -> String {
        let rows = self.loops.iter().map(|report| {
            let steps = (!report.applied.is_empty()).then(|| report.applied.join(" "));
            let is_refused = report.verdict == Verdict::Unknown && steps.is_none();
            let otherwise = is_refused.then_some(&report.reason).or(report.unchanged.as_ref());
            let why = report.declined.first().or(otherwise);
            let header = "  ".repeat(report.depth) + &report.header.words();
            let advice =
                report.advice.iter().filter(|_| steps.is_none() || report.verdict == Verdict::Reduction);
            [format!("line {}", report.place.line), header, steps.iter().chain(why).chain(advice).join("; ")]
        });
        section("Loops of the C (the lines further down are those of `--listing`)", &rows.collect_vec())
    }

    /// How its results compare, in one line.
    pub(super) fn verdict(&self) -> String {
        let given = self.parameters.iter().map(|(name, value)| format!("{name} = {value}")).join(", ");
        let verdict = match (&self.difference, self.reordered) {
            (Some(difference), _) => format!("DIFFERS from the C: {difference}"),
            (None, true) => "the results match the C, but for the rounding of reordered sums".into(),
            (None, false) => "the results match the C, bit for bit".into(),
        };
        format!("{}({given}): {verdict}\n", self.function)
    }

    /// Adds its members to a JSON object.
    pub(super) fn add_to(&self, object: &mut serde_json::Value) {
        let parameters = self.parameters.iter().map(|(name, value)| (name.clone(), json!(value)));
        object["function"] = json!(self.function);
        object["parameters"] = serde_json::Map::from_iter(parameters).into();
        object["matches_source"] = json!(self.difference.is_none());
        object["difference"] = json!(self.difference);
        object["reordered"] = json!(self.reordered);
    }
}

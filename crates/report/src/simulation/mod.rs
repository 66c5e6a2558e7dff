//! What runs on the simulated machines showed. They give `sim`'s JSON.

mod compiled;
pub mod fermi;
mod sweep;
pub mod vmips;

use itertools::{Itertools, chain};
use sim::Value;

pub use compiled::Compiled;
pub use sweep::Sweep;

/// What a run on any machine can be written as.
pub trait Outcome {
    /// The members of its JSON that a sweep's table shows. `simd_cycles` may name the `cycles` within `simd`.
    const COLUMNS: &[&str];
    /// Of the fractions there.
    const DECIMALS: usize = 1;

    fn text(&self) -> String;
    fn json(&self) -> serde_json::Value;

    /// One for each run of a C function.
    fn compiled(&self) -> Vec<&Compiled>;
}

/// A run's text. What is known of the C stands around the summary, and the values come last.
fn compose(
    summary: String,
    compiled: Option<&Compiled>,
    sections: &[String],
    values: &[(String, Value)],
) -> String {
    let opening = compiled.map(|compiled| compiled.verdict()).unwrap_or_default() + &summary + "\n";
    let values = values.iter().map(|(name, value)| format!("{name} = {value}\n")).collect();
    let parts = chain!([opening], compiled.map(Compiled::section), sections.iter().cloned(), [values]);
    parts.filter(|part| !part.is_empty()).join("\n")
}

fn values_json<'a>(values: impl Iterator<Item = (&'a String, &'a Value)>) -> serde_json::Value {
    values.map(|(name, value)| (name, value_json(value))).collect()
}

/// JSON has no number for an infinity or a NaN, so those are strings.
fn value_json(value: &Value) -> serde_json::Value {
    match value {
        Value::List(values) => values.iter().map(value_json).collect(),
        Value::Integer(value) => (*value).into(),
        Value::Double(value) if value.is_finite() => (*value).into(),
        Value::Single(value) if value.is_finite() => (*value).into(),
        _ => value.to_string().into(),
    }
}

//! What runs on the simulated machines showed. They give `sim`'s JSON.

mod compiled;
pub mod fermi;
mod sweep;
pub mod vmips;

use sim::Value;

pub use compiled::{Compiled, SourceCheck};
pub use sweep::Sweep;

/// What a run on any machine can be written as.
pub trait Outcome {
    /// Those of a sweep's table.
    const COLUMNS: &[&str];

    fn cells(&self) -> Vec<String>;
    fn text(&self) -> String;
    fn json(&self) -> serde_json::Value;

    /// One for each run of a C function.
    fn checks(&self) -> Vec<&SourceCheck> {
        vec![]
    }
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

//! VMIPS, the vector machine of Hennessy and Patterson: its assembler, and three views of a program.
//!
//! `execute` says what an instruction computes, `timing` when it does so, and `estimate` what the
//! textbook's hand method predicts. `run` joins the first two.

mod assemble;
mod banks;
mod convoy;
mod estimate;
mod execute;
mod inspect;
mod instruction;
mod memory;
mod print;
mod program;
mod run;
mod seed;
mod settings;
#[cfg(test)]
mod tests;
mod timing;
mod usage;

use std::ops::Range;

pub use assemble::assemble;
pub use convoy::Ending;
pub use estimate::Estimate;
pub use execute::State;
pub use inspect::{Inspector, Value};
pub use program::Program;
pub use run::Run;
pub use settings::Settings;
pub use timing::Stall;

/// What is wrong with a text, or with the instruction that is written there.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    pub bytes: Range<usize>,
    pub message: String,
    pub help: Option<String>,
}

impl Fault {
    fn new(bytes: Range<usize>, message: impl Into<String>) -> Self {
        Self { bytes, message: message.into(), help: None }
    }

    fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    fn suggest(self, nearest: Option<&str>) -> Self {
        Self { help: nearest.map(|name| format!("the nearest is `{name}`")), ..self }
    }
}

/// The first of the names that are fewest edits away, whatever their case.
fn nearest<'a>(word: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_uppercase();
    names.into_iter().min_by_key(|name| strsim::osa_distance(&word, &name.to_uppercase()))
}

/// A whole number, in decimal or after `0x`.
fn parse_integer(text: &str) -> Option<i64> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(|bits| (bits as i64).wrapping_mul(sign)),
        None => text.parse().ok(),
    }
}

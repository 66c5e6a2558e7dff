//! What `--dump` prints.

use std::fmt::Write;

/// A stage of the optimizer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Stage {
    /// The nest as it was written.
    Frontend,
    /// The canonical nest, and what it assumes.
    Normalize,
    /// The dependences between its references.
    Dependence,
    /// The chosen steps.
    Plan,
    /// The schedule that they give.
    Transform,
    /// The generated loops.
    Lower,
    /// The vector IR, for the CPU or a GPU.
    Vector,
}

/// The IR after one stage, or by default after none.
#[derive(Default)]
pub struct Dump {
    pub stage: Option<Stage>,
    pub text: String,
}

impl Dump {
    pub fn new(stage: Option<Stage>) -> Self {
        Self { stage, text: String::new() }
    }

    pub fn after(&mut self, stage: Stage, text: impl FnOnce() -> String) {
        if self.stage == Some(stage) {
            let _ = writeln!(self.text, "{}", text());
        }
    }
}

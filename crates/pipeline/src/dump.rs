//! What `--dump` prints.

use std::cell::OnceCell;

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

/// The IR after the stage that the settings name. Steps that the tuner tries later do not change it.
pub struct Dump {
    pub stage: Option<Stage>,
    pub text: OnceCell<String>,
}

impl Dump {
    pub(crate) fn after(&self, stage: Stage, text: impl FnOnce() -> String) {
        if self.stage == Some(stage) {
            self.text.get_or_init(text);
        }
    }
}

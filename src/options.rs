//! What a user can ask of the optimizer.

use std::ffi::OsString;
use std::path::PathBuf;

/// How to optimize a file. Start from [`Options::default`] and set what differs.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    /// The host compiler's command, which preprocesses the file: `$CC`, or else `cc`.
    pub compiler: String,
    /// The flags that the file is compiled with. They settle its macros and the width of the vectors.
    pub flags: Vec<OsString>,
    /// Whether loops may run on OpenMP threads.
    pub threads: bool,
    /// Whether floating-point reductions may be reordered.
    pub reassociate: bool,
    /// The only function to work on.
    pub function: Option<String>,
    /// A stage after which to record the IR.
    pub dump: Option<Stage>,
    /// Where to find the steps that `loopwright tune` saved.
    pub tuning: Tuning,
}

impl Default for Options {
    fn default() -> Self {
        let compiler = std::env::var("CC").ok().filter(|command| !command.trim().is_empty());
        Self {
            compiler: compiler.unwrap_or_else(|| "cc".into()),
            flags: vec![],
            threads: true,
            reassociate: false,
            function: None,
            dump: None,
            tuning: Tuning::Off,
        }
    }
}

/// Which tuning file to use.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tuning {
    /// None: the planner chooses all steps.
    Off,
    /// The `loopwright.tune` beside the source file, or else in the nearest folder above it.
    Nearest,
    /// This one.
    File(PathBuf),
}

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
}

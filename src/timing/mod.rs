//! Builds the user's program and times it, whole or nest by nest.

pub mod probes;
pub mod run;

/// Is told what a long command is doing.
pub type Progress<'a> = &'a (dyn Fn(&str) + Sync);

//! Times the user's program nest by nest.

pub mod probes;
pub mod trace;

/// Is told what a long command is doing.
pub type Progress<'a> = &'a (dyn Fn(&str) + Sync);

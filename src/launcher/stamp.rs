//! Digests of all that goes into an optimized object, and that build tools and ccache know nothing of.

use std::path::Path;

use itertools::Itertools;
use toolchain::{digest, namesakes, own_path};

use crate::Tuning;
use crate::settings::Invocation;
use crate::settings::tuning::locate;

/// Of this program, its options, and the tuning file of a source.
pub fn stamp(flags: &str, tuning: &Tuning, source: &Path) -> String {
    let entries = locate(Some(source), tuning).and_then(|file| std::fs::read(file).ok());
    digest(&(own_path().ok().map(|ours| version(&ours)), flags, entries))
}

/// ccache takes us for the compiler, so this also has the real one.
pub fn stamp_of_command(Invocation { compiler, line, options }: &Invocation) -> String {
    let flags = std::env::var("LOOPWRIGHT_FLAGS").unwrap_or_default();
    let sources = line.sources().map(|(_, source)| stamp(&flags, &options.tuning, source));
    let programs = compiler.words().iter().filter_map(|word| namesakes(word).next());
    digest(&(sources.collect_vec(), programs.map(|program| version(&program)).collect_vec()))
}

fn version(program: &Path) -> String {
    digest(&program.metadata().ok().map(|file| (file.len(), file.modified().ok())))
}

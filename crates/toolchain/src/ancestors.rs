//! The processes that have started us.

use std::path::{Path, PathBuf};

use crate::links::leads_to;

const BUILD_TOOLS: [&str; 3] = ["make", "gmake", "ninja"];

/// The folder of each under `/proc`, from the parent up.
pub(crate) fn ancestors() -> impl Iterator<Item = PathBuf> {
    let parent = |process: &Path| {
        let status = std::fs::read_to_string(process.join("status")).ok()?;
        let id = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
        Some(Path::new("/proc").join(id.trim()))
    };
    std::iter::successors(parent("/proc/self".as_ref()), move |process| parent(process))
}

/// Names the outermost run of make or Ninja, which all compilers of one build share.
pub fn running_build() -> Option<String> {
    let builds = |process: &PathBuf| BUILD_TOOLS.iter().any(|tool| leads_to(&process.join("exe"), tool));
    ancestors().filter(builds).last().map(|process| process.display().to_string())
}

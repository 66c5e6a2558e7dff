//! Detects that ccache has started this process.

use std::path::Path;

/// Whether ccache is waiting to cache our output. When it gives up on a command it calls `exec`, and so is no
/// ancestor.
pub fn is_run_by_ccache() -> bool {
    let parent = |process: &u32| {
        let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
    };
    let program = |process| std::fs::read_link(format!("/proc/{process}/exe")).ok();
    let mut ancestors = std::iter::successors(Some(std::os::unix::process::parent_id()), parent);
    ancestors.any(|process| {
        program(process).as_deref().and_then(Path::file_name).is_some_and(|name| name == "ccache")
    })
}

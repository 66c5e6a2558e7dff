//! Runs the user's commands so that all their processes can be stopped, at a time limit or an interrupt.

use std::collections::BTreeSet;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use wait_timeout::ChildExt;

static GROUPS: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());

/// None if it had to be stopped.
pub fn run_within(limit: Duration, command: &mut Command) -> std::io::Result<Option<ExitStatus>> {
    let mut running = groups();
    let mut child = command.process_group(0).spawn()?;
    running.insert(child.id());
    drop(running);
    let status = child.wait_timeout(limit);
    if !matches!(status, Ok(Some(_))) {
        stop(child.id());
        _ = child.wait();
    }
    groups().remove(&child.id());
    status
}

/// No other starts, or is seen to end, while the result is held.
pub(crate) fn stop_all() -> impl Sized {
    let running = groups();
    running.iter().copied().for_each(stop);
    running
}

fn groups() -> MutexGuard<'static, BTreeSet<u32>> {
    GROUPS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn stop(group: u32) {
    _ = Pid::from_raw(group as i32).map(|group| kill_process_group(group, Signal::KILL));
}

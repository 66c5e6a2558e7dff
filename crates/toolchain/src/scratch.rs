//! Temporary folders, which an interrupt can find and remove.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use report::error::{Error, Result};

/// A compiler that is still running may add a file while its folder is being emptied.
const REMOVALS: usize = 5;

static FOLDERS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Removed when it is dropped. Its path is canonical.
pub struct Scratch(PathBuf);

impl Scratch {
    pub fn new() -> Result<Self> {
        let mut folders = uninterrupted();
        let made = std::env::temp_dir().canonicalize().and_then(tempfile::tempdir_in);
        let folder = made.map_err(Error::in_file(std::env::temp_dir()))?.keep();
        folders.insert(folder.clone());
        Ok(Self(folder))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        uninterrupted().take(&self.0).iter().for_each(|folder| remove(folder));
    }
}

/// The clean-up after a signal waits while this lock is held.
pub(super) fn uninterrupted() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    FOLDERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Stops the user's commands and removes every folder, and lets no other be made before `end` has returned.
pub fn clean_up_and(end: impl FnOnce()) {
    let (_stopped, folders) = (crate::children::stop_all(), uninterrupted());
    folders.iter().for_each(|folder| remove(folder));
    end();
}

fn remove(folder: &Path) {
    (0..REMOVALS).any(|_| std::fs::remove_dir_all(folder).is_ok());
}

//! Changes files, each in one step that no interrupt cuts short.

use std::fs::{File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use report::error::{Error, Result};

pub fn write_whole(path: &Path, contents: &[u8]) -> Result<()> {
    write(path, contents, Permissions::from_mode(0o666)).map_err(Error::in_file(path))
}

/// Gives `to` the contents and the permissions of `from`.
pub fn replace_file(from: &Path, to: &Path) -> Result<()> {
    let copy = || write(to, &std::fs::read(from)?, from.metadata()?.permissions());
    copy().map_err(Error::in_file(to))
}

fn write(path: &Path, contents: &[u8], permissions: Permissions) -> std::io::Result<()> {
    // Renaming over a device such as /dev/null would replace the device.
    if path.metadata().is_ok_and(|existing| !existing.is_file()) {
        return std::fs::write(path, contents);
    }
    let path = path.canonicalize().unwrap_or_else(|_| Path::new(".").join(path));
    let _held = super::scratch::uninterrupted();
    let mut file =
        tempfile::Builder::new().permissions(permissions).tempfile_in(path.parent().unwrap_or(&path))?;
    file.write_all(contents)?;
    file.persist(&path)?;
    Ok(())
}

/// Makes a file older than its sources, if it is there, so that a build makes it again.
pub fn backdate(path: impl AsRef<Path>) {
    // To `make`, the first seconds have meanings of their own.
    let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(86_400);
    if path.as_ref().is_file() {
        _ = File::open(path).and_then(|file| file.set_modified(long_ago));
    }
}

/// In one write, since others may append too.
pub fn append(path: &Path, contents: &[u8]) -> Result<()> {
    let file = File::options().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(contents)).map_err(Error::in_file(path))
}

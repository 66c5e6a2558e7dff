//! Writes files whole or not at all.

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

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

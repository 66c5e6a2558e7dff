//! Copies a project, so that building the copy compiles everything and writes nothing to the original.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use report::error::{Error, Result};
use toolchain::backdate;
use walkdir::{DirEntry, WalkDir};

const MOST_GIBIBYTES: u64 = 4;
const MOST_FILES: usize = 200_000;

/// CMake and Meson leave one of these folders wherever they have configured.
const CONFIGURED: [&str; 2] = ["CMakeFiles", "meson-private"];
/// What they write beside it has whole paths, and would build in the original.
const GENERATED: [&str; 3] = ["CMakeCache.txt", "Makefile", "build.ninja"];

pub enum Copying<'a> {
    /// From the user's folder, for a build at `place`. `scratch` may lie inside that folder.
    Fresh { place: &'a Path, scratch: &'a Path },
    /// From another copy, as it is.
    Built,
}

/// Empties `to` first. Tells whether the configuration of a build was left out.
pub fn copy_tree(from: &Path, to: &Path, copying: &Copying) -> Result<bool> {
    let (mut entries, mut bytes, mut was_configured) = (Vec::new(), 0, false);
    let is_wanted = |entry: &DirEntry| match copying {
        Copying::Fresh { scratch, .. } => {
            was_configured |= is_configuration(entry);
            entry.path() != *scratch && !is_configuration(entry)
        }
        Copying::Built => true,
    };
    for entry in WalkDir::new(from).into_iter().filter_entry(is_wanted) {
        let entry = entry.map_err(Error::refused)?;
        bytes += entry.metadata().map_err(Error::refused)?.len();
        entries.push(entry);
        if bytes > MOST_GIBIBYTES << 30 || entries.len() > MOST_FILES {
            return Err(Error::Refused(format!(
                "this folder has more than {MOST_GIBIBYTES} GiB or {MOST_FILES} files, too much to copy: \
                 start in the project's own folder, and keep large data outside it or behind a link"
            )));
        }
    }
    std::fs::remove_dir_all(to).map_err(Error::in_file(to))?;
    for entry in entries {
        let target = to.join(entry.path().strip_prefix(from).expect("it is inside"));
        copy_entry(&entry, from, &target, copying).map_err(Error::in_file(entry.path()))?;
    }
    Ok(was_configured)
}

fn is_configuration(entry: &DirEntry) -> bool {
    let is_named = |names: &[&str]| names.iter().any(|name| entry.file_name() == *name);
    is_named(&CONFIGURED)
        || is_named(&GENERATED) && CONFIGURED.iter().any(|name| entry.path().with_file_name(name).is_dir())
}

/// Sockets, pipes and devices are left out.
fn copy_entry(entry: &DirEntry, top: &Path, target: &Path, copying: &Copying) -> std::io::Result<()> {
    let (path, kind) = (entry.path(), entry.file_type());
    if kind.is_dir() {
        std::fs::create_dir(target)?;
    } else if kind.is_symlink() {
        symlink(destination(path, top, copying)?, target)?;
    } else if kind.is_file() {
        std::fs::copy(path, target)?;
        // By other dates, `make` would run Autoconf.
        File::open(target)?.set_modified(path.metadata()?.modified()?)?;
        if matches!(copying, Copying::Fresh { .. }) && is_compiled(target)? {
            backdate(target);
        }
    }
    Ok(())
}

/// A link into the project leads into the copy, and any other to where it led before.
fn destination(link: &Path, top: &Path, copying: &Copying) -> std::io::Result<PathBuf> {
    match (copying, link.canonicalize()) {
        (Copying::Fresh { place, .. }, Ok(real)) => {
            Ok(real.strip_prefix(top).map_or(real.clone(), |inside| place.join(inside)))
        }
        _ => link.read_link(),
    }
}

/// Such a file stays, since it may have come without its sources.
fn is_compiled(path: &Path) -> std::io::Result<bool> {
    let mut start = Vec::new();
    File::open(path)?.take(8).read_to_end(&mut start)?;
    let is_libtools = path.extension().is_some_and(|own| own == "lo" || own == "la");
    Ok(is_libtools || start.starts_with(b"\x7fELF") || start.starts_with(b"!<arch>"))
}

//! Links to `loopwright` that are named after compilers, and the compiler that each stands for.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use report::error::{Error, Result};

use crate::{data_folder, digest};

/// Each may have a target before it and a version after it. `f77` is make's default, and CMake looks for `f95`.
const COMPILERS: [&str; 11] =
    ["cc", "c89", "c99", "gcc", "clang", "c++", "g++", "clang++", "gfortran", "f77", "f95"];

pub fn is_compiler_name(name: &OsStr) -> bool {
    let is_version = |part: &&str| part.chars().all(|letter| letter.is_ascii_digit() || letter == '.');
    let last = name.to_str().and_then(|name| name.rsplit('-').find(|part| !is_version(part)));
    last.is_some_and(|last| COMPILERS.contains(&last))
}

/// A `PATH` that begins with a link for each compiler on this one. CMake and `configure` remember where they found the
/// compiler, so without a `parent` the links go where they last.
pub fn path_with_links(parent: Option<&Path>) -> Result<OsString> {
    let ours = own_path()?;
    let files =
        folders().into_iter().flat_map(std::fs::read_dir).flatten().flatten().map(|entry| entry.path());
    let compilers =
        files.filter(|path| path.file_name().is_some_and(is_compiler_name) && is_other_program(path));
    let names: BTreeSet<_> = compilers.filter_map(|path| Some(path.file_name()?.to_owned())).collect();
    let parent = parent.map_or_else(data_folder, |parent| Ok(parent.into()))?;
    // A link for a compiler that is not there would mislead a build that looks for one.
    let folder = parent.join("links").join(digest(&(&ours, &names)));
    std::fs::create_dir_all(&folder).map_err(Error::in_file(&folder))?;
    for link in names.iter().map(|name| folder.join(name)) {
        match symlink(&ours, &link) {
            Err(error) if !link.is_symlink() => return Err(Error::in_file(link)(error)),
            _ => {}
        }
    }
    std::env::join_paths([folder].into_iter().chain(folders())).map_err(Error::refused)
}

/// The programs of that name on the `PATH`, without the links to us.
pub fn namesakes(name: &OsStr) -> impl Iterator<Item = PathBuf> {
    folders()
        .into_iter()
        .map(move |folder| Path::new(".").join(folder).join(name))
        .filter(|path| is_other_program(path))
}

pub fn own_path() -> Result<PathBuf> {
    std::env::current_exe().map_err(Error::in_file("loopwright"))
}

/// Whether the file is that program, or a link to it.
pub(crate) fn leads_to(path: &Path, program: &str) -> bool {
    path.canonicalize().is_ok_and(|real| real.file_name() == Some(program.as_ref()))
}

fn is_other_program(path: &Path) -> bool {
    let is_program =
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
    is_program && !leads_to(path, "loopwright") && path.canonicalize().ok() != own_path().ok()
}

fn folders() -> Vec<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_compiler_is_told_from_the_tools_that_come_with_it() {
        let are = |names: &str| Vec::from_iter(names.split(' ').map(|name| is_compiler_name(name.as_ref())));
        assert_eq!(are("cc gcc-12 clang++-22 aarch64-linux-gnu-gcc x86_64-linux-gnu-g++-4.9"), [true; 5]);
        assert_eq!(are("gcc-ar-12 clang-tidy-22 mpicc nvcc ccache loopwright loopwright-0.1 -"), [false; 8]);
    }
}

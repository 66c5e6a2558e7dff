//! Lays out in `OUT_DIR` what maturin adds to the wheel: isl, GMP if isl uses it, and the licences.
//!
//! The libraries stay shared, so that a user can replace GMP, as the LGPL demands.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::{CARRIED, licenses};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub fn gather(isl: &Path) -> Result<()> {
    let (out, name) =
        (PathBuf::from(env::var("OUT_DIR")?), concat!("loopwright-", env!("CARGO_PKG_VERSION")));
    // An earlier run may have carried other libraries.
    fs::remove_dir_all(&out)?;
    let carried = out.join(format!("{name}.data/data")).join(CARRIED);
    let notices = out.join(format!("{name}.dist-info/licenses"));
    fs::create_dir_all(&carried)?;
    fs::create_dir_all(&notices)?;

    let libraries = with_gmp(isl)?;
    for library in &libraries {
        println!("cargo::rerun-if-changed={}", library.display());
        fs::copy(library, carried.join(soname(library)?))?;
    }
    licenses::write(&libraries, &notices)
}

/// The real files of isl, and of GMP unless isl has arithmetic of its own.
fn with_gmp(isl: &Path) -> Result<Vec<PathBuf>> {
    let needs = output(Command::new("ldd").arg(isl))?;
    // libgmp.so.10 => /lib/libgmp.so.10 (0x7f00)
    let gmp = needs.lines().filter(|line| line.trim_start().starts_with("libgmp."));
    let gmp = gmp.filter_map(|line| Some(Path::new(line.split_once(" => ")?.1.rsplit_once(" (")?.0)));
    [isl].into_iter().chain(gmp).map(|library| Ok(library.canonicalize()?)).collect()
}

/// The name under which the loader looks for it.
fn soname(library: &Path) -> Result<String> {
    let headers = output(Command::new("objdump").arg("--private-headers").arg(library))?;
    let name = headers.lines().find_map(|line| line.trim_start().strip_prefix("SONAME"));
    Ok(name.ok_or(format!("{} has no SONAME", library.display()))?.trim().into())
}

/// That of a command which must succeed.
pub fn output(command: &mut Command) -> Result<String> {
    let done = command.output().map_err(|error| format!("{command:?}: {error}"))?;
    if !done.status.success() {
        return Err(
            format!("{command:?}: {}", String::from_utf8_lossy(&done.stderr).replace('\n', " ")).into()
        );
    }
    Ok(String::from_utf8(done.stdout)?)
}

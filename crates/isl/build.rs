//! Links the system's isl, which gcc itself depends on, and tells the crates above where that is.

use std::env;
use std::path::PathBuf;
use std::process::Command;

const LEAST_VERSION: &str = "0.23";
const RUNTIME_LIBRARY: &str = "libisl.so.23";

const REMEDIES: &str = "\
Debian 11, Ubuntu 22.04 and later: apt install libisl23
Arch: pacman -S libisl
Fedora and RHEL have only 0.16. There, or without root, take conda-forge's:
    micromamba create --prefix ~/isl --channel conda-forge isl
    export PKG_CONFIG_PATH=~/isl/lib/pkgconfig";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=LIBRARY_PATH");
    match link_by_pkg_config().or_else(link_runtime_library) {
        Some(library) => println!("cargo::metadata=library={}", library.display()),
        None => {
            let old = pkg_config::Config::new().cargo_metadata(false).probe("isl");
            let found = old.map_or("none was found".into(), |old| format!("this one is {}", old.version));
            println!("cargo::error=Loopwright needs isl {LEAST_VERSION} or later, and {found}.");
            REMEDIES.lines().for_each(|line| println!("cargo::error={line}"));
        }
    }
}

fn link_by_pkg_config() -> Option<PathBuf> {
    pkg_config::Config::new().atleast_version(LEAST_VERSION).probe("isl").ok()?;
    Some(PathBuf::from(pkg_config::get_variable("isl", "libdir").ok()?).join("libisl.so"))
}

/// Without the development package there is no `libisl.so`, but we need no headers either.
fn link_runtime_library() -> Option<PathBuf> {
    let linker = env::var("RUSTC_LINKER").unwrap_or_else(|_| "cc".into());
    let answer = Command::new(linker).arg(format!("-print-file-name={RUNTIME_LIBRARY}")).output().ok()?;
    let path = String::from_utf8(answer.stdout).ok().filter(|path| path.starts_with('/'))?;
    println!("cargo::rustc-link-lib=dylib:+verbatim={RUNTIME_LIBRARY}");
    Some(path.trim_end().into())
}

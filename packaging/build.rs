//! Tells the executable where to find isl when it runs, and gathers what a wheel carries.

#[cfg(feature = "wheel")]
mod licenses;
#[cfg(feature = "wheel")]
mod wheel;

use std::env;
use std::path::{Path, PathBuf};

/// Where a package puts its libraries, under the prefix that has `bin/loopwright`. `pip --target` would drop `lib/`.
const CARRIED: &str = "libexec/loopwright";

fn main() {
    println!("cargo::rerun-if-changed=packaging");
    let isl = PathBuf::from(env::var_os("DEP_ISL_LIBRARY").expect("crates/isl names its library"));
    #[cfg(feature = "wheel")]
    if let Err(error) = wheel::gather(&isl) {
        println!("cargo::error={error}");
    }
    let folder = isl.parent().and_then(|folder| folder.canonicalize().ok());
    let search_path = match cfg!(feature = "wheel") {
        true => Some(Path::new("$ORIGIN/..").join(CARRIED)),
        false => folder.filter(|folder| !is_searched_anyway(folder)),
    };
    if let Some(path) = search_path {
        // Unlike the newer RUNPATH, an RPATH also serves isl's own need of GMP.
        println!("cargo::rustc-link-arg=-Wl,--disable-new-dtags,-rpath,{}", path.display());
    }
}

/// Whether it is one of the dynamic loader's own folders.
fn is_searched_anyway(folder: &Path) -> bool {
    let is_multiarch = folder.file_name().is_some_and(|name| name.to_string_lossy().contains("-linux-"));
    let base = folder.parent().filter(|_| is_multiarch).unwrap_or(folder);
    ["/lib", "/lib64", "/usr/lib", "/usr/lib64"].map(Path::new).contains(&base)
}

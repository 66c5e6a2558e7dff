//! Links the system's isl, which gcc itself depends on.

use std::env;
use std::process::Command;

const RUNTIME_LIBRARY: &str = "libisl.so.23";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if pkg_config::Config::new().atleast_version("0.23").probe("isl").is_ok() {
        return;
    }
    // Without the development package there is no `libisl.so`, but we need no headers either.
    let linker = env::var("RUSTC_LINKER").unwrap_or_else(|_| "cc".into());
    let answer = Command::new(linker).arg(format!("-print-file-name={RUNTIME_LIBRARY}")).output();
    if answer.is_ok_and(|found| found.stdout.starts_with(b"/")) {
        println!("cargo::rustc-link-lib=dylib:+verbatim={RUNTIME_LIBRARY}");
    } else {
        println!(
            "cargo::error=isl 0.23 or later was not found. Install libisl23 (Debian, Ubuntu), \
             isl-devel (Fedora) or libisl (Arch)."
        );
    }
}

//! Fills a folder with all that the GPU benchmark needs on a machine without Loopwright.

use std::path::Path;
use std::process::Command;

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/gpu");

pub fn prepare(folder: &Path) {
    std::fs::create_dir_all(folder).expect("the folder can be made");
    for name in ["programs.c", "yardsticks.c", "run"] {
        std::fs::copy(Path::new(SOURCES).join(name), folder.join(name)).expect("the folder can be written");
    }
    let fusing = if cfg!(target_arch = "x86_64") { "-mfma" } else { "-ffp-contract=fast" };
    for (name, flag) in [("exact", "-ffp-contract=off"), ("fused", fusing)] {
        let mut opt = Command::new(env!("CARGO_BIN_EXE_loopwright"));
        opt.args(["opt", "--target", "cuda", "--no-tuning", "programs.c", "--", "-O2", flag]);
        let done = opt.current_dir(folder).output().expect("loopwright starts");
        assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
        let source = with_local_ptx(&String::from_utf8_lossy(&done.stdout), name);
        std::fs::write(folder.join(name).with_extension("c"), source).expect("the folder can be written");
    }
}

/// The driver there may be older than the nvcc here, so `run` makes the PTX anew.
fn with_local_ptx(source: &str, name: &str) -> String {
    let (before, rest) = source.split_once("lw_kernels[] =\n").expect("the host code holds the PTX");
    let (_, after) = rest.split_once("\";\n").expect("the PTX ends");
    format!("{before}lw_kernels[] =\n#include \"{name}.ptx.h\"\n;\n{after}")
}

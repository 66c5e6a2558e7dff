//! Runs NVIDIA's compiler.

use std::process::Command;

use report::error::{Error, Result};

use super::{INSIDE, Scratch, exit_status};

/// The variables that nvcc gets. It takes options from several others, such as `NVCC_APPEND_FLAGS`, and those could change results.
const HARMLESS: [&str; 5] = ["PATH", "LD_LIBRARY_PATH", "HOME", "TMPDIR", "NVCC_CCBIN"];

pub fn has_nvcc() -> bool {
    std::env::var_os("PATH")
        .is_some_and(|path| std::env::split_paths(&path).any(|folder| folder.join("nvcc").is_file()))
}

/// The PTX of some kernels, for the oldest GPUs that nvcc supports.
pub fn compile_cuda(kernels: &str, fuses: bool) -> Result<String> {
    let folder = Scratch::new()?;
    let [source, ptx] = ["kernels.cu", "kernels.ptx"].map(|name| folder.path().join(name));
    std::fs::write(&source, kernels).map_err(Error::in_file(&source))?;
    let mut nvcc = Command::new("nvcc");
    nvcc.args(["-ptx", &format!("--fmad={fuses}"), "-o"])
        .args([&ptx, &source])
        .env_clear()
        .env(INSIDE, "nvcc");
    nvcc.envs(HARMLESS.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    let done = nvcc.output().map_err(|source| Error::Launch { program: "nvcc".into(), source })?;
    if !done.status.success() {
        let message = String::from_utf8_lossy(&done.stderr).into();
        return Err(Error::Compiler { message, status: exit_status(done.status) });
    }
    std::fs::read_to_string(&ptx).map_err(Error::in_file(&ptx))
}

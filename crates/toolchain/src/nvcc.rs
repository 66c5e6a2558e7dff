//! Runs NVIDIA's compiler.

use report::error::{Error, Result};

use super::{Compiler, Scratch};

pub fn has_nvcc() -> bool {
    std::env::var_os("PATH")
        .is_some_and(|path| std::env::split_paths(&path).any(|folder| folder.join("nvcc").is_file()))
}

/// The PTX of some kernels, for the oldest GPUs that nvcc supports.
pub fn compile_cuda(kernels: &str, fuses: bool) -> Result<String> {
    let folder = Scratch::new()?;
    let [source, ptx] = ["kernels.cu", "kernels.ptx"].map(|name| folder.path().join(name));
    std::fs::write(&source, kernels).map_err(Error::in_file(&source))?;
    let arguments =
        ["-ptx".into(), format!("--fmad={fuses}").into(), "-o".into(), ptx.clone().into(), source.into()];
    Compiler::named("nvcc")?.output(&arguments, None)?;
    std::fs::read_to_string(&ptx).map_err(Error::in_file(&ptx))
}

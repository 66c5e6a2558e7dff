//! The GPU targets: prints the kernels of the vector IR as CUDA, OpenCL or PTX.

mod ptx;
mod source;

pub use ptx::ptx;
pub use source::{Language, source};
pub use vector::Name;
pub use vector::grid::*;

/// What a kernel is called in the device's code for a whole file. Both numbers count from zero.
pub fn kernel_name(nest: usize, kernel: usize) -> String {
    format!("nest{}_kernel{}", nest + 1, kernel + 1)
}

impl Language {
    /// The files of support code through which the host reaches the device.
    pub fn runtime(self) -> &'static [&'static str] {
        const SYSTEM: &str = include_str!("runtime/system.c");
        const COPIES: &str = include_str!("runtime/copies.c");
        const JOB: &str = include_str!("runtime/job.c");
        match self {
            Self::Cuda => &[SYSTEM, include_str!("runtime/cuda.c"), COPIES, JOB],
            Self::OpenCl => &[SYSTEM, include_str!("runtime/opencl.c"), COPIES, JOB],
        }
    }
}

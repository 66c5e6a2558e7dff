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

const RUNTIME: [&str; 6] = [
    include_str!("runtime/system.c"),
    include_str!("runtime/blocks.c"),
    include_str!("runtime/copies.c"),
    include_str!("runtime/lifetime.c"),
    include_str!("runtime/weigh.c"),
    include_str!("runtime/job.c"),
];

impl Language {
    /// The files of support code through which the host reaches the device.
    pub fn runtime(self) -> Vec<&'static str> {
        let interface = match self {
            Self::Cuda => include_str!("runtime/cuda.c"),
            Self::OpenCl => include_str!("runtime/opencl.c"),
        };
        [interface].into_iter().chain(RUNTIME).collect()
    }
}

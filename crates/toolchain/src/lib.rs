//! The host compiler: its command line, and running it.

mod cache;
mod ccache;
mod command_line;
mod compiler;
mod database;
mod files;
mod flags;
mod nvcc;
mod scratch;

pub use cache::cache_folder;
pub use ccache::is_run_by_ccache;
pub use command_line::{CommandLine, Product};
pub use compiler::{Compiler, Input, QUIET_FLAG, as_operand};
pub use database::{Compilation, read_database};
pub use files::{replace_file, write_whole};
pub use nvcc::{compile_cuda, has_nvcc};
pub use scratch::{Scratch, clean_up_and};

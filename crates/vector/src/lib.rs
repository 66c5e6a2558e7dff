//! The vector IR, and the passes that make it from a loop tree. It knows no output language and no caller.

mod declined;
pub mod grid;
mod kernel;
mod legalize;
mod outline;
mod print;
mod storage;
mod value;
mod vectorize;
mod verify;

use machine::Cpu;
use opt::lower::Program;

pub use declined::{Declined, Obstacle};
pub use kernel::{For, Function, Home, HostRole, Kernel, Local, Name, Parallel, Slab, Stmt};
pub use value::{Op, Runtime, Ty, Value};
pub use verify::verify;

/// One version of a nest, for one processor.
pub fn compile(program: &Program, cpu: &Cpu) -> Kernel {
    let mut kernel = vectorize::vectorize(program, cpu);
    // Before outlining, since a task captures the scratch memory that it uses.
    storage::allocate(&mut kernel, program);
    outline::find_captures(&mut kernel);
    debug_assert_eq!(verify(&kernel, program), Ok(()), "after vectorizing:\n{kernel}");
    legalize::legalize(&mut kernel, cpu);
    debug_assert_eq!(verify(&kernel, program), Ok(()), "after legalizing:\n{kernel}");
    kernel
}

/// The loops of a coarse plan that run in lanes, as the statements of one function.
pub fn compile_coarse(plan: &coarse::Plan, cpu: &Cpu) -> Kernel {
    let mut kernel = vectorize::vectorize_coarse(plan, cpu);
    legalize::legalize(&mut kernel, cpu);
    kernel
}

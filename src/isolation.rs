//! Keeps a fault of the optimizer from ending the process.

use std::panic::AssertUnwindSafe;

use report::error::{Error, Result, panic_message};

/// Parsers recurse as deeply as the source nests. Only the pages that are touched take memory.
const STACK_BYTES: usize = 512 << 20;

/// Runs the optimizer on a stack of its own, and turns a panic into an error.
pub fn isolated<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        thread.map_err(|error| Error::Internal(error.to_string()))?.join().map_err(from_panic)?
    })
}

/// Turns a panic into an error, on this thread.
pub fn caught<T>(work: impl FnOnce() -> T) -> Result<T> {
    std::panic::catch_unwind(AssertUnwindSafe(work)).map_err(from_panic)
}

fn from_panic(panic: Box<dyn std::any::Any + Send>) -> Error {
    Error::Internal(panic_message(&*panic))
}

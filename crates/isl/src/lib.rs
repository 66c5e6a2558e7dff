//! A safe wrapper of the parts of isl that we call. It knows nothing of C or of loops.
//!
//! Every object holds its [`Context`] alive. Methods borrow their arguments: where isl takes
//! ownership, the wrapper hands it a new reference. Any call may fail once the context is over its
//! quota of operations.
#![allow(unsafe_code)]

#[macro_use]
mod binding;
mod ast;
mod constraints;
mod context;
mod pieces;
mod scheduler;
mod sets;
#[cfg(test)]
mod tests;

pub use ast::{AstExpr, AstNode, Operator, Path};
pub use constraints::Space;
pub use context::{Context, Error, Result};
pub use pieces::Piece;
pub use scheduler::outermost_band;
pub use sets::{Dim, Map, Set};

//! The typed loop IR, with its printer, verifier and reference interpreter.
//!
//! The front end builds a [`Nest`] that mirrors the C. `normalize` then brings it to canonical form,
//! in which loop bounds, branches and most subscripts are [`Affine`].

mod affine;
mod arena;
mod array;
mod assign;
mod capabilities;
mod condition;
mod control;
mod exit;
mod expr;
mod fold;
mod function;
pub mod interpret;
mod legalize;
mod math;
mod nest;
mod node;
mod notation;
mod obstacles;
mod operator;
mod place;
mod preorder;
mod reduction;
mod refusal;
mod rotation;
mod scan;
mod semantics;
mod show;
mod sketch;
mod skim;
mod statement;
pub mod text;
mod types;
mod verify;
mod work;

pub use affine::{Affine, Atom, Trend, gcd};
pub use arena::{Arena, Id};
pub use array::{Addressing, Array, ArrayId, ArrayKind};
pub use assign::Assign;
pub use capabilities::{Capabilities, HostCompiler, Memory};
pub use condition::Condition;
pub use control::{Argument, Call, Jump, Label, Leave};
pub use exit::{Exit, LoopSyntax};
pub use expr::{Access, Expr, ExprKind, Real};
pub use function::{Function, Meaning, Object, ObjectId, Scope};
pub use math::{Errno, MathFunction};
pub use nest::{Assumption, Nest, Position, Shape, SubscriptBounds, Var, VarId, VarKind};
pub use node::{
    Loop, Node, Promise, change_accesses, change_inputs, jumps_out, remove_assignments, replace_nodes, walk,
    walk_mut, written,
};
pub use notation::Notation;
pub use obstacles::Obstacle;
pub use operator::{BinaryOp, UnaryOp};
pub use place::{Index, Layout, Origin, Place};
pub use preorder::preorder;
pub use reduction::{Accumulation, Reduction, Tie};
pub use refusal::{Reason, Refusal};
pub use rotation::Rotation;
pub use scan::Scan;
pub use semantics::Semantics;
pub use sketch::Sketch;
pub use skim::triggers;
pub use statement::{Reference, Statement, StatementId};
pub use types::{Class, Type};
pub use verify::{Form, verify};
pub use work::{Threshold, Work};

/// Run-time sizes are assumed below 2 to this power, and coefficients are kept below
/// [`MAX_COEFFICIENT`], so that generated index arithmetic stays far inside 64 bits.
pub const SIZE_BITS: u32 = 38;
pub const MAX_COEFFICIENT: i64 = 1 << 20;
/// The most loops inside one another.
pub const MAX_DEPTH: usize = 10;

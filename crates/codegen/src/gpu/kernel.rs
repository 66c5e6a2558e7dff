//! A kernel: what each thread of a grid does. CUDA, OpenCL and PTX are all printed from this.
//!
//! Its expressions are the IR's, in the tables of [`Offload::nest`](crate::offload::Offload), with these limits:
//! - An access has one subscript, of type `long`. A [`Local`] without a length has none.
//! - Types have at most 8 bytes. An integer variable is held as a `long`, whatever type an expression gives it.
//! - Signed arithmetic does not overflow, and what `?:`, `&&`, `||`, `!` and [`Op::If`] test is an integer.
//! - Calls are of the [`EXACT`](super::arithmetic::EXACT) functions, unless the user allows others.

use std::fmt;

use ir::{Access, Affine, ArrayId, Condition, Expr, VarId};
use itertools::Itertools;

use crate::offload::Parameter;

pub struct Kernel {
    /// What it does, in a few words.
    pub purpose: String,
    /// The threads of a block along x, y and z. The code relies on these, and is right for any number of blocks.
    pub block: [i64; 3],
    /// How many blocks must fit on a multiprocessor together, if that is to limit its registers.
    pub resident: Option<i64>,
    pub parameters: Vec<Parameter>,
    pub locals: Vec<Local>,
    pub body: Vec<Op>,
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let axes = self.block.iter().rposition(|&size| size > 1).map_or(0, |last| last + 1);
        match axes {
            0 => f.write_str(&self.purpose),
            _ => write!(f, "{} (blocks of {})", self.purpose, self.block[..axes].iter().join("x")),
        }
    }
}

/// The variables that tell a thread where it is, each along x, y and z.
#[derive(Clone, Copy)]
pub struct Position {
    /// Within its block.
    pub thread: [VarId; 3],
    pub block: [VarId; 3],
    /// How many blocks the grid has.
    pub blocks: [VarId; 3],
}

pub struct Local {
    pub array: ArrayId,
    /// Whether a block has one copy, aligned to 16 bytes, and not each thread. A thread's array is meant for
    /// registers if all of its subscripts are constants once the loops that are marked so have been unrolled.
    pub shared: bool,
    pub length: Option<i64>,
}

#[derive(Debug, Clone)]
pub enum Op {
    /// Gives a variable a `long` value for the rest of this list.
    Let(VarId, Expr),
    Store(Access, Expr),
    If(Expr, Vec<Op>, Vec<Op>),
    For(Box<For>),
    /// Waits for the whole block, all of whose threads come here.
    Barrier,
}

/// `for (long counter = first; counter <= last; counter += step)`.
#[derive(Debug, Clone)]
pub struct For {
    pub counter: VarId,
    pub first: Expr,
    /// The body does not change it.
    pub last: Expr,
    pub step: Affine,
    /// Whether to unroll it fully. Its bounds and step are then constants.
    pub unrolled: bool,
    pub body: Vec<Op>,
}

impl Op {
    pub fn define(var: VarId, value: impl Into<Affine>) -> Self {
        Self::Let(var, Expr::index(value))
    }

    /// `body` under a test, unless that is decided.
    pub fn when(condition: Condition, body: Vec<Self>) -> Vec<Self> {
        match condition.as_constant() {
            _ if body.is_empty() => vec![],
            Some(true) => body,
            Some(false) => vec![],
            None => vec![Self::If(Expr::test(condition), body, vec![])],
        }
    }

    pub fn each(counter: VarId, first: Affine, last: Affine, step: Affine, body: Vec<Self>) -> Self {
        let [first, last] = [first, last].map(Expr::index);
        Self::For(Box::new(For { counter, first, last, step, unrolled: false, body }))
    }

    /// A loop from zero, to be unrolled.
    pub fn times(counter: VarId, count: i64, body: Vec<Self>) -> Self {
        let [first, last] = [0, count - 1].map(Expr::index);
        Self::For(Box::new(For { counter, first, last, step: 1.into(), unrolled: true, body }))
    }

    /// The expressions that it evaluates itself.
    pub fn inputs(&self) -> Vec<&Expr> {
        match self {
            Self::Let(_, value) | Self::If(value, ..) => vec![value],
            Self::Store(target, value) => target.subscripts.iter().chain([value]).collect(),
            Self::For(for_loop) => vec![&for_loop.first, &for_loop.last],
            Self::Barrier => vec![],
        }
    }

    /// Every operation of `block` at any depth, in order.
    pub fn walk(block: &[Self]) -> impl Iterator<Item = &Self> {
        let mut pending: Vec<_> = block.iter().rev().collect();
        std::iter::from_fn(move || {
            let next = pending.pop()?;
            match next {
                Self::If(_, then, otherwise) => pending.extend(then.iter().chain(otherwise).rev()),
                Self::For(for_loop) => pending.extend(for_loop.body.iter().rev()),
                Self::Let(..) | Self::Store(..) | Self::Barrier => {}
            }
            Some(next)
        })
    }
}

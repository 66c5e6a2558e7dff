//! The OpenMP constructs of a [`Program`](crate::program::Program). A combined directive is a nest of them.

use std::rc::Rc;

use ir::{Id, Position};

use super::program::{Expr, Stmt, VariableId};

pub type HeadingId = Id<Heading>;

/// A directive as it was written.
pub struct Heading {
    /// Such as `omp parallel sections`.
    pub name: String,
    pub file: Rc<str>,
    pub line: u32,
    pub function: String,
    /// Where its statement begins and ends.
    pub body: [Position; 2],
    /// Whether it applies to a loop.
    pub is_loop: bool,
    /// Whether it starts threads.
    pub forks: bool,
}

pub struct Construct {
    pub heading: HeadingId,
    pub kind: Kind,
    pub privates: Vec<(VariableId, Private)>,
    pub body: Stmt,
}

pub enum Kind {
    /// `parallel`, or as a league `teams`. The size is there if it is a constant, and the `if` clause if it names a
    /// variable.
    Team {
        size: Option<i64>,
        is_league: bool,
        only_if: Option<Expr>,
    },
    /// `for`, `distribute` or `loop`, on so many nested loops. Under `distribute parallel for` it `spans_league`.
    Loop {
        depth: usize,
        schedule: Schedule,
        spans_league: bool,
        nowait: bool,
    },
    /// Its body is a block of sections. `single` has one.
    Sections {
        nowait: bool,
    },
    /// `master` or `masked`, with the number of the thread if it is a constant.
    Masked(Option<i64>),
    Critical(String),
    Atomic,
    Ordered,
    Task(Task),
    TaskLoop {
        depth: usize,
        task: Task,
    },
    TaskGroup,
    /// It only gives variables private copies, as `simd` and `target` do.
    Scope,
    /// It orders its body in a way that is not described here.
    Unchecked,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Schedule {
    /// Whether the number of an iteration decides which thread runs it.
    pub is_static: bool,
    pub chunk: Option<i64>,
}

pub struct Task {
    pub is_deferred: bool,
    pub dependences: Vec<Dependence>,
    /// The variables that no clause names. Each is `firstprivate` unless the whole team shares it.
    pub implicit: Vec<VariableId>,
}

/// An item of a `depend` clause.
pub struct Dependence {
    pub writes: bool,
    /// The address of the variable, or of the array that it is an element of. None if it cannot be told.
    pub base: Option<Expr>,
    /// The subscript, if there is one and it is a constant.
    pub index: Option<i64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Private {
    /// `private`.
    Fresh,
    /// It counts one of the directive's loops.
    Counter,
    /// `firstprivate`.
    Copied,
    /// `lastprivate` or `linear`.
    Last,
    Reduction,
}

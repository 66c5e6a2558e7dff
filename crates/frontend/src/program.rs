//! A whole file as the race check sees it: which bytes each function touches, and under which OpenMP constructs.
//!
//! Unlike a nest it has pointers, and nothing is refused. What does not bear on an address is [`Expr::Opaque`].

use std::collections::BTreeMap;

use ir::{Arena, BinaryOp, Id, Position};

use super::construct::{Construct, Dependence, Heading};

pub type VariableId = Id<Variable>;
pub type FunctionId = Id<Function>;

#[derive(Default)]
pub struct Program {
    pub variables: Arena<Variable>,
    pub functions: Arena<Function>,
    /// The directives that have a body.
    pub headings: Arena<Heading>,
}

pub struct Variable {
    pub name: String,
    pub storage: Storage,
    /// None for an array or a struct.
    pub scalar: Option<Scalar>,
    /// Whether a pointer may lead to it.
    pub is_addressed: bool,
    /// Whether other files can name it.
    pub is_exported: bool,
    pub is_read_only: bool,
    /// The integers that a static variable starts with, by their offsets in bytes.
    pub initial: BTreeMap<i64, i64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Automatic,
    Static,
    /// Each thread has its own, as under `threadprivate`.
    Thread,
}

/// A store of one of these leaves the others as they are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scalar {
    Integer,
    Pointer,
    Real,
}

impl Scalar {
    pub const ALL: [Self; 3] = [Self::Integer, Self::Pointer, Self::Real];
}

pub struct Function {
    pub parameters: Vec<VariableId>,
    /// None if it could not be read, or if a call may run another.
    pub body: Option<Stmt>,
    pub is_exported: bool,
    /// Whether the program starts here.
    pub is_main: bool,
}

pub enum Stmt {
    Expr(Expr),
    Block(Vec<Stmt>),
    /// Begins the life of an automatic variable.
    Declare(VariableId),
    If(Expr, Box<[Stmt; 2]>),
    Loop(Box<Loop>),
    /// Each arm falls through to the next.
    Switch(Expr, Vec<Arm>),
    Break,
    Continue,
    Return(Option<Expr>),
    /// To a label further on, by its number.
    Goto(usize),
    Label(usize),
    /// Control does not go on from here, as after an `exit` or a jump backward.
    Stop,
    /// Control may come here from anywhere in the function.
    Reentry,
    Construct(Box<Construct>),
    Barrier,
    Flush,
    /// For the child tasks that these depend on, or without any for all.
    TaskWait(Vec<Dependence>),
}

pub struct Loop {
    pub init: Stmt,
    pub test: Expr,
    pub step: Expr,
    pub body: Stmt,
    /// False for `do … while`.
    pub tests_first: bool,
}

pub struct Arm {
    /// The least and the greatest value that lead here. None for the default.
    pub values: Option<[i64; 2]>,
    pub body: Vec<Stmt>,
}

/// Integers are unbounded, and addresses count bytes.
pub enum Expr {
    Integer(i64),
    Address(VariableId),
    Load(Reference),
    Store(Reference, Box<Expr>),
    Update {
        target: Reference,
        op: BinaryOp,
        operand: Box<Expr>,
        gives_old: bool,
    },
    Binary(BinaryOp, Box<[Expr; 2]>),
    Select(Box<[Expr; 3]>),
    /// Has the value of the last.
    Sequence(Vec<Expr>),
    /// Some function of its operands.
    Opaque(Vec<Expr>),
    /// A subscript, with the declared length that C demands it stays below.
    Subscript(Box<Expr>, i64),
    /// The length of an array, which was computed where that was declared.
    Length(Box<Expr>),
    Call {
        callee: Callee,
        arguments: Vec<Expr>,
        result: Option<Scalar>,
    },
    Statement(Box<Stmt>),
}

impl Expr {
    pub fn binary(op: BinaryOp, left: Self, right: Self) -> Self {
        Self::Binary(op, Box::new([left, right]))
    }
}

pub struct Reference {
    pub address: Box<Expr>,
    /// The variable that holds these bytes, unless a pointer leads to them.
    pub variable: Option<VariableId>,
    /// Zero if they are not whole bytes.
    pub bytes: i64,
    pub scalar: Option<Scalar>,
    pub qualifier: Qualifier,
    pub at: Position,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Qualifier {
    Plain,
    Volatile,
    Atomic,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Callee {
    Defined(FunctionId),
    /// A function of another file, which may do anything.
    Unknown,
    /// A function of the system that may write through its arguments, and does not synchronize.
    Library,
    Allocate,
    ThreadNumber,
    TeamSize,
    SetTeamSize,
    TeamNumber,
    LeagueSize,
    /// Gives some other value by which threads tell themselves apart.
    Identity,
    /// Takes the lock that its argument points to.
    Acquire,
    Release,
    /// Waits for another thread.
    Wait,
}

//! The statements that leave the straight path: jumps and calls.

use super::{Access, Expr, Position, Reason, Refusal};

/// Names a [block](super::Node::Block).
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label(pub u32);

/// Goes on after the block with this label. If no block around it has that label, it leaves the nest.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Leave {
    pub label: Label,
    pub jump: Jump,
    /// As the user wrote it, if their language is not C.
    pub keyword: Option<&'static str>,
    pub at: Position,
}

/// What the user wrote for a [`Leave`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Jump {
    Break,
    Continue,
    Return,
    Goto,
    /// A loop's own test, where that is not at its top or needs statements.
    Test,
}

/// A call of a function that may read and write any memory that is not private to the nest.
#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    pub callee: String,
    pub arguments: Vec<Argument>,
    /// The private scalar that gets its value.
    pub result: Option<Access>,
    /// Why it was not inlined.
    pub cause: Refusal,
    pub at: Position,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Argument {
    Value(Expr),
    /// A pointer to this element.
    Address(Access),
    /// An argument that the IR cannot express, such as a string.
    Unknown,
}

impl Jump {
    pub fn word(self) -> &'static str {
        match self {
            Self::Break => "break",
            Self::Continue => "continue",
            Self::Return => "return",
            Self::Goto => "goto",
            Self::Test => "test",
        }
    }
}

impl Leave {
    pub fn new(label: Label, jump: Jump, at: Position) -> Self {
        Self { label, jump, keyword: None, at }
    }

    /// Why a loop that it leaves cannot be counted.
    pub fn refusal(&self) -> Refusal {
        let keyword = self.keyword.unwrap_or(self.jump.word());
        if self.jump == Jump::Test { Reason::BoundNotAffine } else { Reason::Jump(keyword) }.at(self.at)
    }
}

impl Argument {
    pub fn inputs(&self) -> &[Expr] {
        match self {
            Self::Value(value) => std::slice::from_ref(value),
            Self::Address(element) => &element.subscripts,
            Self::Unknown => &[],
        }
    }

    pub fn inputs_mut(&mut self) -> &mut [Expr] {
        match self {
            Self::Value(value) => std::slice::from_mut(value),
            Self::Address(element) => &mut element.subscripts,
            Self::Unknown => &mut [],
        }
    }
}

//! Why a strategy proposes nothing, or a loop gets no threads or no lanes.

use ir::{Position, Type};
use opt::transform::{StepError, Violation};

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Declined {
    #[error("the loop does not have the form for it")]
    Form,
    #[error("it carries a dependence")]
    Dependence,
    #[error("it has too few iterations")]
    Short,
    #[error("its bounds depend on data")]
    DataBounds,
    #[error("it only copies or fills, and waits for memory")]
    OnlyMoves,
    #[error("this nest can have no threads")]
    NoThreads,
    #[error("it does too little work to repay starting them")]
    LittleWork,
    #[error("no vector holds `{}`", .0.name)]
    NoVectorType(Type),
    #[error("each lane would have to call `{0}` by itself")]
    ScalarCall(&'static str),
    /// With the place of the access.
    #[error("its elements lie apart, and moving them costs more than lanes save")]
    Scattered(Position),
    /// What the vector machine would need.
    #[error("{0}")]
    NoInstruction(String),
    #[error("a temporary would take more memory than the program's own arrays")]
    Scratch,
    #[error("the planner expects too little gain")]
    NoGain,
    #[error("the host compiler is expected to do as well")]
    HostDoesAsWell,
    #[error(transparent)]
    Step(#[from] StepError),
    #[error(transparent)]
    Illegal(#[from] Violation),
    #[error(transparent)]
    Solver(#[from] isl::Error),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resource {
    Threads,
    Lanes,
}

/// What a loop of the source was denied in some candidate.
#[derive(Debug, Clone, PartialEq)]
pub struct Denial {
    pub at: Position,
    pub of: Resource,
    pub why: Declined,
}

pub type Outcome<T = ()> = Result<T, Declined>;

pub fn require(holds: bool, otherwise: Declined) -> Outcome {
    if holds { Ok(()) } else { Err(otherwise) }
}

/// Part of a strategy's pattern.
pub fn ensure(holds: bool) -> Outcome {
    require(holds, Declined::Form)
}

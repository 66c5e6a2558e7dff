//! The steps that a schedule may legally have, but that the vectorizer does not carry out.

use ir::Type;
use opt::transform::LoopName;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{step}({name})` is not carried out: {obstacle}")]
pub struct Declined {
    pub step: &'static str,
    pub name: LoopName,
    pub obstacle: Obstacle,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("there are no vectors of `{}`", .0.name)]
    NoVectors(Type),
    #[error("its iterations use different elements of an array that each has for itself")]
    PrivateArray,
    #[error("a statement that reads what it overwrites stands in several pieces")]
    SplitStatement,
    #[error("its calls may leave different values in `errno`, so they keep their order")]
    Errno,
    #[error("its iterations differ in which statements they run")]
    Divergent,
    #[error("a running sum gains nothing in fewer than four lanes")]
    FewLanes,
    #[error("its running sum is under a branch, inside a jammed loop, or read before it is updated")]
    IrregularScan,
    #[error("it is computed in logarithmic time instead, by repeated doubling")]
    Doubled,
    #[error("no test in lanes tells which iterations would do nothing")]
    NoTest,
    #[error("it is pipelined, or inside a vectorized or jammed loop")]
    Nested,
    #[error("the loop is already vectorized, jammed or skimmed")]
    InBlocks,
    #[error("its bounds depend on data")]
    DataBounds,
}

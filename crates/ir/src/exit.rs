//! A search: a loop with an exit that depends on data, seen as the iterations before it is taken.

use super::{ArrayId, Expr, Position, VarId};

/// The nest runs `count` iterations, none of which leaves the loop, and then the user's own loop goes on from there.
/// So what a leaving iteration does need not be understood, and stopping too early is always safe.
#[derive(Debug, Clone)]
pub struct Exit {
    /// Counts from zero.
    pub counter: VarId,
    /// The trip count. The guard checks the most that the sizes allow, and the search then lowers it.
    pub count: VarId,
    /// An iteration leaves if one of these holds before it begins. One that does not leave reads all that they load.
    pub tests: Vec<Expr>,
    /// Statements assign the tests to this, so that analysis sees what they read. Nothing reads it.
    pub outcome: ArrayId,
    /// Where the loop's own test begins, or would.
    pub at: Position,
    pub header: LoopSyntax,
}

/// The kind of loop statement that the user wrote.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LoopSyntax {
    While,
    For,
    ForWithoutTest,
}

//! What a nest may hold at all. The limits on its size bound the time that it takes to compile.

use ir::{MAX_DEPTH, Nest, Node, Reason, walk};

use super::edit::assignments;
use super::error::Result;

const MAX_STATEMENTS: usize = 100;
const MAX_OPERATIONS: usize = 4000;
/// After if-conversion, each statement repeats the tests of all branches around it.
const MAX_FLAT_OPERATIONS: usize = 16_000;

/// Refuses a call, a jump out of a loop, or a statement that the front end did not understand.
pub fn check_obstacles(nest: &Nest) -> Result {
    nest.obstacles().first().map_or(Ok(()), |obstacle| Err(obstacle.cause().into()))
}

pub fn check_size(nest: &Nest) -> Result {
    require_within(depth(&nest.body), MAX_DEPTH, "loops inside one another")?;
    require_within(assignments(&nest.body).count(), MAX_STATEMENTS, "statements")?;
    require_within(operations(nest), MAX_OPERATIONS, "operations")
}

pub fn check_flat_size(nest: &Nest) -> Result {
    require_within(operations(nest), MAX_FLAT_OPERATIONS, "operations once its branches are flat")
}

pub fn require_within(size: usize, limit: usize, what: &'static str) -> Result {
    if size > limit { Err(Reason::TooLarge { what, limit }.into()) } else { Ok(()) }
}

fn operations(nest: &Nest) -> usize {
    walk(&nest.body).flat_map(Node::inputs).map(|input| input.parts().count()).sum()
}

fn depth(block: &[Node]) -> usize {
    let inside = |node: &Node| node.blocks().into_iter().map(|inner| depth(inner)).max().unwrap_or(0);
    block.iter().map(|node| usize::from(node.as_loop().is_some()) + inside(node)).max().unwrap_or(0)
}

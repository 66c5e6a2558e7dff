//! What the vectorizer needs of a loop beyond its dependences, which the checker has seen to.

use ir::{Access, Assign, Errno, Type};
use itertools::Itertools;
use opt::lower::{Code, Loop};

use super::Context;
use super::frame::Lanes;
use crate::Obstacle;

/// The lanes of a loop, in as many vectors as it is marked for.
pub fn lanes(cx: &Context, node: &Loop) -> Result<Lanes, Obstacle> {
    let (assigns, locals) = (|| Code::assignments(&node.body), Code::locals(&node.body).collect_vec());
    // Each lane's copy of a private array lies beside the others, so all must be at the same place in it.
    let diverges = |access: &Access| {
        locals.contains(&access.array) && (access.mentions(node.counter) || access.indices().is_none())
    };
    if assigns().flat_map(Assign::accesses).any(diverges) {
        Err(Obstacle::PrivateArray)
    } else if overtakes_itself(node) {
        Err(Obstacle::SplitStatement)
    } else if cx.orders_errno() && assigns().any(|assign| assign.errno() != Errno::Never) {
        Err(Obstacle::Errno)
    } else {
        let width = width(cx, assigns().flat_map(Assign::types))?;
        let vectors = node.marks.vectors.unwrap_or(1);
        Ok(Lanes { counter: node.counter, step: node.range.step, width, vectors, filled: None })
    }
}

/// The lanes of one vector, in code that computes in these types.
pub fn width(cx: &Context, types: impl Iterator<Item = Type>) -> Result<usize, Obstacle> {
    let mut widths = types.chain([Type::INT]).map(|ty| cx.cpu.lanes([ty]).ok_or(Obstacle::NoVectors(ty)));
    widths.fold_ok(usize::MAX, usize::min)
}

/// Whether a statement that reads what it overwrites stands in several pieces, whose lanes would not keep step.
fn overtakes_itself(node: &Loop) -> bool {
    let reads_others = |assign: &Assign| {
        assign.loads().any(|load| load.array == assign.target.array && *load != assign.target)
    };
    let statements = Code::walk(&node.body).filter_map(|code| match code {
        Code::Assign(assign, stamp) if reads_others(assign) => stamp.last(),
        _ => None,
    });
    node.is_innermost() && statements.duplicates().next().is_some()
}

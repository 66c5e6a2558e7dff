//! Brings a nest to canonical form, one pass a file, and collects what that assumes.

mod bounds;
mod coalesce;
mod counters;
mod forward;
mod linear;
mod overlap;
mod predicate;
mod privatize;
mod requirements;

use crate::ir::{Form, Nest, Node, Position, Reason, Refusal, verify, walk};
use crate::isl;
use crate::polyhedra::Solver;
pub use overlap::{Footprint, Region};
pub use requirements::Requirements;

pub const MAX_DEPTH: usize = 10;
const MAX_STATEMENTS: usize = 100;
const MAX_OPERATIONS: usize = 4000;

pub fn normalize(mut nest: Nest, solver: &Solver) -> Result<(Nest, Requirements), Refusal> {
    let at = nest.outermost().next().map_or(Position::default(), |first| first.at);
    let gave_up = |error: isl::Error| Reason::Solver(error.to_string()).at(at);
    check_size(&nest).map_err(|reason| reason.at(at))?;
    // Before `bounds`, which can then see through temporaries such as `int left = i - 1`.
    forward::substitute_temporaries(&mut nest);
    bounds::make_affine(&mut nest)?;
    // Before `privatize`, since it adds a scalar for each branch.
    predicate::convert_branches(&mut nest)?;
    privatize::privatize_scalars(&mut nest);
    coalesce::accumulate_in_place(&mut nest, solver).map_err(gave_up)?;
    debug_assert_eq!(verify(&nest, Form::Canonical), Ok(()));
    let requirements = requirements::derive(&mut nest, solver).map_err(gave_up)??;
    Ok((nest, requirements))
}

fn check_size(nest: &Nest) -> Result<(), Reason> {
    fn depth(block: &[Node]) -> usize {
        let of_node = |node: &Node| {
            usize::from(matches!(node, Node::Loop(_)))
                + node.blocks().into_iter().map(|it| depth(it)).max().unwrap_or(0)
        };
        block.iter().map(of_node).max().unwrap_or(0)
    }
    let operations = walk(&nest.body).flat_map(Node::inputs).map(|input| input.parts().count()).sum();
    let measures = [
        (depth(&nest.body), MAX_DEPTH, "loops inside one another"),
        (walk(&nest.body).filter_map(Node::as_assign).count(), MAX_STATEMENTS, "statements"),
        (operations, MAX_OPERATIONS, "operations"),
    ];
    let exceeded = measures.into_iter().find(|(size, limit, _)| size > limit);
    exceeded.map_or(Ok(()), |(_, limit, what)| Err(Reason::TooLarge { what, limit }))
}

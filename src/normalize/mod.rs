//! Brings a nest to canonical form, one pass a file, and collects what that assumes.

mod borders;
mod bounds;
mod boxes;
mod carried;
mod channels;
mod coalesce;
mod copies;
mod counters;
mod counts;
mod cycles;
mod delinearize;
mod demote;
mod exits;
mod footprint;
mod forward;
mod hoist;
mod induction;
mod inspect;
mod linear;
mod operands;
mod overlap;
mod polynomial;
mod predicate;
mod privatize;
mod reached;
mod reductions;
mod requirements;
mod reroll;
mod rounds;
mod scatter;
mod scratch;
mod steps;
mod tables;
mod terms;
mod wraps;

use crate::ir::{Form, Nest, Node, Position, Reason, Refusal, verify, walk};
use crate::isl;
use crate::polyhedra::Solver;
pub use footprint::{Footprint, Level};
pub use overlap::Region;
pub use requirements::Requirements;
pub use scatter::Distinct;

pub const MAX_DEPTH: usize = 10;
const MAX_STATEMENTS: usize = 100;
const MAX_OPERATIONS: usize = 4000;

/// The passes that need no solver: enough to tell whether the nest deserves the others.
pub fn simplify(nest: &mut Nest) -> Result<(), Refusal> {
    let at = nest.outermost().next().map_or(Position::default(), |first| first.at);
    copies::remove_aliases(nest);
    check_size(nest).map_err(|reason| reason.at(at))?;
    exits::raise_tests(nest)?;
    tables::fold_tables(nest);
    demote::demote_doubles(nest);
    steps::assume_unit_steps(nest);
    // Before `bounds`, which can then see through `int left = i - 1` and `*p++`.
    induction::close_forms(nest);
    check_size(nest).map_err(|reason| reason.at(at))?;
    bounds::make_affine(nest)?;
    exits::take_tests(nest)?;
    rounds::unroll_rounds(nest)?;
    reroll::reroll_loops(nest);
    let freed = carried::recompute_carried(nest);
    if !freed.is_empty() {
        induction::forward_from_entry(nest, freed);
        bounds::make_affine(nest)?;
    }
    Ok(())
}

/// `nest` has been through [`simplify`].
pub fn normalize(mut nest: Nest, solver: &Solver) -> Result<(Nest, Requirements), Refusal> {
    let at = nest.outermost().next().map_or(Position::default(), |first| first.at);
    let gave_up = |error: isl::Error| Reason::Solver(error.to_string()).at(at);
    // While every read still stands where the user wrote it.
    let reached = reached::find(&nest, solver, at).map_err(gave_up)??;
    borders::split_borders(&mut nest);
    scratch::subscript_local_arrays(&mut nest);
    // Before `predicate`, after which no assignment under a branch is sure to overwrite anything.
    privatize::privatize_scalars(&mut nest);
    copies::remove_copies(&mut nest);
    predicate::convert_branches(&mut nest)?;
    delinearize::recover_dimensions(&mut nest);
    rounds::require_affine(&nest)?;
    channels::merge_channels(&mut nest);
    operands::inline_operands(&mut nest);
    cycles::break_cycles(&mut nest);
    scratch::measure_local_arrays(&mut nest, solver).map_err(gave_up)??;
    scratch::privatize_arrays(&mut nest, solver).map_err(gave_up)?;
    coalesce::accumulate_in_place(&mut nest, solver).map_err(gave_up)?;
    counts::raise_additions(&mut nest);
    counts::find_reaches(&mut nest);
    reductions::make_wrapping(&mut nest);
    exits::show_tests(&mut nest)?;
    terms::name_terms(&mut nest);
    debug_assert_eq!(verify(&nest, Form::Canonical), Ok(()));
    let distinct = scatter::assume_distinct(&mut nest, solver).map_err(gave_up)?;
    let requirements = requirements::derive(&mut nest, solver).map_err(gave_up)??;
    exits::require_plain_guard(&nest, &requirements)?;
    Ok((nest, Requirements { reached, distinct, ..requirements }))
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

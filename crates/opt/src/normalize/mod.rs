//! Brings a nest to canonical form, one pass a file, and collects what that assumes.

mod borders;
mod bounds;
mod boxes;
mod carried;
mod channels;
mod coalesce;
mod components;
mod copies;
mod counters;
mod counts;
mod cycles;
mod delinearize;
mod demote;
mod exits;
mod flat_loops;
mod footprint;
mod forward;
mod hoist;
mod induction;
mod jumps;
mod linear;
mod locals;
mod loosen;
mod operands;
mod overlap;
mod pairs;
mod polynomial;
mod predicate;
mod premises;
mod privatize;
mod raise;
mod reached;
mod reductions;
mod refold;
mod requirements;
mod reroll;
mod rounds;
mod scalars;
mod scatter;
mod scratch;
mod speculate;
mod steps;
mod tables;
mod terms;
mod top_tests;
mod transfers;
mod wraps;
mod written;

use ir::{Form, MAX_DEPTH, Nest, Node, Promise, Reason, Refusal, Shape, verify, walk, walk_mut};
use isl;

use crate::polyhedra::Solver;
pub use exits::count_up_to_exit;
pub use footprint::{Footprint, Level};
pub use overlap::Region;
pub use requirements::Requirements;
pub use rounds::PointerResult;
pub use scatter::Distinct;
pub use transfers::Transfer;
pub use written::{AsWritten, as_written, obstacles};

const MAX_STATEMENTS: usize = 100;
const MAX_OPERATIONS: usize = 4000;
/// Each statement then repeats the tests of all branches around it.
const MAX_FLAT_OPERATIONS: usize = 16_000;

/// Leaves only loops, branches and assignments, and the calls that never return.
pub fn structure(nest: &mut Nest) -> Result<(), Refusal> {
    top_tests::move_tests_to_top(nest);
    nest.obstacles().first().map_or(Ok(()), |obstacle| Err(obstacle.cause()))?;
    let at = nest.at();
    jumps::eliminate_jumps(nest).map_err(|reason| reason.at(at))?;
    rounds::find_period(nest)
}

/// The passes that need no solver: enough to tell whether the nest deserves the others.
pub fn simplify(nest: &mut Nest) -> Result<(), Refusal> {
    structure(nest)?;
    let at = nest.at();
    copies::remove_aliases(nest);
    check_size(nest).map_err(|reason| reason.at(at))?;
    exits::raise_tests(nest)?;
    reshape(nest, tables::fold_tables);
    demote::demote_doubles(nest);
    steps::assume_unit_steps(nest);
    // Before `bounds`, which can then see through `int left = i - 1` and `*p++`.
    induction::close_forms(nest);
    check_size(nest).map_err(|reason| reason.at(at))?;
    bounds::make_affine(nest)?;
    exits::take_tests(nest)?;
    rounds::unroll_rounds(nest)?;
    reshape(nest, reroll::reroll_loops);
    let freed = reshape(nest, carried::recompute_carried).unwrap_or_default();
    if !freed.is_empty() {
        induction::forward_from_entry(nest, freed);
        bounds::make_affine(nest)?;
    }
    Ok(())
}

/// `nest` has been through [`simplify`].
pub fn normalize(mut nest: Nest, solver: &Solver) -> Result<(Nest, Requirements), Refusal> {
    let at = nest.at();
    let gave_up = |error: isl::Error| Reason::Solver(error.to_string()).at(at);
    // While every read still stands where the user wrote it.
    let reached = reached::find(&nest, solver, at).map_err(gave_up)??;
    let has_optional_inputs = reached::has_optional_inputs(&nest);
    reshape(&mut nest, components::unroll_components);
    reshape(&mut nest, refold::refold_loops);
    reshape(&mut nest, borders::split_borders);
    locals::subscript_local_arrays(&mut nest);
    // Before `predicate`, after which no assignment under a branch is sure to overwrite anything.
    privatize::privatize_scalars(&mut nest);
    copies::remove_copies(&mut nest);
    predicate::convert_branches(&mut nest)?;
    check_flat_size(&nest).map_err(|reason| reason.at(at))?;
    delinearize::recover_dimensions(&mut nest)?;
    rounds::require_affine(&nest)?;
    reshape(&mut nest, channels::merge_channels);
    reshape(&mut nest, operands::inline_operands);
    reshape(&mut nest, |nest| speculate::load_ahead(nest, solver)).transpose().map_err(gave_up)?;
    reshape(&mut nest, cycles::break_cycles);
    locals::measure_local_arrays(&mut nest, solver).map_err(gave_up)??;
    scratch::privatize_arrays(&mut nest, solver).map_err(gave_up)?;
    reshape(&mut nest, |nest| scratch::privatize_rows(nest, solver)).transpose().map_err(gave_up)?;
    reshape(&mut nest, |nest| coalesce::accumulate_in_place(nest, solver)).transpose().map_err(gave_up)?;
    reshape(&mut nest, pairs::pair_products);
    reshape(&mut nest, raise::raise_updates);
    counts::find_reaches(&mut nest);
    reductions::prepare_updates(&mut nest);
    exits::show_tests(&mut nest)?;
    reshape(&mut nest, terms::name_terms);
    debug_assert_eq!(verify(&nest, Form::Canonical), Ok(()));
    let distinct = scatter::assume_distinct(&mut nest, solver).map_err(gave_up)?;
    let requirements = requirements::derive(&mut nest, solver).map_err(gave_up)??;
    exits::require_plain_guard(&nest, &requirements)?;
    Ok((nest, Requirements { reached, has_optional_inputs, distinct, ..requirements }))
}

/// Runs a pass that adds, removes or merges loops or statements only for speed, unless the user's steps name those.
fn reshape<T>(nest: &mut Nest, pass: impl FnOnce(&mut Nest) -> T) -> Option<T> {
    if nest.shape == Shape::Kept {
        return None;
    }
    let headers = |nest: &Nest| nest.loops().map(|it| (it.counter, it.step)).collect::<Vec<_>>();
    let (body, loops) = (nest.body.clone(), headers(nest));
    let result = pass(nest);
    if nest.body != body {
        nest.shape = Shape::Changed;
    }
    // What was promised of the old iterations need not hold for the new ones.
    if headers(nest) != loops {
        walk_mut(&mut nest.body, &mut |node| {
            if let Node::Loop(it) = node {
                it.promise = Promise::Nothing;
            }
        });
    }
    Some(result)
}

fn operations(nest: &Nest) -> usize {
    walk(&nest.body).flat_map(Node::inputs).map(|input| input.parts().count()).sum()
}

fn check_flat_size(nest: &Nest) -> Result<(), Reason> {
    let too_large =
        Reason::TooLarge { what: "operations once its branches are flat", limit: MAX_FLAT_OPERATIONS };
    if operations(nest) > MAX_FLAT_OPERATIONS { Err(too_large) } else { Ok(()) }
}

fn check_size(nest: &Nest) -> Result<(), Reason> {
    fn depth(block: &[Node]) -> usize {
        let of_node = |node: &Node| {
            usize::from(matches!(node, Node::Loop(_)))
                + node.blocks().into_iter().map(|it| depth(it)).max().unwrap_or(0)
        };
        block.iter().map(of_node).max().unwrap_or(0)
    }
    let measures = [
        (depth(&nest.body), MAX_DEPTH, "loops inside one another"),
        (walk(&nest.body).filter_map(Node::as_assign).count(), MAX_STATEMENTS, "statements"),
        (operations(nest), MAX_OPERATIONS, "operations"),
    ];
    require_within(measures)
}

/// Each measure is a size, its limit, and what it counts.
fn require_within<const N: usize>(measures: [(usize, usize, &'static str); N]) -> Result<(), Reason> {
    let exceeded = measures.into_iter().find(|(size, limit, _)| size > limit);
    exceeded.map_or(Ok(()), |(_, limit, what)| Err(Reason::TooLarge { what, limit }))
}

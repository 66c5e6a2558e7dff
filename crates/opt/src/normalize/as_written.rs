//! Makes a nest fit for analysis and no more, so that its dependences are those of the user's own statements.
//!
//! The passes that peel, unroll, reorder or remove anything are left out, and scalars stay shared.

use std::collections::BTreeMap;
use std::ops::Range;

use ir::{
    Access, Affine, Argument, ArrayKind, Assign, Assumption, Call, Condition, Expr, Jump, Leave, Loop,
    MathFunction, Nest, Node, Obstacle, Position, Reason, Refusal, Sketch, Type, VarId, VarKind,
    change_inputs, remove_assignments, replace_nodes, walk_mut,
};
use itertools::Itertools;

use super::edit::{assignments, change_loops, forget_promises, only_if};
use super::error::Result;
use super::limits::{check_flat_size, check_size};
use super::scalar_classes::{self, Scalars};
use super::scalar_privatization::read_by_others;
use super::{
    affine_form, copy_propagation, delinearize, if_conversion, induction, jumps, local_arrays,
    loop_inversion, over_approximation, periodic, reductions, unit_strides, verdict_assumptions,
};
use crate::polyhedra::Solver;

/// With more obstacles than this, advice to remove them would help nobody.
const MAX_OBSTACLES: usize = 8;

pub struct AsWritten {
    pub nest: Nest,
    /// What had to be left out.
    pub obstacles: Vec<Refusal>,
    /// The user's statements in source order, as bytes of the preprocessed text.
    pub statements: Vec<Range<usize>>,
    /// What each loop does with its scalars, by its counter.
    pub scalars: BTreeMap<VarId, Scalars>,
}

/// `at` is the place of the outermost loop.
pub fn as_written(mut sketch: Sketch, at: Position, solver: &Solver) -> Result<AsWritten, Refusal> {
    loop_inversion::undo_inversion(&mut sketch.nest);
    over_approximation::lift_inner_exits(&mut sketch.nest);
    let mut obstacles = obstacles(&sketch.nest);
    if obstacles.len() > MAX_OBSTACLES {
        return Err(obstacles.swap_remove(0));
    }
    // If the nest cannot be analysed even without its obstacles, the first of them is the more useful answer.
    let first = obstacles.first().cloned();
    prepare(sketch, obstacles, at, solver).map_err(|error| first.unwrap_or_else(|| error.into_refusal(at)))
}

fn prepare(sketch: Sketch, mut obstacles: Vec<Refusal>, at: Position, solver: &Solver) -> Result<AsWritten> {
    let Sketch { mut nest, placeholders, statements } = sketch;
    let left_early = left_early(&nest);
    remove_obstacles(&mut nest);
    jumps::eliminate_jumps(&mut nest)?;
    periodic::find_period(&mut nest)?;
    copy_propagation::propagate_copies(&mut nest);
    check_size(&nest)?;
    name_pointers(&mut nest);
    name_trips(&mut nest);
    forget_results(&mut nest);
    // A pragma changes what may be done to a loop, but not what the loop does.
    forget_promises(&mut nest);
    let targets = assignments(&nest.body).map(|assign| assign.target.clone()).collect_vec();

    unit_strides::assume_unit_strides(&mut nest);
    over_approximation::name_invariants(&mut nest);
    over_approximation::may_stop(&mut nest, &left_early);
    protect_reductions(&mut nest);
    induction::substitute_inductions(&mut nest);
    check_size(&nest)?;
    obstacles.extend(make_affine(&mut nest, at, &left_early)?);
    resolve_phase(&mut nest);
    local_arrays::expand_local_arrays(&mut nest);
    let scalars = scalar_classes::classify(&nest);
    remove_assignments(&mut nest.body, &|assign| placeholders.contains(&assign.target.at));
    relocate_closed_forms(&mut nest, &targets);
    if_conversion::if_convert(&mut nest)?;
    reductions::guard_latest_values(&mut nest);
    check_flat_size(&nest)?;
    // An array that has no one shape stays flat, which still allows a verdict.
    let _ = delinearize::delinearize_arrays(&mut nest);
    verdict_assumptions::prune(&mut nest, solver)?;
    Ok(AsWritten { nest, obstacles, statements, scalars })
}

/// What an analysis has to leave out. The `break` of an inner loop is no obstacle to the loops around that.
pub fn obstacles(nest: &Nest) -> Vec<Refusal> {
    let fatal = nest.obstacles().into_iter().filter(|obstacle| inner_loop_left(nest, obstacle).is_none());
    fatal.map(|obstacle| obstacle.refusal()).unique_by(|refusal| refusal.at).collect()
}

fn left_early(nest: &Nest) -> Vec<Position> {
    nest.obstacles().iter().filter_map(|obstacle| inner_loop_left(nest, obstacle)).unique().collect()
}

fn inner_loop_left(nest: &Nest, obstacle: &Obstacle) -> Option<Position> {
    let is_break = matches!(obstacle.node, Node::Leave(Leave { jump: Jump::Break | Jump::Test, .. }));
    obstacle.within.map(|left| left.at).filter(|&left| is_break && left != nest.at())
}

/// The result of a call becomes some function of the numbers among its arguments.
fn remove_obstacles(nest: &mut Nest) {
    let jumps = nest.obstacles().iter().filter_map(|obstacle| obstacle.node.at()).collect_vec();
    let arrays = &nest.arrays;
    replace_nodes(&mut nest.body, &mut |node| match node {
        Node::Call(Call { result: Some(result), arguments, .. }) => {
            let numbers = arguments.into_iter().filter_map(|argument| {
                if let Argument::Value(value) = argument { Some(value) } else { None }
            });
            let value = Expr::call(MathFunction::UNKNOWN, numbers.collect(), arrays[result.array].element);
            vec![Node::Assign(Assign::new(result, value))]
        }
        Node::Leave(leave) if jumps.contains(&leave.at) => vec![],
        Node::Call(_) | Node::Opaque(_) => vec![],
        other => vec![other],
    });
}

/// The offset of a pointer that moves goes by the pointer's name.
fn name_pointers(nest: &mut Nest) {
    for id in nest.arrays.ids() {
        let array = &mut nest.arrays[id];
        if (array.synthetic || matches!(array.kind, ArrayKind::Advance { .. }))
            && let Some(pointer) = array.name.strip_suffix("_offset")
        {
            (array.name, array.synthetic) = (pointer.into(), false);
        }
    }
}

/// Renames the counter of a `while` loop, or a report would read "iteration iteration = 1".
fn name_trips(nest: &mut Nest) {
    for counter in nest.loops().map(|for_loop| for_loop.counter).collect_vec() {
        let var = &mut nest.vars[counter];
        if var.name.trim_end_matches('_') == "iteration" && var.ty == Type::LONG {
            var.name = var.name.replace("iteration", "trip");
        }
    }
}

/// What a counter ends with matters only to generated code.
fn forget_results(nest: &mut Nest) {
    for var in nest.vars.ids() {
        if let VarKind::Counter { result } = &mut nest.vars[var].kind {
            *result = None;
        }
    }
}

/// A `count++` that nothing else reads is a reduction. A branch around it keeps it from getting a closed form.
fn protect_reductions(nest: &mut Nest) {
    let used = read_by_others(&nest.body);
    let is_unread = |own: &Assign| own.target.subscripts.is_empty() && !used.contains(&own.target.array);
    change_loops(&mut nest.body, |Loop { body, at, .. }| {
        for node in body.iter_mut().filter(|node| node.as_assign().is_some_and(is_unread)) {
            *node = only_if(Condition::TRUE, vec![node.clone()], *at);
        }
    });
}

/// Over-approximates each inner loop that cannot be counted. Gives the calls that never return, which it drops.
fn make_affine(nest: &mut Nest, outermost: Position, left_early: &[Position]) -> Result<Vec<Refusal>> {
    let (mut exits, mut approximated) = (Vec::new(), left_early.to_vec());
    loop {
        let mut attempt = nest.clone();
        approximated.iter().for_each(|&at| over_approximation::widen_bounds(&mut attempt, at));
        let Err(refusal) = affine_form::make_affine(&mut attempt) else {
            *nest = attempt;
            return Ok(exits);
        };
        if refusal.at == outermost || approximated.contains(&refusal.at) || exits.contains(&refusal) {
            return Err(refusal.into());
        }
        walk_mut(&mut nest.body, &mut |node| {
            for block in node.blocks_mut() {
                block.retain(|node| !matches!(node, Node::Unreachable(own) if *own == refusal));
            }
        });
        match refusal.reason {
            Reason::NotCounted | Reason::BoundNotAffine => approximated.push(refusal.at),
            _ => exits.push(refusal),
        }
    }
}

/// Where buffers change places, says which way round they stand in terms of the user's counter.
fn resolve_phase(nest: &mut Nest) {
    let Some(rotation) = nest.rotation.take() else { return };
    let Some(time) = nest.loops().find(|own| own.counter == rotation.counter) else { return };
    let elapsed =
        ((Affine::from(time.counter) - time.bounds().0) * time.step.signum()).floor(time.step.abs());
    let phase = |var| (var == rotation.phase).then(|| elapsed.clone().modulo(rotation.period));
    let (counter, iterations) = (time.counter, time.iterations());
    change_inputs(&mut nest.body, |input| input.substitute(&phase));
    for Assumption { within, holds, .. } in &mut nest.assumptions {
        // The front end states what it assumes of the counter before the loop's bounds are known.
        let is_unbounded = *within == Condition::TRUE && holds.mentions(counter);
        *within = if is_unbounded { iterations.clone() } else { within.substitute(&phase) };
    }
}

/// A closed form has the position of its loop. Gives it that of the user's own update instead, for reports.
fn relocate_closed_forms(nest: &mut Nest, targets: &[Access]) {
    let (arrays, loops) = (&nest.arrays, nest.loops().map(|own| own.at).collect_vec());
    let mut relocate = |access: &mut Access| {
        let mut updates =
            targets.iter().filter(|other| arrays[other.array].name == arrays[access.array].name);
        if loops.contains(&access.at) {
            access.at = updates.find(|own| own.at > access.at).map_or(access.at, |own| own.at);
        }
    };
    walk_mut(&mut nest.body, &mut |node| {
        node.rewrite_accesses(&mut relocate);
        if let Node::Assign(assign) = node
            && loops.contains(&assign.at)
        {
            assign.at = assign.target.at;
        }
    });
}

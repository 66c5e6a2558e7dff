//! Makes a nest fit for analysis and no more, so that its dependences are those of the user's own statements.
//!
//! The passes that peel, unroll, reorder or remove anything are left out, and scalars stay shared.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use ir::{
    Access, Affine, Argument, ArrayKind, Assign, Call, Condition, Errno, Expr, Jump, Leave, MathFunction,
    Nest, Node, Obstacle, Position, Promise, Reason, Refusal, Sketch, Type, VarId, VarKind, change_inputs,
    remove_assignments, replace_nodes, walk, walk_mut,
};
use itertools::Itertools;

use super::scalars::{self, Scalars};
use super::{
    bounds, check_flat_size, check_size, copies, delinearize, induction, jumps, locals, loosen, predicate,
    premises, rounds, steps, top_tests,
};
use crate::polyhedra::Solver;

/// Advice to do without more of them would help nobody.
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
pub fn as_written(sketch: Sketch, at: Position, solver: &Solver) -> Result<AsWritten, Refusal> {
    let Sketch { mut nest, placeholders, statements } = sketch;
    top_tests::move_tests_to_top(&mut nest);
    let (mut obstacles, left_early) = (obstacles(&nest), left_early(&nest));
    let first_obstacle = obstacles.first().cloned();
    let refuse = |refusal| first_obstacle.clone().unwrap_or(refusal);
    if obstacles.len() > MAX_OBSTACLES {
        return Err(obstacles.swap_remove(0));
    }
    remove_obstacles(&mut nest);
    jumps::eliminate_jumps(&mut nest).map_err(|reason| refuse(reason.at(at)))?;
    rounds::find_period(&mut nest).map_err(refuse)?;
    copies::remove_aliases(&mut nest);
    check_size(&nest).map_err(|reason| refuse(reason.at(at)))?;
    name_pointers(&mut nest);
    name_trips(&mut nest);
    forget_results(&mut nest);
    forget_promises(&mut nest);
    let targets = walk(&nest.body).filter_map(Node::as_assign).map(|it| it.target.clone()).collect_vec();

    steps::assume_unit_steps(&mut nest);
    loosen::name_invariants(&mut nest);
    loosen::may_stop(&mut nest, &left_early);
    keep_tallies(&mut nest);
    induction::close_forms(&mut nest);
    check_size(&nest).map_err(|reason| refuse(reason.at(at)))?;
    obstacles.extend(make_affine(&mut nest, at, &left_early).map_err(refuse)?);
    resolve_phase(&mut nest);
    locals::subscript_local_arrays(&mut nest);
    let scalars = scalars::classify(&nest);
    remove_assignments(&mut nest.body, &|it| placeholders.contains(&it.target.at));
    credit_closed_forms(&mut nest, &targets);
    predicate::convert_branches(&mut nest).map_err(refuse)?;
    check_flat_size(&nest).map_err(|reason| refuse(reason.at(at)))?;
    // An array that has no one shape stays flat, which still allows a verdict.
    let _ = delinearize::recover_dimensions(&mut nest);
    let gave_up = |error: isl::Error| refuse(Reason::Solver(error.to_string()).at(at));
    premises::settle(&mut nest, solver).map_err(gave_up)?.map_err(refuse)?;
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
            let value = Expr::call(
                MathFunction { name: "call", errno: Errno::Never },
                numbers.collect(),
                arrays[result.array].element,
            );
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
        if (array.made_up || matches!(array.kind, ArrayKind::Advance { .. }))
            && let Some(pointer) = array.name.strip_suffix("_offset")
        {
            (array.name, array.made_up) = (pointer.into(), false);
        }
    }
}

/// A loop that no variable counts has a counter all the same, and a witness would read "iteration iteration = 1".
fn name_trips(nest: &mut Nest) {
    for counter in nest.loops().map(|it| it.counter).collect_vec() {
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

/// A pragma changes what may be done to a loop, but not what the loop does.
fn forget_promises(nest: &mut Nest) {
    walk_mut(&mut nest.body, &mut |node| {
        if let Node::Loop(it) = node {
            it.promise = Promise::Nothing;
        }
    });
}

/// A `count++` that nothing else reads is a reduction. A branch around it keeps it from getting a closed form.
fn keep_tallies(nest: &mut Nest) {
    let read_by_others = |node| {
        let own = Node::as_assign(node).map(|it| it.target.array);
        Node::accesses(node).map(|it| it.array).filter(move |&array| Some(array) != own)
    };
    let used: BTreeSet<_> = walk(&nest.body).flat_map(read_by_others).collect();
    walk_mut(&mut nest.body, &mut |node| {
        let Node::Loop(it) = node else { return };
        for node in &mut it.body {
            if node
                .as_assign()
                .is_some_and(|it| it.target.subscripts.is_empty() && !used.contains(&it.target.array))
            {
                let (condition, then) = (Expr::test(Condition::TRUE), vec![node.clone()]);
                *node = Node::If { condition, then, otherwise: vec![], at: it.at };
            }
        }
    });
}

/// Loosens each inner loop that cannot be counted. Gives the calls that never return, which it drops.
fn make_affine(
    nest: &mut Nest,
    outermost: Position,
    left_early: &[Position],
) -> Result<Vec<Refusal>, Refusal> {
    let (mut exits, mut loosened) = (Vec::new(), left_early.to_vec());
    loop {
        let mut attempt = nest.clone();
        loosened.iter().for_each(|&at| loosen::cover(&mut attempt, at));
        let Err(refusal) = bounds::make_affine(&mut attempt) else {
            *nest = attempt;
            return Ok(exits);
        };
        if refusal.at == outermost || loosened.contains(&refusal.at) || exits.contains(&refusal) {
            return Err(refusal);
        }
        walk_mut(&mut nest.body, &mut |node| {
            for block in node.blocks_mut() {
                block.retain(|node| !matches!(node, Node::Unreachable(own) if *own == refusal));
            }
        });
        match refusal.reason {
            Reason::NotCounted | Reason::BoundNotAffine => loosened.push(refusal.at),
            _ => exits.push(refusal),
        }
    }
}

/// Where buffers change places, says which way round they stand in terms of the user's counter.
fn resolve_phase(nest: &mut Nest) {
    let Some(rotation) = nest.rotation.take() else { return };
    let Some(it) = nest.loops().find(|it| it.counter == rotation.counter) else { return };
    let elapsed = ((Affine::from(it.counter) - it.bounds().0) * it.step.signum()).floor(it.step.abs());
    let phase = |var| (var == rotation.phase).then(|| elapsed.clone().modulo(rotation.period));
    change_inputs(&mut nest.body, |it| it.substitute(&phase));
    nest.assumptions.iter_mut().for_each(|it| it.within = it.within.substitute(&phase));
}

/// The closed form of a scalar stands at its loop. It takes the place of the user's own update instead.
fn credit_closed_forms(nest: &mut Nest, targets: &[Access]) {
    let (arrays, loops) = (&nest.arrays, nest.loops().map(|it| it.at).collect_vec());
    let mut credit = |access: &mut Access| {
        let mut updates = targets.iter().filter(|it| arrays[it.array].name == arrays[access.array].name);
        if loops.contains(&access.at) {
            access.at = updates.find(|it| it.at > access.at).map_or(access.at, |it| it.at);
        }
    };
    walk_mut(&mut nest.body, &mut |node| {
        node.rewrite_accesses(&mut credit);
        if let Node::Assign(assign) = node
            && loops.contains(&assign.at)
        {
            assign.at = assign.target.at;
        }
    });
}

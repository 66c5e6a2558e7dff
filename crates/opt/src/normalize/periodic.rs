//! Periodic variables: unrolls a loop whose buffers change places by the period, so that each access names one array.
//! ```text
//! for t { p = (p + 1) % 2; if p == 0 { s }; if p == 1 { u } }   becomes   for t by 2 { s; if t + 1 runs { u } }
//! ```

use ir::{
    Affine, ArrayId, Assign, BinaryOp, Condition, Expr, ExprKind, Loop, Nest, Node, Origin, Reason, Rotation,
    Type, Var, VarKind, remove_assignments, walk,
};
use itertools::Itertools;

use super::edit::{instantiate, only_if};
use super::error::Result;

/// A pointer of the code around the nest that must be left with another value.
#[derive(Debug, Clone)]
pub struct PointerResult {
    pub pointer: Origin,
    /// When it ends with the value that each other pointer had on entry.
    pub values: Vec<(Condition, Origin)>,
}

pub fn pointer_results(nest: &Nest) -> Vec<PointerResult> {
    let Some(rotation) = &nest.rotation else { return vec![] };
    let result = |(pointer, buffers): &(Origin, Vec<Origin>)| {
        let values = rotation.endings.iter().cloned().zip(buffers.iter().cloned());
        let values = values.filter(|(_, buffer)| buffer != pointer).collect();
        PointerResult { pointer: pointer.clone(), values }
    };
    rotation.pointers.iter().map(result).collect()
}

/// Finds the periodic variable that picks among the versions of the outermost loop's body. Removes its assignments,
/// and the branches on it after the loop. The branches in the loop then test [`Rotation::phase`].
pub fn find_period(nest: &mut Nest) -> Result {
    let Some((place, variable, period)) = periodic_variable(nest) else {
        let repoint = walk(&nest.body).find(|node| matches!(node, Node::Repoint { .. }));
        let Some(Node::Repoint { pointer, at, .. }) = repoint else { return Ok(()) };
        return Err(Reason::PointerChanges(pointer.to_string()).at(*at).into());
    };
    let (phase, mut pointers, mut selectors) = (nest.add_counter("phase"), Vec::new(), Vec::new());
    let endings = nest.body.extract_if(place.., |node| phase_tested(node, variable).is_some()).collect_vec();
    // The exit values are assigned after the whole nest, so nothing that follows the loop may use their scalars.
    let later =
        walk(&nest.body[place + 1..]).flat_map(Node::accesses).map(|access| access.array).collect_vec();
    let uneven = || Reason::Unsupported("buffers that do not change places in rounds");
    for (nth, ending) in endings.iter().enumerate() {
        for node in ending.blocks().into_iter().flatten() {
            match node {
                Node::Repoint { pointer, to, .. } => pointers.push((nth, pointer.clone(), to.clone())),
                Node::Assign(Assign {
                    target, value: Expr { kind: ExprKind::Integer(value), .. }, ..
                }) if target.subscripts.is_empty() && !later.contains(&target.array) => {
                    selectors.push((nth, target.array, *value as i64))
                }
                _ => return Err(uneven().into()),
            }
        }
    }
    let (pointers, selectors) = grouped(pointers, period).zip(grouped(selectors, period)).ok_or(uneven())?;
    let Node::Loop(time) = &mut nest.body[place] else { unreachable!("it was found to be a loop") };
    for node in &mut time.body {
        if let (Some(own), Node::If { condition, .. }) = (phase_tested(node, variable), node) {
            *condition = Expr::test(Condition::equal(phase, own));
        }
    }
    let counter = time.counter;
    remove_assignments(&mut nest.body, &|assign| assign.target.array == variable);
    nest.rotation =
        Some(Rotation { counter, phase, period, pointers, selectors, endings: vec![], result: None });
    Ok(())
}

/// The place of the loop, the variable and its period, in
/// `x = -1; loop { x = (x + 1) % period; if x == 0 … }; if x == 0 …`.
fn periodic_variable(nest: &Nest) -> Option<(usize, ArrayId, i64)> {
    let (place, time) =
        nest.body.iter().enumerate().find_map(|(place, node)| Some((place, node.as_loop()?)))?;
    let is_start = |assign: &&Assign| {
        assign.value.as_integer() == Some(-1) && nest.arrays[assign.target.array].synthetic
    };
    let variable = &nest.body[..place].iter().filter_map(Node::as_assign).find(is_start)?.target;
    let nth =
        time.body.iter().position(|node| node.as_assign().is_some_and(|own| own.target == *variable))?;
    let update = time.body[nth].as_assign()?;
    let ExprKind::Binary(BinaryOp::Remainder, sides) = &update.value.kind else { return None };
    let period = i64::try_from(sides[1].as_integer()?).ok().filter(|&period| period > 0)?;
    let has_each_phase =
        |block: &[Node]| block.iter().filter_map(|node| phase_tested(node, variable.array)).eq(0..period);
    let uses = walk(&nest.body).flat_map(Node::accesses).filter(|access| *access == variable).count();
    let is_periodic = sides[0].offset_from(variable) == Some(1)
        && has_each_phase(&time.body[nth..])
        && has_each_phase(&nest.body[place..])
        && uses as i64 == 3 + 2 * period;
    is_periodic.then_some((place, variable.array, period))
}

/// The constant of `if variable == constant`, without an `else`.
fn phase_tested(node: &Node, variable: ArrayId) -> Option<i64> {
    let Node::If { condition, otherwise, .. } = node else { return None };
    let ExprKind::Binary(BinaryOp::Equal, sides) = &condition.kind else { return None };
    (otherwise.is_empty() && sides[0].as_load()?.array == variable)
        .then(|| sides[1].as_integer()?.try_into().ok())?
}

/// The values of each key in order, if each key has one for each phase.
fn grouped<K: PartialEq, V>(stores: Vec<(usize, K, V)>, period: i64) -> Option<Vec<(K, Vec<V>)>> {
    let mut groups = Vec::<(K, Vec<V>)>::new();
    for (phase, key, value) in stores {
        match groups.iter_mut().find(|(own, _)| *own == key) {
            Some((_, values)) if values.len() == phase => values.push(value),
            None if phase == 0 => groups.push((key, vec![value])),
            _ => return None,
        }
    }
    groups.iter().all(|(_, values)| values.len() as i64 == period).then_some(groups)
}

/// Unrolls the loop by the period, so that each copy of the body has one phase.
pub fn unroll_period(nest: &mut Nest) -> Result {
    let Some(mut rotation) = nest.rotation.take() else { return Ok(()) };
    let is_time = |node: &Node| matches!(node, Node::Loop(for_loop) if for_loop.counter == rotation.counter);
    let place = nest.body.iter().position(is_time).expect("the time loop is outermost");
    let Node::Loop(for_loop) = nest.body.remove(place) else { unreachable!("it was found to be a loop") };
    let (start, condition) = for_loop.bounds();
    let is_plain = condition.is_linear()
        && nest.loops().chain([&for_loop]).all(|for_loop| for_loop.data_bounds.is_none());
    let trips = for_loop.trips().filter(|_| is_plain).ok_or(Reason::BoundNotAffine.at(for_loop.at))?;

    let (runs, period) = (condition.replace(for_loop.counter, start), rotation.period);
    let last_phase = (trips.clone() - 1).modulo(period);
    rotation.endings = (0..period).map(|phase| runs.clone() & Condition::equal(&last_phase, phase)).collect();
    let last_value = Affine::select(runs, trips * for_loop.step + start, start.clone());
    rotation.result = nest.result_of(for_loop.counter).map(|scalar| (scalar, last_value));
    for assumption in nest.assumptions.iter_mut().filter(|own| own.holds.mentions(for_loop.counter)) {
        assumption.within = assumption.within.clone() & for_loop.tests();
    }

    let name = format!("{}_round", nest.vars[for_loop.counter].name);
    nest.vars[for_loop.counter] = Var { name, ty: Type::LONG, kind: VarKind::Counter { result: None } };
    nest.body.insert(place, Node::Loop(unrolled(&for_loop, &rotation)));
    nest.rotation = Some(rotation);
    Ok(())
}

/// The unrolling only serves time tiling, which needs affine subscripts. Otherwise each inner loop does better alone.
pub fn require_affine(nest: &Nest) -> Result {
    let mut accesses = nest.rotation.iter().flat_map(|_| walk(&nest.body)).flat_map(Node::accesses);
    let open = accesses.find(|access| access.indices().is_none_or(|all| all.iter().any(Affine::has_select)));
    let reason = Reason::Unsupported("a subscript that is not affine, in buffers that change places");
    open.map_or(Ok(()), |access| Err(reason.at(access.at).into()))
}

fn unrolled(for_loop: &Loop, rotation: &Rotation) -> Loop {
    let (start, condition) = for_loop.bounds();
    let time = |phase| (Affine::from(for_loop.counter) * rotation.period + phase) * for_loop.step + start;
    let runs = |phase| condition.replace(for_loop.counter, &time(phase));
    let version = |phase: i64| {
        let mut body = Vec::new();
        for node in &for_loop.body {
            match node {
                Node::If { condition, then, .. } if condition.mentions(rotation.phase) => {
                    let is_own = condition.as_test() == Some(&Condition::equal(rotation.phase, phase));
                    body.extend(then.iter().filter(|_| is_own).cloned());
                }
                _ => body.push(node.clone()),
            }
        }
        instantiate(&body, for_loop.counter, &time(phase))
    };
    let later = (1..rotation.period).map(|phase| only_if(runs(phase), version(phase), for_loop.at));
    Loop::affine(for_loop.counter, 0, runs(0), version(0).into_iter().chain(later).collect(), for_loop.at)
}

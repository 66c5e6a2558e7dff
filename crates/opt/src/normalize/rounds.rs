//! Unrolls a loop whose buffers change places, so that each of its iterations is one whole round of them.

use ir::{
    Affine, ArrayId, Assign, BinaryOp, Condition, Expr, ExprKind, Loop, Nest, Node, Origin, Reason, Refusal,
    Rotation, Type, Var, VarKind, change_inputs, remove_assignments, walk,
};
use itertools::Itertools;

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
        PointerResult {
            pointer: pointer.clone(),
            values: values.filter(|(_, buffer)| buffer != pointer).collect(),
        }
    };
    rotation.pointers.iter().map(result).collect()
}

/// Finds the periodic variable that picks among the versions of the outermost loop's body, and takes its assignments
/// and the branches on it after the loop out of the nest. The branches in the loop then test [`Rotation::phase`].
pub fn find_period(nest: &mut Nest) -> Result<(), Refusal> {
    let Some((place, variable, period)) = periodic_variable(nest) else {
        let repoint = walk(&nest.body).find(|node| matches!(node, Node::Repoint { .. }));
        return match repoint {
            Some(Node::Repoint { pointer, at, .. }) => {
                Err(Reason::PointerChanges(pointer.to_string()).at(*at))
            }
            _ => Ok(()),
        };
    };
    let (phase, mut pointers, mut selectors) = (nest.add_counter("phase"), Vec::new(), Vec::new());
    let endings = nest.body.extract_if(place.., |node| phase_tested(node, variable).is_some()).collect_vec();
    let uneven = Reason::Unsupported("buffers that do not change places in rounds").at(nest.at());
    for node in endings.iter().flat_map(Node::blocks).flatten() {
        match node {
            Node::Repoint { pointer, to, .. } => pointers.push((pointer.clone(), to.clone())),
            Node::Assign(Assign { target, value: Expr { kind: ExprKind::Integer(value), .. }, .. })
                if target.subscripts.is_empty() =>
            {
                selectors.push((target.array, *value as i64))
            }
            _ => return Err(uneven),
        }
    }
    let (pointers, selectors) = grouped(pointers, period).zip(grouped(selectors, period)).ok_or(uneven)?;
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

/// The place of the loop, the variable and its period, in `x = -1; loop { x = (x + 1) % period; if x == 0 … }; if x == 0 …`.
fn periodic_variable(nest: &Nest) -> Option<(usize, ArrayId, i64)> {
    let (place, time) =
        nest.body.iter().enumerate().find_map(|(place, node)| Some((place, node.as_loop()?)))?;
    let is_start =
        |assign: &&Assign| assign.value.as_integer() == Some(-1) && nest.arrays[assign.target.array].made_up;
    let variable = &nest.body[..place].iter().filter_map(Node::as_assign).find(is_start)?.target;
    let (nth, update) = time
        .body
        .iter()
        .enumerate()
        .find_map(|(nth, node)| Some((nth, node.as_assign().filter(|own| own.target == *variable)?)))?;
    let ExprKind::Binary(BinaryOp::Remainder, sides) = &update.value.kind else { return None };
    let period = i64::try_from(sides[1].as_integer()?).ok()?;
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
fn grouped<K: PartialEq, V>(pairs: Vec<(K, V)>, period: i64) -> Option<Vec<(K, Vec<V>)>> {
    let mut groups = Vec::<(K, Vec<V>)>::new();
    for (key, value) in pairs {
        match groups.iter_mut().find(|(own, _)| *own == key) {
            Some((_, values)) => values.push(value),
            None => groups.push((key, vec![value])),
        }
    }
    groups.iter().all(|(_, values)| values.len() as i64 == period).then_some(groups)
}

pub fn unroll_rounds(nest: &mut Nest) -> Result<(), Refusal> {
    let Some(mut rotation) = nest.rotation.take() else { return Ok(()) };
    let is_time = |node: &Node| matches!(node, Node::Loop(it) if it.counter == rotation.counter);
    let place = nest.body.iter().position(is_time).expect("the time loop is outermost");
    let Node::Loop(it) = nest.body.remove(place) else { unreachable!("it was found to be a loop") };
    let (start, condition) = it.bounds();
    let is_plain = condition.is_linear() && nest.loops().chain([&it]).all(|it| it.window.is_none());
    let trips = it.trips().filter(|_| is_plain).ok_or(Reason::BoundNotAffine.at(it.at))?;

    let (runs, period) = (condition.replace(it.counter, start), rotation.period);
    let last_phase = (trips.clone() - 1).modulo(period);
    rotation.endings = (0..period).map(|phase| runs.clone() & Condition::equal(&last_phase, phase)).collect();
    let last_value = Affine::select(runs, trips * it.step + start, start.clone());
    rotation.result = nest.result_of(it.counter).map(|scalar| (scalar, last_value));
    for assumption in nest.assumptions.iter_mut().filter(|own| own.holds.mentions(it.counter)) {
        assumption.within = assumption.within.clone() & it.tests();
    }

    let name = format!("{}_round", nest.vars[it.counter].name);
    nest.vars[it.counter] = Var { name, ty: Type::LONG, kind: VarKind::Counter { result: None } };
    nest.body.insert(place, Node::Loop(rounds(&it, &rotation)));
    nest.rotation = Some(rotation);
    Ok(())
}

/// Rounds are only for tiling in time, which other subscripts rule out. The sweeps then do better one at a time.
pub fn require_affine(nest: &Nest) -> Result<(), Refusal> {
    let mut accesses = nest.rotation.iter().flat_map(|_| walk(&nest.body)).flat_map(Node::accesses);
    accesses.find(|access| access.indices().is_none_or(|all| all.iter().any(Affine::has_select))).map_or(
        Ok(()),
        |access| {
            Err(Reason::Unsupported("a subscript that is not affine, in buffers that change places")
                .at(access.at))
        },
    )
}

fn rounds(it: &Loop, rotation: &Rotation) -> Loop {
    let (start, condition) = it.bounds();
    let time = |phase| (Affine::from(it.counter) * rotation.period + phase) * it.step + start;
    let runs = |phase| Expr::test(condition.replace(it.counter, &time(phase)));
    let version = |phase: i64| {
        let mut body = Vec::new();
        for node in &it.body {
            match node {
                Node::If { condition, then, .. } if condition.mentions(rotation.phase) => {
                    let is_own = condition.as_test() == Some(&Condition::equal(rotation.phase, phase));
                    body.extend(then.iter().filter(|_| is_own).cloned());
                }
                _ => body.push(node.clone()),
            }
        }
        let value = |var| (var == it.counter).then(|| time(phase));
        change_inputs(&mut body, |it| it.substitute(&value));
        body
    };
    let later = (1..rotation.period).map(|phase| Node::If {
        condition: runs(phase),
        then: version(phase),
        otherwise: vec![],
        at: it.at,
    });
    let body = version(0).into_iter().chain(later).collect();
    Loop { condition: runs(0), body, ..Loop::new(it.counter, Expr::index(0), 1, it.at) }
}

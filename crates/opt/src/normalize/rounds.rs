//! Unrolls a loop whose buffers change places, so that each of its iterations is one whole round of them.

use ir::{
    Affine, Condition, Expr, Loop, Nest, Node, Origin, Reason, Refusal, Rotation, Type, Var, VarKind,
    change_inputs, walk,
};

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

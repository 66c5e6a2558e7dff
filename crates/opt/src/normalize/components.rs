//! Unrolls a loop over the two to four components of a point, so that the loop around it becomes the innermost.

use ir::{Access, Loop, Nest, Node, VarId, change_inputs, walk};
use itertools::Itertools;

const MOST_COMPONENTS: i64 = 4;
/// Further out, the loop around it is no inner loop that lanes could cross.
const LEAST_DEPTH: usize = 2;

pub fn unroll_components(nest: &mut Nest) {
    let mut body = std::mem::take(&mut nest.body);
    block(nest, &mut body, &[]);
    nest.body = body;
}

fn block(nest: &Nest, nodes: &mut Vec<Node>, around: &[VarId]) {
    // Alone in its body, it may be merged with the loop around it instead.
    let has_company = nodes.len() > 1 && around.len() >= LEAST_DEPTH;
    for mut node in std::mem::take(nodes) {
        let own = node.as_loop();
        if let Some(copies) = own.filter(|_| has_company).and_then(|it| copies(nest, it, around)) {
            nodes.extend(copies);
            continue;
        }
        let around = around.iter().copied().chain(own.map(|it| it.counter)).collect_vec();
        node.blocks_mut().into_iter().for_each(|inner| block(nest, inner, &around));
        nodes.push(node);
    }
}

fn copies(nest: &Nest, it: &Loop, around: &[VarId]) -> Option<Vec<Node>> {
    let (start, trips) = (it.bounds().0.as_constant()?, it.trips()?.as_constant()?);
    // A filter's taps move along the same dimension as a loop around them.
    let picks_component = |access: &Access| {
        let Some((last, outer)) = access.subscripts.split_last() else { return true };
        let is_tap = || around.iter().any(|&other| last.slope(other).is_some_and(|by| by.abs() == 1));
        !outer.iter().any(|own| own.mentions(it.counter))
            && last.slope(it.counter).is_some_and(|by| by == 0 || by == 1 && !is_tap())
    };
    let declares = nest.declares_in(it.counter);
    let is_plain = it.step == 1
        && it.bounds().1.conjuncts().len() == 1
        && it.window.is_none()
        && nest.result_of(it.counter).is_none()
        && !declares
        && it.body.iter().all(|node| node.as_assign().is_some());
    let mut accesses = walk(&it.body).flat_map(Node::accesses);
    if !is_plain || !(2..=MOST_COMPONENTS).contains(&trips) || !accesses.all(picks_component) {
        return None;
    }
    let copy = |value: i64| {
        let mut body = it.body.clone();
        let fixed = |var| (var == it.counter).then(|| value.into());
        change_inputs(&mut body, |input| input.substitute(&fixed));
        body
    };
    Some((start..start + trips).flat_map(copy).collect())
}

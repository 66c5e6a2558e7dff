//! Puts the named operands of an accumulation back in their places.
//!
//! `d = x[i][k] - y[j][k]; sum += d * d` then has the shape of a contraction, as it would in one statement.

use ir::{Access, Assign, Condition, Expr, ExprKind, Nest, Node, walk};
use itertools::Itertools;

/// A contraction has rows, columns and a depth.
const LEAST_DEPTH: usize = 3;
/// A larger statement would not fit a tile of its results in registers.
const MAX_OPERATIONS: i64 = 24;

pub fn inline_operands(nest: &mut Nest) {
    let (whole, mut body) = (nest.body.clone(), std::mem::take(&mut nest.body));
    block(nest, &whole, &mut body, 0);
    nest.body = body;
}

fn block(nest: &Nest, whole: &[Node], nodes: &mut Vec<Node>, depth: usize) {
    if let Some(inlined) = (depth >= LEAST_DEPTH).then(|| inlined(nest, whole, nodes, depth)).flatten() {
        *nodes = inlined.into_iter().map(Node::Assign).collect();
    }
    for node in nodes {
        let depth = depth + usize::from(matches!(node, Node::Loop(_)));
        node.blocks_mut().into_iter().for_each(|inner| block(nest, whole, inner, depth));
    }
}

/// None unless the block is some definitions, followed by accumulations that alone use them.
fn inlined(nest: &Nest, whole: &[Node], nodes: &[Node], depth: usize) -> Option<Vec<Assign>> {
    let mut all: Vec<_> = nodes.iter().map(|node| node.as_assign().cloned()).collect::<Option<_>>()?;
    let uses = |block: &[Node], of: &Access| {
        walk(block).flat_map(Node::accesses).filter(|it| it.array == of.array).count()
    };
    let is_definition = |it: &&Assign| {
        let array = &nest.arrays[it.target.array];
        array.is_scalar()
            && array.private_counters().is_some_and(|own| own.len() == depth)
            && it.guard.is_none()
            && uses(nodes, &it.target) == uses(whole, &it.target)
            && !it
                .value
                .parts()
                .any(|part| matches!(part.kind, ExprKind::Call(function, _) if !function.is_cheap()))
    };
    let mut sums = all.split_off(all.iter().take_while(is_definition).count());
    let is_undisturbed = |read: &Access| sums.iter().rev().skip(1).all(|it| it.target.array != read.array);
    if !all.iter().flat_map(Assign::loads).all(is_undisturbed) {
        return None;
    }
    for Assign { target, value, .. } in all.iter().rev() {
        let references = sums.iter().flat_map(|it| it.references(&Condition::TRUE));
        let own = references.filter(|it| it.access == *target).collect_vec();
        if own.iter().any(|it| it.writes) || !own.iter().any(|it| it.is_unconditional()) {
            return None;
        }
        let defined = |part: &Expr| (part.as_load() == Some(target)).then(|| value.clone());
        sums.iter_mut().flat_map(Assign::inputs_mut).for_each(|input| input.replace(&defined));
        if sums.iter().any(|it| it.operations() > MAX_OPERATIONS) {
            return None;
        }
    }
    let folds = |it: &Assign| {
        let counters = it.target.subscripts.iter().flat_map(Expr::vars).filter(|&var| nest.is_counter(var));
        it.accumulation().is_some() && (2..depth).contains(&counters.unique().count())
    };
    (!sums.is_empty() && sums.iter().all(folds)).then_some(sums)
}

//! Forward substitution into an accumulation, which then has the shape of a contraction such as a matrix product.
//! ```text
//! d = x[i][k] - y[j][k]; s[i][j] += d * d   becomes   s[i][j] += (x[i][k] - y[j][k]) * (x[i][k] - y[j][k])
//! ```

use ir::{Access, Assign, Condition, Expr, Nest, Node, Reference, walk};
use itertools::Itertools;

use super::edit::{change_blocks, is_costly_call, replace_loads};

/// A contraction has rows, columns and a depth.
const LEAST_DEPTH: usize = 3;
/// A larger statement would not fit a tile of its results in registers.
const MAX_OPERATIONS: i64 = 24;

pub fn inline_operands(nest: &mut Nest) {
    let whole = nest.body.clone();
    change_blocks(nest, |nest, block, around| {
        let depth = around.len();
        if let Some(inlined) = (depth >= LEAST_DEPTH).then(|| inlined(nest, &whole, block, depth)).flatten() {
            *block = inlined.into_iter().map(Node::Assign).collect();
        }
    });
}

/// None unless the block is some definitions, followed by accumulations that alone use them.
fn inlined(nest: &Nest, whole: &[Node], nodes: &[Node], depth: usize) -> Option<Vec<Assign>> {
    let mut all: Vec<_> = nodes.iter().map(|node| node.as_assign().cloned()).collect::<Option<_>>()?;
    let uses = |block: &[Node], of: &Access| {
        walk(block).flat_map(Node::accesses).filter(|access| access.array == of.array).count()
    };
    let is_definition = |assign: &&Assign| {
        let array = &nest.arrays[assign.target.array];
        array.is_scalar()
            && array.private_counters().is_some_and(|own| own.len() == depth)
            && assign.guard.is_none()
            && uses(nodes, &assign.target) == uses(whole, &assign.target)
            && !assign.value.parts().any(is_costly_call)
    };
    let mut sums = all.split_off(all.iter().take_while(is_definition).count());
    let is_undisturbed =
        |read: &Access| sums.iter().rev().skip(1).all(|assign| assign.target.array != read.array);
    if !all.iter().flat_map(Assign::loads).all(is_undisturbed) {
        return None;
    }
    for Assign { target, value, .. } in all.iter().rev() {
        let references = sums.iter().flat_map(|assign| assign.references(&Condition::TRUE));
        let own = references.filter(|reference| reference.access == *target).collect_vec();
        if own.iter().any(|used| used.writes) || !own.iter().any(Reference::is_unconditional) {
            return None;
        }
        replace_loads(sums.iter_mut().flat_map(Assign::inputs_mut), target, value);
        if sums.iter().any(|assign| assign.operations() > MAX_OPERATIONS) {
            return None;
        }
    }
    let folds = |assign: &Assign| {
        let counters =
            assign.target.subscripts.iter().flat_map(Expr::vars).filter(|&var| nest.is_counter(var));
        assign.accumulation().is_some() && (2..depth).contains(&counters.unique().count())
    };
    (!sums.is_empty() && sums.iter().all(folds)).then_some(sums)
}

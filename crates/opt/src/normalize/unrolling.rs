//! Complete unrolling of a loop over the two to four components of a point, so that the loop around it is innermost.
//! ```text
//! for j { s; for c in 0..2 { p[j][c] } }   becomes   for j { s; p[j][0]; p[j][1] }
//! ```

use ir::{Access, Loop, Nest, Node, VarId, walk};

use super::edit::{change_blocks, instantiate, is_regular};

const MOST_COMPONENTS: i64 = 4;
/// With fewer loops around it, the enclosing loop is outermost, and not one to vectorize.
const LEAST_DEPTH: usize = 2;

pub fn unroll_short_loops(nest: &mut Nest) {
    change_blocks(nest, |nest, block, around| {
        // A loop that is alone in its block may be collapsed with the loop around it instead.
        if block.len() > 1 && around.len() >= LEAST_DEPTH {
            for node in std::mem::take(block) {
                let copies = node.as_loop().and_then(|short| copies(nest, short, around));
                block.extend(copies.unwrap_or_else(|| vec![node]));
            }
        }
    });
}

fn copies(nest: &Nest, for_loop: &Loop, around: &[VarId]) -> Option<Vec<Node>> {
    let (start, trips) = (for_loop.bounds().0.as_constant()?, for_loop.trips()?.as_constant()?);
    // A loop over a filter's taps is left alone. Its counter moves along the same dimension as an outer one.
    let picks_component = |access: &Access| {
        let Some((last, outer)) = access.subscripts.split_last() else { return true };
        let is_tap = || around.iter().any(|&other| last.slope(other).is_some_and(|by| by.abs() == 1));
        !outer.iter().any(|own| own.mentions(for_loop.counter))
            && last.slope(for_loop.counter).is_some_and(|by| by == 0 || by == 1 && !is_tap())
    };
    let is_plain = is_regular(nest, for_loop)
        && for_loop.bounds().1.conjuncts().len() == 1
        && !nest.declares_in(for_loop.counter)
        && for_loop.body.iter().all(|node| node.as_assign().is_some());
    let mut accesses = walk(&for_loop.body).flat_map(Node::accesses);
    if !is_plain || !(2..=MOST_COMPONENTS).contains(&trips) || !accesses.all(picks_component) {
        return None;
    }
    let copy = |value: i64| instantiate(&for_loop.body, for_loop.counter, &value.into());
    Some((start..start + trips).flat_map(copy).collect())
}

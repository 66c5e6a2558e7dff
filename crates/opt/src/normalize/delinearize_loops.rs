//! Loop delinearization, the inverse of collapsing: gives rows to a loop or a `memcpy` over a whole array that the
//! loops beside it take by rows, so that all can be tiled together.
//! ```text
//! for k in 0..n * m { u[k] }   becomes   for i in 0..n { for j in 0..m { u[i * m + j] } }
//! ```

use ir::{Affine, ArrayId, BinaryOp, Condition, Expr, ExprKind, Loop, Nest, Node, replace_nodes, walk};
use itertools::Itertools;

use super::affine_reader::AffineReader;
use super::delinearize::without;
use super::edit::{assume, is_regular};
use super::polynomial::Factors;

pub fn delinearize_loops(nest: &mut Nest) {
    let mut body = nest.body.clone();
    // Innermost first, so that the new loops are not taken for flat ones in their turn.
    replace_nodes(&mut body, &mut |node| {
        let rows =
            node.as_loop().and_then(|flat| extents(nest, flat).map(|extents| by_rows(nest, flat, &extents)));
        rows.unwrap_or_else(|| vec![node])
    });
    nest.body = body;
}

/// The lengths of the dimensions, if the loop covers whole rows of an array.
fn extents(nest: &mut Nest, for_loop: &Loop) -> Option<Vec<Affine>> {
    let counter = for_loop.counter;
    let is_plain_leaf = |leaf: &Expr| !leaf.mentions(counter) || *leaf == Expr::index(counter);
    let is_elementwise = |node: &Node| {
        let parts = node.inputs().into_iter().flat_map(Expr::parts);
        node.as_assign().is_some() && parts.filter(|part| part.operands().is_empty()).all(is_plain_leaf)
    };
    let (start, condition) = for_loop.bounds();
    let is_plain = is_regular(nest, for_loop) && *start == 0.into() && condition.conjuncts().len() == 1;
    if !is_plain || nest.declares_in(for_loop.counter) || !for_loop.body.iter().all(is_elementwise) {
        return None;
    }
    let count = AffineReader::new(nest).polynomial(&Expr::index(for_loop.trips()?))?;
    let (whole, times) = count.0.into_iter().exactly_one().ok()?;
    let arrays = walk(&for_loop.body).flat_map(Node::accesses).filter(|own| own.mentions(counter));
    let strides =
        arrays.map(|own| own.array).unique().map(|array| strides(nest, array)).find(|all| !all.is_empty())?;
    let lengths = [vec![whole], strides, vec![vec![]]].concat();
    let extents = lengths.windows(2).map(|pair| Some(nest.product(&without(&pair[0], &pair[1])?)));
    extents.collect::<Option<_>>().filter(|_| times == 1.into())
}

/// The sizes that multiply counters in the array's subscripts, from the greatest down.
fn strides(nest: &mut Nest, array: ArrayId) -> Vec<Factors> {
    let accesses = walk(&nest.body).flat_map(Node::accesses).filter(|access| access.array == array);
    let flat = accesses.filter_map(|access| access.subscripts.iter().exactly_one().ok().cloned());
    let (flat, mut reader) = (flat.unique().collect_vec(), AffineReader::new(nest));
    let terms = flat.iter().filter_map(|own| reader.polynomial(own)).flat_map(|sum| sum.0).collect_vec();
    let strides = terms.into_iter().filter(|(factors, value)| !factors.is_empty() && nest.has_counter(value));
    strides.map(|term| term.0).unique().sorted_by_key(|factors| std::cmp::Reverse(factors.len())).collect()
}

fn by_rows(nest: &mut Nest, for_loop: &Loop, extents: &[Affine]) -> Vec<Node> {
    let name = nest.vars[for_loop.counter].name.clone();
    let counters = (0..extents.len()).map(|level| nest.add_counter(format!("{name}_{level}"))).collect_vec();
    let mut flat = Expr::index(counters[0]);
    for (&counter, extent) in counters.iter().zip(extents).skip(1) {
        // Two negative sizes would have a positive product.
        let description = format!("{} is not negative", extent.show(&nest.names()));
        assume(nest, Condition::TRUE, Condition::at_most(0, extent), description, for_loop.at);
        let rows = Expr::binary(BinaryOp::Multiply, flat, Expr::index(extent));
        flat = Expr::binary(BinaryOp::Add, rows, Expr::index(counter));
    }
    let mut body = for_loop.body.clone();
    let position =
        |part: &Expr| (part.kind == ExprKind::Index(for_loop.counter.into())).then(|| flat.clone());
    body.iter_mut().flat_map(Node::inputs_mut).for_each(|input| input.replace(&position));
    let around = |body, (counter, extent)| {
        vec![Node::Loop(Loop::affine(counter, 0, Condition::less(counter, extent), body, for_loop.at))]
    };
    counters.into_iter().zip(extents).rfold(body, around)
}

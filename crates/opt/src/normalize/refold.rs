//! Gives rows to a loop over all elements of an array that the loops beside it take by rows.
//!
//! `for (k = 0; k < n * m; k++) u[k] = v[k]`, or its `memcpy`, can then be tiled together with those.

use ir::{
    Affine, ArrayId, Assumption, BinaryOp, Condition, Expr, ExprKind, Loop, Nest, Node, walk, walk_mut,
};
use itertools::Itertools;

use super::delinearize::without;
use super::linear::Reader;
use super::polynomial::Factors;

pub fn refold_loops(nest: &mut Nest) {
    let mut body = nest.body.clone();
    walk_mut(&mut body, &mut |node| {
        if let Node::Loop(it) = node
            && let Some(extents) = extents(nest, it)
        {
            *it = by_rows(nest, it, &extents);
        }
    });
    nest.body = body;
}

/// The lengths of the dimensions, if the loop covers whole rows of an array.
fn extents(nest: &mut Nest, it: &Loop) -> Option<Vec<Affine>> {
    let declares = nest.declares_in(it.counter);
    let is_elementwise = |node: &Node| {
        let mut parts = node.inputs().into_iter().flat_map(Expr::parts);
        node.as_assign().is_some()
            && parts.all(|part| {
                !part.operands().is_empty() || !part.mentions(it.counter) || *part == Expr::index(it.counter)
            })
    };
    let (start, condition) = it.bounds();
    let is_plain =
        it.step == 1 && it.window.is_none() && *start == 0.into() && condition.conjuncts().len() == 1;
    if !is_plain || declares || nest.result_of(it.counter).is_some() || !it.body.iter().all(is_elementwise) {
        return None;
    }
    let count = Reader { nest, obligations: vec![] }.polynomial(&Expr::index(it.trips()?))?;
    let (whole, times) = count.0.into_iter().exactly_one().ok()?;
    let arrays =
        walk(&it.body).flat_map(Node::accesses).filter(|own| own.mentions(it.counter)).map(|own| own.array);
    let strides = arrays.unique().map(|array| strides(nest, array)).find(|all| !all.is_empty())?;
    let lengths = [vec![whole], strides, vec![vec![]]].concat();
    let extents = lengths.windows(2).map(|pair| Some(nest.product(&without(&pair[0], &pair[1])?)));
    extents.collect::<Option<_>>().filter(|_| times == 1.into())
}

/// The sizes that multiply counters in the array's subscripts, from the greatest down.
fn strides(nest: &mut Nest, array: ArrayId) -> Vec<Factors> {
    let accesses = walk(&nest.body).flat_map(Node::accesses).filter(|it| it.array == array);
    let subscripts =
        accesses.filter_map(|it| it.subscripts.iter().exactly_one().ok().cloned()).unique().collect_vec();
    let mut reader = Reader { nest, obligations: vec![] };
    let terms = subscripts.iter().filter_map(|it| reader.polynomial(it)).flat_map(|it| it.0).collect_vec();
    let strides = terms.into_iter().filter(|(factors, value)| !factors.is_empty() && nest.has_counter(value));
    strides.map(|it| it.0).unique().sorted_by_key(|it| std::cmp::Reverse(it.len())).collect()
}

fn by_rows(nest: &mut Nest, it: &Loop, extents: &[Affine]) -> Loop {
    let name = nest.vars[it.counter].name.clone();
    let counters = (0..extents.len()).map(|level| nest.add_counter(format!("{name}_{level}"))).collect_vec();
    let mut flat = Expr::index(counters[0]);
    for (&counter, extent) in counters.iter().zip(extents).skip(1) {
        // Two negative sizes would have a positive product.
        let description = format!("{} is not negative", extent.show(&nest.names()));
        nest.assumptions.push(Assumption {
            within: Condition::TRUE,
            holds: Condition::at_most(0, extent),
            description,
            at: it.at,
        });
        let rows = Expr::binary(BinaryOp::Multiply, flat, Expr::index(extent));
        flat = Expr::binary(BinaryOp::Add, rows, Expr::index(counter));
    }
    let mut body = it.body.clone();
    let position = |part: &Expr| (part.kind == ExprKind::Index(it.counter.into())).then(|| flat.clone());
    body.iter_mut().flat_map(Node::inputs_mut).for_each(|input| input.replace(&position));
    let mut loops = counters.into_iter().zip(extents).rev().map(|(counter, extent)| Loop {
        condition: Expr::test(Condition::less(counter, extent)),
        ..Loop::new(counter, Expr::index(0), 1, it.at)
    });
    let innermost = Loop { body, ..loops.next().expect("there are dimensions") };
    loops.fold(innermost, |inner, outer| Loop { body: vec![Node::Loop(inner)], ..outer })
}

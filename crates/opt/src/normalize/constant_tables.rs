//! Constant folding of tables: unrolls a short loop over a constant table, and puts the elements in place of the
//! loads. A filter's weights become constants, and a table of neighbours gives affine subscripts.
//! ```text
//! for k in 0..2 { s += w[k] * a[i + k] }   becomes   s += 3 * a[i]; s += 5 * a[i + 1]
//! ```

use ir::{Affine, Expr, ExprKind, Loop, Nest, Node, change_inputs, walk};

use super::affine_reader::AffineReader;
use super::edit::{replace_loops, with_body};

const MAX_TRIPS: i64 = 9;
const MAX_STATEMENTS: usize = 54;

pub fn fold_tables(nest: &mut Nest) {
    if nest.arrays.values().all(|array| array.contents.is_none()) {
        return;
    }
    replace_loops(nest, |nest, for_loop| copies(nest, for_loop));
    with_body(nest, |nest, body| {
        let mut fold = |part: &mut Expr| *part = element(nest, part).unwrap_or_else(|| part.clone());
        change_inputs(body, |input| input.rewrite(&mut fold));
    });
}

fn copies(nest: &mut Nest, for_loop: &Loop) -> Option<Vec<Node>> {
    let counter = for_loop.counter;
    let mut reads = walk(&for_loop.body).flat_map(Node::inputs).flat_map(Expr::loads);
    let worthwhile = reads.any(|read| nest.arrays[read.array].contents.is_some() && read.mentions(counter));
    let holds_more = !for_loop.is_innermost()
        || nest.arrays.values().any(|array| array.contents.is_none() && array.is_private_to(counter));
    if !worthwhile || holds_more || nest.result_of(counter).is_some() {
        return None;
    }
    let (start, ty) = (constant(nest, &for_loop.start)?, nest.vars[counter].ty);
    let mut copies = Vec::new();
    for value in (0..=MAX_TRIPS).map(|nth| i128::from(start + nth * for_loop.step)) {
        let fix = |input: &mut Expr| {
            input.replace(&|part| (part.kind == ExprKind::Var(counter)).then(|| Expr::integer(value, ty)))
        };
        let (mut condition, mut body) = (for_loop.condition.clone(), for_loop.body.clone());
        fix(&mut condition);
        let mut reader = AffineReader::new(nest);
        let goes_on = reader.condition(&condition)?.as_constant()?;
        if !reader.is_unconditional() || !(ty.range().0..=ty.range().1).contains(&value) {
            return None;
        } else if !goes_on {
            return Some(copies).filter(|copies: &Vec<Node>| walk(copies).count() <= MAX_STATEMENTS);
        }
        change_inputs(&mut body, fix);
        copies.extend(body);
    }
    None
}

fn constant(nest: &mut Nest, expr: &Expr) -> Option<i64> {
    let only_constants = expr.parts().all(|part| !matches!(part.kind, ExprKind::Var(_)));
    let mut reader = Some(AffineReader::new(nest)).filter(|_| only_constants)?;
    reader.value(expr)?.as_constant().filter(|_| reader.is_unconditional())
}

fn element(nest: &mut Nest, expr: &Expr) -> Option<Expr> {
    let access = expr.as_load().filter(|access| nest.arrays[access.array].contents.is_some())?;
    let array = nest.arrays[access.array].clone();
    let lengths = array.extents.iter().map(Affine::as_constant).rev().take(access.subscripts.len() - 1).rev();
    let mut place = 0i64;
    for (subscript, length) in access.subscripts.iter().zip([Some(0)].into_iter().chain(lengths)) {
        place = place.checked_mul(length?)?.checked_add(constant(nest, subscript)?)?;
    }
    array.contents?.get(usize::try_from(place).ok()?).cloned()
}

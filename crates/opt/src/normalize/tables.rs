//! Unrolls a short loop over a constant table, and puts the table's elements in its place.
//!
//! The weights of a filter then are constants, and a table of neighbours gives affine subscripts.

use ir::{Affine, Expr, ExprKind, Loop, Nest, Node, change_inputs, walk, walk_mut};

use super::linear::Reader;

const MAX_TRIPS: i64 = 9;
const MAX_STATEMENTS: usize = 54;

pub fn fold_tables(nest: &mut Nest) {
    if nest.arrays.values().all(|array| array.contents.is_none()) {
        return;
    }
    let mut body = std::mem::take(&mut nest.body);
    unroll(nest, &mut body);
    walk_mut(&mut body, &mut |node| {
        for input in node.inputs_mut() {
            input.rewrite(&mut |part| *part = element(nest, part).unwrap_or_else(|| part.clone()));
        }
    });
    nest.body = body;
}

fn unroll(nest: &mut Nest, block: &mut Vec<Node>) {
    for mut node in std::mem::take(block) {
        node.blocks_mut().into_iter().for_each(|inner| unroll(nest, inner));
        let copies = if let Node::Loop(it) = &node { copies(nest, it) } else { None };
        block.extend(copies.unwrap_or_else(|| vec![node]));
    }
}

fn copies(nest: &mut Nest, it: &Loop) -> Option<Vec<Node>> {
    let mut reads = walk(&it.body).flat_map(Node::inputs).flat_map(Expr::loads);
    let worthwhile =
        reads.any(|read| nest.arrays[read.array].contents.is_some() && read.mentions(it.counter));
    let holds_more = !it.is_innermost()
        || nest.arrays.values().any(|array| array.contents.is_none() && array.is_private_to(it.counter));
    if !worthwhile || holds_more || nest.result_of(it.counter).is_some() {
        return None;
    }
    let (start, ty) = (constant(nest, &it.start)?, nest.vars[it.counter].ty);
    let mut copies = Vec::new();
    for value in (0..=MAX_TRIPS).map(|nth| i128::from(start + nth * it.step)) {
        let fix = |input: &mut Expr| {
            input.replace(&|part| (part.kind == ExprKind::Var(it.counter)).then(|| Expr::integer(value, ty)))
        };
        let (mut condition, mut body) = (it.condition.clone(), it.body.clone());
        fix(&mut condition);
        let mut reader = Reader { nest, obligations: vec![] };
        let goes_on = reader
            .condition(&condition)?
            .as_constant()
            .filter(|_| reader.is_unconditional() && (ty.range().0..=ty.range().1).contains(&value))?;
        if !goes_on {
            return Some(copies).filter(|copies: &Vec<Node>| walk(copies).count() <= MAX_STATEMENTS);
        }
        change_inputs(&mut body, fix);
        copies.extend(body);
    }
    None
}

fn constant(nest: &mut Nest, expr: &Expr) -> Option<i64> {
    let only_constants = expr.parts().all(|part| !matches!(part.kind, ExprKind::Var(_)));
    let mut reader = Some(Reader { nest, obligations: vec![] }).filter(|_| only_constants)?;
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

//! Replaces an integer temporary by its definition, where that depends only on counters and sizes.

use crate::ir::{ArrayId, Assign, Expr, ExprKind, Nest, Node, walk, walk_mut};

/// Keeps a chain of temporaries that each use the last one twice from growing exponentially.
const MAX_DEFINITION: usize = 64;

pub fn substitute_temporaries(nest: &mut Nest) {
    visit(&mut nest.body);
}

fn visit(block: &mut [Node]) {
    for index in 0..block.len() {
        let (node, later) = block[index..].split_first_mut().expect("the index is in range");
        node.blocks_mut().into_iter().for_each(|inner| visit(inner));
        let Some(Assign { target, value, .. }) = node.as_assign().filter(|assign| is_definition(assign))
        else {
            continue;
        };
        for next in later.chunks_mut(1) {
            let reassigns =
                walk(next).filter_map(Node::as_assign).any(|assign| assign.target.array == target.array);
            // A plain reassignment still reads the old value; inside a loop it may read either.
            if !reassigns || next[0].as_assign().is_some() {
                replace(next, target.array, value);
            }
            if reassigns {
                break;
            }
        }
    }
}

fn is_definition(assign: &Assign) -> bool {
    let plain =
        |part: &Expr| !part.ty.is_float() && !matches!(part.kind, ExprKind::Load(_) | ExprKind::Call(..));
    assign.target.subscripts.is_empty()
        && assign.value.parts().all(plain)
        && assign.value.parts().count() <= MAX_DEFINITION
}

fn replace(block: &mut [Node], scalar: ArrayId, value: &Expr) {
    walk_mut(block, &mut |node| {
        for input in node.inputs_mut() {
            input.rewrite(&mut |part| {
                if part.as_load().is_some_and(|load| load.array == scalar) {
                    *part = value.clone();
                }
            });
        }
    });
}

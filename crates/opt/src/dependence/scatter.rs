//! Whether the ends of a dependence that is only possible could in truth stay apart, as a promise would claim.

use std::cell::Cell;
use std::collections::BTreeSet;

use ir::{Access, ArrayId, BinaryOp, Condition, Expr, ExprKind, Node, VarId, walk, written};
use itertools::Itertools;

use super::{Finding, Study};
use crate::polyhedra::priming;

/// How many scalars are replaced by their definitions: in a row, and in all of one access.
const MAX_DEPTH: usize = 4;
const MAX_SUBSTITUTIONS: usize = 32;
/// Subscripts with at most so many values are bins, which a loop is meant to reach again and again.
const MAX_BINS: i128 = 1 << 16;

impl Study {
    /// Whether there is data for which no two iterations meet. If that is in doubt, the answer is no.
    pub fn may_stay_apart(&self, finding: &Finding) -> bool {
        let (ends, changing) =
            ([&finding.dependence.source, &finding.dependence.sink], written(&self.nest().body));
        let [first, second] = ends.map(|end| self.without_scalars(&end.reference.access));
        let is_free = |access: &Access| {
            let mut irregular = access.subscripts.iter().filter(|subscript| subscript.as_index().is_none());
            irregular.all(|subscript| {
                !is_bin(subscript)
                    && (subscript.loads().next().is_some() || first == second && only_grows(subscript))
            })
        };
        let counters = self.analysis.statements[ends[1].statement].counters();
        let certain = equal_whatever_the_data(&first.subscripts, &second.subscripts, &counters, &changing);
        let meets = self.solver.is_satisfiable(&(certain & (*finding.condition).clone())).unwrap_or(true);
        is_free(&first) && is_free(&second) && !meets
    }

    /// With the value of each scalar that has only one assignment in its place.
    fn without_scalars(&self, access: &Access) -> Access {
        let (nest, mut access) = (self.nest(), access.clone());
        let left = Cell::new(MAX_SUBSTITUTIONS);
        let definition = |part: &Expr| {
            let scalar = part.as_load().filter(|load| nest.arrays[load.array].is_scalar())?;
            left.set(left.get().checked_sub(1)?);
            let all = walk(&nest.body)
                .filter_map(Node::as_assign)
                .filter(|assign| assign.target.array == scalar.array);
            all.exactly_one()
                .ok()
                .filter(|assign| assign.loads().all(|load| load.array != scalar.array))
                .map(|assign| assign.value.clone())
        };
        for _ in 0..MAX_DEPTH {
            access.subscripts.iter_mut().for_each(|subscript| subscript.replace(&definition));
        }
        access
    }
}

/// Enough for two lists of expressions to agree, with the `counters` of the second primed.
fn equal_whatever_the_data(
    first: &[Expr],
    second: &[Expr],
    counters: &[VarId],
    changing: &BTreeSet<ArrayId>,
) -> Condition {
    Condition::all(first.iter().zip(second).map(|(own, other)| {
        let (own, other) = (own.uncast(), other.uncast());
        let is_alike = match (&own.kind, &other.kind) {
            (ExprKind::Index(own), ExprKind::Index(other)) => {
                return Condition::equal(own, other.substitute(&priming(counters)));
            }
            (ExprKind::Load(own), ExprKind::Load(other)) => {
                own.array == other.array && !changing.contains(&own.array)
            }
            (ExprKind::Binary(own, _), ExprKind::Binary(other, _)) => own == other,
            (ExprKind::Unary(own, _), ExprKind::Unary(other, _)) => own == other,
            (ExprKind::Call(own, _), ExprKind::Call(other, _)) => own == other,
            (ExprKind::Select(_), ExprKind::Select(_)) => true,
            _ => own == other && !counters.iter().any(|&counter| own.mentions(counter)),
        };
        if is_alike {
            equal_whatever_the_data(own.operands(), other.operands(), counters, changing)
        } else {
            Condition::FALSE
        }
    }))
}

fn is_bin(subscript: &Expr) -> bool {
    let value = subscript.widened_from();
    match &value.kind {
        ExprKind::Binary(BinaryOp::Remainder | BinaryOp::BitAnd, sides) => {
            sides[1].uncast().as_integer().is_some_and(|limit| (0..=MAX_BINS).contains(&limit))
        }
        _ => value.is_test() || value.ty.bytes == 1,
    }
}

/// Sums, products and left shifts, which take no value twice while their operands rise from zero.
fn only_grows(subscript: &Expr) -> bool {
    subscript.parts().all(|part| match &part.kind {
        ExprKind::Binary(op, _) => matches!(op, BinaryOp::Add | BinaryOp::Multiply | BinaryOp::ShiftLeft),
        ExprKind::Index(value) => value.is_linear(),
        ExprKind::Integer(_) | ExprKind::Var(_) | ExprKind::Cast(_) => true,
        _ => false,
    })
}

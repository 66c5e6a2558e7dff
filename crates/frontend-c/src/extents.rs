//! The IR records only where a construct begins. This finds its end, so that a message can underline it.

use std::collections::BTreeMap;
use std::ops::Range;

use ir::Position;
use itertools::Itertools;
use rucc_ast::UnaryOp;
use rucc_sema::{DeclId, ExprId, ExprKind, Stmt};

use super::mentions::increment;
use super::sites::statement;
use super::{Site, Unit};

/// The longest element, member or call that begins at each position, as bytes of the preprocessed text.
pub struct Extents(BTreeMap<Position, usize>);

impl Extents {
    pub fn new(unit: &Unit) -> Self {
        let is_reference = |&id: &ExprId| {
            use ExprKind::{Call, Member, Subscript, Unary};
            matches!(
                unit.tree[id].kind,
                Subscript { .. } | Member { .. } | Call { .. } | Unary { op: UnaryOp::Deref, .. }
            )
        };
        let ends = unit
            .expressions_in(0..usize::MAX)
            .filter(is_reference)
            .map(|id| (unit.position(id), unit.tree.expr_span(id).hi as usize));
        Self(ends.sorted().collect())
    }

    /// Where no such construct begins, the range covers only the first byte of the token.
    pub fn reference(&self, at: Position) -> Range<usize> {
        at.0 as usize..self.0.get(&at).copied().unwrap_or(at.0 as usize + 1)
    }
}

impl Unit<'_> {
    /// All of a loop that comes before its body.
    pub(super) fn header(&self, site: &Site) -> Range<usize> {
        match self.tree[statement(site)] {
            Stmt::For { body, .. } | Stmt::While { body, .. } => site.span.start..self.extent(body).start,
            _ => site.span.start..site.span.start + 1,
        }
    }

    /// The expressions that begin in the span, with operands before their operators.
    pub(super) fn expressions_in(&self, span: Range<usize>) -> impl Iterator<Item = ExprId> {
        self.expressions.within(span).copied().sorted()
    }

    /// The target of an assignment or an increment.
    pub(super) fn stored_by(&self, expr: ExprId) -> Option<ExprId> {
        match self.tree[expr].kind {
            ExprKind::Assign { lhs, .. } => Some(lhs),
            ExprKind::Unary { op, operand } => increment(op).map(|_| operand),
            _ => None,
        }
    }

    /// What the expression names, if it is no more than a name.
    pub(super) fn variable(&self, expr: ExprId) -> Option<DeclId> {
        if let ExprKind::Decl(decl) = self.tree[expr].kind { Some(decl) } else { None }
    }
}

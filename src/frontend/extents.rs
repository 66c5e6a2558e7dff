//! Where the constructs end whose beginnings the IR remembers, so that a message can underline them.

use std::collections::BTreeMap;
use std::ops::Range;

use rucc_ast::UnaryOp;
use rucc_sema::{DeclId, ExprId, ExprKind, Stmt};

use super::mentions::increment;
use super::syntax::bytes;
use super::{Site, Unit};
use crate::ir::Position;

/// Bytes of the preprocessed text.
#[derive(Default)]
pub struct Extents {
    references: BTreeMap<Position, Range<usize>>,
    assignments: BTreeMap<Position, Range<usize>>,
}

impl Extents {
    pub fn new(unit: &Unit) -> Self {
        let (tree, mut extents) = (&unit.tree, Self::default());
        for id in unit.expressions() {
            let (map, at) = match tree[id].kind {
                ExprKind::Subscript { .. }
                | ExprKind::Member { .. }
                | ExprKind::Call { .. }
                | ExprKind::Unary { op: UnaryOp::Deref, .. } => (&mut extents.references, id),
                _ => match unit.stored_by(id) {
                    Some(target) => (&mut extents.assignments, target),
                    None => continue,
                },
            };
            let span = bytes(tree.expr_span(id));
            let longest = map.entry(unit.position(at)).or_insert(span.clone());
            longest.end = longest.end.max(span.end);
        }
        for id in (0..tree.counts().decls).map(DeclId::from_usize) {
            let value =
                tree[id].init.and_then(|list| tree[list].last()).map(|entry| tree.expr_span(entry.value));
            let start = tree.decl_span(id).lo;
            extents
                .assignments
                .extend(value.map(|value| (Position(start), start as usize..value.hi as usize)));
        }
        extents
    }

    /// The element, member or call that begins here, or else just the token.
    pub fn reference(&self, at: Position) -> Range<usize> {
        self.references.get(&at).cloned().unwrap_or(at.0 as usize..at.0 as usize + 1)
    }

    /// The assignment whose target begins here.
    pub fn assignment(&self, target: Position) -> Range<usize> {
        self.assignments.get(&target).cloned().unwrap_or_else(|| self.reference(target))
    }
}

impl Unit<'_> {
    /// All of a loop that comes before its body.
    pub fn header(&self, site: &Site) -> Range<usize> {
        match self.tree[site.statement] {
            Stmt::For { body, .. } | Stmt::While { body, .. } => site.span.start..self.extent(body).start,
            _ => site.span.start..site.span.start + 1,
        }
    }

    pub(super) fn expressions(&self) -> impl Iterator<Item = ExprId> {
        (0..self.tree.counts().exprs).map(ExprId::from_usize)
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

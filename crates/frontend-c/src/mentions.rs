//! An index of every place where a variable is named, and to what end.

use std::collections::HashMap;
use std::ops::Range;

use itertools::Itertools;
use rucc_ast::UnaryOp;
use rucc_sema::{DeclId, ExprId, ExprKind, Tast};

use super::index::Occurrences;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Use {
    Read,
    Write,
    /// Read, then written.
    Update,
    Address,
}

pub struct Mentions(Occurrences<(DeclId, Use)>);

impl Mentions {
    pub fn collect(tree: &Tast) -> Self {
        let all = || (0..tree.counts().exprs).map(ExprId::from_usize);
        let uses: HashMap<_, _> = all().filter_map(|id| operand_use(&tree[id].kind)).collect();
        let mention = |id: ExprId| {
            let ExprKind::Decl(decl) = tree[id].kind else { return None };
            Some(((decl, uses.get(&id).copied().unwrap_or(Use::Read)), tree.expr_span(id).lo as usize))
        };
        Self(all().filter_map(mention).collect())
    }

    fn has(&self, decl: DeclId, purposes: &[Use], span: Range<usize>) -> bool {
        purposes.iter().any(|&purpose| self.0.has((decl, purpose), span.clone()))
    }

    pub fn is_read(&self, decl: DeclId, span: Range<usize>) -> bool {
        self.has(decl, &[Use::Read, Use::Update, Use::Address], span)
    }

    pub fn is_assigned(&self, decl: DeclId, span: Range<usize>) -> bool {
        self.has(decl, &[Use::Write, Use::Update], span)
    }

    /// Where it is read or has its address taken. A function is read where it is called.
    pub fn reads(&self, decl: DeclId) -> impl Iterator<Item = usize> {
        [Use::Read, Use::Address]
            .into_iter()
            .flat_map(move |purpose| self.0.within((decl, purpose), 0..usize::MAX))
    }

    /// In the order of the text.
    pub fn assignments(&self, decl: DeclId, span: Range<usize>) -> impl Iterator<Item = usize> {
        self.0.within((decl, Use::Write), span.clone()).merge(self.0.within((decl, Use::Update), span))
    }

    pub fn has_address_taken(&self, decl: DeclId) -> bool {
        self.has(decl, &[Use::Address], 0..usize::MAX)
    }
}

/// The operand that an operation stores to or takes the address of.
fn operand_use(operation: &ExprKind) -> Option<(ExprId, Use)> {
    match *operation {
        ExprKind::Assign { op, lhs, .. } => Some((lhs, if op.is_some() { Use::Update } else { Use::Write })),
        ExprKind::Unary { op: UnaryOp::AddrOf, operand } => Some((operand, Use::Address)),
        ExprKind::Unary { op, operand } => increment(op).map(|_| (operand, Use::Update)),
        _ => None,
    }
}

/// What `++` or `--` adds.
pub fn increment(op: UnaryOp) -> Option<i64> {
    match op {
        UnaryOp::PreInc | UnaryOp::PostInc => Some(1),
        UnaryOp::PreDec | UnaryOp::PostDec => Some(-1),
        _ => None,
    }
}

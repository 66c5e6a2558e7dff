//! An index of every place where a variable is named, and to what end.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use rucc_ast::UnaryOp;
use rucc_sema::{DeclId, ExprId, ExprKind, Tast};

use super::index::Occurrences;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Use {
    Read,
    Write,
    /// Read, then written.
    Update,
    Address,
}

pub struct Mentions {
    by_variable: Occurrences<(DeclId, Use)>,
    offsets: BTreeSet<usize>,
}

impl Mentions {
    pub fn collect(tree: &Tast) -> Self {
        let all = || (0..tree.counts().exprs).map(ExprId::from_usize);
        let uses: HashMap<_, _> = all().filter_map(|id| operand_use(&tree[id].kind)).collect();
        let mention = |id: ExprId| {
            let ExprKind::Decl(decl) = tree[id].kind else { return None };
            Some(((decl, uses.get(&id).copied().unwrap_or(Use::Read)), tree.expr_span(id).lo as usize))
        };
        let mentions = || all().filter_map(mention);
        Self { offsets: mentions().map(|(_, offset)| offset).collect(), by_variable: mentions().collect() }
    }

    fn has(&self, decl: DeclId, purposes: &[Use], span: Range<usize>) -> bool {
        purposes.iter().any(|&purpose| self.by_variable.has((decl, purpose), span.clone()))
    }

    pub fn is_read(&self, decl: DeclId, span: Range<usize>) -> bool {
        self.has(decl, &[Use::Read, Use::Update, Use::Address], span)
    }

    pub fn is_assigned(&self, decl: DeclId, span: Range<usize>) -> bool {
        self.has(decl, &[Use::Write, Use::Update], span)
    }

    pub fn any_within(&self, span: Range<usize>) -> bool {
        !span.is_empty() && self.offsets.range(span).next().is_some()
    }

    pub fn has_address_taken(&self, decl: DeclId) -> bool {
        self.has(decl, &[Use::Address], 0..usize::MAX)
    }
}

/// The operand that an operation stores to or takes the address of.
pub fn operand_use(operation: &ExprKind) -> Option<(ExprId, Use)> {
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

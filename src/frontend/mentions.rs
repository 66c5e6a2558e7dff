//! An index of every place where a variable is named, and to what end.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use rucc_ast::UnaryOp;
use rucc_sema::{DeclId, ExprId, ExprKind, Tast};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Read,
    Write,
    /// Read, then written.
    Update,
    Address,
}

pub struct Mentions {
    by_variable: HashMap<DeclId, Vec<(usize, Use)>>,
    offsets: BTreeSet<usize>,
}

impl Mentions {
    pub fn collect(tree: &Tast) -> Self {
        let all = || (0..tree.counts().exprs).map(ExprId::from_usize);
        let uses: HashMap<_, _> = all()
            .filter_map(|id| match tree[id].kind {
                ExprKind::Assign { op, lhs, .. } => {
                    Some((lhs, if op.is_some() { Use::Update } else { Use::Write }))
                }
                ExprKind::Unary { op: UnaryOp::AddrOf, operand } => Some((operand, Use::Address)),
                ExprKind::Unary { op, operand } => increment(op).map(|_| (operand, Use::Update)),
                _ => None,
            })
            .collect();
        let mut mentions: HashMap<_, Vec<_>> = HashMap::new();
        for id in all() {
            if let ExprKind::Decl(decl) = tree[id].kind {
                let purpose = uses.get(&id).copied().unwrap_or(Use::Read);
                mentions.entry(decl).or_default().push((tree.expr_span(id).lo as usize, purpose));
            }
        }
        Self {
            offsets: mentions.values().flatten().map(|(offset, _)| *offset).collect(),
            by_variable: mentions,
        }
    }

    fn within(&self, decl: DeclId, span: Range<usize>) -> impl Iterator<Item = Use> {
        let all = self.by_variable.get(&decl).into_iter().flatten();
        all.filter(move |(offset, _)| span.contains(offset)).map(|&(_, purpose)| purpose)
    }

    pub fn is_read(&self, decl: DeclId, span: Range<usize>) -> bool {
        self.within(decl, span).any(|purpose| purpose != Use::Write)
    }

    pub fn is_assigned(&self, decl: DeclId, span: Range<usize>) -> bool {
        self.within(decl, span).any(|purpose| matches!(purpose, Use::Write | Use::Update))
    }

    pub fn any_within(&self, span: Range<usize>) -> bool {
        !span.is_empty() && self.offsets.range(span).next().is_some()
    }

    pub fn has_address_taken(&self, decl: DeclId) -> bool {
        self.within(decl, 0..usize::MAX).any(|purpose| purpose == Use::Address)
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

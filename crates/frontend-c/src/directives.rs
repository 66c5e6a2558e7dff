//! The pragmas that speak to the optimizer, and the statements that steps can name.

use frontend::SourceStatement;
use ir::Promise;
use rucc_sema::{Stmt, StmtId};

use super::sites::statement;
use super::{Site, Unit};

/// Whether a pragma says only that the next loop can run in lanes.
pub(super) fn is_hint(text: &str) -> bool {
    [["GCC", "ivdep"], ["omp", "simd"]].iter().any(|words| text.split_whitespace().eq(*words))
}

impl Unit<'_> {
    /// The statements in the bodies of the loops, in source order.
    pub(super) fn statements(&self, sites: &[Site]) -> Vec<SourceStatement> {
        let mut pending: Vec<_> = sites.iter().rev().map(|site| (statement(site), site)).collect();
        let mut found = Vec::new();
        while let Some((stmt, around)) = pending.pop() {
            let around = around.inner.iter().find(|inner| statement(inner) == stmt).unwrap_or(around);
            let does_something = match self.tree[stmt] {
                Stmt::Expr(_) => true,
                Stmt::Decls(list) => self.tree[list].iter().any(|&decl| self.tree[decl].init.is_some()),
                _ => false,
            };
            found.extend(
                does_something.then(|| SourceStatement { span: self.extent(stmt), within: around.at() }),
            );
            pending.extend(self.children(stmt).into_iter().rev().map(|child| (child, around)));
        }
        found
    }

    /// Whether there are pragmas before a loop, and all of them only hint at lanes.
    pub(super) fn is_hinted(&self, stmt: StmtId) -> bool {
        self.pragmas_before(stmt).any(is_hint)
            && self.pragmas_before(stmt).all(|text| is_hint(text) || matches!(text, "scop" | "endscop"))
    }

    /// A directive that the compiler ignores promises nothing: the program must work without it.
    pub(super) fn promise(&self, stmt: StmtId) -> Promise {
        let is_heeded = |text: &str| text.starts_with("GCC") || self.source.predefined.has("_OPENMP");
        match self.pragmas_before(stmt).any(|text| is_hint(text) && is_heeded(text)) {
            true => Promise::Lanes,
            false => Promise::Nothing,
        }
    }

    /// Where code can go in front of a loop. A hint must stay next to it.
    pub(super) fn opening(&self, stmt: StmtId) -> usize {
        let start = self.extent(stmt).start;
        if self.is_hinted(stmt) { self.tokens[self.token_index(start) - 1].span.hi as usize } else { start }
    }
}

//! The pragmas that speak to the optimizer.

use rucc_sema::StmtId;

use super::Unit;
use crate::ir::Promise;

/// Whether a pragma says only that the next loop can run in lanes.
pub(super) fn is_hint(text: &str) -> bool {
    [["GCC", "ivdep"], ["omp", "simd"]].iter().any(|words| text.split_whitespace().eq(*words))
}

impl Unit<'_> {
    /// Whether there are pragmas before a loop, and all of them only hint at lanes.
    pub(super) fn is_hinted(&self, stmt: StmtId) -> bool {
        self.pragmas_before(stmt).any(is_hint)
            && self.pragmas_before(stmt).all(|text| is_hint(text) || matches!(text, "scop" | "endscop"))
    }

    /// A directive that the compiler ignores promises nothing: the program must work without it.
    pub(super) fn promise(&self, stmt: StmtId) -> Promise {
        let is_heeded = |text: &str| text.starts_with("GCC") || self.source.macros.has("_OPENMP");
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

//! The user's pragmas that apply to a loop. They must keep their meaning.

use std::ops::Range;

use frontend::Pragma;
use ir::Promise;
use rucc_sema::{Stmt, StmtId};

use super::clauses::Clauses;
use super::sites::statement;
use super::{Site, Unit};

/// The pragmas other than OpenMP's that must stay directly before their loop.
const BEFORE_LOOPS: [&str; 6] =
    ["GCC ivdep", "GCC unroll", "GCC novector", "clang loop", "unroll", "nounroll"];

/// The OpenMP constructs that take a loop, and those inside which no call of ours belongs.
const LOOP_CONSTRUCTS: [&str; 7] = ["for", "simd", "loop", "taskloop", "distribute", "tile", "unroll"];
const CLOSED_CONSTRUCTS: [&str; 3] = ["simd", "target", "loop"];

impl Unit<'_> {
    /// The pragma, if any, because of which the loop must stay as it is.
    pub(super) fn governing_pragma(&self, site: &Site) -> Option<&str> {
        // clang may reorder a sum under `clang loop`.
        let binds = |text: &str| self.is_directive(text) && !is_hint(text) || text.starts_with("clang loop");
        let inside = self.pragmas_within(site.span.clone()).iter().find(|pragma| binds(&pragma.text));
        let own = self
            .pragmas_before(statement(site))
            .find(|text| BEFORE_LOOPS.iter().any(|start| text.starts_with(start)));
        let own = own.filter(|_| !self.is_hinted(statement(site)));
        let around = [&self.ancestors(site)[..], &[statement(site)]].concat();
        let from_outside = around.iter().enumerate().find_map(|(depth, &stmt)| {
            let is_for = |outer: &&StmtId| matches!(self.tree[**outer], Stmt::For { .. });
            let between = around[depth..around.len() - 1].iter().filter(is_for).count();
            self.directives_before(stmt)
                .filter(|_| stmt != statement(site) || !self.is_hinted(stmt))
                .find(|text| Clauses::parse(text).is_some_and(|omp| reaches(omp, between)))
        });
        inside.map(|pragma| &*pragma.text).or(own).or(from_outside)
    }

    pub(super) fn pragmas_within(&self, span: Range<usize>) -> &[Pragma] {
        let pragmas = &self.source.pragmas;
        let [start, end] =
            [span.start, span.end].map(|at| pragmas.partition_point(|pragma| pragma.line.span.start < at));
        &pragmas[start..end]
    }

    fn is_directive(&self, text: &str) -> bool {
        self.dialect.has_openmp && text.starts_with("omp")
    }

    pub(super) fn pragmas_before(&self, stmt: StmtId) -> impl Iterator<Item = &str> {
        self.pragmas_ending_at(self.extent(stmt).start).iter().rev().map(|pragma| &*pragma.text)
    }

    /// Those between the token at an offset and the one before it.
    pub(super) fn pragmas_ending_at(&self, offset: usize) -> &[Pragma] {
        let previous = self.token_index(offset).checked_sub(1);
        self.pragmas_within(previous.map_or(0, |index| self.tokens[index].span.lo as usize)..offset)
    }

    pub(super) fn has_pragma_before(&self, stmt: StmtId) -> bool {
        self.pragmas_before(stmt).any(|text| !matches!(text, "scop" | "endscop"))
    }

    pub(super) fn directives_before(&self, stmt: StmtId) -> impl Iterator<Item = &str> {
        self.pragmas_before(stmt).filter(|text| self.is_directive(text))
    }

    /// Whether there are pragmas before a loop, and all of them only hint at lanes.
    fn is_hinted(&self, stmt: StmtId) -> bool {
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

/// Whether a pragma says only that the next loop can run in lanes.
fn is_hint(text: &str) -> bool {
    [["GCC", "ivdep"], ["omp", "simd"]].iter().any(|words| text.split_whitespace().eq(*words))
}

/// Whether a directive applies to a loop that lies so many loops further in.
fn reaches(omp: Clauses, depth: usize) -> bool {
    // A count that cannot be read may be any.
    let exceeds = |count: &str| !count.is_empty() && count.parse().map_or(true, |count: usize| depth < count);
    omp.has(&CLOSED_CONSTRUCTS)
        || depth == 0 && omp.has(&LOOP_CONSTRUCTS)
        || omp.has(&["sizes"])
        || ["collapse", "ordered"].into_iter().filter_map(|clause| omp.argument(clause)).any(exceeds)
}

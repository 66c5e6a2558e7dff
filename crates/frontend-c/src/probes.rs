//! Where a block with a timer can be put around loops, for profiling.

use std::ops::Range;

use rucc_sema::{Stmt, StmtId};

use super::sites::statement;
use super::{Site, Unit};

impl Unit<'_> {
    /// The loops with the pragmas in front of them. None if a block around those would not compile.
    pub fn enclosure(&self, sites: &[Site]) -> Option<Range<usize>> {
        let (first, last) = (sites.first()?, sites.last()?);
        let around = self.ancestors(first).into_iter().chain([statement(first)]);
        let mut around = around.flat_map(|stmt| self.directives_before(stmt));
        let is_shut = around.any(|text| text.contains("target"))
            || self.directives_before(statement(first)).any(|text| text.contains("section"));
        if is_shut || sites.iter().any(|site| self.has_side_entry(statement(site), false)) {
            return None;
        }
        let after_previous = self.tokens[self.token_index(first.span.start) - 1].span.hi as usize;
        let start = if self.has_pragma_before(statement(first)) { after_previous } else { first.opening };
        Some(start..last.span.end)
    }

    /// Whether control may come into the middle of a statement, or leave it for an unknown place.
    fn has_side_entry(&self, stmt: StmtId, in_switch: bool) -> bool {
        let in_switch = match self.tree[stmt] {
            Stmt::Label { .. } | Stmt::IndirectGoto(_) => return true,
            Stmt::Case { .. } | Stmt::Default { .. } if !in_switch => return true,
            Stmt::Switch { .. } => true,
            _ => in_switch,
        };
        self.children(stmt).into_iter().any(|child| self.has_side_entry(child, in_switch))
    }
}

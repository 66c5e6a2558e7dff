//! Liveness: whether the code after a nest may read the value that the nest leaves in a scalar.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::RangeInclusive;

use rucc_sema::{Conversion, DeclId, ExprId, ExprKind, Stmt, StmtId, StorageDuration};

use super::sites::statement;
use super::syntax::bytes;
use super::{Site, Unit};

/// What first becomes of a variable's value when a statement runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NextUse {
    MayBeRead,
    Overwritten,
    Untouched,
}

/// A cache of the last search through a block for each variable: the statements that it covered, and its result.
/// Without it, loops that share a temporary would each search all that follow.
pub(super) type Searches = RefCell<HashMap<(StmtId, DeclId), (RangeInclusive<usize>, NextUse)>>;

impl Unit<'_> {
    /// Whether nothing but its own name can reach the variable.
    pub(super) fn is_unshared(&self, decl: DeclId) -> bool {
        self.tree[decl].duration == StorageDuration::Automatic && !self.mentions.has_address_taken(decl)
    }

    pub(super) fn is_live_after(&self, decl: DeclId, site: &Site) -> bool {
        if !self.is_unshared(decl) || self.tree[decl].cleanup.is_some() {
            return true;
        }
        if site.starts_at_test && self.use_on_repeat(statement(site), decl) == NextUse::MayBeRead {
            return true;
        }
        let function = self.extent(self.ancestors(site)[0]);
        // A jump, or another thread, could reach a read anywhere.
        if site.in_openmp || self.has_word(self.ancestors(site)[0], &["goto"]) {
            return self.mentions.is_read(decl, function.start..site.span.start)
                || self.mentions.is_read(decl, site.span.end..function.end)
                || self.next_use(statement(site), decl) == NextUse::MayBeRead
                || self.has_label(statement(site)) && self.mentions.is_read(decl, site.span.clone());
        }
        let mut inner = statement(site);
        for (depth, &outer) in self.ancestors(site).iter().enumerate().rev() {
            match self.tree[outer] {
                Stmt::Block(list) => {
                    let stmts = &self.tree[list];
                    let next =
                        stmts.iter().position(|&stmt| stmt == inner).map_or(stmts.len(), |own| own + 1);
                    // A `break` or `continue` could pass by the statement that overwrites it.
                    let breakable = self.ancestors(site)[..depth].iter().any(|&stmt| self.is_breakable(stmt));
                    match self.next_use_from(outer, stmts, next, decl) {
                        NextUse::MayBeRead => return true,
                        NextUse::Overwritten if !breakable => return false,
                        _ => {}
                    }
                }
                _ if self.is_breakable(outer) && self.use_on_repeat(outer, decl) == NextUse::MayBeRead => {
                    return true;
                }
                _ => {}
            }
            inner = outer;
        }
        false
    }

    pub(super) fn has_label(&self, stmt: StmtId) -> bool {
        self.walk(stmt).any(|inner| matches!(self.tree[inner], Stmt::Label { .. }))
    }

    fn is_breakable(&self, stmt: StmtId) -> bool {
        self.is_loop(stmt) || matches!(self.tree[stmt], Stmt::Switch { .. })
    }

    /// The first use in the statements of a block, from the one numbered `start`.
    fn next_use_from(&self, block: StmtId, stmts: &[StmtId], start: usize, decl: DeclId) -> NextUse {
        let mut searches = self.searches.borrow_mut();
        if let Some((_, next_use)) =
            searches.get(&(block, decl)).filter(|(passed, _)| passed.contains(&start))
        {
            return *next_use;
        }
        let mut uses = (start..stmts.len()).map(|nth| (nth, self.next_use(stmts[nth], decl)));
        let (end, next_use) =
            uses.find(|(_, found)| *found != NextUse::Untouched).unwrap_or((stmts.len(), NextUse::Untouched));
        searches.insert((block, decl), (start..=end, next_use));
        next_use
    }

    fn first_use(&self, stmts: impl Iterator<Item = StmtId>, decl: DeclId) -> NextUse {
        let mut uses = stmts.map(|stmt| self.next_use(stmt, decl));
        uses.find(|&found| found != NextUse::Untouched).unwrap_or(NextUse::Untouched)
    }

    fn next_use(&self, stmt: StmtId, decl: DeclId) -> NextUse {
        let read_in = |span| self.mentions.is_read(decl, span);
        match self.tree[stmt] {
            Stmt::Block(list) => self.first_use(self.tree[list].iter().copied(), decl),
            Stmt::For { init, .. } => match self.first_use(init.into_iter(), decl) {
                NextUse::Untouched => self.use_on_repeat(stmt, decl),
                decided => decided,
            },
            Stmt::While { .. } | Stmt::DoWhile { .. } => self.use_on_repeat(stmt, decl),
            Stmt::If { then, otherwise, .. } => {
                let arms = [self.next_use(then, decl), self.first_use(otherwise.into_iter(), decl)];
                if read_in(self.extent(stmt).start..self.extent(then).start)
                    || arms.contains(&NextUse::MayBeRead)
                {
                    NextUse::MayBeRead
                } else if arms == [NextUse::Overwritten; 2] {
                    NextUse::Overwritten
                } else {
                    NextUse::Untouched
                }
            }
            Stmt::Expr(expr) if read_in(bytes(self.tree.expr_span(expr))) => NextUse::MayBeRead,
            Stmt::Expr(expr) if self.overwrites(expr, decl) => NextUse::Overwritten,
            _ if read_in(self.extent(stmt)) => NextUse::MayBeRead,
            _ => NextUse::Untouched,
        }
    }

    /// The use in another iteration of a loop, or anywhere in a `switch`. Neither is sure to run, so neither
    /// overwrites.
    fn use_on_repeat(&self, stmt: StmtId, decl: DeclId) -> NextUse {
        let whole = self.extent(stmt);
        let read = match self.tree[stmt] {
            Stmt::For { body, .. } | Stmt::While { body, .. } | Stmt::DoWhile { body, .. } => {
                self.mentions.is_read(decl, whole.start..self.extent(body).start)
                    || self.mentions.is_read(decl, self.extent(body).end..whole.end)
                    || self.next_use(body, decl) == NextUse::MayBeRead
            }
            _ => self.mentions.is_read(decl, whole),
        };
        if read { NextUse::MayBeRead } else { NextUse::Untouched }
    }

    fn overwrites(&self, expr: ExprId, decl: DeclId) -> bool {
        match self.tree[expr].kind {
            ExprKind::Convert { kind: Conversion::Void | Conversion::Arithmetic, operand } => {
                self.overwrites(operand, decl)
            }
            ExprKind::Comma { lhs, rhs } => self.overwrites(lhs, decl) || self.overwrites(rhs, decl),
            ExprKind::Assign { op: None, lhs, rhs, .. } => {
                self.tree[lhs].kind == ExprKind::Decl(decl) || self.overwrites(rhs, decl)
            }
            _ => false,
        }
    }
}

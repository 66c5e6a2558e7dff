//! Whether the code after a nest may read the value that the nest leaves in a scalar.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::RangeInclusive;

use rucc_sema::{Conversion, DeclId, ExprId, ExprKind, Stmt, StmtId, StorageDuration};

use super::sites::statement;
use super::syntax::bytes;
use super::{Site, Unit};

/// What first becomes of a variable's value when a statement runs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    MayBeRead,
    Overwritten,
    Untouched,
}

/// The last search through a block for each variable: the statements that it passed, and what it found. Loops that
/// share a temporary would otherwise each search all that follow.
#[derive(Default)]
pub(super) struct Searches(RefCell<HashMap<(StmtId, DeclId), Search>>);

type Search = (RangeInclusive<usize>, Fate);

impl Unit<'_> {
    /// Whether nothing but its own name can reach the variable.
    pub(super) fn is_unshared(&self, decl: DeclId) -> bool {
        self.tree[decl].duration == StorageDuration::Automatic && !self.mentions.has_address_taken(decl)
    }

    pub(super) fn is_live_after(&self, decl: DeclId, site: &Site) -> bool {
        if !self.is_unshared(decl) || self.tree[decl].cleanup.is_some() {
            return true;
        }
        if site.is_under_way && self.fate_of_repeating(statement(site), decl) == Fate::MayBeRead {
            return true;
        }
        let function = self.extent(self.ancestors(site)[0]);
        // A jump, or another thread, could reach a read anywhere.
        if site.in_openmp || self.has_word(self.ancestors(site)[0], &["goto"]) {
            return self.mentions.is_read(decl, function.start..site.span.start)
                || self.mentions.is_read(decl, site.span.end..function.end)
                || self.fate(statement(site), decl) == Fate::MayBeRead
                || self.has_label(statement(site)) && self.mentions.is_read(decl, site.span.clone());
        }
        let mut inner = statement(site);
        for (depth, &outer) in self.ancestors(site).iter().enumerate().rev() {
            match self.tree[outer] {
                Stmt::Block(list) => {
                    let stmts = &self.tree[list];
                    let next = stmts.iter().position(|&it| it == inner).map_or(stmts.len(), |own| own + 1);
                    // A `break` or `continue` could pass by the statement that overwrites it.
                    let breakable = self.ancestors(site)[..depth].iter().any(|&it| self.is_breakable(it));
                    match self.fate_from(outer, stmts, next, decl) {
                        Fate::MayBeRead => return true,
                        Fate::Overwritten if !breakable => return false,
                        _ => {}
                    }
                }
                _ if self.is_breakable(outer) && self.fate_of_repeating(outer, decl) == Fate::MayBeRead => {
                    return true;
                }
                _ => {}
            }
            inner = outer;
        }
        false
    }

    pub(super) fn has_label(&self, stmt: StmtId) -> bool {
        matches!(self.tree[stmt], Stmt::Label { .. })
            || self.children(stmt).into_iter().any(|it| self.has_label(it))
    }

    fn is_breakable(&self, stmt: StmtId) -> bool {
        self.is_loop(stmt) || matches!(self.tree[stmt], Stmt::Switch { .. })
    }

    /// The first fate among the statements of a block, from the one numbered `start`.
    fn fate_from(&self, block: StmtId, stmts: &[StmtId], start: usize, decl: DeclId) -> Fate {
        let mut searches = self.searches.0.borrow_mut();
        if let Some((_, fate)) = searches.get(&(block, decl)).filter(|(passed, _)| passed.contains(&start)) {
            return *fate;
        }
        let mut fates = (start..stmts.len()).map(|nth| (nth, self.fate(stmts[nth], decl)));
        let (end, fate) = fates.find(|it| it.1 != Fate::Untouched).unwrap_or((stmts.len(), Fate::Untouched));
        searches.insert((block, decl), (start..=end, fate));
        fate
    }

    fn first_fate(&self, stmts: impl Iterator<Item = StmtId>, decl: DeclId) -> Fate {
        stmts
            .map(|stmt| self.fate(stmt, decl))
            .find(|fate| *fate != Fate::Untouched)
            .unwrap_or(Fate::Untouched)
    }

    fn fate(&self, stmt: StmtId, decl: DeclId) -> Fate {
        let read_in = |span| self.mentions.is_read(decl, span);
        match self.tree[stmt] {
            Stmt::Block(list) => self.first_fate(self.tree[list].iter().copied(), decl),
            Stmt::For { init, .. } => match self.first_fate(init.into_iter(), decl) {
                Fate::Untouched => self.fate_of_repeating(stmt, decl),
                decided => decided,
            },
            Stmt::While { .. } | Stmt::DoWhile { .. } => self.fate_of_repeating(stmt, decl),
            Stmt::If { then, otherwise, .. } => {
                let arms = [self.fate(then, decl), self.first_fate(otherwise.into_iter(), decl)];
                if read_in(self.extent(stmt).start..self.extent(then).start)
                    || arms.contains(&Fate::MayBeRead)
                {
                    Fate::MayBeRead
                } else if arms == [Fate::Overwritten; 2] {
                    Fate::Overwritten
                } else {
                    Fate::Untouched
                }
            }
            Stmt::Expr(expr) if read_in(bytes(self.tree.expr_span(expr))) => Fate::MayBeRead,
            Stmt::Expr(expr) if self.overwrites(expr, decl) => Fate::Overwritten,
            _ if read_in(self.extent(stmt)) => Fate::MayBeRead,
            _ => Fate::Untouched,
        }
    }

    /// The fate in another turn of a loop, which need not come, or anywhere in a `switch`.
    fn fate_of_repeating(&self, stmt: StmtId, decl: DeclId) -> Fate {
        let whole = self.extent(stmt);
        let read = match self.tree[stmt] {
            Stmt::For { body, .. } | Stmt::While { body, .. } | Stmt::DoWhile { body, .. } => {
                self.mentions.is_read(decl, whole.start..self.extent(body).start)
                    || self.mentions.is_read(decl, self.extent(body).end..whole.end)
                    || self.fate(body, decl) == Fate::MayBeRead
            }
            _ => self.mentions.is_read(decl, whole),
        };
        if read { Fate::MayBeRead } else { Fate::Untouched }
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

//! The integer variables whose value on entry to a nest can be read off the code before it.

use rucc_sema::{DeclId, ExprId, ExprKind as C, Stmt, StmtId};

use super::lvalue::Path;
use super::sites::statement;
use super::translate::Translator;
use super::{Site, Unit};

/// A larger one is likely a size, and flat arrays show their rows better by names than by numbers.
const MAX_BUILT_IN: i128 = 8;

impl Translator<'_> {
    /// The value of a variable that the nest does not change, if it is a small constant such as a step or an offset.
    pub(super) fn small_constant(&self, path: &Path) -> Option<i128> {
        self.unit.constant_on_entry(path.decl?, self.last).filter(|value| value.abs() <= MAX_BUILT_IN)
    }
}

impl Unit<'_> {
    pub(super) fn constant_on_entry(&self, decl: DeclId, site: &Site) -> Option<i128> {
        let ty = self.plain_type(self.tree[decl].ty).ok().filter(|ty| !ty.is_float())?;
        let has_values = self.tree[decl].init.is_some() || self.mentions.is_assigned(decl, 0..usize::MAX);
        if !has_values || !self.is_unshared(decl) || site.in_openmp {
            return None;
        }
        let assigns = |stmt| self.mentions.is_assigned(decl, self.extent(stmt));
        let mut inner = statement(site);
        for &outer in self.ancestors(site).iter().rev() {
            match self.tree[outer] {
                // A `case` could lead past the assignment.
                Stmt::Block(list) if !self.is_in_switch(site) => {
                    let earlier = self.tree[list].iter().rev().skip_while(|&&stmt| stmt != inner).skip(1);
                    for &stmt in earlier {
                        if assigns(stmt) || self.declares(stmt, decl) {
                            let value = self.integer_constant(self.value_given(stmt, decl)?)?;
                            self.check_understood(self.extent(stmt)).ok()?;
                            self.check_nothing_is_dropped(self.extent(stmt)).ok()?;
                            let is_sure =
                                !self.has_word(self.ancestors(site)[0], &["goto", "asm", "__asm", "__asm__"]);
                            return (is_sure && (ty.range().0..=ty.range().1).contains(&value))
                                .then_some(value);
                        }
                    }
                }
                _ if assigns(outer) => return None,
                _ => {}
            }
            inner = outer;
        }
        None
    }

    fn is_in_switch(&self, site: &Site) -> bool {
        self.ancestors(site).iter().any(|&stmt| matches!(self.tree[stmt], Stmt::Switch { .. }))
    }

    fn declares(&self, stmt: StmtId, decl: DeclId) -> bool {
        matches!(self.tree[stmt], Stmt::Decls(list) if self.tree[list].contains(&decl))
    }

    /// The value that the statement leaves in the variable, if it plainly gives it one.
    fn value_given(&self, stmt: StmtId, decl: DeclId) -> Option<ExprId> {
        match self.tree[stmt] {
            Stmt::Decls(_) if !self.mentions.is_assigned(decl, self.extent(stmt)) => self.initializer(decl),
            Stmt::Expr(expr) => match self.tree[self.unconverted(expr)].kind {
                C::Assign { op: None, lhs, rhs, .. } if self.tree[lhs].kind == C::Decl(decl) => Some(rhs),
                _ => None,
            },
            _ => None,
        }
    }
}

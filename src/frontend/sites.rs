//! Finds the loops of a unit, and what around them forbids touching them.

use std::ops::Range;

use itertools::Itertools;
use rucc_sema::{DeclFlags, DeclId, Emission, Linkage, Stmt, StmtId};

use super::Unit;
use crate::ir::{Position, Reason, Refusal};

/// Words of the pragmas that change how floating point is compiled. Our functions lie outside their reach.
const FLOATING_POINT_PRAGMAS: [&str; 6] =
    ["STDC", "clang fp", "float_control", "fp-contract", "-math", "Ofast"];

/// The pragmas that must stay directly before their loop.
const LOOP_PRAGMAS: [&str; 9] = [
    "omp",
    "acc",
    "GCC ivdep",
    "GCC unroll",
    "GCC novector",
    "clang loop",
    "unroll",
    "nounroll",
    "loopwright",
];

/// One loop of the program.
#[derive(Debug, Clone)]
pub struct Site {
    pub function: String,
    /// The variable that its header steps, if there is one.
    pub counter: Option<String>,
    /// Its bytes in the preprocessed text.
    pub span: Range<usize>,
    /// Whether it directly follows the loop before it, in one block.
    pub follows_sibling: bool,
    pub inner: Vec<Site>,
    pub(super) statement: StmtId,
    /// The statements around it, from the function's body inward.
    pub(super) ancestors: Vec<StmtId>,
    pub(super) owner: DeclId,
}

impl Site {
    pub fn at(&self) -> Position {
        Position(self.span.start as u32)
    }
}

impl Unit<'_> {
    /// The outermost loops of every function outside the system's headers, in source order.
    pub fn sites(&self) -> Vec<Site> {
        let mut sites = Vec::new();
        for &owner in self.tree.top_level().iter().unique() {
            let Some(body) = self.tree[owner].body else { continue };
            if !self.source.line(Position(self.tree.stmt_span(body).lo)).in_system_header {
                self.find_loops(body, owner, &mut vec![], &mut sites);
            }
        }
        sites.sort_by_key(|site| site.span.start);
        sites
    }

    fn find_loops(&self, stmt: StmtId, owner: DeclId, ancestors: &mut Vec<StmtId>, found: &mut Vec<Site>) {
        let (children, is_loop) = match self.tree[stmt] {
            Stmt::For { body, .. } | Stmt::While { body, .. } => (vec![body], true),
            // `do … while (0)` only wraps a macro's statements.
            Stmt::DoWhile { body, cond } => (vec![body], self.integer_constant(cond) != Some(0)),
            Stmt::Block(list) => (self.tree[list].to_vec(), false),
            Stmt::If { then, otherwise, .. } => ([then].into_iter().chain(otherwise).collect(), false),
            Stmt::Switch { body, .. }
            | Stmt::Case { body, .. }
            | Stmt::Default { body }
            | Stmt::Label { body, .. } => (vec![body], false),
            _ => return,
        };
        let mut inner = Vec::new();
        ancestors.push(stmt);
        for child in children {
            self.find_loops(child, owner, ancestors, if is_loop { &mut inner } else { found });
        }
        ancestors.pop();
        if is_loop {
            let span = self.extent(stmt);
            let follows_sibling = found.last().is_some_and(|previous| {
                previous.ancestors == *ancestors
                    && self.token_index(previous.span.end) == self.token_index(span.start)
            });
            let counter = self.stepped_variable(stmt).map(|(decl, _)| self.name(decl));
            let (function, ancestors) = (self.name(owner), ancestors.clone());
            found.push(Site {
                function,
                counter,
                span,
                follows_sibling,
                inner,
                statement: stmt,
                ancestors,
                owner,
            });
        }
    }

    /// Refuses a loop whose surroundings would not carry over to a function of ours.
    pub(super) fn check_surroundings(&self, site: &Site) -> Result<(), Refusal> {
        let refuse = |reason: Reason| Err(reason.at(site.at()));
        let function = &self.tree[site.owner];
        let body = self.extent(site.ancestors[0]);
        if let Some(&error) = self.errors.iter().find(|&&error| body.contains(&(error as usize))) {
            return Err(Reason::Unreadable.at(Position(error)));
        }
        if function.inline == Emission::Inline && function.linkage == Linkage::External {
            return refuse(Reason::Unsupported("an `inline` function that is not `static`"));
        }
        let own_options = [DeclFlags::OPTIMIZE_NONE, DeclFlags::WRAPV, DeclFlags::NO_STRICT_ALIASING];
        if own_options.iter().any(|&flag| function.flags.contains(flag))
            || self.tree.target(site.owner).is_some()
            || self.tree.versions(site.owner).is_some()
        {
            return refuse(Reason::Unsupported("a function with compiler options of its own"));
        }
        for pragma in self.source.pragmas.iter().take_while(|pragma| pragma.span.start < site.span.end) {
            let starts_with_any = |words: &[&str]| words.iter().any(|word| pragma.text.starts_with(word));
            let precedes = |stmt: StmtId| {
                self.token_index(pragma.span.start) == self.token_index(self.extent(stmt).start)
            };
            let directive = starts_with_any(&["omp", "acc"]);
            let governs = FLOATING_POINT_PRAGMAS.iter().any(|word| pragma.text.contains(word))
                || starts_with_any(&LOOP_PRAGMAS) && precedes(site.statement)
                || directive
                    && (site.span.contains(&pragma.span.start)
                        || site.ancestors.iter().any(|&it| precedes(it)));
            if governs {
                return refuse(Reason::Pragma(pragma.text.clone()));
            }
        }
        Ok(())
    }
}

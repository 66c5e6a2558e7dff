//! Finds the loops of a unit, and what around them forbids touching them.

use std::ops::Range;

use ir::{Position, Reason, Refusal};
use itertools::Itertools;
use rucc_sema::{DeclFlags, DeclId, Emission, Linkage, Stmt, StmtId};

use super::Unit;

/// One loop of the program.
#[derive(Debug, Clone)]
pub struct Site {
    pub function: String,
    /// The variable that its header steps, if there is one.
    pub counter: Option<String>,
    /// Its bytes in the preprocessed text.
    pub span: Range<usize>,
    /// Where code can go in front of it.
    pub opening: usize,
    /// Whether it directly follows the loop before it, in one block.
    pub follows_sibling: bool,
    /// Whether one of the user's OpenMP constructs holds it.
    pub in_openmp: bool,
    pub inner: Vec<Site>,
    /// Whether it is taken up after some iterations, and handed back before the last. `span` then begins at its test.
    pub(super) is_under_way: bool,
    pub(super) statement: StmtId,
    /// The statements around it, from the function's body inward.
    pub(super) ancestors: Vec<StmtId>,
    pub(super) owner: DeclId,
}

impl Site {
    pub fn at(&self) -> Position {
        Position(self.span.start as u32)
    }

    /// The loops and all that are inside them, in source order.
    pub fn all(sites: &[Self]) -> Vec<&Self> {
        sites.iter().flat_map(|site| [site].into_iter().chain(Self::all(&site.inner))).collect()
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

    /// False in a static function that nothing names, as most of those in a header are.
    pub fn may_run(&self, site: &Site) -> bool {
        let function = &self.tree[site.owner];
        function.linkage != Linkage::Internal
            || function.flags.contains(DeclFlags::RETAINED)
            || self.mentions.is_read(site.owner, 0..usize::MAX)
    }

    pub(super) fn is_loop(&self, stmt: StmtId) -> bool {
        matches!(self.tree[stmt], Stmt::For { .. } | Stmt::While { .. } | Stmt::DoWhile { .. })
    }

    pub(super) fn children(&self, stmt: StmtId) -> Vec<StmtId> {
        match self.tree[stmt] {
            Stmt::Block(list) => self.tree[list].to_vec(),
            Stmt::If { then, otherwise, .. } => [then].into_iter().chain(otherwise).collect(),
            Stmt::For { body, .. }
            | Stmt::While { body, .. }
            | Stmt::DoWhile { body, .. }
            | Stmt::Switch { body, .. }
            | Stmt::Case { body, .. }
            | Stmt::Default { body }
            | Stmt::Label { body, .. } => vec![body],
            _ => vec![],
        }
    }

    fn find_loops(&self, stmt: StmtId, owner: DeclId, ancestors: &mut Vec<StmtId>, found: &mut Vec<Site>) {
        let is_loop = match self.tree[stmt] {
            Stmt::For { .. } | Stmt::While { .. } => true,
            // `do … while (0)` only wraps a macro's statements.
            Stmt::DoWhile { cond, .. } => self.integer_constant(cond) != Some(0),
            _ => false,
        };
        let mut inner = Vec::new();
        ancestors.push(stmt);
        for child in self.children(stmt) {
            self.find_loops(child, owner, ancestors, if is_loop { &mut inner } else { found });
        }
        ancestors.pop();
        if is_loop {
            let span = self.extent(stmt);
            let follows_sibling = found.last().is_some_and(|previous| {
                previous.ancestors == *ancestors
                    && !self.has_pragma_before(stmt)
                    && !self.has_pragma_before(previous.statement)
                    && ancestors.last().is_some_and(|&it| matches!(self.tree[it], Stmt::Block(_)))
                    && self.token_index(previous.span.end) == self.token_index(span.start)
            });
            let counter = self.stepped_variable(stmt).map(|(decl, _)| self.name(decl));
            let (function, ancestors) = (self.name(owner), ancestors.clone());
            let in_openmp =
                ancestors.iter().chain([&stmt]).any(|&it| self.directives_before(it).next().is_some());
            found.push(Site {
                function,
                counter,
                span,
                opening: self.opening(stmt),
                follows_sibling,
                in_openmp,
                inner,
                is_under_way: false,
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
        self.check_readable(self.extent(site.ancestors[0]))?;
        if function.inline == Emission::Inline && function.linkage == Linkage::External {
            return refuse(Reason::Unsupported("an `inline` function that is not `static`"));
        }
        if let Some(reason) = self.peculiarity(site.owner) {
            return refuse(reason.clone());
        }
        self.check_understood(site.span.clone())?;
        self.governing_pragma(site).map_or(Ok(()), |pragma| refuse(Reason::Pragma(pragma.into())))
    }

    /// Whether the body of a function means in another what it means in its own.
    pub(super) fn is_ordinary(&self, function: DeclId) -> bool {
        let body = self.body_of(function).unwrap_or_default();
        self.peculiarity(function).is_none()
            && self.check_readable(body.clone()).is_ok()
            && self.check_understood(body.clone()).is_ok()
            && self.pragmas_within(body.clone()).is_empty()
            && self.check_nothing_is_dropped(body).is_ok()
    }

    /// Whether the name of a variable that an inlined function uses means the same at the site.
    pub(super) fn is_visible(&self, decl: DeclId, site: &Site) -> bool {
        let (name, function) = (self.tree[decl].name, self.extent(site.ancestors[0]));
        let parameters = &self.tree[self.tree[site.owner].params];
        let mut own = self.declarations.within(function.clone()).chain(parameters);
        let hidden = own.any(|&other| self.tree[other].name == name);
        // `default(none)` would demand a clause for it.
        self.tree.top_level().contains(&decl)
            && (self.tree.decl_span(decl).lo as usize) < function.start
            && !hidden
            && !site.in_openmp
    }
}

//! Finds the loops of a unit, and what around them forbids touching them.

use std::collections::HashMap;

use frontend::SourceStatement;
use ir::{LoopSyntax, Reason, Refusal};
use itertools::Itertools;
use rucc_sema::{DeclFlags, DeclId, DeclKind, Emission, ExprId, Linkage, Stmt, StmtId};

use super::{Site, Unit};

/// The function that each body belongs to, and the parent of each other statement.
pub(super) struct Parents {
    owners: HashMap<StmtId, DeclId>,
    statements: HashMap<StmtId, StmtId>,
}

pub(super) fn statement(site: &Site) -> StmtId {
    StmtId::from_usize(site.handle)
}

impl Unit<'_> {
    /// The functions that are defined outside the system's headers, with their bodies.
    pub(super) fn definitions_of_functions(&self) -> impl Iterator<Item = (DeclId, StmtId)> {
        let all =
            self.tree.top_level().iter().unique().filter_map(|&decl| Some((decl, self.tree[decl].body?)));
        all.filter(|&(_, body)| !self.source.line(self.start(body)).in_system_header)
    }

    /// The length of those, in tokens.
    pub fn tokens_of_functions(&self) -> usize {
        self.definitions_of_functions().map(|(_, body)| self.tokens_in(self.extent(body)).len()).sum()
    }

    fn parents(&self) -> &Parents {
        self.parents.get_or_init(|| {
            let owners: HashMap<_, _> =
                self.definitions_of_functions().map(|(owner, body)| (body, owner)).collect();
            let links = |parent| self.children(parent).into_iter().map(move |child| (child, parent));
            let statements = owners.keys().flat_map(|&body| self.walk(body)).flat_map(links).collect();
            Parents { owners, statements }
        })
    }

    /// The statements around a loop, from the function's body inward. A whole function has only its body.
    pub(super) fn ancestors(&self, site: &Site) -> Vec<StmtId> {
        let parent = |inner: &StmtId| self.parents().statements.get(inner).copied();
        let mut around =
            std::iter::successors(parent(&statement(site)).or(Some(statement(site))), parent).collect_vec();
        around.reverse();
        around
    }

    pub(super) fn owner(&self, site: &Site) -> DeclId {
        self.parents().owners[&self.ancestors(site)[0]]
    }

    /// A statement as a site, without its siblings or inner loops.
    pub(super) fn site(&self, stmt: StmtId, owner: DeclId) -> Site {
        Site {
            function: self.name(owner),
            counter: self.stepped_variable(stmt).map(|(decl, _)| self.name(decl)),
            span: self.extent(stmt),
            opening: self.opening(stmt),
            follows_sibling: false,
            in_openmp: false,
            inner: vec![],
            starts_at_test: false,
            handle: stmt.index(),
        }
    }

    /// A loop that is [resumed](Self::resumed) as a search.
    pub(super) fn at_test(&self, site: &Site) -> Option<(Site, LoopSyntax)> {
        // A jump into the loop would bypass the code that is put before it, and a `break` might end a `switch`.
        let has_landings =
            self.has_label(statement(site)) || self.has_word(statement(site), &["case", "default"]);
        self.resumed(site)
            .filter(|_| site.inner.is_empty() && !has_landings && !self.has_pragma_before(statement(site)))
    }

    /// The same loop from its test onward, so that its counter is a variable of the code around it.
    pub(super) fn resumed(&self, site: &Site) -> Option<(Site, LoopSyntax)> {
        let (opening, header) = match self.tree[statement(site)] {
            Stmt::For { cond: None, .. } => (b";", LoopSyntax::ForWithoutTest),
            Stmt::For { .. } => (b";", LoopSyntax::For),
            Stmt::While { .. } => (b"(", LoopSyntax::While),
            _ => return None,
        };
        let (tokens, mut depth) = (&self.tokens[self.token_index(site.span.start)..], 0);
        let before_test = tokens.iter().position(|token| {
            let word = self.spelling(token);
            depth += i32::from(matches!(word, b"(" | b"{")) - i32::from(matches!(word, b")" | b"}"));
            depth == 1 && word == opening
        })?;
        let span = tokens.get(before_test + 1)?.span.lo as usize..site.span.end;
        // The rewritten loop may run only once, and a pragma would then apply to that.
        let is_idle = |text: &str| {
            matches!(text, "scop" | "endscop") || text.starts_with("omp") && !self.dialect.has_openmp
        };
        self.pragmas_before(statement(site))
            .all(is_idle)
            .then(|| (Site { span, starts_at_test: true, ..site.clone() }, header))
    }

    /// False in a static function that nothing names, as most of those in a header are.
    pub fn may_run(&self, site: &Site) -> bool {
        let function = &self.tree[self.owner(site)];
        function.linkage != Linkage::Internal
            || function.flags.contains(DeclFlags::RETAINED)
            || self.mentions.is_read(self.owner(site), 0..usize::MAX)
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

    /// The statement and all inside it, in source order.
    pub(super) fn walk(&self, stmt: StmtId) -> impl Iterator<Item = StmtId> {
        let mut pending = vec![stmt];
        std::iter::from_fn(move || {
            pending.pop().inspect(|&next| pending.extend(self.children(next).into_iter().rev()))
        })
    }

    /// The variables that are named within a statement, each with the first place where it is.
    pub(super) fn variables_in(&self, stmt: StmtId) -> Vec<(DeclId, ExprId)> {
        let all = self.expressions.within(self.extent(stmt)).copied().sorted();
        let named = all.filter_map(|expr| Some((self.variable(expr)?, expr)));
        let objects = named.filter(|&(decl, _)| self.tree[decl].kind == DeclKind::Object);
        objects.unique_by(|(decl, _)| *decl).collect()
    }

    /// The statements that steps can name, in source order. `around` is the innermost loop that holds `stmt`.
    pub(super) fn statements_in(&self, stmt: StmtId, around: &Site) -> Vec<SourceStatement> {
        let around = around.inner.iter().find(|inner| statement(inner) == stmt).unwrap_or(around);
        match self.tree[stmt] {
            Stmt::Decls(list) if self.tree[list].iter().all(|&decl| self.tree[decl].init.is_none()) => vec![],
            Stmt::Decls(_) | Stmt::Expr(_) => {
                vec![SourceStatement { span: self.extent(stmt), within: around.at() }]
            }
            _ => {
                self.children(stmt).into_iter().flat_map(|child| self.statements_in(child, around)).collect()
            }
        }
    }

    /// The outermost loops in a statement, which may be one itself.
    pub(super) fn loops_in(&self, stmt: StmtId, owner: DeclId, in_openmp: bool) -> Vec<Site> {
        let (children, in_openmp) =
            (self.children(stmt), in_openmp || self.directives_before(stmt).next().is_some());
        let mut inner =
            children.iter().flat_map(|&child| self.loops_in(child, owner, in_openmp)).collect_vec();
        match self.tree[stmt] {
            // `do … while (0)` only wraps a macro's statements.
            Stmt::DoWhile { cond, .. } if self.integer_constant(cond) == Some(0) => {}
            Stmt::Block(_) => {
                let is_bare = |site: &Site| {
                    self.parents().statements[&statement(site)] == stmt
                        && !self.has_pragma_before(statement(site))
                };
                for next in 1..inner.len() {
                    let [first, second] = [&inner[next - 1], &inner[next]];
                    let are_adjacent =
                        self.token_index(first.span.end) == self.token_index(second.span.start);
                    inner[next].follows_sibling |= are_adjacent && is_bare(first) && is_bare(second);
                }
            }
            _ if self.is_loop(stmt) => return vec![Site { in_openmp, inner, ..self.site(stmt, owner) }],
            _ => {}
        }
        inner
    }

    /// Refuses a loop whose surroundings would not carry over to a function of ours.
    pub(super) fn check_surroundings(&self, site: &Site) -> Result<(), Refusal> {
        let refuse = |reason: Reason| Err(reason.at(site.at()));
        let function = &self.tree[self.owner(site)];
        self.check_readable(self.extent(self.ancestors(site)[0]))?;
        if function.inline == Emission::Inline && function.linkage == Linkage::External {
            return refuse(Reason::Unsupported("an `inline` function that is not `static`"));
        }
        if let Some(reason) = self.peculiarity(self.owner(site)) {
            return refuse(reason.clone());
        }
        self.check_understood(site.span.clone())?;
        self.governing_pragma(site).map_or(Ok(()), |pragma| refuse(Reason::Pragma(pragma.into())))
    }

    /// Whether a function's body keeps its meaning when it is inlined into another.
    pub(super) fn is_ordinary(&self, function: DeclId) -> bool {
        let body = self.body_of(function).unwrap_or_default();
        self.peculiarity(function).is_none()
            && self.check_readable(body.clone()).is_ok()
            && self.check_understood(body.clone()).is_ok()
            && self
                .pragmas_within(body.clone())
                .iter()
                .all(|pragma| pragma.text.starts_with("omp") && !self.dialect.has_openmp)
            && self.check_nothing_is_dropped(body).is_ok()
    }

    /// Whether the name of a variable that an inlined function uses means the same at the site.
    pub(super) fn is_visible(&self, decl: DeclId, site: &Site) -> bool {
        let (name, function) = (self.tree[decl].name, self.extent(self.ancestors(site)[0]));
        let mut own = self.declarations.within(function.clone()).chain(self.parameters(self.owner(site)));
        let hidden = own.any(|&other| self.tree[other].name == name);
        // `default(none)` would demand a clause for it.
        self.tree.top_level().contains(&decl)
            && self.is_declared_in(decl, &(0..function.start))
            && !hidden
            && !site.in_openmp
    }
}

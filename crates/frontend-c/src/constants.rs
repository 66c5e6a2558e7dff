//! Constant propagation into a nest: the integer variables whose value on entry the code before it shows.

use std::collections::BTreeMap;

use ir::{Access, ArrayKind, Assign, Expr, ExprKind, Nest, Node, Position, change_inputs};
use rucc_ast::BinaryOp;
use rucc_sema::{DeclId, ExprId, ExprKind as C, Stmt, StmtId};

use super::lvalue::Path;
use super::sites::statement;
use super::translate::Translator;
use super::{Site, Unit};

/// A larger constant is likely a size, and a flat array is easier to delinearize with its sizes as names.
const MAX_BUILT_IN: i128 = 8;
/// A variable may be declared in terms of itself.
const MAX_DEPTH: usize = 16;

impl Translator<'_> {
    /// The value of a variable that the nest does not change, if it is a small constant such as a step or an offset.
    pub(super) fn small_constant(&self, path: &Path) -> Option<i128> {
        self.unit.constant_on_entry(path.decl?, self.last).filter(|value| value.abs() <= MAX_BUILT_IN)
    }
}

impl Unit<'_> {
    /// A value that is sure enough to build into generated code.
    pub(super) fn constant_on_entry(&self, decl: DeclId, site: &Site) -> Option<i128> {
        let ty = self.plain_type(self.tree[decl].ty).ok().filter(|ty| !ty.is_float() && !site.in_openmp)?;
        let ((stmt, value), ancestors) = (self.reaching_definition(decl, site)?, self.ancestors(site));
        let is_doubtful = |&outer: &StmtId| match self.tree[outer] {
            // A `case` could lead past the definition.
            Stmt::Switch { .. } => true,
            Stmt::If { .. } if self.start(outer) > self.start(stmt) => {
                self.mentions.is_assigned(decl, self.extent(outer))
            }
            _ => false,
        };
        let value = self.integer_constant(value).filter(|&value| ty.holds(value))?;
        self.check_understood(self.extent(stmt))
            .and(self.check_nothing_is_dropped(self.extent(stmt)))
            .ok()?;
        let may_jump = self.has_word(ancestors[0], &["goto", "asm", "__asm", "__asm__"]);
        (!may_jump && !ancestors.iter().any(is_doubtful)).then_some(value)
    }

    /// Substitutes all constants in a nest that is only analysed. The optimizer treats them as sizes, but a witness
    /// that did would show values which they never have.
    pub(super) fn start_from_constants(&self, nest: &mut Nest, site: &Site) {
        let may_jump = self.has_word(self.ancestors(site)[0], &["goto", "case"]);
        let known = |(decl, _)| {
            let is_read = !may_jump && self.mentions.is_read(decl, site.span.clone());
            let (_, value) = self.reaching_definition(decl, site).filter(|_| is_read)?;
            Some((self.name(decl), self.known_value(value, 0)?))
        };
        let constants: BTreeMap<_, _> =
            self.variables_in(statement(site)).into_iter().filter_map(known).collect();
        let constant = |name: &str, ty: ir::Type| {
            Some(Expr::integer(*constants.get(name).filter(|_| ty.is_index())?, ty))
        };
        let mut body = std::mem::take(&mut nest.body);
        let value = |part: &Expr| match part.kind {
            ExprKind::Var(var) if !nest.is_counter(var) => constant(&nest.vars[var].name, part.ty),
            _ => None,
        };
        change_inputs(&mut body, |input| input.replace(&value));
        let scalars = nest.arrays.iter().filter(|(_, array)| matches!(array.kind, ArrayKind::Scalar { .. }));
        let starts = scalars.filter_map(|(id, scalar)| {
            let value = constant(&scalar.name, scalar.element)?;
            Some(Node::Assign(Assign::new(Access::scalar(id, Position::default()), value)))
        });
        nest.body = starts.chain(body).collect();
    }

    /// The only definition of a local variable that reaches the site, jumps aside: its statement and its value.
    fn reaching_definition(&self, decl: DeclId, site: &Site) -> Option<(StmtId, ExprId)> {
        let has_definition = self.tree[decl].init.is_some() || self.mentions.is_assigned(decl, 0..usize::MAX);
        let ancestors = (has_definition && self.is_unshared(decl)).then(|| self.ancestors(site))?;
        let mut end = site.span.start;
        for outer in ancestors.into_iter().rev() {
            match self.tree[outer] {
                Stmt::Block(list) => {
                    let is_earlier = |stmt: &&StmtId| self.extent(**stmt).end <= site.span.start;
                    let mut earlier = self.tree[list].iter().rev().filter(is_earlier);
                    if let Some((stmt, value)) =
                        earlier.find_map(|&stmt| Some((stmt, self.value_given(stmt, decl)?)))
                    {
                        let between = self.tree.expr_span(value).hi as usize..end;
                        return (!self.mentions.is_assigned(decl, between)).then_some((stmt, value));
                    }
                }
                Stmt::If { .. } => {}
                // What a loop does after the site comes before the site's next run.
                _ => end = self.extent(outer).end,
            }
        }
        None
    }

    /// The value that the statement gives the variable, by an initializer or by a lone `=`.
    pub(super) fn value_given(&self, stmt: StmtId, decl: DeclId) -> Option<ExprId> {
        match self.tree[stmt] {
            Stmt::Decls(list) if self.tree[list].contains(&decl) => self.initializer(decl),
            Stmt::Expr(expr) => match self.tree[self.unconverted(expr)].kind {
                C::Assign { op: None, lhs, rhs, .. } if self.tree[lhs].kind == C::Decl(decl) => Some(rhs),
                _ => None,
            },
            _ => None,
        }
    }

    pub(super) fn initializer(&self, decl: DeclId) -> Option<ExprId> {
        self.tree[self.tree[decl].init?].first().map(|entry| entry.value)
    }

    /// Evaluates sums and products of constants, and of variables that keep the constants they are declared with.
    pub(super) fn known_value(&self, expr: ExprId, depth: usize) -> Option<i128> {
        let ty = self.arithmetic(self.tree[expr].ty).filter(|ty| ty.is_index() && depth < MAX_DEPTH)?;
        let of = |operand| self.known_value(operand, depth + 1);
        let value = self.integer_constant(expr).or_else(|| match self.tree[expr].kind {
            C::Convert { operand, .. } => of(operand),
            C::Decl(decl) if self.is_unshared(decl) && !self.mentions.is_assigned(decl, 0..usize::MAX) => {
                of(self.initializer(decl)?)
            }
            C::Binary { op: BinaryOp::Add, lhs, rhs } => Some(of(lhs)? + of(rhs)?),
            C::Binary { op: BinaryOp::Sub, lhs, rhs } => Some(of(lhs)? - of(rhs)?),
            C::Binary { op: BinaryOp::Mul, lhs, rhs } => of(lhs)?.checked_mul(of(rhs)?),
            _ => None,
        });
        value.filter(|&value| ty.holds(value))
    }
}

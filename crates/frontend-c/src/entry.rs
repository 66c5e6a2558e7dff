//! The constants that the statements before a loop leave in its variables.
//!
//! The optimizer takes those for sizes. A witness must not, or it would show values that they never have.

use std::collections::BTreeMap;

use ir::{Access, ArrayKind, Assign, Expr, ExprKind, Nest, Node, Position, change_inputs};
use rucc_ast::BinaryOp;
use rucc_sema::{DeclId, ExprId, ExprKind as C, Stmt, StmtId};

use super::{Site, Unit};

/// A variable may be declared in terms of itself.
const MAX_DEPTH: usize = 16;

impl Unit<'_> {
    pub(super) fn start_from_constants(&self, nest: &mut Nest, site: &Site) {
        start_from(nest, &self.constants_on_entry(site));
    }

    /// The variables of the loop that the statements before it leave with a constant, by name.
    fn constants_on_entry(&self, site: &Site) -> BTreeMap<String, i128> {
        let (mut constants, function) = (BTreeMap::new(), self.ancestors(site)[0]);
        if self.has_word(function, &["goto", "case"]) {
            return constants;
        }
        let mut horizon = site.span.start;
        for &outer in self.ancestors(site).iter().rev() {
            let Stmt::Block(list) = self.tree[outer] else {
                // What a loop does later comes before its next iteration.
                let repeats = !matches!(self.tree[outer], Stmt::If { .. });
                horizon = if repeats { self.extent(outer).end } else { horizon };
                continue;
            };
            for &earlier in self.tree[list].iter().filter(|&&it| self.extent(it).end <= site.span.start) {
                for (decl, value) in self.definitions(earlier) {
                    let since = self.tree.expr_span(value).hi as usize..horizon;
                    let holds = self.is_unshared(decl)
                        && self.mentions.is_read(decl, site.span.clone())
                        && !self.mentions.is_assigned(decl, since);
                    constants
                        .extend(self.known_value(value, 0).filter(|_| holds).map(|it| (self.name(decl), it)));
                }
            }
        }
        constants
    }

    /// Of a constant, or of sums and products of variables that keep the constants they are declared with.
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
        })?;
        (ty.range().0..=ty.range().1).contains(&value).then_some(value)
    }

    fn definitions(&self, stmt: StmtId) -> Vec<(DeclId, ExprId)> {
        match self.tree[stmt] {
            Stmt::Decls(list) => {
                self.tree[list].iter().filter_map(|&it| Some((it, self.initializer(it)?))).collect()
            }
            Stmt::Expr(expr) => match self.tree[self.unconverted(expr)].kind {
                C::Assign { op: None, lhs, rhs, .. } => {
                    Vec::from_iter(self.variable(lhs).map(|it| (it, rhs)))
                }
                _ => vec![],
            },
            _ => vec![],
        }
    }
}

/// Puts the constants in the place of inputs, and assigns them to scalars first thing.
fn start_from(nest: &mut Nest, constants: &BTreeMap<String, i128>) {
    let constant =
        |name: &str, ty| Some(Expr::integer(*constants.get(name)?, ty)).filter(|it| it.ty.is_index());
    let mut body = std::mem::take(&mut nest.body);
    let value = |part: &Expr| match part.kind {
        ExprKind::Var(var) if !nest.is_counter(var) => constant(&nest.vars[var].name, part.ty),
        _ => None,
    };
    change_inputs(&mut body, |input| input.replace(&value));
    let scalars = nest.arrays.iter().filter(|(_, it)| matches!(it.kind, ArrayKind::Scalar { .. }));
    let starts = scalars.filter_map(|(id, it)| {
        Some(Node::Assign(Assign::new(
            Access::scalar(id, Position::default()),
            constant(&it.name, it.element)?,
        )))
    });
    nest.body = starts.chain(body).collect();
}

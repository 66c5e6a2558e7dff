//! Translates a loop for analysis alone, leaving out what stands in the way.
//!
//! Nothing is generated from a sketch. It shows what the rest of a loop does, and so whether a call or
//! a jump is all that is wrong with it.

use std::collections::{BTreeMap, BTreeSet};

use rucc_sema::{DeclId, ExprId, ExprKind as C, Stmt, StmtId};

use super::translate::{Lessons, Result, Translator};
use super::{Site, Unit};
use crate::ir::{
    Access, ArrayKind, Assign, Errno, Expr, ExprKind, MathFunction, Nest, Node, Position, Reason, Sketch,
    walk, walk_mut,
};

/// Each costs one more translation.
const MAX_OMISSIONS: usize = 8;

impl Unit<'_> {
    /// The loop whatever its surroundings, and `without` the statement at a place.
    pub fn sketch(&self, site: &Site, without: Option<Position>) -> Result<Sketch> {
        if let Some(&error) = self.errors.iter().find(|&&error| site.span.contains(&(error as usize))) {
            return Err(Reason::Unreadable.at(Position(error)));
        }
        // Other threads and `default(none)` matter only to generated code.
        let site = &Site { in_openmp: false, ..site.clone() };
        let mut omitted = BTreeSet::from_iter(without.and_then(|at| self.simple_statement(at)));
        let statements = self.statements(std::slice::from_ref(site)).into_iter().map(|it| it.span).collect();
        let mut sketch = Sketch { statements, ..Sketch::default() };
        sketch.nest = loop {
            let lessons = || Lessons { omitted: Some(omitted.clone()), ..Lessons::default() };
            let attempt = |rotating| self.attempt(std::slice::from_ref(site), rotating, lessons());
            let rotating = attempt(true).ok().filter(|nest| nest.rotation.is_some());
            let refusal = match rotating.map_or_else(|| attempt(false), Ok) {
                Ok(nest) => break nest,
                Err(refusal) => refusal,
            };
            let is_direct = matches!(refusal.reason, Reason::Call(_) | Reason::Jump(_));
            let mut places =
                is_direct.then_some(refusal.at).into_iter().chain(self.simple_statement(refusal.at));
            let Some(place) = places.find(|at| omitted.len() < MAX_OMISSIONS && !omitted.contains(at)) else {
                return Err(sketch.obstacles.into_iter().next().unwrap_or(refusal));
            };
            omitted.insert(place);
            let left = self.loop_around(refusal.at).filter(|_| refusal.reason == Reason::Jump("break"));
            match left.filter(|&at| at != site.at()) {
                Some(inner) => sketch.left_early.push(inner),
                None if sketch.obstacles.iter().any(|it| it.at == refusal.at) => {}
                None => sketch.obstacles.push(refusal),
            }
        };
        sketch.placeholders = self.placeholders(&sketch.nest);
        start_from(&mut sketch.nest, &self.constants_on_entry(site));
        Ok(sketch)
    }

    /// Where the innermost statement of a kind that holds a place begins.
    fn statement_around(&self, at: Position, is_wanted: impl Fn(Stmt) -> bool) -> Option<Position> {
        let all =
            (0..self.tree.counts().stmts).map(StmtId::from_usize).filter(|&it| is_wanted(self.tree[it]));
        let around = all.map(|it| self.extent(it)).filter(|span| span.contains(&(at.0 as usize)));
        around.map(|span| Position(span.start as u32)).max()
    }

    fn simple_statement(&self, at: Position) -> Option<Position> {
        self.statement_around(at, |it| matches!(it, Stmt::Expr(_)))
    }

    fn loop_around(&self, at: Position) -> Option<Position> {
        self.statement_around(at, |it| {
            matches!(it, Stmt::For { .. } | Stmt::While { .. } | Stmt::DoWhile { .. })
        })
    }

    fn placeholders(&self, nest: &Nest) -> BTreeSet<Position> {
        let stores: BTreeSet<_> =
            walk(&nest.body).filter_map(Node::as_assign).map(|it| it.target.at).collect();
        let bare =
            (0..self.tree.counts().decls).map(DeclId::from_usize).filter(|&it| self.tree[it].init.is_none());
        bare.map(|it| Position(self.tree.decl_span(it).lo)).filter(|at| stores.contains(at)).collect()
    }

    /// The variables of the loop that the statements before it leave with a constant, by name.
    fn constants_on_entry(&self, site: &Site) -> BTreeMap<String, i128> {
        let (mut constants, function) = (BTreeMap::new(), site.ancestors[0]);
        if self.has_word(function, &["goto", "case"]) {
            return constants;
        }
        let mut horizon = site.span.start;
        for &outer in site.ancestors.iter().rev() {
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
                    constants.extend(
                        self.integer_constant(value).filter(|_| holds).map(|it| (self.name(decl), it)),
                    );
                }
            }
        }
        constants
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
    walk_mut(&mut body, &mut |node| node.inputs_mut().into_iter().for_each(|input| input.replace(&value)));
    let scalars = nest.arrays.iter().filter(|(_, it)| matches!(it.kind, ArrayKind::Scalar { .. }));
    let starts = scalars.filter_map(|(id, it)| {
        Some(Node::Assign(Assign::new(
            Access::scalar(id, Position::default()),
            constant(&it.name, it.element)?,
        )))
    });
    nest.body = starts.chain(body).collect();
}

impl Translator<'_> {
    pub(super) fn is_sketching(&self) -> bool {
        self.lessons.omitted.is_some()
    }

    /// Whether the statement or call at this place is to be left out.
    pub(super) fn omits(&self, at: Position) -> bool {
        self.lessons.omitted.as_ref().is_some_and(|all| all.contains(&at))
    }

    /// What stands for an omitted call: some function of the numbers among its arguments.
    pub(super) fn opaque_call(&mut self, arguments: &[ExprId]) -> Result<ExprKind> {
        let unit = self.unit;
        let numbers = arguments.iter().filter(|&&it| unit.arithmetic(unit.tree[it].ty).is_some());
        let values = numbers.map(|&it| self.value(it)).collect::<Result<_>>()?;
        Ok(ExprKind::Call(MathFunction { name: "call", errno: Errno::Never }, values))
    }
}

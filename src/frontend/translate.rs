//! Statements of C to nodes of the IR.

use std::collections::HashMap;
use std::ops::Range;

use rucc_ast::BinaryOp as Operator;
use rucc_sema::{Conversion, DeclId, DeclKind, ExprId, ExprKind, Stmt, StmtId, StorageDuration};

use super::mentions::increment;
use super::{Site, Unit};
use crate::ir::{
    Access, ArrayId, Assign, BinaryOp, Expr, Form, Loop, Nest, Node, Position, Reason, Refusal, Type, Var,
    VarId, VarKind, verify,
};

pub(super) type Result<T> = std::result::Result<T, Refusal>;

pub(super) struct Translator<'a> {
    pub unit: &'a Unit<'a>,
    pub nest: Nest,
    /// The last of the nest's outermost loops.
    pub last: &'a Site,
    pub span: Range<usize>,
    pub inputs: HashMap<DeclId, VarId>,
    pub arrays: HashMap<DeclId, ArrayId>,
    /// The counters of the loops that are open.
    pub open: Vec<(DeclId, VarId)>,
    /// The variables that count some loop, and those that are assigned or read as plain scalars.
    pub counters: Vec<DeclId>,
    pub scalars: Vec<(DeclId, Position)>,
}

impl Unit<'_> {
    /// The IR of one loop, or of several that follow one another.
    pub fn translate(&self, sites: &[Site]) -> Result<Nest> {
        let (first, last) = (&sites[0], &sites[sites.len() - 1]);
        let mut translator = Translator {
            unit: self,
            nest: Nest::default(),
            last,
            span: first.span.start..last.span.end,
            inputs: HashMap::new(),
            arrays: HashMap::new(),
            open: vec![],
            counters: vec![],
            scalars: vec![],
        };
        let mut body = Vec::new();
        for site in sites {
            self.check_surroundings(site)?;
            translator.statement(site.statement, &mut body)?;
        }
        if let Some(&(decl, at)) =
            translator.scalars.iter().find(|(decl, _)| translator.counters.contains(decl))
        {
            return Err(Reason::CounterDisturbed(self.name(decl)).at(at));
        }
        let nest = Nest { body, ..translator.nest };
        debug_assert_eq!(verify(&nest, Form::AsWritten), Ok(()));
        Ok(nest)
    }

    /// The variable that the header of a `for` loop steps by a constant, and that constant.
    pub(super) fn stepped_variable(&self, stmt: StmtId) -> Option<(DeclId, i64)> {
        let Stmt::For { step: Some(step), .. } = self.tree[stmt] else { return None };
        let signed = |op, amount| {
            let amount = i64::from(i32::try_from(self.integer_constant(amount)?).ok()?);
            [(Operator::Add, amount), (Operator::Sub, -amount)].iter().find(|it| it.0 == op).map(|it| it.1)
        };
        let (target, amount) = match self.tree[self.unconverted(step)].kind {
            ExprKind::Unary { op, operand } => (operand, increment(op)?),
            ExprKind::Assign { op: Some(op), lhs, rhs, .. } => (lhs, signed(op, rhs)?),
            ExprKind::Assign { op: None, lhs: target, rhs, .. } => {
                let ExprKind::Binary { op, lhs, rhs } = self.tree[self.unconverted(rhs)].kind else {
                    return None;
                };
                let is_target = |side| self.tree[self.unconverted(side)].kind == self.tree[target].kind;
                match op {
                    _ if is_target(lhs) => (target, signed(op, rhs)?),
                    Operator::Add if is_target(rhs) => (target, signed(op, lhs)?),
                    _ => return None,
                }
            }
            _ => return None,
        };
        let ExprKind::Decl(decl) = self.tree[target].kind else { return None };
        (amount != 0).then_some((decl, amount))
    }

    /// The expression without the implicit conversions around it.
    pub(super) fn unconverted(&self, expr: ExprId) -> ExprId {
        match self.tree[expr].kind {
            ExprKind::Convert { operand, .. } => self.unconverted(operand),
            _ => expr,
        }
    }
}

impl Translator<'_> {
    fn block(&mut self, stmt: Option<StmtId>) -> Result<Vec<Node>> {
        let mut nodes = Vec::new();
        stmt.into_iter().try_for_each(|stmt| self.statement(stmt, &mut nodes))?;
        Ok(nodes)
    }

    fn statement(&mut self, stmt: StmtId, out: &mut Vec<Node>) -> Result<()> {
        let tree = &self.unit.tree;
        let at = Position(tree.stmt_span(stmt).lo);
        let reason = match tree[stmt] {
            Stmt::Empty => return Ok(()),
            Stmt::Expr(expr) => return self.effects(expr, out),
            Stmt::Block(list) => return tree[list].iter().try_for_each(|&inner| self.statement(inner, out)),
            Stmt::Decls(list) => return tree[list].iter().try_for_each(|&decl| self.declaration(decl, out)),
            Stmt::For { init: Some(init), cond: Some(cond), body, .. } => {
                return self.for_loop(stmt, init, cond, body, out);
            }
            Stmt::DoWhile { body, cond } if self.unit.integer_constant(cond) == Some(0) => {
                return self.statement(body, out);
            }
            Stmt::If { cond, then, otherwise } => {
                let condition = self.truth(cond)?;
                out.push(Node::If {
                    condition,
                    then: self.block(Some(then))?,
                    otherwise: self.block(otherwise)?,
                    at,
                });
                return Ok(());
            }
            Stmt::For { .. } | Stmt::While { .. } | Stmt::DoWhile { .. } => Reason::NotCounted,
            Stmt::Break => Reason::Jump("break"),
            Stmt::Continue => Reason::Jump("continue"),
            Stmt::Return(_) => Reason::Jump("return"),
            Stmt::Goto(_) | Stmt::IndirectGoto(_) => Reason::Jump("goto"),
            Stmt::Label { .. } | Stmt::Case { .. } | Stmt::Default { .. } => Reason::Unsupported("a label"),
            Stmt::Switch { .. } => Reason::Unsupported("a `switch`"),
            Stmt::Asm(_) => Reason::Unsupported("inline assembly"),
            Stmt::Error => Reason::Unreadable,
        };
        Err(reason.at(at))
    }

    fn for_loop(
        &mut self,
        stmt: StmtId,
        init: StmtId,
        cond: ExprId,
        body: StmtId,
        out: &mut Vec<Node>,
    ) -> Result<()> {
        let (unit, at) = (self.unit, Position(self.unit.tree.stmt_span(stmt).lo));
        let not_counted = || Reason::NotCounted.at(at);
        let (decl, step) = unit.stepped_variable(stmt).ok_or_else(not_counted)?;
        let ty = self.scalar_type(decl, at).ok().filter(|ty| ty.is_index()).ok_or_else(not_counted)?;
        if self.open.iter().any(|(open, _)| *open == decl) {
            return Err(Reason::CounterDisturbed(unit.name(decl)).at(at));
        }
        let start = match unit.tree[init] {
            Stmt::Decls(list) if unit.tree[list] == [decl] => self.initializer(decl),
            Stmt::Expr(expr) => match unit.tree[unit.unconverted(expr)].kind {
                ExprKind::Assign { op: None, lhs, rhs, .. }
                    if unit.tree[lhs].kind == ExprKind::Decl(decl) =>
                {
                    Some(rhs)
                }
                _ => None,
            },
            _ => None,
        };
        let start = self.value(start.ok_or_else(not_counted)?)?.cast(ty);

        let outlives = !self.is_local(decl) && unit.is_live_after(decl, self.last);
        let result = if outlives { Some(self.scalar(decl, at)?) } else { None };
        let mut name = unit.name(decl);
        while self.open.iter().any(|(_, open)| self.nest.vars[*open].name == name) {
            name.push('_');
        }
        let counter = self.nest.vars.add(Var { name, ty, kind: VarKind::Counter { result } });
        self.counters.push(decl);
        self.open.push((decl, counter));
        let (condition, body) = (self.truth(cond)?, self.block(Some(body))?);
        self.open.pop();
        out.push(Node::Loop(Loop { counter, start, condition, step, body, at }));
        Ok(())
    }

    fn initializer(&self, decl: DeclId) -> Option<ExprId> {
        self.unit.tree[self.unit.tree[decl].init?].first().map(|entry| entry.value)
    }

    fn declaration(&mut self, decl: DeclId, out: &mut Vec<Node>) -> Result<()> {
        let variable = &self.unit.tree[decl];
        let at = Position(self.unit.tree.decl_span(decl).lo);
        if variable.kind != DeclKind::Object
            || variable.duration != StorageDuration::Automatic
            || variable.cleanup.is_some()
        {
            return Err(Reason::Unsupported("a declaration that is not of a plain local variable").at(at));
        }
        let ty = self.scalar_type(decl, at)?;
        // Any value will do for an uninitialized variable, and giving one shows that the old one is dead.
        let value =
            self.initializer(decl).map_or(Ok(Expr::integer(0, Type::INT)), |value| self.value(value))?;
        let target = Access { array: self.scalar(decl, at)?, subscripts: vec![], at };
        out.push(Node::Assign(Assign::new(target, value.cast(ty))));
        Ok(())
    }

    /// An expression that is evaluated for its effects.
    fn effects(&mut self, expr: ExprId, out: &mut Vec<Node>) -> Result<()> {
        match self.unit.tree[expr].kind {
            ExprKind::Convert { kind: Conversion::Void, operand } | ExprKind::Cast(operand) => {
                self.effects(operand, out)
            }
            ExprKind::Comma { lhs, rhs } => self.effects(lhs, out).and_then(|()| self.effects(rhs, out)),
            ExprKind::Assign { .. } => self.assignment(expr, out).map(drop),
            ExprKind::Unary { op, operand } if increment(op).is_some() => {
                let target = self.target(operand)?;
                let old = self.nest.load(target.clone());
                let (ty, wide) = (old.ty, old.ty.promoted());
                let op = if increment(op) == Some(1) { BinaryOp::Add } else { BinaryOp::Subtract };
                let value = Expr::binary(op, old.cast(wide), Expr::integer(1, Type::INT).cast(wide));
                out.push(Node::Assign(Assign::new(target, value.cast(ty))));
                Ok(())
            }
            _ if self.unit.integer_constant(expr).is_some() => Ok(()),
            _ => self
                .value(expr)
                .and(Err(Reason::Unsupported("a value that is discarded").at(self.unit.position(expr)))),
        }
    }

    /// Emits the assignments of a chain such as `a = b += c`, and gives the value of the whole.
    fn assignment(&mut self, expr: ExprId, out: &mut Vec<Node>) -> Result<Expr> {
        let (tree, at) = (&self.unit.tree, self.unit.position(expr));
        let chained = matches!(tree[self.unit.unconverted(expr)].kind, ExprKind::Assign { .. });
        match tree[expr].kind {
            ExprKind::Convert { operand, .. } if chained => {
                Ok(self.assignment(operand, out)?.cast(self.type_of(expr)?))
            }
            ExprKind::Assign { op, computation, lhs, rhs } => {
                let target = self.target(lhs)?;
                let stored = self.nest.load(target.clone());
                let mut value = self.assignment(rhs, out)?;
                if let Some(op) = op.map(super::expression::binary_operator) {
                    let wide = self
                        .unit
                        .arithmetic(computation)
                        .ok_or(Reason::Unsupported("an unusual type").at(at))?;
                    value = Expr::binary(
                        op,
                        stored.clone().cast(wide),
                        if op.is_shift() { value } else { value.cast(wide) },
                    );
                }
                // The next link reads the target back, so the store must not have moved it.
                let moves =
                    target.subscripts.iter().flat_map(Expr::loads).any(|load| load.array == target.array);
                if moves {
                    return Err(Reason::Unsupported("an array that is its own subscript").at(at));
                }
                out.push(Node::Assign(Assign::new(target, value.cast(stored.ty))));
                Ok(stored)
            }
            _ => self.value(expr),
        }
    }
}

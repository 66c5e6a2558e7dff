//! The loops of C. A plain counted `for` keeps its counter. Any other loop gets one that numbers its
//! iterations, and `normalize` then looks for the variable that really counts.

use ir::{Assign, BinaryOp, Expr, ExprKind as IrKind, Loop, Node, Position, Reason, Type, Var, VarKind};
use rucc_ast::BinaryOp as Operator;
use rucc_sema::{DeclId, ExprId, ExprKind, Stmt, StmtId};

use super::Unit;
use super::mentions::increment;
use super::translate::{Result, Translator};

impl Unit<'_> {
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

    pub(super) fn initializer(&self, decl: DeclId) -> Option<ExprId> {
        self.tree[self.tree[decl].init?].first().map(|entry| entry.value)
    }

    /// The value that `init` gives to `counter`, if it does no more than that.
    fn start_of(&self, counter: DeclId, init: StmtId) -> Option<ExprId> {
        match self.tree[init] {
            Stmt::Decls(list) if self.tree[list] == [counter] => self.initializer(counter),
            Stmt::Expr(expr) => match self.tree[self.unconverted(expr)].kind {
                ExprKind::Assign { op: None, lhs, rhs, .. }
                    if self.tree[lhs].kind == ExprKind::Decl(counter) =>
                {
                    Some(rhs)
                }
                _ => None,
            },
            _ => None,
        }
    }
}

impl Translator<'_> {
    pub(super) fn for_loop(
        &mut self,
        stmt: StmtId,
        init: Option<StmtId>,
        cond: ExprId,
        step: Option<ExprId>,
        body: StmtId,
    ) -> Result<()> {
        let (unit, at) = (self.unit, Position(self.unit.tree.stmt_span(stmt).lo));
        let counted = unit.stepped_variable(stmt).and_then(|(decl, by)| {
            let ty = unit.plain_type(unit.tree[decl].ty).ok().filter(|ty| ty.is_index())?;
            Some((decl, by, ty, unit.start_of(decl, init?)?))
                .filter(|_| !self.lessons.disturbed.contains(&self.key(decl)))
        });
        let Some((decl, step, ty, start)) = counted else {
            self.sequence(init.as_slice())?;
            return self.general_loop(cond, step, body, at);
        };
        if self.open.iter().any(|(open, _)| *open == Some(decl)) {
            self.scalars.insert(self.key(decl));
        }
        let (start, increments) = self.full(|this| this.steered(|this| this.value(start)))?;
        if !increments.is_empty() {
            return Err(Reason::NestedSideEffect.at(at));
        }
        let mut result = None;
        if !self.is_local(decl) && (!self.calls.is_empty() || unit.is_live_after(decl, self.last)) {
            result = Some(self.outside_scalar(&self.path(decl, at)?, at)?);
        }
        let counter = self.nest.vars.add(Var {
            name: self.counter_name(unit.name(decl)),
            ty,
            kind: VarKind::Counter { result },
        });
        self.counters.insert(self.key(decl));
        let header = Loop { promise: unit.promise(stmt), ..Loop::new(counter, start.cast(ty), step, at) };
        self.repeat(Some(decl), header, cond, None, body)
    }

    pub(super) fn general_loop(
        &mut self,
        cond: ExprId,
        step: Option<ExprId>,
        body: StmtId,
        at: Position,
    ) -> Result<()> {
        let counter = self.nest.add_counter(self.counter_name("iteration".into()));
        self.repeat(None, Loop::new(counter, Expr::integer(0, Type::LONG), 1, at), cond, step, body)
    }

    /// `do … while`, as a `while` loop whose first test the guard has to vouch for.
    pub(super) fn do_loop(&mut self, body: StmtId, cond: ExprId, at: Position) -> Result<()> {
        let counter = self.nest.add_counter(self.counter_name("iteration".into()));
        self.open.push((None, counter));
        let (mut condition, increments) = self.loop_test(cond, at)?;
        let (body, ()) = self.nested(|this| this.sequence(&[body]))?;
        self.open.pop();
        // At the top of the next iteration the test's own increments have been made.
        for Assign { target, value, .. } in increments.iter().filter_map(Node::as_assign) {
            let mut before = value.clone();
            before.rewrite(&mut |part| {
                if let IrKind::Binary(op, _) = &mut part.kind {
                    *op = if *op == BinaryOp::Add { BinaryOp::Subtract } else { BinaryOp::Add };
                }
            });
            condition.replace(&|part| (part.as_load() == Some(target)).then(|| before.clone()));
        }
        let (otherwise, header) = (
            vec![Node::Unreachable(Reason::NotCounted.at(at))],
            Loop::new(counter, Expr::integer(0, Type::LONG), 1, at),
        );
        self.out.push(Node::If { condition: condition.clone(), then: vec![], otherwise, at });
        self.out.push(Node::Loop(Loop { condition, body: [body, increments].concat(), ..header }));
        Ok(())
    }

    /// The test, and the increments inside it.
    fn loop_test(&mut self, cond: ExprId, at: Position) -> Result<(Expr, Vec<Node>)> {
        let (before, test) = self.nested(|this| this.full(|this| this.steered(|this| this.truth(cond))))?;
        if before.is_empty() { Ok(test) } else { Err(Reason::BoundNotAffine.at(at)) }
    }

    fn repeat(
        &mut self,
        decl: Option<DeclId>,
        header: Loop,
        cond: ExprId,
        step: Option<ExprId>,
        body: StmtId,
    ) -> Result<()> {
        self.open.push((decl, header.counter));
        let (condition, increments) = self.loop_test(cond, header.at)?;
        let is_time = self.roles.is_some() && header.at == self.last.at();
        let (body, ()) =
            self.nested(
                |this| {
                    if is_time { this.phases(&header, body, step) } else { this.loop_body(body, step) }
                },
            )?;
        self.open.pop();
        // The test that ends the loop has its effects too.
        self.out.push(Node::Loop(Loop { condition, body: [increments.clone(), body].concat(), ..header }));
        self.out.extend(increments);
        Ok(())
    }

    pub(super) fn loop_body(&mut self, body: StmtId, step: Option<ExprId>) -> Result<()> {
        self.sequence(&[body])?;
        step.map_or(Ok(()), |step| self.effects(step))
    }

    pub(super) fn counter_name(&self, mut name: String) -> String {
        while self.open.iter().any(|(_, open)| self.nest.vars[*open].name == name) {
            name.push('_');
        }
        name
    }

    pub(super) fn steered<T>(&mut self, translate: impl FnOnce(&mut Self) -> T) -> T {
        let outside = std::mem::replace(&mut self.steering, true);
        let result = translate(self);
        self.steering = outside;
        result
    }
}

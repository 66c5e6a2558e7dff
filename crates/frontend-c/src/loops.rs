//! The loops of C. A plain counted `for` keeps its counter. Any other loop gets one that numbers its
//! iterations, and `normalize` then looks for the variable that really counts.

use ir::{Condition, Expr, Jump, Loop, Node, Position, Reason, Type, Var, VarKind};
use rucc_ast::BinaryOp as Operator;
use rucc_sema::{DeclId, ExprId, ExprKind, Stmt, StmtId};

use super::Unit;
use super::jumps::Target;
use super::mentions::increment;
use super::sites::statement;
use super::translate::{Result, Translator};

impl Unit<'_> {
    /// The variable that the header of a `for` loop steps by a constant, and that constant.
    pub(super) fn stepped_variable(&self, stmt: StmtId) -> Option<(DeclId, i64)> {
        let Stmt::For { step: Some(step), .. } = self.tree[stmt] else { return None };
        let signed = |op, amount| {
            let amount = i64::from(i32::try_from(self.integer_constant(amount)?).ok()?);
            (op == Operator::Add).then_some(amount).or((op == Operator::Sub).then_some(-amount))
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

    /// The value that `init` gives to `counter`, if it does no more than that.
    fn start_of(&self, counter: DeclId, init: StmtId) -> Option<ExprId> {
        let declares_others = matches!(self.tree[init], Stmt::Decls(list) if self.tree[list].len() > 1);
        self.value_given(init, counter).filter(|_| !declares_others)
    }
}

/// What follows a loop's first clause.
#[derive(Clone, Copy)]
pub(super) struct Iteration {
    top_test: Option<ExprId>,
    body: StmtId,
    step: Option<ExprId>,
    bottom_test: Option<ExprId>,
}

impl Translator<'_> {
    pub(super) fn loop_statement(&mut self, stmt: StmtId) -> Result<()> {
        let (unit, at, start) = (self.unit, self.unit.start(stmt), self.mark());
        let (init, top_test, body, step, bottom_test) = match unit.tree[stmt] {
            Stmt::For { init, cond, step, body } => (init, cond, body, step, None),
            Stmt::While { cond, body } => (None, Some(cond), body, None, None),
            Stmt::DoWhile { body, cond } => (None, None, body, None, Some(cond)),
            _ => unreachable!("it is a loop"),
        };
        let iteration = Iteration { top_test, body, step, bottom_test };
        let label = self.whole.is_some().then(|| self.note_scope(stmt));
        let is_resumed = self.last.starts_at_test && statement(self.last) == stmt;
        if bottom_test.is_some_and(|test| unit.integer_constant(test) == Some(0)) {
            self.loop_body(iteration, at)?;
        } else if let Some((decl, header)) =
            self.counted(stmt, init.filter(|_| !is_resumed && label.is_none()))?
        {
            self.repeat(Some(decl), header, Iteration { step: None, ..iteration })?;
        } else {
            self.sequence(init.filter(|_| !is_resumed).as_slice())?;
            let name = self.last.counter.clone().filter(|_| is_resumed).unwrap_or("iteration".into());
            let counter = self.nest.add_counter(self.counter_name(name));
            self.repeat(None, Loop::new(counter, Expr::integer(0, Type::LONG), 1, at), iteration)?;
        }
        self.land(Target::Break, start, label);
        Ok(())
    }

    /// The variable that only the header of a `for` loop sets and steps, and that header without its test.
    fn counted(&mut self, stmt: StmtId, init: Option<StmtId>) -> Result<Option<(DeclId, Loop)>> {
        let (unit, at) = (self.unit, self.unit.start(stmt));
        let counted = unit.stepped_variable(stmt).and_then(|(decl, by)| {
            let ty = unit.plain_type(unit.tree[decl].ty).ok().filter(|ty| ty.is_index())?;
            Some((decl, by, ty, unit.start_of(decl, init?)?))
                .filter(|_| !self.facts.non_counters.contains(&self.key(decl)))
        });
        let Some((decl, step, ty, start)) = counted else { return Ok(None) };
        if self.open.iter().any(|(open, _)| *open == Some(decl)) {
            self.scalars.insert(self.key(decl));
        }
        let (start, increments) = self.full(|this| this.index_expr(|this| this.value(start)))?;
        if !increments.is_empty() {
            return Err(Reason::NestedSideEffect.at(at));
        }
        let mut result = None;
        if !self.is_local(decl) && (!self.calls.is_empty() || unit.is_live_after(decl, self.last)) {
            result = Some(self.outside_scalar(&self.path(decl, at)?, at)?);
        }
        let name = self.counter_name(unit.name(decl));
        let counter = self.nest.vars.add(Var { name, ty, kind: VarKind::Counter { result } });
        self.counters.insert(self.key(decl));
        Ok(Some((decl, Loop { promise: unit.promise(stmt), ..Loop::new(counter, start.cast(ty), step, at) })))
    }

    fn repeat(&mut self, decl: Option<DeclId>, header: Loop, iteration: Iteration) -> Result<()> {
        self.open.push((decl, header.counter));
        let (mut top, test) =
            self.nested(|this| iteration.top_test.map(|test| this.loop_test(test)).transpose())?;
        let (mut condition, mut after) = (Expr::test(Condition::TRUE), vec![]);
        match test {
            // The test that ends the loop has its effects too.
            Some((test, increments)) if top.is_empty() => {
                (condition, top, after) = (test, increments.clone(), increments)
            }
            Some(test) => {
                // Normalization may move such a test out of the loop, where a counter would have no value.
                self.scalars.extend(decl.map(|decl| self.key(decl)));
                top.push(self.leave_unless(test, header.at));
            }
            None => {}
        }
        let is_time = self.buffers.is_some() && header.at == self.last.at();
        let (body, at_end) = self.nested(|this| match is_time {
            true => this.phases(&header, iteration),
            false => this.loop_body(iteration, header.at).map(|()| vec![]),
        })?;
        self.open.pop();
        self.out.push(Node::Loop(Loop { condition, body: [top, body].concat(), ..header }));
        self.out.extend(after.into_iter().chain(at_end));
        Ok(())
    }

    /// The test, and the increments inside it.
    fn loop_test(&mut self, test: ExprId) -> Result<(Expr, Vec<Node>)> {
        self.full(|this| this.index_expr(|this| this.truth(test)))
    }

    fn leave_unless(&mut self, (condition, then): (Expr, Vec<Node>), at: Position) -> Node {
        let otherwise = [then.clone(), vec![self.leave(Target::Break, Jump::Test, at)]].concat();
        Node::If { condition, then, otherwise, at }
    }

    pub(super) fn loop_body(&mut self, iteration: Iteration, at: Position) -> Result<()> {
        self.up_to(Target::Continue, |this| this.sequence(&[iteration.body]))?;
        if let Some(step) = iteration.step {
            self.effects(step)?;
        }
        if let Some(test) = iteration.bottom_test.filter(|&test| self.unit.integer_constant(test) != Some(0))
        {
            let test = self.loop_test(test)?;
            let leave = self.leave_unless(test, at);
            self.out.push(leave);
        }
        Ok(())
    }

    pub(super) fn counter_name(&self, mut name: String) -> String {
        while self.open.iter().any(|(_, open)| self.nest.vars[*open].name == name) {
            name.push('_');
        }
        name
    }

    pub(super) fn index_expr<T>(&mut self, translate: impl FnOnce(&mut Self) -> T) -> T {
        let outside = std::mem::replace(&mut self.in_index, true);
        let result = translate(self);
        self.in_index = outside;
        result
    }
}

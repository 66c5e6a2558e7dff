//! A loop that may be left early, taken up in the middle of its run. See [`Exit`].

use ir::{BinaryOp, Exit, Expr, ExprKind, Header, Loop, Node, Position, Reason, Type, Var, VarKind};
use rucc_sema::{ExprId, Stmt, StmtId};

use super::translate::{Result, Translator};
use super::{Site, Unit};

impl Unit<'_> {
    /// The same loop from its test onward, so that its counter is a variable of the code around it.
    pub fn under_way(&self, site: &Site) -> Option<Site> {
        let opening = match self.tree[site.statement] {
            Stmt::For { .. } => b";",
            Stmt::While { .. } => b"(",
            _ => return None,
        };
        // A jump into the loop would pass by what is put before it, and a `break` might end a `switch`.
        let has_landings =
            self.has_label(site.statement) || self.has_word(site.statement, &["case", "default"]);
        let (tokens, mut depth) = (&self.tokens[self.token_index(site.span.start)..], 0);
        let before_test = tokens.iter().position(|token| {
            let word = self.spelling(token);
            depth += i32::from(matches!(word, b"(" | b"{")) - i32::from(matches!(word, b")" | b"}"));
            depth == 1 && word == opening
        })?;
        let span = tokens.get(before_test + 1)?.span.lo as usize..site.span.end;
        // A pragma would come to stand before a loop that runs once.
        (site.inner.is_empty() && !has_landings && !self.has_pragma_before(site.statement)).then(|| Site {
            span,
            is_under_way: true,
            ..site.clone()
        })
    }

    /// Whether the statement ends in leaving the loop around it.
    pub(super) fn ends_loop(&self, stmt: StmtId) -> bool {
        match self.tree[stmt] {
            Stmt::Block(list) => self.tree[list].last().is_some_and(|&last| self.ends_loop(last)),
            Stmt::Break | Stmt::Return(_) | Stmt::Goto(_) => true,
            _ => self.gives_up(stmt).is_some(),
        }
    }
}

impl Translator<'_> {
    /// A counted loop, in which each way out is [`Node::Unreachable`].
    pub(super) fn until_exit(&mut self, site: &Site) -> Result<()> {
        let (header, cond, step, body) = match self.unit.tree[site.statement] {
            Stmt::For { cond: None, step, body, .. } => (Header::ForWithoutTest, None, step, body),
            Stmt::For { cond, step, body, .. } => (Header::For, cond, step, body),
            Stmt::While { cond, body } => (Header::While, Some(cond), None, body),
            _ => unreachable!("no other loop is taken up under way"),
        };
        let at = Position(self.unit.tree.stmt_span(site.statement).lo);
        let counter = self.nest.add_counter(site.counter.as_deref().unwrap_or("iteration"));
        let kind = VarKind::Derived(Expr::index(0));
        let count = self.nest.vars.add(Var { name: "count".into(), ty: Type::LONG, kind });
        let outcome = self.nest.add_private("leaves", Type::INT, vec![]);
        self.nest.exit = Some(Exit { counter, count, tests: vec![], outcome, at: site.at(), header });

        self.open.push((None, counter));
        let (body, ()) = self.nested(|this| {
            cond.map_or(Ok(()), |cond| this.leave_unless(cond, at))?;
            this.loop_body(body, step)
        })?;
        self.open.pop();
        let [done, all] = [counter, count].map(|var| Expr::new(ExprKind::Var(var), Type::LONG));
        let (start, condition) = (Expr::integer(0, Type::LONG), Expr::binary(BinaryOp::Less, done, all));
        self.out.push(Node::Loop(Loop { condition, body, ..Loop::new(counter, start, 1, at) }));
        Ok(())
    }

    fn leave_unless(&mut self, cond: ExprId, at: Position) -> Result<()> {
        let (condition, increments) = self.full(|this| this.steered(|this| this.truth(cond)))?;
        let otherwise = vec![Node::Unreachable(Reason::NotCounted.at(at))];
        self.out.push(Node::If { condition, then: increments, otherwise, at });
        Ok(())
    }
}

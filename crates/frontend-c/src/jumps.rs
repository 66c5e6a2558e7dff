//! Branches and jumps. A jump becomes a [`Leave`]. When translation reaches its target, the jump "lands": all that it
//! may skip is wrapped in a block with its label.
//!
//! ```text
//! if (c) goto out; s; out: t;   becomes   block 1 { if c { leave 1 }; s }; t
//! ```

use ir::{BinaryOp, Expr, Jump, Label, Leave, Node, Position, walk_mut};
use itertools::Itertools;
use rucc_sema::{Case, ExprId, LabelId, Stmt, StmtId};

use super::translate::{Purpose, Result, Translator, unsupported};
use super::{Site, Unit};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Target {
    Label(LabelId),
    /// The statement that some cases of a `switch` lead to.
    Case(StmtId),
    Break,
    Continue,
    Return,
}

/// How far translation had got when some statements began.
#[derive(Clone, Copy)]
pub(super) struct Checkpoint {
    nodes: usize,
    jumps: usize,
    scopes: usize,
}

impl Unit<'_> {
    pub(super) fn has_jump(&self, stmt: StmtId) -> bool {
        self.has_word(stmt, &["break", "continue", "return", "goto"])
    }

    /// The statement, then what is left of it as each label in front of it is removed.
    fn labelled(&self, stmt: StmtId) -> impl Iterator<Item = StmtId> {
        std::iter::successors(Some(stmt), |&outer| match self.tree[outer] {
            Stmt::Label { body, .. } | Stmt::Case { body, .. } | Stmt::Default { body } => Some(body),
            _ => None,
        })
    }

    /// The targets that lie just before the statement.
    fn landings(&self, stmt: StmtId) -> impl Iterator<Item = Target> {
        let label = |own| {
            if let Stmt::Label { label, .. } = self.tree[own] { Some(Target::Label(label)) } else { None }
        };
        self.labelled(stmt).filter_map(label).chain([Target::Case(stmt)])
    }

    /// `do … while (0)` is no site of its own, but a `break` inside ends it and not the site.
    fn is_in_do_statement(&self, at: Position, site: &Site) -> bool {
        let is_do = |stmt: &&StmtId| matches!(self.tree[**stmt], Stmt::DoWhile { .. });
        let mut earlier = self.statements.within(site.span.start..at.0 as usize).filter(is_do);
        earlier.any(|&stmt| self.extent(stmt).contains(&(at.0 as usize)))
    }

    /// Whether the statement ends in leaving the loop around it.
    fn ends_loop(&self, stmt: StmtId) -> bool {
        match self.tree[stmt] {
            Stmt::Block(list) => self.tree[list].last().is_some_and(|&last| self.ends_loop(last)),
            Stmt::Break | Stmt::Return(_) | Stmt::Goto(_) => true,
            _ => self.noreturn_statement(stmt).is_some(),
        }
    }
}

impl Translator<'_> {
    pub fn mark(&self) -> Checkpoint {
        Checkpoint { nodes: self.out.len(), jumps: self.jumps.len(), scopes: self.scopes.len() }
    }

    /// Forgets what has been emitted since.
    pub fn reset(&mut self, mark: Checkpoint) {
        self.out.truncate(mark.nodes);
        self.jumps.truncate(mark.jumps);
        self.scopes.truncate(mark.scopes);
    }

    pub fn new_label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels)
    }

    /// A jump that never lands leaves the nest.
    pub fn leave(&mut self, target: Target, jump: Jump, at: Position) -> Node {
        let label = self.new_label();
        self.jumps.push((target, label));
        Node::Leave(Leave::new(label, jump, at))
    }

    /// Translates statements after which the jumps to `target` land.
    pub fn up_to(&mut self, target: Target, translate: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let mark = self.mark();
        translate(self)?;
        self.land(target, mark, None);
        Ok(())
    }

    /// Resolves the jumps to `target` that were made since `mark`, and tells whether that made a block. With a `label`
    /// it always does.
    pub fn land(&mut self, target: Target, mark: Checkpoint, label: Option<Label>) -> bool {
        let landed = self.jumps.extract_if(mark.jumps.., |(own, _)| *own == target);
        let landed = landed.map(|(_, label)| label).collect_vec();
        let Some(label) = label.or(landed.first().copied()) else { return false };
        let mut body = self.out.split_off(mark.nodes);
        walk_mut(&mut body, &mut |node| match node {
            Node::Leave(leave) if landed.contains(&leave.label) => leave.label = label,
            _ => {}
        });
        self.out.push(Node::Block { label, body });
        self.scopes.truncate(mark.scopes);
        self.open_scope_after_jumps(mark);
        true
    }

    /// What follows a jump may be skipped, like the arm of a branch.
    fn open_scope_after_jumps(&mut self, mark: Checkpoint) {
        if self.jumps.len() > mark.jumps && self.scopes.len() == mark.scopes {
            self.open_scope();
        }
    }

    pub fn sequence(&mut self, stmts: &[StmtId]) -> Result<()> {
        self.sequence_since(self.mark(), stmts, Reached::Always)
    }

    /// The jumps made since `start` may land among the statements.
    fn sequence_since(&mut self, start: Checkpoint, stmts: &[StmtId], mut reach: Reached) -> Result<()> {
        let unit = self.unit;
        for (index, &stmt) in stmts.iter().enumerate() {
            for target in unit.landings(stmt) {
                if self.land(target, start, None) {
                    reach = Reached::Always;
                }
            }
            if reach == Reached::Never || reach == Reached::Sometimes && self.elide(&stmts[index..]) {
                reach = Reached::Never;
                continue;
            }
            let (bare, before) = (unit.labelled(stmt).last().unwrap_or(stmt), self.mark());
            self.statement_or_opaque(bare)?;
            self.open_scope_after_jumps(before);
            reach = match self.out[before.nodes..].last() {
                Some(Node::Leave(_)) => Reached::Never,
                _ if self.jumps.len() > before.jumps => Reached::Sometimes,
                _ => Reached::Always,
            };
        }
        Ok(())
    }

    /// Replaces statements that run under a condition by one node, and tells whether it could. Their contents do not
    /// matter if they never return, or if they leave a search loop, whose last iteration the original code runs.
    fn elide(&mut self, stmts: &[StmtId]) -> bool {
        let (unit, at) = (self.unit, self.unit.start(stmts[0]));
        let first_jump = || stmts.iter().find(|&&stmt| unit.has_jump(stmt) || unit.ends_loop(stmt));
        let is_exit = || {
            self.last.starts_at_test
                && self.purpose != Purpose::Threads
                && self.calls.is_empty()
                && !unit.is_in_do_statement(at, self.last)
                && first_jump().is_some_and(|&stmt| unit.ends_loop(stmt))
        };
        let node = match unit.noreturn_statement(stmts[0]) {
            Some(unreachable) => unreachable,
            None if is_exit() => self.leave(Target::Break, Jump::Break, at),
            None => return false,
        };
        self.out.push(node);
        true
    }

    pub(super) fn branch(&mut self, cond: ExprId, arms: [&[StmtId]; 2], at: Position) -> Result<()> {
        let (condition, increments) = self.full(|this| this.truth(cond))?;
        if let Some(value) = condition.as_integer().filter(|_| self.buffers.is_some()) {
            return self.sequence(arms[usize::from(value == 0)]);
        }
        let [then, otherwise] = arms.map(|arm| {
            let (nodes, ()) =
                self.nested(|this| this.sequence_since(this.mark(), arm, Reached::Sometimes))?;
            let is_fatal = matches!(nodes[..], [Node::Unreachable(_)]);
            Ok(if is_fatal { nodes } else { [increments.clone(), nodes].concat() })
        });
        self.out.push(Node::If { condition, then: then?, otherwise: otherwise?, at });
        Ok(())
    }

    /// A chain of branches, each of which jumps to its case.
    pub(super) fn switch(&mut self, switch: StmtId, at: Position) -> Result<()> {
        let (unit, tree) = (self.unit, &self.unit.tree);
        let Stmt::Switch { cond, body, cases, default, .. } = tree[switch] else {
            unreachable!("it is a switch")
        };
        let value = self.switched_on(cond, at)?;
        let stmts = if let Stmt::Block(list) = tree[body] { tree[list].to_vec() } else { vec![body] };
        let cases_of = |stmt| {
            let case = |own| if let Stmt::Case { case, .. } = tree[own] { Some(&tree[case]) } else { None };
            unit.labelled(stmt).filter_map(case)
        };
        let otherwise = stmts
            .iter()
            .find(|&&stmt| unit.labelled(stmt).any(|own| matches!(tree[own], Stmt::Default { .. })));
        if stmts.iter().copied().flat_map(cases_of).count() != tree[cases].len()
            || otherwise.is_some() != default.is_some()
        {
            return unsupported("a `case` inside another statement", at);
        }
        self.up_to(Target::Break, |this| {
            let start = this.mark();
            let mut chain =
                this.leave(otherwise.map_or(Target::Break, |&stmt| Target::Case(stmt)), Jump::Goto, at);
            for &stmt in stmts.iter().rev().filter(|&stmt| Some(stmt) != otherwise) {
                if let Some(condition) =
                    Expr::joined(BinaryOp::Or, cases_of(stmt).map(|case| matches(&value, case)))
                {
                    let then = vec![this.leave(Target::Case(stmt), Jump::Goto, at)];
                    chain = Node::If { condition, then, otherwise: vec![chain], at };
                    this.tally.cases += 1;
                    this.check_tally(at)?;
                }
            }
            this.out.push(chain);
            this.sequence_since(start, &stmts, Reached::Never)
        })
    }

    /// The value of a `switch`, in a form that can be compared many times.
    fn switched_on(&mut self, cond: ExprId, at: Position) -> Result<Expr> {
        let (mut value, increments) = self.full(|this| this.value(cond))?;
        if !value.ty.is_index() {
            return unsupported("an unusual type", at);
        }
        if value.loads().next().is_some() {
            let copy = self.nest.add_temporary("selected", value.ty, &[], at);
            self.store(copy.clone(), value);
            value = self.nest.load(copy);
        }
        self.out.extend(increments);
        Ok(value)
    }
}

/// Whether control comes to a statement from the one before it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reached {
    Always,
    Sometimes,
    Never,
}

fn matches(value: &Expr, case: &Case) -> Expr {
    let compare = |op, with| Expr::binary(op, value.clone(), Expr::integer(with, value.ty));
    if case.low == case.high {
        return compare(BinaryOp::Equal, case.low);
    }
    Expr::binary(BinaryOp::And, compare(BinaryOp::AtLeast, case.low), compare(BinaryOp::AtMost, case.high))
}

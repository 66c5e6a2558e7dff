//! Jumps that lead forward become branches: `continue`, `return`, `goto`, and those of a `switch`.
//!
//! What a jump may skip moves into each arm of the branch around it, up to where all paths meet again.

use ir::{BinaryOp, Expr, Node, Position, Reason};
use itertools::Itertools;
use rucc_sema::{Case, ExprId, LabelId, Stmt, StmtId};

use super::Unit;
use super::translate::{Result, Translator};

#[derive(Clone, Copy)]
enum Item {
    Statement(StmtId),
    EndOfSwitch,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Target {
    Label(LabelId),
    Break,
    /// The end of the loop's or the function's body.
    End,
}

fn items(stmts: &[StmtId], rest: &[Item]) -> Vec<Item> {
    stmts.iter().copied().map(Item::Statement).chain(rest.iter().copied()).collect()
}

impl Unit<'_> {
    /// Whether a jump in the statement may skip what follows it.
    pub(super) fn may_leave(&self, stmt: StmtId) -> bool {
        !self.targets(stmt).is_empty()
    }

    fn targets(&self, stmt: StmtId) -> Vec<Target> {
        match self.tree[stmt] {
            Stmt::Continue | Stmt::Return(_) => vec![Target::End],
            Stmt::Break => vec![Target::Break],
            Stmt::Goto(label) => vec![Target::Label(label)],
            Stmt::For { .. } | Stmt::While { .. } | Stmt::DoWhile { .. } => vec![],
            Stmt::Switch { body, .. } => {
                self.targets(body).into_iter().filter(|it| *it != Target::Break).collect()
            }
            _ => self.children(stmt).into_iter().flat_map(|inner| self.targets(inner)).collect(),
        }
    }

    /// The statement, and those that the labels in front of it make of it.
    fn labelled(&self, stmt: StmtId) -> impl Iterator<Item = Stmt> {
        std::iter::successors(Some(self.tree[stmt]), |outer| match *outer {
            Stmt::Label { body, .. } | Stmt::Case { body, .. } | Stmt::Default { body } => {
                Some(self.tree[body])
            }
            _ => None,
        })
    }

    /// The targets that lie just before the item.
    fn landings(&self, item: Item) -> Vec<Target> {
        let label =
            |stmt| if let Stmt::Label { label, .. } = stmt { Some(Target::Label(label)) } else { None };
        match item {
            Item::Statement(stmt) => self.labelled(stmt).filter_map(label).collect(),
            Item::EndOfSwitch => vec![Target::Break],
        }
    }

    fn landing(&self, target: Target, items: &[Item]) -> Option<usize> {
        items.iter().position(|&item| self.landings(item).contains(&target))
    }

    /// How many of the items after a branch some jump may skip.
    fn skippable(&self, branch: StmtId, rest: &[Item]) -> usize {
        let reach = |stmt, from: usize| {
            let ends = self.targets(stmt).into_iter().map(|it| self.landing(it, &rest[from..]));
            ends.map(|end| end.map_or(rest.len(), |end| from + end)).max().unwrap_or(0)
        };
        let mut count = reach(branch, 0);
        for (index, &item) in rest.iter().enumerate() {
            match item {
                _ if index >= count || count == rest.len() => break,
                // Each arm would declare a variable of its own.
                Item::Statement(stmt) if self.labelled(stmt).any(|it| matches!(it, Stmt::Decls(_))) => {
                    return rest.len();
                }
                Item::Statement(stmt) => count = count.max(reach(stmt, index + 1)),
                Item::EndOfSwitch => {}
            }
        }
        count
    }
}

impl Translator<'_> {
    /// Statements that run to the end of a loop's or a function's body, or from which no jump leads out.
    pub fn sequence(&mut self, stmts: &[StmtId]) -> Result<()> {
        self.flow(&items(stmts, &[]), &[])
    }

    /// `exits` are the targets that lie just after the items.
    fn flow(&mut self, all: &[Item], exits: &[Target]) -> Result<()> {
        let (unit, tree) = (self.unit, &self.unit.tree);
        for (index, &item) in all.iter().enumerate() {
            let Item::Statement(stmt) = item else { continue };
            let (at, rest) = (Position(tree.stmt_span(stmt).lo), &all[index + 1..]);
            self.tally.statements += 1;
            self.check_tally(at)?;
            return match tree[stmt] {
                _ if self.omits(at) => continue,
                Stmt::Block(list) if unit.may_leave(stmt) => self.flow(&items(&tree[list], rest), exits),
                Stmt::Label { body, .. } | Stmt::Case { body, .. } | Stmt::Default { body } => {
                    self.flow(&items(&[body], rest), exits)
                }
                Stmt::If { .. } | Stmt::Switch { .. } => {
                    let (skippable, after) = rest.split_at(unit.skippable(stmt, rest));
                    let meeting = after.first().map_or(exits.to_vec(), |&first| unit.landings(first));
                    self.choose(stmt, skippable, &meeting, at)?;
                    self.flow(after, exits)
                }
                Stmt::Goto(label) => self.jump(Target::Label(label), rest, exits, at),
                Stmt::Break => self.jump(Target::Break, rest, exits, at),
                Stmt::Return(value) if self.whole.is_some() && self.calls.is_empty() => {
                    self.leave_function(value, at)
                }
                Stmt::Return(value) => self.leave_call(value, at),
                Stmt::Continue => Ok(()),
                _ => {
                    self.statement(stmt, at)?;
                    continue;
                }
            };
        }
        Ok(())
    }

    fn jump(&mut self, target: Target, rest: &[Item], exits: &[Target], at: Position) -> Result<()> {
        match self.unit.landing(target, rest) {
            Some(landing) => self.flow(&rest[landing..], exits),
            None if exits.contains(&target) => Ok(()),
            None if target == Target::Break && self.whole.is_some() => self.leave_loop(at),
            None => Err(Reason::Jump(if target == Target::Break { "break" } else { "goto" }).at(at)),
        }
    }

    fn choose(&mut self, stmt: StmtId, rest: &[Item], exits: &[Target], at: Position) -> Result<()> {
        match self.unit.tree[stmt] {
            Stmt::If { cond, then, otherwise } => {
                self.branch(cond, [items(&[then], rest), items(otherwise.as_slice(), rest)], exits, at)
            }
            Stmt::Switch { cond, .. } => {
                let value = self.switched_on(cond, at)?;
                self.cases(stmt, &value, rest, exits, at)
            }
            _ => unreachable!("it is a branch"),
        }
    }

    fn branch(&mut self, cond: ExprId, arms: [Vec<Item>; 2], exits: &[Target], at: Position) -> Result<()> {
        let (condition, increments) = self.full(|this| this.truth(cond))?;
        if let Some(value) = condition.as_integer().filter(|_| self.roles.is_some()) {
            return self.flow(&arms[usize::from(value == 0)], exits);
        }
        let [then, otherwise] = arms.map(|arm| {
            if let Some(&Item::Statement(first)) = arm.first()
                && let Some(callee) = self.unit.gives_up(first)
            {
                return Ok(vec![Node::Unreachable(self.unit.refuse_call(callee))]);
            }
            if self.is_way_out(&arm) {
                return Ok(vec![Node::Unreachable(Reason::Jump("break").at(at))]);
            }
            let (nodes, ()) = self.nested(|this| this.flow(&arm, exits))?;
            Ok([increments.clone(), nodes].concat())
        });
        self.out.push(Node::If { condition, then: then?, otherwise: otherwise?, at });
        Ok(())
    }

    /// Whether the items are left to the user's own loop, since their first jump ends it.
    fn is_way_out(&self, arm: &[Item]) -> bool {
        let mut stmts =
            arm.iter().filter_map(|item| if let Item::Statement(it) = *item { Some(it) } else { None });
        let first = stmts.find(|&it| self.unit.may_leave(it) || self.unit.ends_loop(it));
        self.nest.exit.is_some() && self.calls.is_empty() && first.is_some_and(|it| self.unit.ends_loop(it))
    }

    /// The value of a `switch`, in a form that can be compared many times.
    fn switched_on(&mut self, cond: ExprId, at: Position) -> Result<Expr> {
        let (mut value, increments) = self.full(|this| this.value(cond))?;
        if !value.ty.is_index() {
            return Err(Reason::Unsupported("an unusual type").at(at));
        }
        if value.loads().next().is_some() {
            let kept = self.nest.add_temporary("selected", value.ty, &[], at);
            self.store(kept.clone(), value);
            value = self.nest.load(kept);
        }
        self.out.extend(increments);
        Ok(value)
    }

    fn cases(
        &mut self,
        switch: StmtId,
        value: &Expr,
        rest: &[Item],
        exits: &[Target],
        at: Position,
    ) -> Result<()> {
        let (unit, tree) = (self.unit, &self.unit.tree);
        let Stmt::Switch { body, cases, default, .. } = tree[switch] else { unreachable!("it is a switch") };
        let stmts = if let Stmt::Block(list) = tree[body] { tree[list].to_vec() } else { vec![body] };
        let case = |stmt| if let Stmt::Case { case, .. } = stmt { Some(tree[case]) } else { None };
        let entries =
            stmts.iter().map(|&stmt| unit.labelled(stmt).filter_map(case).collect_vec()).collect_vec();
        let is_default = |&stmt: &StmtId| unit.labelled(stmt).any(|it| matches!(it, Stmt::Default { .. }));
        let otherwise = stmts.iter().position(is_default);
        if entries.iter().flatten().count() != tree[cases].len() || otherwise.is_some() != default.is_some() {
            return Err(Reason::Unsupported("a `case` inside another statement").at(at));
        }
        let all = items(&stmts, &[&[Item::EndOfSwitch], rest].concat());
        let mut arm = |start: usize| self.nested(|this| this.flow(&all[start..], exits)).map(|it| it.0);
        let mut chain = arm(otherwise.unwrap_or(stmts.len()))?;
        for (start, own) in entries.iter().enumerate().rev().filter(|it| Some(it.0) != otherwise) {
            let tests = own.iter().map(|case| matches(value, case));
            if let Some(condition) = Expr::joined(BinaryOp::Or, tests) {
                chain = vec![Node::If { condition, then: arm(start)?, otherwise: chain, at }];
            }
        }
        self.out.extend(chain);
        Ok(())
    }
}

fn matches(value: &Expr, case: &Case) -> Expr {
    let compare = |op, with| Expr::binary(op, value.clone(), Expr::integer(with, value.ty));
    if case.low == case.high {
        return compare(BinaryOp::Equal, case.low);
    }
    Expr::binary(BinaryOp::And, compare(BinaryOp::AtLeast, case.low), compare(BinaryOp::AtMost, case.high))
}

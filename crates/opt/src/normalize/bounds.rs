//! Makes loop bounds affine, and with them every subscript and condition that can be.

use std::collections::BTreeSet;

use ir::{
    Access, Affine, ArrayId, BinaryOp, Class, Condition, Expr, ExprKind, Loop, Nest, Node, Position, Reason,
    Refusal, Scan, Trend, Type, written,
};

use super::linear::{Obligation, Reader, fits};

pub fn make_affine(nest: &mut Nest) -> Result<(), Refusal> {
    let mut body = std::mem::take(&mut nest.body);
    Pass { nest, changing: written(&body), loops: vec![], under_data: false }
        .block(&mut body, &Condition::TRUE)?;
    nest.body = body;
    Ok(())
}

struct Pass<'a> {
    nest: &'a mut Nest,
    changing: BTreeSet<ArrayId>,
    /// The headers of the loops around the current node, and whether a branch on data is around it too.
    loops: Vec<Loop>,
    under_data: bool,
}

impl Pass<'_> {
    /// Runs `read`, and if it succeeds assumes its obligations `within` the given iterations.
    fn attempt<T>(
        &mut self,
        within: &Condition,
        at: Position,
        read: impl FnOnce(&mut Reader) -> Option<T>,
    ) -> Option<T> {
        let mut reader = Reader { nest: self.nest, obligations: vec![] };
        let result = read(&mut reader)?;
        let obligations = reader.obligations;
        self.assume(obligations, within, at);
        Some(result)
    }

    fn assume(&mut self, obligations: Vec<Obligation>, within: &Condition, at: Position) {
        let open = obligations.into_iter().filter(|it| it.holds != Condition::TRUE);
        self.nest.assumptions.extend(open.map(|it| it.within(within, at)));
    }

    fn block(&mut self, block: &mut [Node], domain: &Condition) -> Result<(), Refusal> {
        for node in block {
            match node {
                Node::Loop(it) => {
                    let reason = if it.condition.mentions(it.counter) {
                        Reason::BoundNotAffine
                    } else {
                        Reason::NotCounted
                    };
                    self.header(it, domain).or_else(|| self.window(it, domain)).ok_or(reason.at(it.at))?;
                    let inside = domain.clone() & it.iterations();
                    self.loops.push(it.header());
                    self.block(&mut it.body, &inside)?;
                    self.loops.pop();
                }
                Node::If { condition, then, otherwise, at } => {
                    self.test(condition, domain, *at);
                    for (arm, outcome) in [(&mut *then, false), (&mut *otherwise, true)] {
                        if let ([Node::Unreachable(_)], Some(_), false) =
                            (&arm[..], condition.as_test(), self.under_data)
                        {
                            let holds = given(&Condition::TRUE, condition, outcome);
                            let description = holds.show(&self.nest.names());
                            self.assume(vec![Obligation { holds, description }], domain, *at);
                            arm.clear();
                        }
                    }
                    let outside = self.under_data;
                    self.under_data |= condition.as_test().is_none();
                    self.block(then, &given(domain, condition, true))?;
                    self.block(otherwise, &given(domain, condition, false))?;
                    self.under_data = outside;
                }
                Node::Unreachable(refusal) => return Err(refusal.clone()),
                Node::Assign(assign) => {
                    self.access(&mut assign.target, domain);
                    self.expr(&mut assign.value, domain, assign.target.at);
                }
                _ => unreachable!("the jumps and calls are gone"),
            }
        }
        Ok(())
    }

    fn header(&mut self, it: &mut Loop, domain: &Condition) -> Option<()> {
        let start = self.attempt(domain, it.at, |reader| reader.value(&it.start))?;
        let mut reader = Reader { nest: self.nest, obligations: vec![] };
        let condition = match &it.condition.kind {
            ExprKind::Binary(BinaryOp::Unequal, sides) if it.step.abs() == 1 => {
                let gap = reader.value(&sides[0])? - reader.value(&sides[1])?;
                let remaining =
                    gap.clone() * -(it.step * gap.slope(it.counter).filter(|slope| slope.abs() == 1)?);
                let holds = Condition::at_most(0, remaining.replace(it.counter, &start));
                let description =
                    format!("{} starts on the near side of its end", reader.nest.vars[it.counter].name);
                reader.obligations.push(Obligation { holds, description });
                Condition::less(0, remaining)
            }
            _ => reader.condition(&it.condition)?,
        };
        let mut obligations = reader.obligations;

        // The iterations are those that satisfy the condition only if it stays false once it fails.
        let ending = if it.step > 0 { Trend::Falling } else { Trend::Rising };
        let ends = |part: &Condition| matches!(part, Condition::NonNegative(slack) if slack.trend(it.counter) == ending);
        let parts = condition.conjuncts();
        if !parts.iter().any(ends) || !parts.iter().all(|part| ends(part) || !part.mentions(it.counter)) {
            return None;
        }
        (it.start, it.condition) = (Expr::index(start), Expr::test(condition));

        let counter = &self.nest.vars[it.counter];
        if counter.ty.class == Class::Unsigned
            || counter.ty != counter.ty.promoted()
            || self.nest.semantics.signed_overflow_wraps
        {
            let description = format!("{} does not wrap around", counter.name);
            obligations.push(Obligation { holds: fits(&it.counter.into(), counter.ty), description });
        }
        self.assume(obligations, &(domain.clone() & it.tests()), it.at);
        Some(())
    }

    /// A loop whose bounds are read from arrays, as over a row of a sparse matrix.
    fn window(&mut self, it: &mut Loop, domain: &Condition) -> Option<()> {
        let ExprKind::Binary(op @ (BinaryOp::Less | BinaryOp::AtMost), sides) = &it.condition.kind else {
            return None;
        };
        let is_plain = it.step == 1
            && sides[0].uncast().kind == ExprKind::Var(it.counter)
            && !sides[1].mentions(it.counter)
            && sides[1].ty.is_index();
        if !is_plain
            || self.under_data
            || self.nest.result_of(it.counter).is_some()
            || self.loops.iter().any(|it| it.window.is_some())
        {
            return None;
        }
        let (mut ends, beyond) = ([it.start.clone(), sides[1].clone()], i64::from(*op == BinaryOp::Less));
        ends.iter_mut().for_each(|end| self.expr(end, domain, it.at));
        let ends = Some(ends.map(|end| end.cast(Type::LONG)))
            .filter(|ends| ends.iter().all(|end| self.nest.can_foresee_given(end, &self.changing)))?;
        let [least, greatest] =
            [0, 1].map(|end| self.nest.extreme(&Scan::new(&self.loops, domain, ends[end].clone()), end == 1));
        let mut covering = Loop::new(it.counter, Expr::index(least), 1, it.at);
        covering.condition =
            Expr::binary(*op, sides[0].clone(), Expr::new(ExprKind::Index(greatest.into()), sides[0].ty));
        self.header(&mut covering, domain)?;
        let [first, limit] = ends;
        it.window = Some(Box::new([
            first,
            Expr::binary(BinaryOp::Subtract, limit, Expr::integer(beyond.into(), Type::LONG)),
        ]));
        (it.start, it.condition) = (covering.start, covering.condition);
        Some(())
    }

    /// Makes affine the parts of a subscript that are clamped or wrap around, whether or not the whole is.
    fn ends(&mut self, part: &mut Expr, domain: &Condition, at: Position) {
        let loops = self.loops.clone();
        let is_choice = matches!(part.kind, ExprKind::Select(_));
        let read = |this: &mut Self, part: &Expr| {
            let clamped = is_choice.then(|| this.attempt(domain, at, |reader| reader.value(part)));
            clamped.flatten().or_else(|| this.attempt(domain, at, |reader| reader.wrapped(part, &loops)))
        };
        match (read(self, part), &part.kind) {
            (Some(index), _) => part.kind = ExprKind::Index(index),
            (None, ExprKind::Load(_)) => {}
            (None, ExprKind::Binary(op, _)) if op.is_logical() => {}
            (None, _) => {
                part.operands_mut().iter_mut().for_each(|operand| self.ends(operand, domain, at));
                // `i < 0 ? -i : i >= n ? 2 * n - 2 - i : i`
                if let Some(index) = is_choice.then(|| read(self, part)).flatten() {
                    part.kind = ExprKind::Index(index);
                }
            }
        }
    }

    fn access(&mut self, access: &mut Access, domain: &Condition) {
        for subscript in &mut access.subscripts {
            self.ends(subscript, domain, access.at);
            match self.attempt(domain, access.at, |reader| reader.value(subscript)) {
                Some(index) => *subscript = Expr::index(index),
                None => self.expr(subscript, domain, access.at),
            }
        }
    }

    fn test(&mut self, condition: &mut Expr, domain: &Condition, at: Position) {
        match self.attempt(domain, at, |reader| reader.condition(condition)) {
            Some(test) => *condition = Expr::test(test),
            None => self.expr(condition, domain, at),
        }
    }

    fn expr(&mut self, expr: &mut Expr, domain: &Condition, at: Position) {
        match &mut expr.kind {
            ExprKind::Var(var) if self.nest.is_counter(*var) => {
                expr.kind = ExprKind::Index(Affine::from(*var))
            }
            ExprKind::Load(access) => self.access(access, domain),
            ExprKind::Select(parts) => {
                let [condition, then, otherwise] = &mut **parts;
                self.test(condition, domain, at);
                self.expr(then, &given(domain, condition, true), at);
                self.expr(otherwise, &given(domain, condition, false), at);
            }
            ExprKind::Binary(op, sides) if op.is_logical() => {
                let [left, right] = &mut **sides;
                self.test(left, domain, at);
                self.test(right, &given(domain, left, *op == BinaryOp::And), at);
            }
            _ => expr.operands_mut().iter_mut().for_each(|operand| self.expr(operand, domain, at)),
        }
    }
}

/// The part of `domain` in which `condition` may have this outcome.
fn given(domain: &Condition, condition: &Expr, outcome: bool) -> Condition {
    let known = condition.as_test().map(|test| if outcome { test.clone() } else { !test.clone() });
    domain.clone() & known.unwrap_or(Condition::TRUE)
}

//! Makes loop bounds affine, and with them every subscript and condition that can be.

use super::linear::{Obligation, Reader, fits};
use crate::ir::{
    Access, Affine, Assumption, BinaryOp, Class, Condition, Expr, ExprKind, Loop, Nest, Node, Position,
    Reason, Refusal, Trend,
};

pub fn make_affine(nest: &mut Nest) -> Result<(), Refusal> {
    let mut body = std::mem::take(&mut nest.body);
    Pass { nest }.block(&mut body, &Condition::TRUE)?;
    nest.body = body;
    Ok(())
}

struct Pass<'a> {
    nest: &'a mut Nest,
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
        let assume =
            |Obligation { holds, description }| Assumption { within: within.clone(), holds, description, at };
        self.nest.assumptions.extend(open.map(assume));
    }

    fn block(&mut self, block: &mut [Node], domain: &Condition) -> Result<(), Refusal> {
        for node in block {
            match node {
                Node::Loop(it) => {
                    self.header(it, domain).ok_or(Reason::BoundNotAffine.at(it.at))?;
                    let inside = domain.clone() & it.iterations();
                    self.block(&mut it.body, &inside)?;
                }
                Node::If { condition, then, otherwise, at } => {
                    self.test(condition, domain, *at);
                    self.block(then, &given(domain, condition, true))?;
                    self.block(otherwise, &given(domain, condition, false))?;
                }
                Node::Assign(assign) => {
                    self.access(&mut assign.target, domain);
                    self.expr(&mut assign.value, domain, assign.target.at);
                }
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
            || self.nest.signed_overflow_wraps
        {
            let description = format!("{} does not wrap around", counter.name);
            obligations.push(Obligation { holds: fits(&it.counter.into(), counter.ty), description });
        }
        self.assume(obligations, &(domain.clone() & it.tests()), it.at);
        Some(())
    }

    fn access(&mut self, access: &mut Access, domain: &Condition) {
        for subscript in &mut access.subscripts {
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

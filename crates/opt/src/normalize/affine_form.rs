//! Conversion to affine form: of all loop bounds, and of every subscript and condition that allows it. The guard
//! checks that the machine arithmetic which they stood for does not wrap around.
//! ```text
//! for (i = 0; i != n; i++) a[2 * i]   becomes   assume 0 <= n; for i = {0} while {i < n} a[{2*i}]
//! ```

use std::collections::BTreeSet;

use ir::{
    Access, Affine, ArrayId, BinaryOp, Class, Condition, Expr, ExprKind, Loop, Nest, Node, Position, Reason,
    Refusal, Scan, Trend, Type, written,
};

use super::affine_reader::{AffineReader, Obligation, fits};
use super::edit::with_body;

pub fn make_affine(nest: &mut Nest) -> Result<(), Refusal> {
    with_body(nest, |nest, body| {
        Pass { nest, changing: written(body), loops: vec![], under_data: false }.block(body, &Condition::TRUE)
    })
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
        read: impl FnOnce(&mut AffineReader) -> Option<T>,
    ) -> Option<T> {
        let mut reader = AffineReader::new(self.nest);
        let result = read(&mut reader)?;
        let obligations = reader.obligations;
        self.assume(obligations, within, at);
        Some(result)
    }

    fn assume(&mut self, obligations: Vec<Obligation>, within: &Condition, at: Position) {
        let open = obligations.into_iter().filter(|own| own.holds != Condition::TRUE);
        self.nest.assumptions.extend(open.map(|obligation| obligation.within(within, at)));
    }

    fn block(&mut self, block: &mut [Node], domain: &Condition) -> Result<(), Refusal> {
        for node in block {
            match node {
                Node::Loop(for_loop) => {
                    let is_counted = for_loop.condition.mentions(for_loop.counter);
                    let reason = if is_counted { Reason::BoundNotAffine } else { Reason::NotCounted };
                    self.header(for_loop, domain)
                        .or_else(|| self.data_bounds(for_loop, domain))
                        .ok_or(reason.at(for_loop.at))?;
                    let inside = domain.clone() & for_loop.iterations();
                    self.loops.push(for_loop.header());
                    self.block(&mut for_loop.body, &inside)?;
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

    fn header(&mut self, for_loop: &mut Loop, domain: &Condition) -> Option<()> {
        let start = self.attempt(domain, for_loop.at, |reader| reader.value(&for_loop.start))?;
        let mut reader = AffineReader::new(self.nest);
        let condition = match &for_loop.condition.kind {
            ExprKind::Binary(BinaryOp::Unequal, sides) if for_loop.step.abs() == 1 => {
                let difference = reader.value(&sides[0])? - reader.value(&sides[1])?;
                let slope = difference.slope(for_loop.counter).filter(|slope| slope.abs() == 1)?;
                let remaining = difference * -(for_loop.step * slope);
                let holds = Condition::at_most(0, remaining.replace(for_loop.counter, &start));
                let description =
                    format!("{} starts on the near side of its end", reader.nest.vars[for_loop.counter].name);
                reader.require(holds, description);
                Condition::less(0, remaining)
            }
            _ => reader.condition(&for_loop.condition)?,
        };
        let mut obligations = reader.obligations;

        // The iterations are those that satisfy the condition only if it stays false once it fails.
        let ending = if for_loop.step > 0 { Trend::Falling } else { Trend::Rising };
        let ends = |part: &Condition| match part {
            Condition::NonNegative(slack) => slack.trend(for_loop.counter) == ending,
            _ => false,
        };
        let parts = condition.conjuncts();
        if !parts.iter().any(ends) || !parts.iter().all(|part| ends(part) || !part.mentions(for_loop.counter))
        {
            return None;
        }
        (for_loop.start, for_loop.condition) = (Expr::index(start), Expr::test(condition));

        let counter = &self.nest.vars[for_loop.counter];
        if counter.ty.class == Class::Unsigned
            || counter.ty != counter.ty.promoted()
            || self.nest.semantics.signed_overflow_wraps
        {
            let description = format!("{} does not wrap around", counter.name);
            obligations.push(Obligation { holds: fits(&for_loop.counter.into(), counter.ty), description });
        }
        self.assume(obligations, &(domain.clone() & for_loop.tests()), for_loop.at);
        Some(())
    }

    /// For a loop whose bounds are read from arrays, as over a sparse row: affine bounds that cover all of those.
    fn data_bounds(&mut self, for_loop: &mut Loop, domain: &Condition) -> Option<()> {
        let ExprKind::Binary(op @ (BinaryOp::Less | BinaryOp::AtMost), sides) = &for_loop.condition.kind
        else {
            return None;
        };
        let is_plain = for_loop.step == 1
            && sides[0].uncast().kind == ExprKind::Var(for_loop.counter)
            && !sides[1].mentions(for_loop.counter)
            && sides[1].ty.is_index();
        if !is_plain
            || self.under_data
            || self.nest.result_of(for_loop.counter).is_some()
            || self.loops.iter().any(|outer| outer.data_bounds.is_some())
        {
            return None;
        }
        let (mut ends, beyond) =
            ([for_loop.start.clone(), sides[1].clone()], i64::from(*op == BinaryOp::Less));
        ends.iter_mut().for_each(|end| self.expr(end, domain, for_loop.at));
        let ends = Some(ends.map(|end| end.cast(Type::LONG)))
            .filter(|ends| ends.iter().all(|end| self.nest.can_foresee_given(end, &self.changing)))?;
        let [least, greatest] =
            [0, 1].map(|end| self.nest.extreme(&Scan::new(&self.loops, domain, ends[end].clone()), end == 1));
        let mut covering = Loop::new(for_loop.counter, Expr::index(least), 1, for_loop.at);
        covering.condition =
            Expr::binary(*op, sides[0].clone(), Expr::new(ExprKind::Index(greatest.into()), sides[0].ty));
        self.header(&mut covering, domain)?;
        let [first, limit] = ends;
        let last = Expr::binary(BinaryOp::Subtract, limit, Expr::integer(beyond.into(), Type::LONG));
        for_loop.data_bounds = Some(Box::new([first, last]));
        (for_loop.start, for_loop.condition) = (covering.start, covering.condition);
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

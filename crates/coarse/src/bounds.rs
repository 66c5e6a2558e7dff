//! Interval analysis: the least and greatest offset of a use over the whole loop, as values that the guard can compute.
//!
//! ```text
//! if (x >= 0 && x < w) … a[x]      0 to w - 1
//! h[key & 63]++                    0 to 63
//! ```

use std::collections::BTreeMap;

use ir::{BinaryOp, Class, ExprKind, Type, UnaryOp};
use itertools::Itertools;

use crate::summary::Summary;
use crate::value::{Atom, AtomId, Value};

/// Each level may ask for both ends of its operands.
const MOST_DEPTH: usize = 10;
const FUEL: usize = 400;

/// Stands for a bound that does not exist. It makes the guard fail.
const FAR: i64 = 1 << 44;

/// A range that holds all offsets of a use.
#[derive(Clone)]
pub struct Hull {
    pub ends: [Value; 2],
    /// Whether it holds all that data might give, and so may reach far past the array.
    pub is_loose: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum End {
    Least,
    Greatest,
}

struct Bounder<'a> {
    summary: &'a mut Summary,
    /// Values that are not negative here.
    facts: Vec<Value>,
    depth: usize,
    /// The steps that are left for this use.
    fuel: usize,
}

impl Summary {
    /// Gives a hull to each use whose addresses the inspector would have to walk, or cannot know.
    pub fn find_hulls(&mut self) {
        for nth in 0..self.uses.len() {
            let offset = self.uses[nth].offset.clone();
            if offset.atoms().all(|atom| self.is_regular(atom)) {
                continue;
            }
            let mut reached = offset.atoms().flat_map(|atom| self.graph.reached(atom));
            let is_loose = reached.any(|atom| match &self.graph.atoms[atom] {
                Atom::Operation { shell, .. } => shell.as_load().is_some() && !self.is_fixed(&atom.into()),
                own => matches!(own, Atom::Unknown(_) | Atom::Carried(..)),
            });
            drop(reached);
            let path = &self.uses[nth].path;
            let tests = path
                .tests()
                .into_iter()
                .chain(path.loops().map(|id| self.loops[id.0].test.clone()))
                .collect_vec();
            let mut bounder = Bounder { summary: self, facts: vec![], depth: 0, fuel: FUEL };
            tests.iter().for_each(|test| bounder.assume(test, true));
            let ends = bounder.end(&offset, End::Least).zip(bounder.end(&offset, End::Greatest));
            self.uses[nth].hull = ends.map(|ends| Hull { ends: ends.into(), is_loose });
        }
    }

    fn is_regular(&self, atom: AtomId) -> bool {
        match self.graph.atoms[atom] {
            Atom::Iteration(id) => {
                self.loops[id.0].trips.as_ref().is_some_and(|own| self.is_fixed(&own.most))
            }
            _ => self.is_fixed(&atom.into()),
        }
    }

    fn is_fixed(&self, value: &Value) -> bool {
        self.graph.loops(value).is_some_and(|loops| loops.is_empty())
    }
}

impl End {
    fn times(self, sign: i64) -> Self {
        if (self == Self::Greatest) == (sign >= 0) { Self::Greatest } else { Self::Least }
    }

    fn sign(self) -> i64 {
        if self == Self::Greatest { 1 } else { -1 }
    }
}

impl Bounder<'_> {
    fn assume(&mut self, test: &Value, holds: bool) {
        use BinaryOp::*;
        let Some(Atom::Operation { shell, operands, .. }) =
            test.as_atom().map(|atom| self.summary.graph.atoms[atom].clone())
        else {
            return;
        };
        match (&shell.kind, &operands[..]) {
            (ExprKind::Unary(UnaryOp::Not, _), [operand]) => self.assume(operand, !holds),
            (ExprKind::Binary(op @ (And | Or), _), _) if holds == (*op == And) => {
                operands.iter().for_each(|operand| self.assume(operand, holds));
            }
            (ExprKind::Binary(op @ (Less | AtMost | Greater | AtLeast), sides), [left, right])
                if is_exact(sides[0].ty) =>
            {
                let sign = if matches!(op, Greater | AtLeast) == holds { 1 } else { -1 };
                let is_strict = matches!(op, Less | Greater) == holds;
                self.facts.push(&(left.clone() - right) * sign - &i64::from(is_strict).into());
            }
            _ => {}
        }
    }

    fn end(&mut self, value: &Value, end: End) -> Option<Value> {
        let by_facts = self.facts.iter().map(|fact| value.clone() + &(fact * end.sign()));
        let known = [value.clone()].into_iter().chain(by_facts).find(|own| self.summary.is_fixed(own));
        if known.is_some() || self.depth == MOST_DEPTH || self.fuel == 0 {
            return known;
        }
        self.fuel -= 1;
        let mut strides = BTreeMap::<Option<AtomId>, Value>::new();
        for (factors, coefficient) in value.terms() {
            let (fixed, varying): (Vec<_>, Vec<_>) =
                factors.iter().partition(|&&atom| self.summary.is_fixed(&atom.into()));
            let term =
                fixed.into_iter().fold(Value::from(coefficient), |all, atom: AtomId| &all * &atom.into());
            let stride = strides.entry(varying.into_iter().at_most_one().ok()?).or_default();
            *stride = term + stride;
        }
        self.depth += 1;
        let sum = self.by_loop_test(value, &strides, end).or_else(|| {
            strides.into_iter().try_fold(Value::default(), |sum, (atom, stride)| {
                Some(sum + &atom.map_or(Some(stride.clone()), |atom| self.scaled(atom, &stride, end))?)
            })
        });
        self.depth -= 1;
        sum
    }

    /// Moves a counter on until its loop's test is about to fail, so that its start cancels out.
    fn by_loop_test(
        &mut self,
        value: &Value,
        strides: &BTreeMap<Option<AtomId>, Value>,
        end: End,
    ) -> Option<Value> {
        let is_iteration = |atom: &AtomId| matches!(self.summary.graph.atoms[*atom], Atom::Iteration(_));
        let (stride, slack) = strides.iter().rev().find_map(|(atom, stride)| {
            let atom = atom.filter(is_iteration)?;
            let slack = self.facts.iter().find(|fact| fact.split(atom)[1].as_constant() == Some(-1))?;
            (stride.as_constant().map_or(1, i64::signum) == end.sign()).then(|| (stride, slack.clone()))
        })?;
        let moved = self.summary.graph.product(stride, &slack) + value;
        let bound = self.end(&moved, end)?;
        Some(if stride.as_constant().is_some() { bound } else { self.unless_negative(stride, bound, end) })
    }

    /// A stride is seldom negative.
    fn unless_negative(&mut self, stride: &Value, bound: Value, end: End) -> Value {
        let rises = self.summary.graph.binary(BinaryOp::AtLeast, stride.clone(), 0.into());
        self.summary.graph.select(rises, bound, (FAR * end.sign()).into())
    }

    fn scaled(&mut self, atom: AtomId, stride: &Value, end: End) -> Option<Value> {
        if let Some(constant) = stride.as_constant() {
            return Some(&self.of_atom(atom, end.times(constant))? * constant);
        }
        let bound = self.of_atom(atom, end)?;
        let product = self.summary.graph.product(stride, &bound);
        Some(self.unless_negative(stride, product, end))
    }

    fn of_atom(&mut self, atom: AtomId, end: End) -> Option<Value> {
        let mut by_facts = self.facts.iter().map(|fact| Value::from(atom) + &(fact * end.sign()));
        if let Some(known) = by_facts.find(|own| self.summary.is_fixed(own)) {
            return Some(known);
        }
        let by_type = |ty: Type| match end {
            End::Least => (ty.class != Class::Signed && is_exact(ty)).then(Value::default),
            End::Greatest => (ty.bytes == 1).then(|| (ty.range().1 as i64).into()),
        };
        match self.summary.graph.atoms[atom].clone() {
            Atom::Iteration(_) if end == End::Least => Some(0.into()),
            Atom::Iteration(id) => {
                let most = self.summary.loops[id.0].trips.as_ref()?.most.clone();
                Some(self.end(&most, end)? - &1.into())
            }
            Atom::Wrap(ty, inner) if ty.bytes == 4 => {
                self.of_conversion(ty, &inner, end).or_else(|| by_type(ty))
            }
            Atom::Wrap(ty, _) => by_type(ty),
            Atom::Operation { shell, .. } if shell.is_test() => Some(i64::from(end == End::Greatest).into()),
            Atom::Operation { shell, operands, .. } => match (&shell.kind, &operands[..]) {
                (ExprKind::Select(_), [test, then, otherwise]) => {
                    self.of_choice(test, [then, otherwise], end)
                }
                (ExprKind::Binary(op, _), [left, right]) if self.summary.is_fixed(right) => {
                    self.of_binary(*op, shell.ty, [left, right], end)
                }
                _ => by_type(shell.ty),
            },
            _ => None,
        }
    }

    /// The operand's own bound, if all of its values fit the type.
    fn of_conversion(&mut self, ty: Type, operand: &Value, end: End) -> Option<Value> {
        let [least, greatest] = [self.end(operand, End::Least)?, self.end(operand, End::Greatest)?];
        let (graph, [lowest, highest]) =
            (&mut self.summary.graph, <[_; 2]>::from(ty.range()).map(|own| Value::from(own as i64)));
        let tests = [
            graph.binary(BinaryOp::AtLeast, least.clone(), lowest.clone()),
            graph.binary(BinaryOp::AtMost, greatest.clone(), highest.clone()),
        ];
        let fits = graph.all(&tests);
        Some(if end == End::Least {
            graph.select(fits, least, lowest)
        } else {
            graph.select(fits, greatest, highest)
        })
    }

    fn of_choice(&mut self, test: &Value, arms: [&Value; 2], end: End) -> Option<Value> {
        let [first, second] = [(arms[0], true), (arms[1], false)].map(|(arm, holds)| {
            let known = self.facts.len();
            self.assume(test, holds);
            let own = self.end(arm, end);
            self.facts.truncate(known);
            own
        });
        let (first, second) = first.zip(second)?;
        let excess = self.summary.graph.at_least(0, &(second - &first) * end.sign());
        Some(first + &(&excess * end.sign()))
    }

    fn of_binary(&mut self, op: BinaryOp, ty: Type, [left, right]: [&Value; 2], end: End) -> Option<Value> {
        let (is_greatest, constant) = (end == End::Greatest, right.as_constant().filter(|own| *own >= 0));
        let bound = match op {
            BinaryOp::BitAnd => return Some((constant? * i64::from(is_greatest)).into()),
            BinaryOp::Remainder if is_greatest => right.clone() - &1.into(),
            BinaryOp::Remainder if ty.class == Class::Unsigned => 0.into(),
            BinaryOp::Remainder => {
                let least = self.end(left, End::Least).unwrap_or((-1).into());
                let is_natural = self.summary.graph.binary(BinaryOp::AtLeast, least, 0.into());
                self.summary.graph.select(is_natural, 0.into(), Value::from(1) - right)
            }
            BinaryOp::Divide | BinaryOp::ShiftRight if is_exact(ty) => {
                let own = self.end(left, end)?;
                if op.is_shift() {
                    return Some(self.summary.graph.binary(
                        op,
                        own,
                        constant.filter(|bits| *bits < 64)?.into(),
                    ));
                }
                let divisor = self.summary.graph.at_least(1, right.clone());
                self.summary.graph.binary(op, own, divisor)
            }
            _ => return None,
        };
        let graph = &mut self.summary.graph;
        let is_positive = graph.binary(BinaryOp::Greater, right.clone(), 0.into());
        Some(graph.select(is_positive, bound, (FAR * end.sign()).into()))
    }
}

/// Whether a `long` holds all of its values.
fn is_exact(ty: Type) -> bool {
    ty.class == Class::Signed || ty.bytes < 8
}

//! Conditions that differ from lane to lane.
//!
//! The machine has one mask, and no operations on it but a comparison that replaces it. So a mask is kept as the
//! comparison that sets it, and several are combined by counting, in a vector, those that hold in each lane.

use ir::{BinaryOp, Condition, Expr, ExprKind, UnaryOp};
use sim::vmips::instruction::{Arithmetic, Comparison, Input, Instruction, Operand, Precision, V};

use super::code::{Line, Op, ZERO};
use super::data::precision;
use super::lanes::Strip;
use super::scalar::{compared, comparison, tests};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Mask {
    comparison: Comparison,
    precision: Precision,
    left: V,
    right: Input,
    /// Whether an operand may be a NaN, for which neither an order nor its opposite holds.
    is_real: bool,
}

impl Mask {
    fn of_integers(left: V, comparison: Comparison, right: Input) -> Self {
        Self { comparison, precision: Precision::Double, left, right, is_real: false }
    }

    pub fn reads(&self, vector: V) -> bool {
        self.left == vector || self.right == Input::Vector(vector)
    }
}

impl Strip<'_, '_> {
    pub fn is_masked_as_wanted(&self) -> bool {
        if self.wanted.is_none() { self.masked_since.is_none() } else { self.installed == self.wanted }
    }

    /// Sets the mask register for the lanes that are `wanted`.
    pub fn set_mask(&mut self) {
        if self.is_masked_as_wanted() {
            return;
        }
        self.installed = self.wanted;
        self.masked_since = self.wanted.map(|_| self.masked_since.unwrap_or(self.emitter.code.lines.len()));
        self.emitter.code.push(match self.wanted {
            None => Instruction::ClearMask,
            Some(Mask { comparison, precision, left, right, .. }) => {
                Instruction::CompareVector { comparison, precision, left, right }
            }
        });
    }

    /// Does some work for the lanes of a mask alone, or for all.
    pub fn under<T>(&mut self, mask: Option<Mask>, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.wanted, mask);
        let result = work(self);
        self.wanted = outer;
        result
    }

    /// Fills all lanes with multiples of `step`. Under a mask `CVI` would pack them, so it goes before any is set.
    pub fn multiples(&mut self, to: V, step: Operand) -> V {
        let code = &mut self.emitter.code;
        let line = Line::Op(Op { at: code.at, ..Op::new(Instruction::CreateIndex { to, step }) });
        code.lines.insert(self.masked_since.unwrap_or(code.lines.len()), line);
        to
    }

    pub fn zeros(&mut self) -> V {
        let to = V(self.emitter.code.temporary());
        self.multiples(to, ZERO)
    }

    /// In each lane, `unit` for each of the masks that holds there.
    pub fn count(&mut self, masks: &[Mask], unit: f64) -> V {
        let (to, unit) = (V(self.emitter.code.variable()), self.constant(Precision::Double, unit));
        let count = self.multiples(to, ZERO);
        for &mask in masks {
            self.under(Some(mask), |this| {
                this.compute(count, Arithmetic::Add, Precision::Double, Input::Vector(count), unit)
            });
        }
        count
    }

    /// Where the number of the masks that hold compares so with `number`.
    fn counted(&mut self, masks: &[Mask], comparison: Comparison, number: usize) -> Mask {
        let (left, right) = (self.count(masks, 1.0), self.constant(Precision::Double, number as f64));
        Mask::of_integers(left, comparison, right)
    }

    fn opposite(&mut self, mask: Mask) -> Mask {
        if mask.is_real && !matches!(mask.comparison, Comparison::Equal | Comparison::NotEqual) {
            return self.counted(&[mask], Comparison::Equal, 0);
        }
        Mask { comparison: mask.comparison.opposite(), ..mask }
    }

    /// The lanes that are wanted, and in which the test holds.
    pub fn narrowed(&mut self, test: &Expr) -> Option<Mask> {
        let own = self.test(test);
        Some(self.wanted.map_or(own, |outer| self.counted(&[outer, own], Comparison::Equal, 2)))
    }

    /// Right in the lanes that are wanted.
    pub fn test(&mut self, test: &Expr) -> Mask {
        let outcome = test.as_load().and_then(|load| self.outcomes.get(load));
        let known = self.tests.iter().find(|(own, valid, _)| own == test && self.is_covered_by(*valid));
        if let Some(&mask) = outcome.or(known.map(|entry| &entry.2)) {
            return mask;
        }
        let mask = match &test.kind {
            _ if !self.lanes.varies(test) => {
                let (right, left) = (self.value(&test.clone().negated()), self.zeros());
                Mask::of_integers(left, Comparison::Equal, right)
            }
            ExprKind::Unary(UnaryOp::Not, inner) => {
                let inner = self.test(inner);
                self.opposite(inner)
            }
            ExprKind::Test(Condition::All(parts)) => self.joined(&tests(parts), BinaryOp::And),
            ExprKind::Test(Condition::Any(parts)) => self.joined(&tests(parts), BinaryOp::Or),
            ExprKind::Test(single) => self.test(&compared(single)),
            ExprKind::Binary(op, sides) if op.is_logical() => self.joined(&sides[..], *op),
            ExprKind::Binary(op, sides) if op.is_comparison() => self.compare(comparison(*op), sides),
            ExprKind::Select(parts) if parts[2].as_integer() == Some(0) => match parts[1].as_integer() {
                Some(1) => self.test(&parts[0]),
                _ => self.joined(&parts[..2], BinaryOp::And),
            },
            _ => self.test(&test.clone().nonzero()),
        };
        self.tests.push((test.clone(), self.wanted, mask));
        mask
    }

    /// A part that loads is evaluated only in the lanes that those before it leave undecided.
    fn joined(&mut self, parts: &[Expr], op: BinaryOp) -> Mask {
        let mut masks = vec![self.test(&parts[0])];
        for (nth, part) in parts.iter().enumerate().skip(1) {
            let before = Expr::joined(op, parts[..nth].iter().cloned()).expect("there is a first");
            let open = match self.needs_memory(part) {
                true => self.narrowed(&if op == BinaryOp::And { before } else { before.negated() }),
                false => self.wanted,
            };
            masks.push(self.under(open, |this| this.test(part)));
        }
        match op {
            BinaryOp::And => self.counted(&masks, Comparison::Equal, masks.len()),
            _ => self.counted(&masks, Comparison::NotEqual, 0),
        }
    }

    fn compare(&mut self, comparison: Comparison, [left, right]: &[Expr; 2]) -> Mask {
        let (precision, is_real) = (precision(left.ty), left.ty.is_float());
        // The bits of an integer are enough to tell whether it is zero.
        let is_bare =
            right.as_integer() == Some(0) && [Comparison::Equal, Comparison::NotEqual].contains(&comparison);
        let left = if is_bare { self.bits(left) } else { self.value(left) };
        match (left, self.value(right)) {
            (Input::Vector(left), right) => Mask { comparison, precision, left, right, is_real },
            (right, left) => {
                let left = self.vector(left, precision);
                Mask { comparison: comparison.mirrored(), precision, left, right, is_real }
            }
        }
    }

    /// The same mask, from copies of the variables that it compares.
    pub fn frozen(&mut self, mut mask: Mask) -> Mask {
        let mut freeze = |vector: V| match self.homes.values().any(|home| *home == vector) {
            true => self.copied(Input::Vector(vector), mask.precision),
            false => vector,
        };
        mask.left = freeze(mask.left);
        if let Input::Vector(right) = mask.right {
            mask.right = Input::Vector(freeze(right));
        }
        mask
    }

    /// Forgets all that was worked out from a register which is about to change.
    pub fn forget(&mut self, vector: V) {
        self.known.retain(|_, (own, _)| *own != vector);
        self.tests.retain(|(_, _, mask)| !mask.reads(vector));
        self.installed.take_if(|mask| mask.reads(vector));
    }
}

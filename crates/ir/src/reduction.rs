//! Reductions: how to recognise an update of an accumulator, and how to start and combine partial results.

use std::cmp::Ordering;

use itertools::Itertools;

use super::{Access, Assign, BinaryOp, Class, Condition, Expr, ExprKind, Nest, Type};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Accumulation {
    Operator(BinaryOp),
    /// A minimum or a maximum, by how the new extreme compares with the other value.
    Extreme(Ordering),
    /// Each value replaces the one before.
    Latest,
}

/// Which of equally good values a reduction ends with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tie {
    First,
    Last,
}

impl Assign {
    /// How it folds a value into its target, if it does that and no more.
    pub fn accumulation(&self) -> Option<Accumulation> {
        let assign = Some(self).filter(|assign| assign.value.ty.class != Class::Bool)?;
        let is_target = |expr: &Expr| expr.as_load() == Some(&assign.target);
        let reads = |expr: &Expr| expr.loads().filter(|load| **load == assign.target).count();
        // `condition ? chosen : other`, where the condition compares those two.
        let extreme = |condition: &Expr, chosen: &Expr, other: &Expr| {
            let (order, _, sides) = condition.as_ordering()?;
            // C compares small integers as `int`s.
            let ([chosen, other], sides) =
                ([chosen, other].map(Expr::widened_from), sides.each_ref().map(Expr::widened_from));
            let order = if [chosen, other] == sides {
                order
            } else {
                ([other, chosen] == sides).then_some(order.reverse())?
            };
            let fits = |side: &Expr| {
                !side.ty.is_index()
                    || <[_; 2]>::from(side.ty.range()).iter().all(|&end| self.value.ty.holds(end))
            };
            ((is_target(chosen) || is_target(other)) && reads(condition) == 1 && sides.into_iter().all(fits))
                .then_some(Accumulation::Extreme(order))
        };
        let value = match &assign.value.kind {
            ExprKind::Cast(wide) if wide.ty.is_float() == assign.value.ty.is_float() => wide,
            _ => &assign.value,
        };
        match (&assign.guard, &value.kind) {
            (Some(guard), _) if reads(guard) > 0 => {
                let guard = guard.conjuncts().pop().filter(|last| reads(last) == reads(guard))?;
                let old = Expr::new(ExprKind::Load(self.target.clone()), self.value.ty);
                extreme(guard, &self.value, &old)
            }
            (_, ExprKind::Select(_)) if self.chosen_term().is_some() => {
                Some(Accumulation::Operator(BinaryOp::Add))
            }
            (_, ExprKind::Select(parts)) => extreme(&parts[0], &parts[1], &parts[2]),
            (_, ExprKind::Call(function, arguments))
                if reads(value) == 1 && arguments.iter().any(is_target) =>
            {
                [("fmin", Ordering::Less), ("fmax", Ordering::Greater)]
                    .into_iter()
                    .find_map(|(name, order)| (name == function.name).then_some(Accumulation::Extreme(order)))
            }
            _ if reads(value) == 1 => operators_above(value, &is_target)?
                .into_iter()
                .all_equal_value()
                .ok()
                .map(Accumulation::Operator),
            _ => None,
        }
    }

    /// The term that it adds, if its value is a `?:` among sums of the target and terms that do not read it.
    pub fn chosen_term(&self) -> Option<Expr> {
        let (total, ty) = (Expr::new(ExprKind::Load(self.target.clone()), self.value.ty), self.value.ty);
        let is_choice = matches!(self.value.kind, ExprKind::Select(_))
            && (ty.is_float() || ty.is_index())
            && ty.bytes >= 4;
        let is_independent = |term: &Expr| {
            self.guard.iter().chain([term]).flat_map(Expr::loads).all(|load| load.array != self.target.array)
        };
        is_choice.then(|| added_term(&self.value, &total))?.filter(is_independent)
    }

    /// What it adds to `previous`, if it does that in the target's own type and reads no third element of that array.
    pub fn increment(&self, previous: &Access) -> Option<Expr> {
        let ty = self.value.ty;
        let is_previous = |expr: &Expr| expr.as_load() == Some(previous);
        let sum = if ty.is_float() { &self.value } else { self.value.uncast() };
        let operators = operators_above(sum, &is_previous)
            .filter(|operators| operators.iter().dedup().eq([&BinaryOp::Add]))?;
        // Reassociated without `previous`, a signed sum of several other terms could overflow.
        let is_safe = operators.len() == 1 && matches!(sum.kind, ExprKind::Binary(BinaryOp::Add, _))
            || sum.ty.class != Class::Signed;
        let is_other = |load: &&Access| *load == previous || **load != self.target;
        let reads = self.loads().filter(|load| load.array == previous.array).filter(is_other).count();
        let mut increment = self.value.clone();
        increment.replace(&|part| is_previous(part).then(|| Expr::additive_identity(ty)));
        if let Some(guard) = &self.guard {
            increment = Expr::select(guard.clone(), increment, Expr::additive_identity(ty));
        }
        // A skipped store would leave another element as it was.
        let is_made = self.guard.is_none() || *previous == self.target;
        (is_made && ty.bytes >= 4 && sum.ty.bytes >= ty.bytes && is_safe && reads == 1).then_some(increment)
    }

    /// A sum of integers without its guard: where that fails, it adds zero.
    pub fn unguarded_sum(&self, nest: &Nest) -> Option<Self> {
        let ty = Some(self.value.ty).filter(|ty| ty.is_index() && self.guard.is_some())?;
        let wide = Type::unsigned(ty.bytes);
        let [total, term] =
            [nest.load(self.target.clone()), self.increment(&self.target)?].map(|side| side.cast(wide));
        Some(Self { guard: None, value: Expr::binary(BinaryOp::Add, total, term).cast(ty), ..self.clone() })
    }

    /// Whether it gives a scalar a value that does not depend on the old one.
    pub fn replaces(&self) -> bool {
        self.target.subscripts.is_empty() && self.loads().all(|load| *load != self.target)
    }

    /// Whether it does no more than copy `source`.
    pub fn copies(&self, source: &Access) -> bool {
        self.guard.is_none() && self.value.as_load() == Some(source)
    }

    /// Whether it adds one to an integer scalar, under a guard.
    pub fn counts(&self) -> bool {
        let is_scalar = self.guard.is_some() && self.target.subscripts.is_empty();
        self.increment(&self.target).filter(|_| is_scalar).is_some_and(|mut amount| {
            amount.operands_mut()[1].rewrite(&mut |part| *part = part.clone().folded());
            amount.operands()[1].as_integer() == Some(1)
        })
    }
}

/// What `value` adds to `total`.
fn added_term(value: &Expr, total: &Expr) -> Option<Expr> {
    match &value.kind {
        _ if value == total => Some(Expr::additive_identity(total.ty)),
        ExprKind::Select(parts) => {
            Some(Expr::select(parts[0].clone(), added_term(&parts[1], total)?, added_term(&parts[2], total)?))
        }
        ExprKind::Binary(BinaryOp::Add, sides) => {
            sides.iter().position(|side| side == total).map(|own| sides[1 - own].clone())
        }
        ExprKind::Binary(BinaryOp::Subtract, sides) if sides[0] == *total => Some(opposite(sides[1].clone())),
        _ => None,
    }
}

/// The negation, computed unsigned so that it cannot overflow. That is right for a sum that wraps.
fn opposite(value: Expr) -> Expr {
    let ty = value.ty;
    let wide = if ty.is_float() { ty } else { Type::unsigned(ty.bytes) };
    Expr::binary(BinaryOp::Subtract, Expr::additive_identity(wide), value.cast(wide)).cast(ty)
}

/// The operators between `expr` and the target inside it, if all are associative.
fn operators_above(expr: &Expr, is_target: &dyn Fn(&Expr) -> bool) -> Option<Vec<BinaryOp>> {
    use BinaryOp::*;
    let (op, candidates) = match &expr.kind {
        // Integers agree modulo the target's width, however they are widened on the way.
        ExprKind::Cast(inner)
            if is_target(inner.uncast())
                && expr.ty.is_float() == inner.ty.is_float()
                && expr.ty.bytes >= inner.uncast().ty.bytes
                && inner.ty.bytes >= inner.uncast().ty.bytes =>
        {
            return Some(vec![]);
        }
        ExprKind::Binary(Subtract, sides) => (Add, &sides[..1]),
        ExprKind::Binary(op @ (Add | Multiply | BitAnd | BitOr | BitXor), sides) => (*op, &sides[..]),
        _ => return is_target(expr).then(Vec::new),
    };
    let below = candidates.iter().find_map(|side| operators_above(side, is_target))?;
    Some([below, vec![op]].concat())
}

impl Expr {
    /// Zero, or for floating point `-0.0`: adding `+0.0` would change the sign of a negative zero.
    fn additive_identity(ty: Type) -> Self {
        if ty.is_float() { Self::real(-0.0, ty) } else { Self::number(0, ty) }
    }

    /// For `<`, `<=`, `>` and `>=`: the order that it tests, which of equal values it would keep, and its sides.
    fn as_ordering(&self) -> Option<(Ordering, Tie, &[Self; 2])> {
        match &self.kind {
            ExprKind::Binary(BinaryOp::Less, sides) => Some((Ordering::Less, Tie::First, sides)),
            ExprKind::Binary(BinaryOp::AtMost, sides) => Some((Ordering::Less, Tie::Last, sides)),
            ExprKind::Binary(BinaryOp::Greater, sides) => Some((Ordering::Greater, Tie::First, sides)),
            ExprKind::Binary(BinaryOp::AtLeast, sides) => Some((Ordering::Greater, Tie::Last, sides)),
            _ => None,
        }
    }

    /// How `new` must compare with `best` for this test to hold, if that is all it asks.
    pub fn improves(&self, new: &Self, best: &Access) -> Option<(Ordering, Tie)> {
        let (order, tie, sides) = self.as_ordering()?;
        let side = sides.iter().position(|side| side.widened_from().as_load() == Some(best))?;
        let compares_new =
            sides[1 - side].widened_from() == new.widened_from() && !new.loads().contains(best);
        compares_new.then_some((if side == 1 { order } else { order.reverse() }, tie))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reduction {
    /// The accumulator, then the cells that change whenever it does, such as where an extreme was found.
    pub cells: Vec<Access>,
    pub how: Accumulation,
    /// None if the order of the updates does not matter.
    pub tie: Option<Tie>,
    /// When the parallel loop reaches an update at all. Otherwise an accumulator in memory need not exist.
    pub reached: Condition,
}

impl Reduction {
    pub fn new(cells: Vec<Access>, how: Accumulation, tie: Option<Tie>) -> Self {
        Self { cells, how, tie, reached: Condition::TRUE }
    }

    /// `value`, which may read the accumulator, where that is reached, and zero elsewhere.
    pub fn if_reached(&self, value: Expr) -> Expr {
        let zero = Expr::number(0, value.ty);
        self.reached_test().into_iter().fold(value, |value, test| Expr::select(test, value, zero.clone()))
    }

    fn reached_test(&self) -> Option<Expr> {
        (self.reached != Condition::TRUE).then(|| Expr::test(self.reached.clone()))
    }

    /// Whether its parts can be folded in any order.
    pub fn is_orderless(&self) -> bool {
        self.tie.is_none()
    }

    /// Initializes the cells of a partial result with the identity of the reduction.
    pub fn start(&self, parts: &[Access], nest: &Nest) -> Vec<Assign> {
        let ty = nest.arrays[self.cells[0].array].element;
        let neutral = match self.how {
            Accumulation::Operator(BinaryOp::Add) => Expr::additive_identity(ty),
            Accumulation::Operator(BinaryOp::Multiply) => Expr::number(1, ty),
            Accumulation::Operator(BinaryOp::BitAnd) => Expr::number(-1, ty),
            Accumulation::Operator(_) | Accumulation::Latest => Expr::number(0, ty),
            Accumulation::Extreme(_) => self.if_reached(nest.load(self.cells[0].clone())),
        };
        let others = parts[1..].iter().map(|part| Expr::number(0, nest.arrays[part.array].element));
        let values = [neutral].into_iter().chain(others);
        parts.iter().zip(values).map(|(part, value)| Assign::new(part.clone(), value)).collect()
    }

    /// Folds a part in, if the order does not matter. Memory is stored to only if the updates would have stored there.
    pub fn fold(&self, part: &Access, nest: &Nest) -> Assign {
        let whole = Assign::new(self.cells[0].clone(), self.folded(part, nest));
        match (&whole.value.kind, self.how) {
            (ExprKind::Select(parts), Accumulation::Extreme(_))
                if nest.arrays[whole.target.array].is_memory() =>
            {
                let tests = self.reached_test().into_iter().chain([parts[0].clone()]);
                Assign { guard: Expr::joined(BinaryOp::And, tests), value: parts[1].clone(), ..whole }
            }
            _ => Assign { guard: self.reached_test(), ..whole },
        }
    }

    /// The accumulator with a part folded in, if the order does not matter.
    pub fn folded(&self, part: &Access, nest: &Nest) -> Expr {
        let [whole, value] = [&self.cells[0], part].map(|cell| nest.load(cell.clone()));
        let Accumulation::Operator(op) = self.how else {
            let mut replaces = self.prefers(part, None, nest);
            if whole.ty.is_float() {
                // `fmax` and `fmin` replace a NaN, and raise no flag as `<` would.
                let is_number = Expr::binary(BinaryOp::Equal, value.clone(), value.clone());
                let was_nan = Expr::binary(BinaryOp::Unequal, whole.clone(), whole.clone());
                replaces =
                    Expr::binary(BinaryOp::And, is_number, Expr::binary(BinaryOp::Or, was_nan, replaces));
            }
            return Expr::select(replaces, value, whole);
        };
        let ty = whole.ty;
        let wide = if ty.is_float() { ty } else { Type::unsigned(ty.promoted().bytes) };
        Expr::binary(op, whole.cast(wide), value.cast(wide)).cast(ty)
    }

    /// Whether a part is to replace the accumulator. `times` tell when each of the two last changed.
    pub fn prefers(&self, part: &Access, times: Option<[Expr; 2]>, nest: &Nest) -> Expr {
        let order = if self.tie == Some(Tie::First) { BinaryOp::Less } else { BinaryOp::Greater };
        let wins_tie = times.map(|[own, other]| Expr::binary(order, own, other));
        let compare = |op| Expr::binary(op, nest.load(part.clone()), nest.load(self.cells[0].clone()));
        let better = match self.how {
            Accumulation::Extreme(Ordering::Less) => compare(BinaryOp::Less),
            Accumulation::Extreme(_) => compare(BinaryOp::Greater),
            _ => return wins_tie.expect("the latest value has a time"),
        };
        let tied = wins_tie.map(|wins| Expr::binary(BinaryOp::And, compare(BinaryOp::Equal), wins));
        tied.into_iter().fold(better, |better, tied| Expr::binary(BinaryOp::Or, better, tied))
    }
}

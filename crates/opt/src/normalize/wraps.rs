//! Reads a subscript that wraps around or is mirrored at the end of its array as a choice between affine values.

use ir::{Affine, BinaryOp, Condition, Expr, ExprKind, Loop};

use super::linear::{Obligation, Reader, is_modest};

/// A loop goes once around a period if it ends no further than this from it.
const MARGIN: i64 = 8;
/// A shorter constant period counts through the members of a group, and not around a grid.
const LEAST_PERIOD: i64 = 16;

impl Reader<'_> {
    /// `i == 0 ? n - 1 : i - 1`, or `(i + n - 1) % n` inside `loops`.
    pub fn wrapped(&mut self, expr: &Expr, loops: &[Loop]) -> Option<Affine> {
        match &expr.kind {
            _ if !expr.ty.is_index() => None,
            ExprKind::Select(parts) => {
                let test = self.condition(&parts[0])?;
                let [then, otherwise] = self.arms(&test, &parts[1], &parts[2])?;
                Some(Affine::select(test, then, otherwise)).filter(is_modest)
            }
            ExprKind::Binary(BinaryOp::Remainder, sides) => {
                let (value, period) = (self.value(&sides[0])?, self.value(&sides[1])?);
                let description = format!("{} is not negative", value.show(&self.nest.names()));
                self.obligations.push(Obligation { holds: Condition::at_most(0, &value), description });
                self.once_around(value, period, loops)
            }
            ExprKind::Binary(BinaryOp::BitAnd, sides) => {
                let period = self.value(&sides[1])?.as_constant().map(|mask| mask + 1);
                let value = self.operand(&sides[0], true)?;
                self.once_around(value, period.filter(|it| it.count_ones() == 1)?.into(), loops)
            }
            _ => None,
        }
    }

    /// `value` modulo `period`, assuming that one period more or less brings it into range.
    fn once_around(&mut self, value: Affine, period: Affine, loops: &[Loop]) -> Option<Affine> {
        let span = |it: &Loop| {
            let mut ends = [it.bounds().0.clone(), it.limit()?];
            ends.rotate_left(usize::from(it.step < 0));
            let fits = (ends[1].clone() - &period).as_constant()?.abs() <= MARGIN;
            (fits && value.slope(it.counter)? == 1).then_some((it.counter, ends))
        };
        let (counter, [bottom, top]) = loops.iter().find_map(span)?;
        if self.nest.has_counter(&period) || period.as_constant().is_some_and(|it| it < LEAST_PERIOD) {
            return None;
        }
        // Whole periods are often added, to keep the dividend from being negative.
        let rest = (0..=2).map(|turns| value.clone() - period.clone() * turns);
        let value = rest.min_by_key(|it| (it.terms().count(), it.constant().abs()))?;
        let falls = value.replace(counter, &bottom).as_constant().is_none_or(|it| it < 0);
        let rises = (value.replace(counter, &top) - &period).as_constant().is_none_or(|it| it >= 0);

        let mut wrapped = value.clone();
        if falls {
            wrapped = Affine::select(Condition::less(&value, 0), value.clone() + &period, wrapped);
        }
        if rises {
            wrapped = Affine::select(Condition::at_most(&period, &value), value.clone() - &period, wrapped);
        }
        let (least, most) = (period.clone() * -i64::from(falls), period.clone() * (1 + i64::from(rises)) - 1);
        let names = self.nest.names();
        let description = format!("{} wraps around {} at most once", value.show(&names), period.show(&names));
        drop(names);
        let holds = Condition::between(least, &value, most) & Condition::less(0, period);
        self.obligations.push(Obligation { holds, description });
        Some(wrapped)
    }
}

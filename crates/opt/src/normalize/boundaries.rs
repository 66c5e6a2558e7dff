//! Periodic and mirrored boundaries: reads a subscript that wraps around as a choice between affine values.

use ir::{Affine, BinaryOp, Condition, Expr, ExprKind, Loop};

use super::affine_reader::{AffineReader, fits_solver};

/// A loop is taken to go once around a period if it ends no further than this from it.
const MARGIN: i64 = 8;
/// A shorter constant period counts through the members of a group, and not around a grid.
const LEAST_PERIOD: i64 = 16;

impl AffineReader<'_> {
    /// `i == 0 ? n - 1 : i - 1`, or `(i + n - 1) % n` inside `loops`.
    pub fn wrapped(&mut self, expr: &Expr, loops: &[Loop]) -> Option<Affine> {
        match &expr.kind {
            _ if !expr.ty.is_index() => None,
            ExprKind::Select(parts) => {
                let test = self.condition(&parts[0])?;
                let [then, otherwise] = self.arms(&test, &parts[1], &parts[2])?;
                Some(Affine::select(test, then, otherwise)).filter(fits_solver)
            }
            ExprKind::Binary(BinaryOp::Remainder, sides) => {
                let (value, period) = (self.value(&sides[0])?, self.value(&sides[1])?);
                self.require_non_negative(&value);
                self.once_around(value, period, loops)
            }
            ExprKind::Binary(BinaryOp::BitAnd, sides) => {
                let period = self.value(&sides[1])?.as_constant().map(|mask| mask + 1);
                let value = self.operand(&sides[0], true)?;
                self.once_around(value, period.filter(|length| length.count_ones() == 1)?.into(), loops)
            }
            _ => None,
        }
    }

    /// `value` modulo `period`, assuming that one period more or less brings it into range.
    fn once_around(&mut self, value: Affine, period: Affine, loops: &[Loop]) -> Option<Affine> {
        let span = |for_loop: &Loop| {
            let mut ends = [for_loop.bounds().0.clone(), for_loop.limit()?];
            ends.rotate_left(usize::from(for_loop.step < 0));
            let fits = (ends[1].clone() - &period).as_constant()?.abs() <= MARGIN;
            (fits && value.slope(for_loop.counter)? == 1).then_some((for_loop.counter, ends))
        };
        let (counter, [bottom, top]) = loops.iter().find_map(span)?;
        if self.nest.has_counter(&period) || period.as_constant().is_some_and(|length| length < LEAST_PERIOD)
        {
            return None;
        }
        // Whole periods are often added, to keep the dividend from being negative.
        let rest = (0..=2).map(|turns| value.clone() - period.clone() * turns);
        let value = rest.min_by_key(|candidate| (candidate.terms().count(), candidate.constant().abs()))?;
        let falls = value.replace(counter, &bottom).as_constant().is_none_or(|first| first < 0);
        let rises = (value.replace(counter, &top) - &period).as_constant().is_none_or(|excess| excess >= 0);

        let mut wrapped = value.clone();
        if falls {
            wrapped = Affine::select(Condition::less(&value, 0), value.clone() + &period, wrapped);
        }
        if rises {
            wrapped = Affine::select(Condition::at_most(&period, &value), value.clone() - &period, wrapped);
        }
        let (least, most) = (period.clone() * -i64::from(falls), period.clone() * (1 + i64::from(rises)) - 1);
        let [dividend, divisor] = [&value, &period].map(|part| part.show(&self.nest.names()));
        let holds = Condition::between(least, &value, most) & Condition::less(0, period);
        self.require(holds, format!("{dividend} wraps around {divisor} at most once"));
        Some(wrapped)
    }
}

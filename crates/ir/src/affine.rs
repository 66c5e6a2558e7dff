//! Quasi-affine expressions over unbounded integers: bounds, subscripts and schedules.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Add, Mul, Neg, Sub};

use super::{Condition, VarId};

/// A constant plus a sum of multiples of atoms. Equal sums compare equal.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Affine {
    terms: BTreeMap<Atom, i64>,
    constant: i64,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Atom {
    Var(VarId),
    /// Division by a positive constant, rounding down.
    Floor(Box<Affine>, i64),
    Min(Vec<Affine>),
    Max(Vec<Affine>),
    Select(Box<(Condition, Affine, Affine)>),
}

/// How a value changes as one variable grows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trend {
    Constant,
    Rising,
    Falling,
    Mixed,
}

impl Trend {
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Constant, trend) | (trend, Self::Constant) => trend,
            (a, b) if a == b => a,
            _ => Self::Mixed,
        }
    }

    fn times(self, factor: i64) -> Self {
        match self {
            Self::Rising if factor < 0 => Self::Falling,
            Self::Falling if factor < 0 => Self::Rising,
            same => same,
        }
    }
}

impl Affine {
    pub fn terms(&self) -> impl Iterator<Item = (&Atom, i64)> {
        self.terms.iter().map(|(atom, &factor)| (atom, factor))
    }

    pub fn constant(&self) -> i64 {
        self.constant
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// The single atom that this is, if it is no more than that.
    pub fn as_atom(&self) -> Option<&Atom> {
        let (atom, factor) = self.terms().next()?;
        (self.terms.len() == 1 && factor == 1 && self.constant == 0).then_some(atom)
    }

    /// The greatest common divisor of its factors and its constant.
    pub fn content(&self) -> i64 {
        self.terms.values().fold(self.constant.abs(), |all, factor| gcd(all, factor.abs()))
    }

    /// Whether it is a plain sum of variables.
    pub fn is_linear(&self) -> bool {
        self.terms.keys().all(|atom| matches!(atom, Atom::Var(_)))
    }

    /// The factor of `var`, or None where it also occurs inside another atom.
    pub fn slope(&self, var: VarId) -> Option<i64> {
        let plain = Atom::Var(var);
        let hidden = self.terms.keys().any(|atom| *atom != plain && atom.trend(var) != Trend::Constant);
        (!hidden).then(|| self.terms.get(&plain).copied().unwrap_or(0))
    }

    pub fn trend(&self, var: VarId) -> Trend {
        self.terms().fold(Trend::Constant, |trend, (atom, factor)| trend.and(atom.trend(var).times(factor)))
    }

    /// Its greatest or least value while `var` goes between two `ends`, if it only rises or only falls.
    pub fn bound_over(&self, var: VarId, ends: [&Self; 2], greatest: bool) -> Option<Self> {
        let trend = Some(self.trend(var)).filter(|&select| select != Trend::Mixed)?;
        Some(self.replace(var, ends[usize::from((trend == Trend::Rising) == greatest)]))
    }

    pub fn mentions(&self, var: VarId) -> bool {
        self.trend(var) != Trend::Constant
    }

    pub fn vars(&self) -> BTreeSet<VarId> {
        let of_atom = |atom: &Atom| match atom {
            Atom::Var(var) => BTreeSet::from([*var]),
            _ => atom.tested().into_iter().chain(atom.operands()).flat_map(Self::vars).collect(),
        };
        self.terms.keys().flat_map(of_atom).collect()
    }

    /// Each division in it, also within another atom.
    pub fn divisions(&self) -> Vec<&Atom> {
        let of_atom = |atom| {
            let own = matches!(atom, &Atom::Floor(..)).then_some(atom);
            own.into_iter().chain(atom.operands().into_iter().flat_map(Self::divisions))
        };
        self.terms.keys().flat_map(of_atom).collect()
    }

    /// How many pieces it has as a piecewise function without `min`, `max` or `?:`.
    pub fn cases(&self) -> usize {
        let of_atom = |atom: &Atom| {
            let own = atom.operands().into_iter().map(Self::cases).fold(0, usize::saturating_add);
            atom.tested().into_iter().map(Self::cases).fold(own.max(1), usize::saturating_mul)
        };
        self.terms.keys().map(of_atom).fold(1, usize::saturating_mul)
    }

    pub fn has_select(&self) -> bool {
        self.choice().is_some()
    }

    /// The test of its first `?:`.
    pub fn choice(&self) -> Option<&Condition> {
        self.terms.keys().find_map(|atom| match atom {
            Atom::Select(select) => Some(&select.0),
            _ => atom.operands().into_iter().find_map(Self::choice),
        })
    }

    /// Its value where `test` has this outcome.
    pub fn given(&self, test: &Condition, outcome: bool) -> Self {
        self.replace_atoms(&|atom| {
            let Atom::Select(select) = atom else { return None };
            (select.0 == *test).then(|| if outcome { &select.1 } else { &select.2 }.given(test, outcome))
        })
    }

    pub fn floor(self, divisor: i64) -> Self {
        if self.terms.values().any(|factor| factor % divisor != 0) {
            return Atom::Floor(Box::new(self), divisor).into();
        }
        let terms = self.terms.into_iter().map(|(atom, factor)| (atom, factor / divisor)).collect();
        Self { terms, constant: self.constant.div_euclid(divisor) }
    }

    /// The number of the block that this value falls in, when the sizes of the blocks are only known at run time. It
    /// occurs only in schedules, and all that is known of it is that it is monotone in the value.
    pub fn part(self) -> Self {
        Atom::Floor(Box::new(self), 1).into()
    }

    /// With the value itself in the place of each [`Self::part`] of it.
    pub fn without_parts(&self) -> Self {
        match self.as_atom() {
            Some(Atom::Floor(value, 1)) => (**value).clone(),
            _ => self.clone(),
        }
    }

    pub fn is_part(&self) -> bool {
        matches!(self.as_atom(), Some(Atom::Floor(_, 1)))
    }

    pub fn modulo(self, divisor: i64) -> Self {
        self.clone() - self.floor(divisor) * divisor
    }

    pub fn least(values: impl IntoIterator<Item = Self>) -> Self {
        Self::extreme(values.into_iter().flat_map(|value| value.upper_limits()), -1, Atom::Min)
    }

    pub fn greatest(values: impl IntoIterator<Item = Self>) -> Self {
        Self::extreme(values.into_iter().flat_map(|value| value.lower_limits()), 1, Atom::Max)
    }

    /// Keeps, of values that differ by a constant, the one furthest in the direction of `sign`.
    fn extreme(values: impl Iterator<Item = Self>, sign: i64, atom: fn(Vec<Self>) -> Atom) -> Self {
        let mut best = BTreeMap::new();
        for Self { terms, constant } in values {
            let extreme = best.entry(terms).or_insert(constant);
            *extreme = sign * (sign * *extreme).max(sign * constant);
        }
        let mut values: Vec<_> = best.into_iter().map(|(terms, constant)| Self { terms, constant }).collect();
        if values.len() == 1 { values.remove(0) } else { atom(values).into() }
    }

    /// The values of which this is the minimum.
    pub fn upper_limits(&self) -> Vec<Self> {
        let spread = self.terms().find_map(|(atom, factor)| match atom {
            Atom::Min(values) if factor > 0 => Some((atom, factor, values)),
            Atom::Max(values) if factor < 0 => Some((atom, factor, values)),
            _ => None,
        });
        let Some((atom, factor, values)) = spread else { return vec![self.clone()] };
        let rest = self.clone() - Self::from(atom.clone()) * factor;
        values.iter().flat_map(|value| (rest.clone() + value.clone() * factor).upper_limits()).collect()
    }

    /// The values of which this is the maximum.
    pub fn lower_limits(&self) -> Vec<Self> {
        (-self.clone()).upper_limits().into_iter().map(Neg::neg).collect()
    }

    pub fn select(condition: Condition, then: Self, otherwise: Self) -> Self {
        match condition.as_constant() {
            Some(true) => then,
            Some(false) => otherwise,
            None => Atom::Select(Box::new((condition, then, otherwise))).into(),
        }
    }

    /// Replaces, all at once, the variables for which `value` answers.
    pub fn substitute(&self, value: &dyn Fn(VarId) -> Option<Self>) -> Self {
        self.replace_atoms(&|atom| if let Atom::Var(var) = atom { value(*var) } else { None })
    }

    fn replace_atoms(&self, value: &dyn Fn(&Atom) -> Option<Self>) -> Self {
        let inside = |part: &Self| part.replace_atoms(value);
        self.terms().fold(self.constant.into(), |sum: Self, (atom, factor)| {
            let replaced = value(atom).unwrap_or_else(|| match atom {
                Atom::Var(var) => (*var).into(),
                Atom::Floor(dividend, divisor) => inside(dividend).floor(*divisor),
                Atom::Min(values) => Self::least(values.iter().map(inside)),
                Atom::Max(values) => Self::greatest(values.iter().map(inside)),
                Atom::Select(select) => {
                    Self::select(select.0.map_values(&inside), inside(&select.1), inside(&select.2))
                }
            });
            sum + replaced * factor
        })
    }

    pub fn replace(&self, var: VarId, value: &Self) -> Self {
        self.substitute(&|other| (other == var).then(|| value.clone()))
    }
}

/// The greatest common divisor of two numbers that are not negative.
pub fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Atom {
    /// The values directly inside it, apart from the test of a `?:`.
    pub fn operands(&self) -> Vec<&Affine> {
        match self {
            Self::Var(_) => vec![],
            Self::Floor(dividend, _) => vec![dividend],
            Self::Min(values) | Self::Max(values) => values.iter().collect(),
            Self::Select(select) => vec![&select.1, &select.2],
        }
    }

    fn tested(&self) -> Vec<&Affine> {
        if let Self::Select(select) = self { select.0.values() } else { vec![] }
    }

    fn trend(&self, var: VarId) -> Trend {
        match self {
            Self::Var(own) if *own == var => Trend::Rising,
            Self::Floor(dividend, _) => dividend.trend(var),
            Self::Min(values) | Self::Max(values) => {
                values.iter().fold(Trend::Constant, |trend, value| trend.and(value.trend(var)))
            }
            Self::Select(select)
                if select.0.mentions(var) || select.1.mentions(var) || select.2.mentions(var) =>
            {
                Trend::Mixed
            }
            Self::Var(_) | Self::Select(_) => Trend::Constant,
        }
    }
}

impl From<i64> for Affine {
    fn from(constant: i64) -> Self {
        Self { terms: BTreeMap::new(), constant }
    }
}

impl From<Atom> for Affine {
    fn from(atom: Atom) -> Self {
        Self { terms: BTreeMap::from([(atom, 1)]), constant: 0 }
    }
}

impl From<VarId> for Affine {
    fn from(var: VarId) -> Self {
        Atom::Var(var).into()
    }
}

impl From<&Affine> for Affine {
    fn from(value: &Affine) -> Self {
        value.clone()
    }
}

impl<T: Into<Affine>> Add<T> for Affine {
    type Output = Self;

    fn add(mut self, other: T) -> Self {
        let other = other.into();
        for (atom, factor) in other.terms {
            *self.terms.entry(atom).or_default() += factor;
        }
        self.terms.retain(|_, factor| *factor != 0);
        self.constant += other.constant;
        self
    }
}

impl<T: Into<Affine>> Sub<T> for Affine {
    type Output = Self;

    fn sub(self, other: T) -> Self {
        self + -other.into()
    }
}

impl Mul<i64> for Affine {
    type Output = Self;

    fn mul(self, by: i64) -> Self {
        let terms =
            self.terms.into_iter().filter(|_| by != 0).map(|(atom, factor)| (atom, factor * by)).collect();
        Self { terms, constant: self.constant * by }
    }
}

impl Neg for Affine {
    type Output = Self;

    fn neg(self) -> Self {
        self * -1
    }
}

//! Boolean combinations of affine constraints: iteration domains, branches and assumptions.

use std::collections::BTreeSet;
use std::ops::{BitAnd, Not};

use itertools::Itertools;

use super::{Affine, Atom, MAX_COEFFICIENT, VarId};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Condition {
    NonNegative(Affine),
    Zero(Affine),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

impl Condition {
    pub const TRUE: Self = Self::All(Vec::new());
    pub const FALSE: Self = Self::Any(Vec::new());

    pub fn at_most(low: impl Into<Affine>, high: impl Into<Affine>) -> Self {
        Self::all((high.into() - low).upper_limits().into_iter().map(|slack| match slack.as_constant() {
            Some(value) => (value >= 0).into(),
            None => Self::non_negative(slack),
        }))
    }

    /// Multiplies out a lone division: `x + floor(y / d) >= 0` just if `d*x + y >= 0`.
    fn non_negative(slack: Affine) -> Self {
        let lone = slack.terms().filter(|(atom, _)| !matches!(atom, Atom::Var(_))).exactly_one().ok();
        let Some((atom @ Atom::Floor(dividend, divisor @ ..=MAX_COEFFICIENT), sign @ (1 | -1))) = lone else {
            return Self::NonNegative(slack);
        };
        let rest = slack.clone() - Affine::from(atom.clone()) * sign;
        if rest.constant().abs() > MAX_COEFFICIENT
            || rest.terms().any(|(_, factor)| factor.abs() > MAX_COEFFICIENT / divisor)
        {
            return Self::NonNegative(slack);
        }
        Self::at_most(
            0,
            rest * *divisor + (**dividend).clone() * sign + if sign < 0 { divisor - 1 } else { 0 },
        )
    }

    pub fn less(low: impl Into<Affine>, high: impl Into<Affine>) -> Self {
        Self::at_most(low.into() + 1, high)
    }

    pub fn equal(left: impl Into<Affine>, right: impl Into<Affine>) -> Self {
        let difference = left.into() - right;
        difference.as_constant().map_or(Self::Zero(difference), |value| (value == 0).into())
    }

    pub fn between(low: impl Into<Affine>, value: &Affine, high: impl Into<Affine>) -> Self {
        Self::at_most(low, value) & Self::at_most(value, high)
    }

    /// `first` comes before `second` in lexicographic order.
    pub fn precedes(first: &[Affine], second: &[Affine]) -> Self {
        Self::any((0..first.len().min(second.len())).map(|level| Self::precedes_at(first, second, level)))
    }

    /// They agree before `level`, and there `first` is less: the loop at that level carries the pair.
    pub fn precedes_at(first: &[Affine], second: &[Affine], level: usize) -> Self {
        Self::same(&first[..level], second) & Self::less(&first[level], &second[level])
    }

    /// The two agree for as far as both go.
    pub fn same(first: &[Affine], second: &[Affine]) -> Self {
        Self::all(first.iter().zip(second).map(|(a, b)| Self::equal(a, b)))
    }

    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        let parts =
            parts.into_iter().flat_map(|part| if let Self::All(inner) = part { inner } else { vec![part] });
        Self::join(parts, Self::FALSE, Self::All)
    }

    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        let parts =
            parts.into_iter().flat_map(|part| if let Self::Any(inner) = part { inner } else { vec![part] });
        Self::join(parts, Self::TRUE, Self::Any)
    }

    fn join(all: impl Iterator<Item = Self>, decisive: Self, combine: fn(Vec<Self>) -> Self) -> Self {
        // There are few, and comparing them costs less than cloning and hashing.
        let mut parts = Vec::new();
        for part in all {
            if !parts.contains(&part) {
                parts.push(part);
            }
        }
        match parts.len() {
            _ if parts.contains(&decisive) => decisive,
            1 => parts.remove(0),
            _ => combine(parts),
        }
    }

    pub fn conjuncts(&self) -> &[Self] {
        if let Self::All(parts) = self { parts } else { std::slice::from_ref(self) }
    }

    pub fn as_constant(&self) -> Option<bool> {
        (*self == Self::TRUE || *self == Self::FALSE).then(|| *self == Self::TRUE)
    }

    /// Every expression that is compared with zero.
    pub fn values(&self) -> Vec<&Affine> {
        match self {
            Self::NonNegative(value) | Self::Zero(value) => vec![value],
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::values).collect(),
        }
    }

    pub fn vars(&self) -> BTreeSet<VarId> {
        self.values().into_iter().flat_map(Affine::vars).collect()
    }

    pub fn mentions(&self, var: VarId) -> bool {
        self.values().iter().any(|value| value.mentions(var))
    }

    /// How many different divisions it has.
    pub fn divisions(&self) -> usize {
        self.values().into_iter().flat_map(Affine::divisions).unique().count()
    }

    pub fn is_linear(&self) -> bool {
        self.values().into_iter().all(Affine::is_linear)
    }

    /// The same, with a case for each outcome of each `?:` in its values.
    pub fn in_cases(&self) -> Self {
        match self {
            Self::All(parts) => Self::all(parts.iter().map(Self::in_cases)),
            Self::Any(parts) => Self::any(parts.iter().map(Self::in_cases)),
            Self::NonNegative(value) | Self::Zero(value) => value.choice().map_or(self.clone(), |test| {
                let case = |holds: Self, outcome| holds & self.map_values(&|side| side.given(test, outcome));
                Self::any([case(test.clone(), true), case(!test.clone(), false)]).in_cases()
            }),
        }
    }

    pub fn map_values(&self, change: &dyn Fn(&Affine) -> Affine) -> Self {
        match self {
            Self::NonNegative(slack) => Self::at_most(0, change(slack)),
            Self::Zero(difference) => Self::equal(change(difference), 0),
            Self::All(parts) => Self::all(parts.iter().map(|part| part.map_values(change))),
            Self::Any(parts) => Self::any(parts.iter().map(|part| part.map_values(change))),
        }
    }

    pub fn substitute(&self, value: &dyn Fn(VarId) -> Option<Affine>) -> Self {
        self.map_values(&|own| own.substitute(value))
    }

    pub fn replace(&self, var: VarId, value: &Affine) -> Self {
        self.substitute(&|other| (other == var).then(|| value.clone()))
    }
}

impl From<bool> for Condition {
    fn from(holds: bool) -> Self {
        if holds { Self::TRUE } else { Self::FALSE }
    }
}

impl BitAnd for Condition {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self::all([self, other])
    }
}

impl Not for Condition {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::NonNegative(value) => Self::less(value, 0),
            Self::Zero(value) => Self::any([Self::less(&value, 0), Self::less(0, value)]),
            Self::All(parts) => Self::any(parts.into_iter().map(Not::not)),
            Self::Any(parts) => Self::all(parts.into_iter().map(Not::not)),
        }
    }
}

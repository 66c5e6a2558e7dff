//! The GCD test: `a1·x1 + … + an·xn = c` has integer solutions only if gcd(a1, …, an) divides c.

use std::fmt;

use ir::{Affine, VarId, gcd};
use itertools::Itertools;

use super::equation::{Equation, has_headroom};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Working {
    /// The left side of the equation.
    pub terms: Affine,
    pub constant: i64,
    pub gcd: i64,
    /// The counters that skip values. In `terms` each stands for the number of its iteration.
    pub renumbered: Vec<VarId>,
}

pub fn work(equation: &Equation) -> Working {
    let (mut difference, mut renumbered) = (equation.difference.clone(), Vec::new());
    for unknown in
        equation.unknowns.iter().rev().filter(|unknown| unknown.step.abs() > 1 && unknown.start.is_linear())
    {
        let value = Affine::from(unknown.counter) * unknown.step + &unknown.start;
        if difference.slope(unknown.counter).is_some_and(|slope| slope != 0 && has_headroom(&value, slope)) {
            difference = difference.replace(unknown.counter, &value);
            renumbered.insert(0, unknown.counter);
        }
    }
    let gcd = difference.terms().map(|(_, factor)| factor.abs()).fold(0, gcd);
    let constant = -difference.constant();
    Working { terms: difference + constant, constant, gcd, renumbered }
}

impl Working {
    pub fn disproves(&self) -> bool {
        self.constant.checked_rem(self.gcd).unwrap_or(self.constant) != 0
    }
}

impl fmt::Display for Working {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { terms, gcd, constant, .. } = self;
        let coefficients = terms.terms().map(|(_, factor)| factor.abs()).join(", ");
        match (gcd, self.disproves()) {
            (0, true) => write!(f, "the subscripts always differ by {}", constant.abs()),
            (0, false) => write!(f, "the subscripts are always equal"),
            (_, true) => write!(f, "gcd({coefficients}) = {gcd} does not divide {constant}"),
            (_, false) => write!(f, "gcd({coefficients}) = {gcd} divides {constant}"),
        }
    }
}

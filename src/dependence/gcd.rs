//! The GCD test: `a1·x1 + … + an·xn = c` has integer solutions only if gcd(a1, …, an) divides c.

use std::fmt;

use itertools::Itertools;

use super::equation::{Equation, is_modest};
use crate::ir::{Affine, gcd};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Working {
    pub coefficients: Vec<i64>,
    pub gcd: i64,
    pub constant: i64,
}

pub fn disprove(equation: &Equation) -> Option<Working> {
    // Each counter that skips values is replaced by the number of its iteration.
    let mut difference = equation.difference.clone();
    for unknown in equation.unknowns.iter().rev().filter(|it| it.step.abs() > 1 && it.start.is_linear()) {
        let value = Affine::from(unknown.counter) * unknown.step + &unknown.start;
        if is_modest(&value, difference.slope(unknown.counter)?) {
            difference = difference.replace(unknown.counter, &value);
        }
    }
    let coefficients: Vec<_> = difference.terms().map(|(_, factor)| factor.abs()).collect();
    let (gcd, constant) = (coefficients.iter().copied().fold(0, gcd), -difference.constant());
    let solvable = if gcd == 0 { constant == 0 } else { constant % gcd == 0 };
    (!solvable).then_some(Working { coefficients, gcd, constant })
}

impl fmt::Display for Working {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { coefficients, gcd, constant } = self;
        match gcd {
            0 => write!(f, "the subscripts always differ by {}", constant.abs()),
            _ => write!(f, "gcd({}) = {gcd} does not divide {constant}", coefficients.iter().join(", ")),
        }
    }
}

//! Banerjee's test: two subscripts never meet if their difference keeps one sign over the loops' bounds.

use std::fmt;

use super::equation::{Equation, has_headroom};

/// The bounds of the difference, where they are numbers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Working {
    pub least: Option<i64>,
    pub greatest: Option<i64>,
}

pub fn work(equation: &Equation) -> Working {
    Working { least: extreme(equation, -1), greatest: extreme(equation, 1) }
}

impl Working {
    pub fn disproves(&self) -> bool {
        self.least.is_some_and(|least| least > 0) || self.greatest.is_some_and(|greatest| greatest < 0)
    }
}

/// Moves each counter, innermost first, to the bound that pushes the difference toward `sign`.
/// Sizes cancel on the way, or else there is no bound.
fn extreme(equation: &Equation, sign: i64) -> Option<i64> {
    let mut difference = equation.difference.clone();
    for unknown in equation.unknowns.iter().rev() {
        let slope = difference.slope(unknown.counter)?;
        if slope != 0 {
            let toward_end = slope.signum() * sign == unknown.step.signum();
            let bound = if toward_end { unknown.end.as_ref()? } else { &unknown.start };
            difference =
                difference.replace(unknown.counter, Some(bound).filter(|bound| has_headroom(bound, slope))?);
        }
    }
    difference.as_constant()
}

impl fmt::Display for Working {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let range = match (self.least, self.greatest) {
            (Some(least), Some(greatest)) => format!("{least} to {greatest}"),
            (Some(least), None) => format!("at least {least}"),
            (None, Some(greatest)) => format!("at most {greatest}"),
            (None, None) => return write!(f, "no constant bounds the difference of the subscripts"),
        };
        let zero = if self.disproves() { "never by 0" } else { "which includes 0" };
        write!(f, "within the bounds, the subscripts differ by {range}, {zero}")
    }
}

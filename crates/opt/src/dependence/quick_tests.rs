//! The GCD and Banerjee tests on one pair of references, with the figures that `explain` shows.

use super::equation::Equation;
use super::{Analysis, End, banerjee, gcd};

/// The tests on one subscript.
pub struct Working {
    /// Which of the array's subscripts it is, from 0.
    pub dimension: usize,
    pub gcd: gcd::Working,
    pub banerjee: banerjee::Working,
}

impl Analysis {
    /// For each subscript that is linear in both. By convention the write's coefficients come first.
    pub fn working<'a>(&self, first: &'a End, second: &'a End) -> ([&'a End; 2], Vec<Working>) {
        let ends = if first.reference.writes { [first, second] } else { [second, first] };
        let loops = ends.map(|end| &self.statements[end.statement].loops[..]);
        let work = |equation: Equation| Working {
            dimension: equation.dimension,
            gcd: gcd::work(&equation),
            banerjee: banerjee::work(&equation),
        };
        (ends, Equation::between(&ends[0].cell, &ends[1].cell, loops).into_iter().map(work).collect())
    }
}

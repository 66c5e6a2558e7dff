//! The GCD and Banerjee tests on one pair of references, with the figures that `explain` shows.
//!
//! Both work on the difference of two subscripts, in the counters of both iterations and in the sizes.

use std::fmt;

use ir::{Affine, Condition, Expr, Loop, VarId, gcd};
use itertools::Itertools;

use super::{Analysis, End, Proof};
use crate::polyhedra::{primed, priming};

/// The tests on one subscript.
pub struct DimensionTests {
    /// Which of the array's subscripts it is, from 0.
    pub dimension: usize,
    pub gcd: Gcd,
    pub banerjee: Banerjee,
}

/// The GCD test: `a1·x1 + … + an·xn = c` has integer solutions only if gcd(a1, …, an) divides c.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Gcd {
    /// The left side of the equation.
    pub terms: Affine,
    pub constant: i64,
    pub gcd: i64,
    /// The counters that skip values. In `terms` each stands for the number of its iteration.
    pub renumbered: Vec<VarId>,
}

/// Banerjee's test: two subscripts never meet if their difference keeps one sign over the loops' bounds. These are the
/// bounds of the difference, where they are numbers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Banerjee {
    pub least: Option<i64>,
    pub greatest: Option<i64>,
}

struct Unknown {
    counter: VarId,
    start: Affine,
    step: i64,
    /// A linear bound on the side where the loop ends.
    end: Option<Affine>,
}

impl Analysis {
    /// For each subscript that is linear in both. By convention the write's coefficients come first.
    pub fn working<'a>(&self, first: &'a End, second: &'a End) -> ([&'a End; 2], Vec<DimensionTests>) {
        let ends = if first.reference.writes { [first, second] } else { [second, first] };
        let [own, other] = ends.map(|end| &self.statements[end.statement]);
        let counters = other.counters();
        let prime = priming(&counters);
        let with_primes = |Unknown { counter, start, step, end }| {
            let (start, end) = (start.substitute(&prime), end.map(|end: Affine| end.substitute(&prime)));
            Unknown { counter: primed(counter), start, step, end }
        };
        let work = |(dimension, (a, b)): (usize, (&Expr, &Expr))| {
            let difference =
                Some(a.as_index()?.clone() - b.as_index()?.substitute(&prime)).filter(Affine::is_linear)?;
            // Each loop before those inside it.
            let mut unknowns = own.loops.iter().map(Unknown::new).collect_vec();
            unknowns.extend(other.loops.iter().map(Unknown::new).map(with_primes));
            let [least, greatest] = [-1, 1].map(|sign| extreme(difference.clone(), &unknowns, sign));
            let (gcd, banerjee) = (Gcd::new(difference, &unknowns), Banerjee { least, greatest });
            Some(DimensionTests { dimension, gcd, banerjee })
        };
        let subscripts = ends[0].cell.subscripts.iter().zip(&ends[1].cell.subscripts);
        (ends, subscripts.enumerate().filter_map(work).collect())
    }

    pub(super) fn quick_proof(&self, first: &End, second: &End) -> Option<Proof> {
        let (_, working) = self.working(first, second);
        let by_gcd = working.iter().map(|tests| &tests.gcd).find(|test| test.disproves());
        let by_banerjee = working.iter().map(|tests| &tests.banerjee).find(|test| test.disproves());
        by_gcd.cloned().map(Proof::Gcd).or(by_banerjee.cloned().map(Proof::Banerjee))
    }
}

impl Unknown {
    fn new(header: &Loop) -> Self {
        let (start, condition) = header.bounds();
        let sign = header.step.signum();
        let end = condition.conjuncts().iter().find_map(|part| match part {
            Condition::NonNegative(slack)
                if slack.is_linear() && slack.slope(header.counter) == Some(-sign) =>
            {
                Some(slack.clone() * sign + header.counter)
            }
            _ => None,
        });
        Self { counter: header.counter, start: start.clone(), step: header.step, end }
    }
}

/// Whether one more substitution is sure to stay within 64 bits.
fn has_headroom(value: &Affine, factor: i64) -> bool {
    let largest = value.terms().map(|(_, own)| own.abs()).fold(value.constant().abs(), i64::max);
    largest.checked_mul(factor.abs()).is_some_and(|product| product < 1 << 56)
}

impl Gcd {
    fn new(mut difference: Affine, unknowns: &[Unknown]) -> Self {
        let mut renumbered = Vec::new();
        let skipping = unknowns.iter().filter(|unknown| unknown.step.abs() > 1 && unknown.start.is_linear());
        for &Unknown { counter, ref start, step, .. } in skipping.rev() {
            let value = Affine::from(counter) * step + start;
            if difference.slope(counter).is_some_and(|slope| slope != 0 && has_headroom(&value, slope)) {
                difference = difference.replace(counter, &value);
                renumbered.insert(0, counter);
            }
        }
        let gcd = difference.terms().map(|(_, factor)| factor.abs()).fold(0, gcd);
        let constant = -difference.constant();
        Self { terms: difference + constant, constant, gcd, renumbered }
    }

    pub fn disproves(&self) -> bool {
        self.constant.checked_rem(self.gcd).unwrap_or(self.constant) != 0
    }
}

impl fmt::Display for Gcd {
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

impl Banerjee {
    pub fn disproves(&self) -> bool {
        self.least.is_some_and(|least| least > 0) || self.greatest.is_some_and(|greatest| greatest < 0)
    }
}

/// Moves each counter, innermost first, to the bound that pushes the difference toward `sign`.
/// Sizes cancel on the way, or else there is no bound.
fn extreme(mut difference: Affine, unknowns: &[Unknown], sign: i64) -> Option<i64> {
    for unknown in unknowns.iter().rev() {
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

impl fmt::Display for Banerjee {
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

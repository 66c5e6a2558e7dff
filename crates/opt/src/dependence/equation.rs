//! The linear equation that says two subscripts are equal, for the two cheap tiers.

use ir::{Access, Affine, Condition, Expr, Loop, VarId};

use crate::polyhedra::{primed, priming};

/// `difference = 0`, in the counters of both iterations and in the sizes.
pub struct Equation {
    /// Which of the subscripts it is about.
    pub dimension: usize,
    pub difference: Affine,
    /// Each loop before those inside it.
    pub unknowns: Vec<Unknown>,
}

pub struct Unknown {
    pub counter: VarId,
    pub start: Affine,
    pub step: i64,
    /// A linear bound on the side where the loop ends.
    pub end: Option<Affine>,
}

impl Equation {
    /// One equation for each dimension in which both subscripts are linear.
    pub fn between(first: &Access, second: &Access, loops: [&[Loop]; 2]) -> Vec<Self> {
        let counters: Vec<_> = loops[1].iter().map(|header| header.counter).collect();
        let prime = priming(&counters);
        let unknowns = || {
            let primed_loops = loops[1].iter().map(Unknown::new).map(|unknown| Unknown {
                counter: primed(unknown.counter),
                start: unknown.start.substitute(&prime),
                end: unknown.end.map(|end| end.substitute(&prime)),
                ..unknown
            });
            loops[0].iter().map(Unknown::new).chain(primed_loops).collect()
        };
        let equation = |(dimension, (a, b)): (usize, (&Expr, &Expr))| {
            let difference = a.as_index()?.clone() - b.as_index()?.substitute(&prime);
            difference.is_linear().then(|| Self { dimension, difference, unknowns: unknowns() })
        };
        first.subscripts.iter().zip(&second.subscripts).enumerate().filter_map(equation).collect()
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
pub fn has_headroom(value: &Affine, factor: i64) -> bool {
    let largest = value.terms().map(|(_, own)| own.abs()).fold(value.constant().abs(), i64::max);
    largest.checked_mul(factor.abs()).is_some_and(|product| product < 1 << 56)
}

//! A dependence that a schedule would break, and two iterations that show it.

use std::fmt;

use ir::{Affine, Condition};
use itertools::Itertools;

use super::{Checker, Filter, Pair, Test};
use crate::dependence::{Kind, Witness};
use crate::polyhedra::priming;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BrokenDependence {
    /// The names of the leaves.
    pub source: String,
    pub sink: String,
    /// The loop that carries it and the way in which that was to run, unless the order itself is wrong.
    pub carrier: Option<(String, &'static str)>,
    /// Only the exact check gives one.
    pub counterexample: Option<Counterexample>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Counterexample {
    /// Its index in the analysis.
    pub dependence: usize,
    pub witness: Witness,
}

impl Checker<'_> {
    /// Two iterations whose distances pass the test, from the clearest dependence that matters and has any.
    pub(super) fn counterexample(
        &self,
        pair: &Pair,
        test: Test,
        matters: Filter,
    ) -> isl::Result<Option<Counterexample>> {
        let (Self { nest, analysis, solver, .. }, [source, sink]) = (self, self.ends(pair));
        let prime = priming(&sink.counters);
        // The blocks of a partition may or may not end between the two.
        let distances = source.rows.iter().zip(&sink.rows).map(|(early, late)| {
            let distance = late.without_parts().substitute(&prime) - early.without_parts();
            [distance].into_iter().chain(early.is_part().then(Affine::default))
        });
        let breaks = Condition::any(distances.multi_cartesian_product().map(|distances| test(&distances)));
        // { s -> t : both are in their leaves, and time(t) - time(s) passes the test }
        let wrong = source.filter.clone() & sink.filter.substitute(&prime) & breaks;
        let obscurity = |&nth: &usize| {
            let dependence = &analysis.dependences[nth];
            (!dependence.is_proved(), dependence.kind != Kind::Flow)
        };
        for dependence in self.suspects(pair, matters).sorted_by_key(obscurity) {
            let condition = analysis.dependences[dependence].condition.clone() & wrong.clone();
            if !solver.is_satisfiable(&condition)? {
                continue;
            }
            solver.renew();
            let witness = match Witness::in_nest(nest, &condition, &source.counters, &sink.counters, solver) {
                Some(witness) => witness,
                None => Witness::find(&condition, &source.counters, &sink.counters, solver)?
                    .ok_or(isl::Error::Failed("finding a witness"))?,
            };
            return Ok(Some(Counterexample { dependence, witness }));
        }
        Ok(None)
    }
}

impl fmt::Display for BrokenDependence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { source, sink, .. } = self;
        match &self.carrier {
            Some((along, how)) => {
                write!(f, "`{along}` carries a dependence from {source} to {sink}, so it cannot be {how}")
            }
            None => write!(f, "{sink} would run before an iteration of {source} that it depends on"),
        }
    }
}

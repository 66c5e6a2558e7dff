//! The three tiers against the enumeration of all pairs of iterations.

use std::collections::BTreeSet;

use ir::{Access, StatementId};
use itertools::Itertools;
use opt::dependence::*;
use opt::polyhedra::Solver;

use crate::tests::{canonical, instances, random_source, translated};

#[test]
fn every_tier_agrees_with_enumeration() {
    let (mut proofs, mut dependences) = ([0; 3], 0);
    for seed in 0..150 {
        let (source, solver) = (random_source(&mut fastrand::Rng::with_seed(seed)), Solver::new());
        let nest = canonical(&source, &solver);
        let analysis = analyze(&nest, &solver).unwrap();
        let reference = |statement: StatementId, nth: usize| {
            let reference = &analysis.statements[statement].references()[nth];
            (statement, nest.show_access(&reference.access), reference.writes)
        };
        let mut real = BTreeSet::new();
        for [early, late] in instances(&nest).iter().array_combinations() {
            for ((first, a), (second, b)) in
                early.touched.iter().enumerate().cartesian_product(late.touched.iter().enumerate())
            {
                if a == b && (first + 1 == early.touched.len() || second + 1 == late.touched.len()) {
                    real.insert(((early.statement, first), (late.statement, second)));
                }
            }
        }
        let real: BTreeSet<_> =
            real.into_iter().map(|(from, to)| (reference(from.0, from.1), reference(to.0, to.1))).collect();
        let show = |access: &Access| nest.show_access(access);
        let key = |end: &End| (end.statement, show(&end.reference.access), end.reference.writes);
        let found: BTreeSet<_> =
            analysis.dependences.iter().map(|dep| (key(&dep.source), key(&dep.sink))).collect();
        assert_eq!(found, real, "{source}");
        for Independence { ends: [a, b], proof } in &analysis.independences {
            assert!(
                !real.contains(&(key(a), key(b))) && !real.contains(&(key(b), key(a))),
                "{proof:?} in {source}"
            );
            proofs[match proof {
                Proof::Gcd(_) => 0,
                Proof::Banerjee(_) => 1,
                Proof::Exact => 2,
            }] += 1;
        }
        dependences += found.len();
    }
    assert!(
        proofs.iter().all(|&count| count >= 10) && dependences >= 100,
        "{proofs:?} and {dependences} test too little"
    );
}

#[test]
fn the_canonical_nest_computes_what_the_written_one_does() {
    for seed in 0..100 {
        let source = random_source(&mut fastrand::Rng::with_seed(seed));
        let nests = [translated(&source), canonical(&source, &Solver::new())];
        let [written, normalized] = nests.each_ref().map(|nest| super::results(nest));
        assert_eq!(written, normalized, "{source}");
    }
}

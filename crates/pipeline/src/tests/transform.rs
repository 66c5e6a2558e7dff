//! The checker against brute force, on schedules made of random steps.

use fastrand::Rng;
use ir::{Condition, Nest};
use itertools::Itertools;
use opt::dependence::analyze;
use opt::polyhedra::Solver;
use opt::transform::*;

use crate::tests::{Instance, Timed, canonical, instances, random_source};

fn random_step(rng: &mut Rng, schedule: &Schedule) -> Step {
    let placed = schedule.placed_leaves();
    let (path, leaf) = &placed[rng.usize(..placed.len())];
    let [a, b] = [(); 2].map(|()| schedule.name_of(path[rng.usize(..path.len())]));
    match rng.u8(..12) {
        0 => Step::Interchange(a, b),
        1 => Step::Skew { inner: a, outer: b, factor: rng.i64(-2..=2) },
        2 => Step::Reverse(a),
        3 => Step::Strip(a, rng.i64(2..4)),
        4 => Step::Tile(vec![(a, 2), (b, 3)]),
        5 => Step::Distribute(a, vec![]),
        6 => Step::Fuse(a, schedule.name_of(*placed[placed.len() - 1].0.last().unwrap())),
        7 => Step::Shift { statement: leaf.name.clone(), along: a, by: rng.i64(-2..=2) },
        8 => Step::Peel(a, rng.i64(-2..=2)),
        9 => Step::Parallel(a),
        10 => Step::Pipeline(a),
        _ => Step::Vectorize(a, 1),
    }
}

/// Whether every two instances that conflict are sure to keep their order.
fn is_legal(nest: &Nest, schedule: &Schedule, instances: &[Instance]) -> bool {
    let timed = instances.iter().map(|instance| Timed::new(nest, schedule, instance)).collect_vec();
    timed
        .iter()
        .array_combinations()
        .all(|[early, late]| !early.conflicts_with(late) || early.stays_before(late, schedule))
}

#[test]
fn the_checker_rejects_every_broken_schedule_and_few_others() {
    let (mut accepted, mut broken, mut wronged) = (0, 0, 0);
    for seed in 0..250 {
        let (mut rng, solver) = (Rng::with_seed(seed), Solver::new());
        let source = random_source(&mut rng);
        let nest = canonical(&source, &solver);
        let (analysis, instances) = (analyze(&nest, &solver).unwrap(), instances(&nest));
        let mut schedule = Schedule::original(&nest, &analysis.statements);
        assert_eq!(check(&schedule, None, &nest, &analysis, &solver), Ok(()), "{source}");
        let context = Context { nest: &nest, statements: &analysis.statements, solver: &solver };
        for _ in 0..4 {
            let (step, mut changed) = (random_step(&mut rng, &schedule), schedule.clone());
            if changed.apply(&step, context).is_err() {
                continue;
            }
            match (check(&changed, None, &nest, &analysis, &solver), is_legal(&nest, &changed, &instances)) {
                (Ok(()), true) => (accepted, schedule) = (accepted + 1, changed),
                (Ok(()), false) => panic!("{step} passed in {source}"),
                (Err(_), false) => broken += 1,
                (Err(Violation::Marks(..)), true) => {}
                (Err(_), true) => wronged += 1,
            }
        }
    }
    assert!(accepted >= 200 && broken >= 100 && wronged * 20 <= accepted, "{accepted} {broken} {wronged}");
}

#[test]
fn the_checker_notices_iterations_that_are_lost_or_doubled() {
    let solver = Solver::new();
    let nest = canonical("void f(int n, double *a) { for (int i = 0; i < n; i++) a[i] = i; }", &solver);
    let analysis = analyze(&nest, &solver).unwrap();
    let faults: [fn(&mut Vec<Tree>, Leaf); 3] = [
        |body, leaf| body[0] = Tree::Leaf(Leaf { filter: Condition::less(0, &leaf.rows[0]), ..leaf }),
        |body, leaf| body.push(Tree::Leaf(leaf)),
        |body, leaf| body[0] = Tree::Leaf(Leaf { rows: vec![0.into()], ..leaf }),
    ];
    for fault in faults {
        let mut schedule = Schedule::original(&nest, &analysis.statements);
        let leaf = leaves(&schedule.body)[0].clone();
        fault(schedule.inside_mut(schedule.body[0].as_loop()), leaf);
        assert!(matches!(check(&schedule, None, &nest, &analysis, &solver), Err(Violation::Coverage(_))));
    }
}

#[test]
fn a_shared_minimum_keeps_its_test_and_its_updates_in_one_iteration() {
    let source = "int f(int n, float *d) { float least = 9; int best = 0;
        for (int c = 0; c < n; c++) if (d[c] < least) { least = d[c]; best = c; }
        return best + least; }";
    let solver = Solver::new();
    let nest = canonical(source, &solver);
    let analysis = analyze(&nest, &solver).unwrap();
    let context = Context { nest: &nest, statements: &analysis.statements, solver: &solver };
    let is_accepted = |steps: &str| {
        let mut schedule = Schedule::original(&nest, &analysis.statements);
        for step in parse_steps(steps).unwrap() {
            schedule.apply(&step, context).unwrap();
        }
        check(&schedule, None, &nest, &analysis, &solver).is_ok()
    };
    let apart = "distribute(c: S1 S2 | S3)";
    assert!(is_accepted(apart) && is_accepted("shift(S3, c, 1)"));
    for mark in ["vectorize", "parallel"] {
        assert!(is_accepted(&format!("{mark}(c)")));
        for steps in [
            format!("{apart} {mark}(c@S1)"),
            format!("{apart} {mark}(c@S3)"),
            format!("shift(S3, c, 1) {mark}(c)"),
        ] {
            assert!(!is_accepted(&steps), "{steps}");
        }
    }
}

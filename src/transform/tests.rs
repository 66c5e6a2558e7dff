//! The checker against brute force, on schedules made of random steps.

use fastrand::Rng;
use itertools::Itertools;

use super::*;
use crate::dependence::analyze;
use crate::ir::interpret::Interpreter;
use crate::ir::{Condition, Nest};
use crate::polyhedra::Solver;
use crate::testing::{Instance, canonical, instances, random_source};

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

/// The loops around an instance with their values, then the place of its leaf.
fn time(nest: &Nest, schedule: &Schedule, instance: &Instance) -> (Vec<(LoopId, i64)>, usize) {
    let mut state = Interpreter::new(nest, &|_| 0);
    state.vars = instance.vars.clone();
    let placed = schedule.placed_leaves();
    let owns = |(_, leaf): &&(_, &Leaf)| leaf.statement == instance.statement && state.holds(&leaf.filter);
    let (place, (path, leaf)) = placed.iter().find_position(owns).unwrap();
    (path.iter().copied().zip(leaf.rows.iter().map(|row| state.affine(row))).collect(), place)
}

/// Whether every two instances that conflict are sure to keep their order.
fn is_legal(nest: &Nest, schedule: &Schedule, instances: &[Instance]) -> bool {
    let timed = instances.iter().map(|instance| (instance, time(nest, schedule, instance))).collect_vec();
    timed.iter().array_combinations().all(|[(early, before), (late, after)]| {
        let writes_into = |a: &Instance, b: &Instance| b.touched.contains(a.touched.last().unwrap());
        let mut common = before.0.iter().zip(&after.0).take_while(|(a, b)| a.0 == b.0);
        let keeps_order = match common.find(|(a, b)| a.1 != b.1) {
            Some((a, b)) => {
                let marks = &schedule.headers[a.0].marks;
                // Lanes go through an innermost body together, and read before they write.
                let in_step = schedule.inside(a.0).iter().all(|tree| tree.as_loop().is_none())
                    && (before.1 < after.1 || before.1 == after.1 && !writes_into(early, late));
                let inner = common.collect_vec();
                let follows =
                    inner.first().is_some_and(|(a, b)| schedule.headers[a.0].marks.pipelined && a.1 <= b.1);
                let leads_on = inner.iter().find(|(a, b)| a.1 != b.1).is_some_and(|(a, b)| a.1 < b.1);
                a.1 < b.1 && (!marks.parallel || follows) && (marks.vectors.is_none() || in_step || leads_on)
            }
            None => before.1 < after.1,
        };
        keeps_order || !writes_into(early, late) && !writes_into(late, early)
    })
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
        for _ in 0..4 {
            let (step, mut changed) = (random_step(&mut rng, &schedule), schedule.clone());
            if changed
                .apply(&step, Context { nest: &nest, statements: &analysis.statements, solver: &solver })
                .is_err()
            {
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

//! Known pictures, and the arrows of seeded nests against the interpreter.

use fastrand::Rng;
use itertools::Itertools;
use opt::transform::parse_steps;
use report::page::{Space, View};

use super::plane::Plane;
use super::{arrows, sample};
use crate::tests::{Instance, instances, random_source, with_snapshot};

const SWEEP: &str =
    "for (int i = 1; i < n; i++) for (int j = 1; j < n; j++) a[i][j] = a[i - 1][j] + a[i][j - 1];";

fn space(body: &str, steps: &str) -> Option<Space> {
    with_snapshot(&format!("void f(int m, int n, int *at, double (*a)[99]) {{ {body} }}"), |start| {
        let mut history = vec![start];
        for step in parse_steps(steps).unwrap() {
            history.push(history[history.len() - 1].then([&step]).unwrap());
        }
        sample(&history)
    })
}

/// Down and across, as distances are written.
fn distances(space: &Space, view: &View) -> Vec<[i64; 2]> {
    let ends = space.arrows.iter().map(|arrow| arrow.ends.map(|end| view.points[end].place));
    ends.map(|[from, to]| [to[1] - from[1], to[0] - from[0]]).sorted().dedup().collect()
}

#[test]
fn skewing_and_interchanging_turn_the_wavefront_into_a_row() {
    let space = space(SWEEP, "skew(j, i, 1) interchange(i, j) parallel(i)").unwrap();
    let found = space.views.iter().map(|view| distances(&space, view)).collect_vec();
    assert_eq!(found, [[[0, 1], [1, 0]], [[0, 1], [1, 1]], [[1, 0], [1, 1]]]);
    let last = &space.views[2];
    assert!(last.points.len() == 49 && last.points.iter().all(|dot| dot.front as i64 == dot.place[1]));
    assert_eq!(last.steps, ["interchange(i, j)", "parallel(i)"]);
    assert_eq!(last.marks, ["i on threads"]);
}

#[test]
fn tiles_run_by_diagonals() {
    let tiled = space(SWEEP, "tile(i:32, j:2)").unwrap().views.remove(1);
    assert_eq!(tiled.points.iter().flat_map(|dot| dot.tile).unique().count(), 3 * 4);
    assert!(tiled.points.iter().all(|dot| dot.front as i64 == dot.place[1] / 3 + dot.place[0] / 2));
}

#[test]
fn a_size_at_which_a_loop_begins_is_small() {
    let space = space("for (int i = m; i < n; i++) a[0][i] = a[0][i - 2];", "normalize").unwrap();
    assert_eq!(space.sample, [("m".into(), 1), ("n".into(), 8)]);
    assert_eq!(distances(&space, &space.views[0]), [[0, 2]]);
}

#[test]
fn what_data_decides_is_not_drawn() {
    let space =
        space("for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[i][at[j]] = i;", "normalize")
            .unwrap();
    assert!(space.has_unknown && space.arrows.is_empty());
}

#[test]
fn arrows_are_dependences_and_fronts_keep_all_of_them() {
    let mut drawn = 0;
    for seed in 0..60 {
        let source = random_source(&mut Rng::with_seed(seed));
        with_snapshot(&source, |snapshot| {
            let (all, history) = (instances(snapshot.nest()), [snapshot]);
            for plane in Plane::all(&history) {
                let found = arrows::find(&plane);
                let point_of = |run: &Instance| {
                    let counters = plane.analysis.statements[run.statement].counters();
                    let values = counters.iter().map(|var| run.vars[var].integer() as i64).collect_vec();
                    plane.points.iter().position(|own| {
                        own.counters == values && plane.bodies[own.body].contains(&run.statement)
                    })
                };
                let placed = all.iter().filter_map(|run| Some((point_of(run)?, &run.touched))).collect_vec();
                let collisions =
                    placed.iter().array_combinations().filter(|[(from, first), (to, second)]| {
                        from != to
                            && (first.contains(&second[second.len() - 1])
                                || second.contains(&first[first.len() - 1]))
                    });
                let collisions = collisions.map(|ends| ends.map(|&(point, _)| point)).collect_vec();
                assert!(found.iter().all(|arrow| collisions.contains(&arrow.ends)), "{source}");
                let points = super::view::after(&history[0], &plane, &found).unwrap().points;
                assert!(
                    collisions.iter().all(|&[from, to]| points[from].front < points[to].front),
                    "{source}"
                );
                drawn += found.len();
            }
        });
    }
    assert!(drawn > 300, "{drawn}");
}

//! Which candidate wins for a small nest, and why.
//!
//! Each file in `plans/` has a function, a `// for:` line with its [machine](search_for), and under `// candidates:`
//! what the planner ranked. `UPDATE_TRANSCRIPTS=1 cargo test -p loopwright-planner` rewrites those.

use std::path::Path;

use frontend::Frontend;
use frontend_c::{Preprocessed, Unit};
use ir::{Capabilities, Nest};
use itertools::Itertools;
use loopwright_planner::{Candidate, Declined, Goal, Resource, Search, search};
use machine::{Cpu, Target};
use opt::dependence::analyze;
use opt::normalize::{normalize, simplify};
use opt::polyhedra::Solver;
use opt::transform::show_steps;

/// For the first nest of a function. `machine` is `avx2`, `gpu` or `vmips`, and may add `threads` and `host-vectorizes`.
fn search_for(machine: &str, source: &str) -> Search {
    let has = |word| machine.split_whitespace().contains(&word);
    let cpu = Cpu::from_macros(&|name| ["__LP64__", "__linux__", "__AVX2__"].contains(&name)).unwrap();
    let targets = [("avx2", Target::Cpu), ("gpu", Target::Ptx), ("vmips", Target::Vmips)];
    let (_, target) = targets.into_iter().find(|(word, _)| has(*word)).unwrap();
    let code = source.lines().filter(|line| !line.starts_with("//")).join("\n");
    let text = Preprocessed::read(format!("#define __STDC_VERSION__ 201112L\n{code}").as_bytes());
    let (unit, solver) = (Unit::parse(&text, Default::default()).unwrap(), Solver::new());
    let host = ir::HostCompiler { vectorizes: has("host-vectorizes"), ..Default::default() };
    let capabilities = Capabilities { host, ..target.capabilities(&cpu) };
    let mut nest = Nest { capabilities, ..unit.translate(&unit.sites()[..1]).unwrap() };
    simplify(&mut nest).unwrap();
    let (nest, _) = normalize(nest, &solver).unwrap();
    let analysis = analyze(&nest, &solver).unwrap();
    solver.renew();
    search(&nest, &analysis, &Goal { target, cpu, threads: has("threads"), is_eager: false }, &solver)
}

fn steps(search: &Search) -> String {
    show_steps(search.plan.as_ref().map_or(&[], |plan| &plan.steps))
}

fn winner(search: &Search) -> &Candidate {
    search.candidates.iter().find(|candidate| show_steps(&candidate.steps) == steps(search)).unwrap()
}

fn is_denied(search: &Search, of: Resource, why: &Declined) -> bool {
    search.denials.iter().any(|denial| denial.of == of && denial.why == *why)
}

#[test]
fn each_file_gets_its_recorded_candidates() {
    const MARK: &str = "// candidates:\n";
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/plans");
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect_vec();
    assert!(!paths.is_empty());
    for path in paths {
        let text = std::fs::read_to_string(&path).unwrap();
        let (source, recorded) = text.split_once(MARK).unwrap_or((&text, ""));
        let search =
            search_for(source.lines().find_map(|line| line.strip_prefix("// for:")).unwrap(), source);
        let line = |candidate: &Candidate| {
            let mark = if candidate.steps == winner(&search).steps { '*' } else { ' ' };
            let Candidate { strategy, steps, cost } = candidate;
            format!("// {mark} {:.1e} {strategy}: {}\n", cost.cycles(), show_steps(steps))
        };
        let found: String = search.candidates.iter().map(line).collect();
        if std::env::var_os("UPDATE_TRANSCRIPTS").is_some() {
            std::fs::write(&path, [source, MARK, &found].concat()).unwrap();
        } else {
            assert_eq!(found, recorded, "{path:?}");
        }
    }
}

const SUM: &str =
    "void f(int n, double *a, double *b, double *c) { for (int i = 0; i < n; i++) a[i] = b[i] + c[i]; }";

#[test]
fn a_loop_stays_as_written_where_the_host_does_as_well() {
    let against_vectors = search_for("avx2 host-vectorizes", SUM);
    assert_eq!(winner(&against_vectors).strategy, "as written");
    assert!(is_denied(&against_vectors, Resource::Lanes, &Declined::HostDoesAsWell));
    assert_eq!(steps(&search_for("avx2", SUM)), "vectorize(i, 2)");
    assert_eq!(steps(&search_for("avx2 host-vectorizes threads", SUM)), "vectorize(i, 2) parallel(i)");
}

#[test]
fn a_better_order_wins_by_its_memory_traffic() {
    let source = "void f(int n, double a[n][n], double b[n][n]) {
        for (int j = 0; j < n; j++) for (int i = 0; i < n; i++) a[i][j] += b[i][j]; }";
    let search = search_for("avx2 host-vectorizes", source);
    assert!(steps(&search).starts_with("interchange(j, i)"), "{}", steps(&search));
    assert!(3.0 * winner(&search).cost.memory < search.candidates[0].cost.memory);
}

#[test]
fn threads_start_only_where_they_repay_it() {
    let with_trips = |trips: &str| search_for("avx2 threads", &SUM.replace("i < n", &format!("i < {trips}")));
    let (small, large) = (with_trips("2000"), with_trips("2000000"));
    assert_eq!(steps(&small), "vectorize(i, 2)");
    assert!(is_denied(&small, Resource::Threads, &Declined::LittleWork));
    assert_eq!(steps(&large), "vectorize(i, 2) parallel(i)");
    assert!(winner(&large).cost.starts > 0.0 && large.nominal_size.is_none());
}

#[test]
fn an_ordered_sum_waits_for_its_additions_until_rows_are_jammed() {
    let source = "void f(double a[40][40], double *x, double *y) {
        for (int i = 0; i < 40; i++) for (int j = 0; j < 40; j++) y[i] += a[i][j] * x[j]; }";
    let search = search_for("avx2 host-vectorizes", source);
    // Four cycles for each addition, and all in the first-level cache.
    assert_eq!(search.candidates[0].cost.cycles().round(), 4.0 * 40.0 * 40.0);
    assert_eq!(steps(&search), "jam(i, 8)");
    assert!(3.0 * winner(&search).cost.arithmetic < search.candidates[0].cost.arithmetic);
}

#[test]
fn lanes_are_refused_where_moving_them_costs_more_than_they_save() {
    let source =
        "void f(int n, double a[n][n], double b[n][n]) { for (int i = 0; i < n; i++) a[i][0] = -b[i][1]; }";
    let search = search_for("avx2", source);
    assert_eq!(steps(&search), "off");
    assert!(search.denials.iter().any(|denial| matches!(denial.why, Declined::Scattered(_))));
    assert_eq!(steps(&search_for("vmips", source)), "vectorize(i)");
}

#[test]
fn a_register_tile_takes_the_rows_that_leave_fewest_over() {
    let with_rows = |rows: usize| {
        let source = format!(
            "void f(int n, double a[][n], double b[n][n], double c[][n]) {{ for (int i = 0; i < {rows}; i++)
               for (int j = 0; j < n; j++) for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j]; }}"
        );
        steps(&search_for("avx2", &source))
    };
    for (rows, jam) in [(8, 4), (12, 6), (16, 4), (100, 6)] {
        assert!(with_rows(rows).contains(&format!("jam(i, {jam})")), "{rows}: {}", with_rows(rows));
    }
}

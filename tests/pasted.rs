//! Every plan of the planner, given back as steps, gives the same code.

use std::path::Path;

use itertools::Itertools;
use loopwright::{Options, Stage, optimize_file};

use crate::common::sources;

/// Gives the plans.
fn paste_back(path: &Path) -> Vec<String> {
    let mut options = Options::default();
    (options.compiler, options.flags) = ("gcc".into(), vec!["-march=native".into(), "-fopenmp".into()]);
    options.dump = Some(Stage::Vector);
    let planned = optimize_file(path, &options).unwrap();
    // A line stands for the first loop on it.
    let loops = planned.report.loops.iter().unique_by(|report| (&report.file, report.place.line));
    let schedules = loops
        .filter(|report| !report.applied.is_empty())
        .map(|report| format!("{}:{}: {}", report.file, report.place.line, report.applied.join(" ")))
        .collect_vec();
    options.schedules = schedules.iter().map(|text| text.parse().unwrap()).collect();
    let pasted = optimize_file(path, &options).unwrap_or_else(|error| panic!("{error}"));

    // Steps overrule a coarse plan of the same loops, so there only the nests' own code can be compared.
    let has_coarse = planned.report.loops.iter().any(|report| !report.on_threads.is_empty());
    let [before, after] = [&planned, &pasted].map(|result| {
        String::from_utf8_lossy(if has_coarse { result.dump.as_bytes() } else { &result.source })
    });
    let difference = before.lines().zip(after.lines()).find(|(a, b)| a != b);
    assert!(before == after, "{}: {difference:#?}", path.display());
    assert_eq!(
        pasted.report.loops.iter().filter(|report| report.steering.is_some()).count(),
        schedules.len()
    );
    schedules
}

fn paste_back_all(folder: &str) -> Vec<String> {
    let threads =
        sources(folder).into_iter().map(|path| std::thread::spawn(move || paste_back(&path))).collect_vec();
    let results = threads.into_iter().map(|thread| thread.join()).collect_vec();
    results.into_iter().flat_map(Result::unwrap).collect()
}

#[test]
fn the_plans_of_the_test_programs() {
    let plans = paste_back_all("tests/programs");
    for step in ["normalize", "fuse(", "shift(", "pack(", "affine(", "split("] {
        assert!(plans.iter().any(|plan| plan.contains(step)), "{step}");
    }
}

#[test]
fn the_plans_of_the_benchmark() {
    assert!(paste_back_all("benches/kernels").len() >= 14);
}

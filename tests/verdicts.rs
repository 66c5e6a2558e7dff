//! Comments in `tests/verdicts` say what `explain` must find in the loop on their line.
//!
//! - `// sequential: words` it has that verdict, with those words in the reason;
//! - `// advice: words` a key of the JSON holds those words.
//!
//! A loop with a comment must have no `advice` or `warnings` unless one says so.

use crate::common::{Folder, in_project};

fn path(name: &str) -> String {
    in_project(&format!("tests/verdicts/{name}.c")).display().to_string()
}

fn check(name: &str, flags: &[&str]) {
    let (loops, text) =
        (Folder::new().explain(&path(name), flags), std::fs::read_to_string(path(name)).unwrap());
    let mut faults = Vec::new();
    for (line, number) in text.lines().zip(1..).filter(|(line, _)| line.contains(" // ")) {
        let report = loops.iter().find(|report| report["line"] == number).unwrap();
        for (key, words) in line.split(" // ").skip(1).map(|comment| comment.split_once(':').unwrap()) {
            let found = &report[if report["verdict"] == key { "reason" } else { key }];
            if found.is_null() || !found.to_string().contains(words.trim()) {
                faults.push(format!(
                    "line {number} lacks {key}:{words}, in {} {} {found}",
                    report["verdict"], report["reason"]
                ));
            }
        }
        let unasked =
            ["advice", "warnings"].into_iter().filter(|key| !line.contains(key) && !report[key][0].is_null());
        faults.extend(unasked.map(|key| format!("line {number} has {}", report[key])));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_verdict_is_about_the_loop_as_written() {
    check("as_written", &[]);
}

#[test]
fn obstacles_are_named_and_advice_is_given_only_where_it_holds() {
    check("obstacles", &[]);
}

#[test]
fn openmp_directives_are_checked_whether_or_not_the_flags_wake_them() {
    check("openmp", &["-fopenmp"]);
    let warnings = |flags| {
        let loops = Folder::new().explain(&path("openmp"), flags);
        loops.into_iter().map(|report| report["warnings"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(warnings(&[]), warnings(&["-fopenmp"]));
}

/// `// race on NAME: words` stands on each loop or directive that must get a warning. No other may.
fn check_races(name: &str) {
    let text = std::fs::read_to_string(path(&format!("races/{name}"))).unwrap();
    for flags in ["-fopenmp", ""] {
        let report = Folder::with(&[("own.c", &text)])
            .loopwright(&format!("explain --format json own.c -- {flags}"))
            .quiet_json();
        let subjects = ["loops", "constructs"].iter().flat_map(|list| report[list].as_array().unwrap());
        let mut found: Vec<_> = subjects
            .flat_map(|own| own["warnings"].as_array().unwrap().iter().map(|warning| (&own["line"], warning)))
            .collect();
        let mut faults = Vec::new();
        for (line, number) in text.lines().zip(1..) {
            for (variable, words) in
                line.split(" // race on ").skip(1).map(|race| race.split_once(": ").unwrap())
            {
                let place = found.iter().position(|(line, warning)| {
                    **line == number && warning["variable"] == variable && warning.to_string().contains(words)
                });
                match place {
                    Some(place) => drop(found.remove(place)),
                    None => faults.push(format!("line {number} lacks a race on {variable}: {words}")),
                }
            }
        }
        faults.extend(found.iter().map(|(line, warning)| format!("line {line} has {warning}")));
        assert!(faults.is_empty(), "with {flags:?}:\n{}", faults.join("\n"));
    }
}

#[test]
fn barriers_and_worksharing_decide_what_runs_in_parallel() {
    check_races("regions");
}

#[test]
fn locks_and_waits_keep_accesses_apart() {
    check_races("locks");
}

#[test]
fn a_callee_races_as_its_caller_would() {
    check_races("callees");
}

#[test]
fn tasks_race_unless_something_orders_them() {
    check_races("tasks");
}

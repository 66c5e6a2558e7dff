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

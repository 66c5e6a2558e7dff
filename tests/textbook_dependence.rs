//! The classic examples in `examples/dependence` run, and `explain` gives each its known answer.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::common::{EXACT, EXACT_GCC, Folder, LOOPWRIGHT, in_project};

fn path(name: &str) -> String {
    in_project(&format!("examples/dependence/{name}.c")).display().to_string()
}

/// Its loops, once it has printed `output` with the launcher and without.
fn example(name: &str, output: &str) -> Vec<Value> {
    let folder = Folder::new();
    folder.same(&EXACT_GCC, &path(name), &[]);
    assert_eq!(folder.quietly(&["./ours"]), output);
    folder.explain(&path(name), &EXACT)
}

/// Each as "flow S2 S1 B", with its distance if it is carried.
fn dependences(report: &Value) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let statement = |end: &Value| {
        let mut statements = report["statements"].as_array().unwrap().iter();
        text(&statements.find(|statement| statement["line"] == end["line"]).unwrap()["name"])
    };
    let show = |dependence: &Value| {
        let words = [
            text(&dependence["kind"]),
            statement(&dependence["source"]),
            statement(&dependence["sink"]),
            text(&dependence["variable"]),
        ];
        words
            .into_iter()
            .chain((dependence["carried"] == true).then(|| dependence["distance"].to_string()))
            .join(" ")
    };
    report["dependences"].as_array().unwrap().iter().map(show).collect()
}

fn recurrence(statement: &str) -> Value {
    json!({ "statements": [statement], "recurrence": true, "proved": true })
}

#[test]
fn the_gcd_test_proves_independence() {
    for (name, output, variable, detail) in [
        ("gcd", "50 50\n", "X", "gcd(2, 2) = 2 does not divide -3"),
        ("gcd_two_statements", "7 0\n", "a", "gcd(2, 4) = 2 does not divide 1"),
    ] {
        let report = &example(name, output)[0];
        assert_eq!((&report["verdict"], &report["dependences"]), (&json!("parallel"), &json!([])));
        assert_eq!(report["independent"], json!([{ "variable": variable, "test": "gcd", "detail": detail }]));
    }
}

#[test]
fn bounds_and_coupled_subscripts_take_the_later_tests() {
    let loops = example("beyond_gcd", "4 7\n");
    assert_eq!(
        loops.iter().map(|report| &report["independent"][0]["test"]).collect_vec(),
        ["banerjee", "exact"]
    );
}

#[test]
fn a_countdown_over_its_own_elements_is_parallel() {
    let report = &example("countdown", "2.5 2.5\n")[0];
    assert_eq!((&report["verdict"], &report["dependences"]), (&json!("parallel"), &json!([])));
}

#[test]
fn two_recurrences_are_sequential() {
    let report = &example("two_recurrences", "3 300\n")[0];
    assert_eq!(report["verdict"], "sequential");
    assert_eq!(report["reason"], "iteration i = 1 reads A[1], which iteration i = 0 wrote");
    assert_eq!(dependences(report), ["flow S1 S1 A [1]", "flow S2 S2 B [1]", "flow S1 S2 A"]);
    assert_eq!(report["cycles"], json!([recurrence("S1"), recurrence("S2")]));
}

#[test]
fn a_dependence_without_a_cycle_is_shifted_away() {
    let loops = example("no_cycle", "1 5\n1 5\n");
    assert_eq!((&loops[0]["verdict"], &loops[0]["cycles"]), (&json!("sequential"), &json!([])));
    assert_eq!(dependences(&loops[0]), ["flow S2 S1 B [1]"]);
    // Whether so short a loop repays its guard depends on the width of this machine's vectors.
    assert!(loops[0]["candidates"].to_string().contains("shift(S1, i, -1)"), "{}", loops[0]);
    assert_eq!(loops[1]["verdict"], "parallel");
}

#[test]
fn a_dependence_within_an_iteration_leaves_the_loop_parallel() {
    let report = &example("within_iteration", "3 12\n")[0];
    assert_eq!(report["verdict"], "parallel");
    assert_eq!(dependences(report), ["flow S1 S2 A"]);
}

#[test]
fn a_recurrence_has_distance_one() {
    let report = &example("recurrence", "3 6\n")[0];
    assert_eq!((&report["verdict"], &report["cycles"]), (&json!("sequential"), &json!([recurrence("S1")])));
    assert_eq!(dependences(report), ["flow S1 S1 Y [1]"]);
}

#[test]
fn renaming_leaves_only_flow_dependences() {
    let loops = example("renaming", "8 -1 5\n8 -1 5\n");
    assert!(loops.iter().all(|report| report["verdict"] == "parallel"));
    let all = ["flow S1 S3 Y", "flow S1 S4 Y", "anti S1 S2 X", "anti S3 S4 Y", "output S1 S4 Y"];
    assert_eq!(dependences(&loops[0]), all);
    assert_eq!(dependences(&loops[1]), ["flow S1 S3 T", "flow S1 S4 T"]);
}

#[test]
fn a_dot_product_is_a_reduction_that_needs_associativity() {
    let loops = example("dot_product", "31\n31\n");
    assert_eq!(
        loops.iter().map(|report| &report["verdict"]).collect_vec(),
        ["reduction", "parallel", "reduction"]
    );
    assert_eq!(loops[0]["applied"], json!([]));
    assert!(loops[0]["advice"][0].as_str().unwrap().contains("`--reassociate`"));
    let reassociated =
        Folder::new().quietly(&[LOOPWRIGHT, "explain", "--reassociate", "--line", "9", &path("dot_product")]);
    assert!(
        reassociated.contains("parallel(i)") && !reassociated.contains("--reassociate"),
        "{reassociated}"
    );
}

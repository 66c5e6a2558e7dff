//! Past each limit the reason is given and the program is left alone, in bounded memory.

#[allow(dead_code, reason = "the benchmark uses the rest")]
mod inputs;

use serde_json::Value;

use crate::common::{Folder, LOOPWRIGHT, Ran};

const GAVE_UP: &str = "the solver ran over its budget";

fn capped(source: &str, arguments: &[&str]) -> Ran {
    let shell = ["sh", "-c", r#"ulimit -v 4000000 && exec "$@""#, "sh", LOOPWRIGHT];
    Folder::with(&[("big.c", source)]).run(&[&shell, arguments].concat())
}

fn explained(source: &str) -> Vec<Value> {
    capped(source, &["explain", "--format", "json", "big.c"]).quiet_json()["loops"]
        .as_array()
        .unwrap()
        .clone()
}

fn is_optimized(report: &Value) -> bool {
    !report["applied"].as_array().unwrap().is_empty()
}

#[track_caller]
fn assert_refused(report: &Value, reason: &str) {
    let said = format!("{} {}", report["reason"], report["unchanged"]);
    assert!(said.contains(reason) && !is_optimized(report), "{said}");
}

#[track_caller]
fn assert_left_alone(source: &str, reason: &str) {
    assert_refused(&explained(source)[0], reason);
    let ran = capped(source, &["opt", "big.c"]);
    assert!(ran.status == Some(0) && ran.out == source, "{}", ran.err);
}

#[test]
fn the_loops_inside_a_nest_that_is_too_deep_are_tried() {
    let loops = explained(&inputs::deep_nest(11));
    assert_refused(&loops[0], "more than 10 loops inside one another");
    assert_eq!(loops[10]["verdict"], "parallel");
    assert!(loops[1..].iter().any(is_optimized));
}

#[test]
fn statements_are_limited() {
    assert_left_alone(&inputs::statements(101), "more than 100 statements");
    assert_left_alone(&inputs::statements(2001), "more than 2000 statements");
}

#[test]
fn expressions_are_limited() {
    assert!(is_optimized(&explained(&inputs::terms(500))[0]));
    assert_left_alone(&inputs::terms(2001), "more than 4000 operations");
    assert_left_alone(&inputs::terms(10_001), "more than 20000 operands and operators");
    assert_left_alone(&inputs::terms(25_001), "more than 50000 tokens");
}

#[test]
fn what_would_grow_exponentially_is_cut_short() {
    assert_left_alone(&inputs::inlined_calls(40), "more than 20000 operands and operators");
    // Only a coarse plan takes the jumps as they are.
    let jumps = &explained(&inputs::gotos(40))[0];
    assert!(
        !is_optimized(jumps) && jumps["on_threads"].is_array() && jumps["verdict"] == "parallel",
        "{jumps}"
    );
    assert_eq!(explained(&inputs::minima(30))[1]["verdict"], "parallel");
    assert_eq!(explained(&inputs::pointers(40))[0]["verdict"], "unknown");
    for source in [inputs::divisions(12), inputs::remainders(40), inputs::choices(40)] {
        let reason = explained(&source)[0]["reason"].to_string();
        assert!(reason.contains("is not affine"), "{reason}");
    }
}

#[test]
fn calls_that_a_machine_spells_out_are_limited() {
    assert!(is_optimized(&explained(&inputs::extremes(30))[0]));
    for target in ["--target=ptx", "--target=vmips"] {
        let [few, many] = [4, 30].map(|depth| capped(&inputs::extremes(depth), &["opt", target, "big.c"]));
        assert_eq!((few.status, &*few.err), (Some(0), ""));
        assert!(
            many.err.contains("more than 50000 operations once its calls are spelled out"),
            "{}",
            many.err
        );
    }
}

#[test]
fn nesting_is_limited() {
    assert_left_alone(&inputs::parentheses(257), "more than 256 brackets inside one another");
    assert_left_alone(&inputs::branches(257), "more than 256 branches and loops inside one another");
    assert_left_alone(&inputs::branches(90), "more than 16000 operations once its branches are flat");
}

#[test]
fn the_solver_gives_up() {
    assert_refused(&explained(&inputs::coupled_subscripts(10))[0], GAVE_UP);
}

#[test]
fn the_longest_statement_fits_on_the_stack() {
    assert_left_alone(&inputs::negations(99_900), "more than 50000 tokens");
    assert_left_alone(&inputs::negations(49_900), "more than 20000 operands and operators");
}

#[test]
fn a_longer_statement_is_refused_and_the_launcher_still_compiles_it() {
    let source = inputs::negations(100_001);
    let ran = capped(&source, &["opt", "big.c"]);
    assert_eq!((ran.status, &*ran.out), (Some(1), ""));
    assert!(
        ran.err.contains("big.c:3: the file cannot be read: it has more than 100000 tokens in one statement")
    );
    let ran = capped(&source, &["gcc", "-O2", "-S", "big.c", "-o", "/dev/stdout"]);
    assert!(ran.status == Some(0) && ran.out.contains("f:"), "{}", ran.err);
}

#[test]
fn the_entries_of_an_initializer_are_no_statement() {
    assert!(is_optimized(&explained(&inputs::initializer(60_000))[0]));
}

//! `--profile`. The programs keep a clock of their own, which the probes read, so that no test rests on real time.

use serde_json::{Value, json};

use crate::common::{CLANG, Folder, LOOPWRIGHT};

const CLOCK: &str = "#include <stdio.h>
#include <stdlib.h>
#include <time.h>
static long ticks = 1;
int clock_gettime(clockid_t clock, struct timespec *now) {
  now->tv_sec = ticks / 1000000000, now->tv_nsec = ticks % 1000000000;
  return 0;
}
void spend(long nanoseconds) { ticks += nanoseconds; }
";
const HEAD: &str = "#include <stdio.h>\n#include <stdlib.h>\nvoid spend(long);\n#line 1\n";

/// The JSON, and the messages.
fn profile(source: &str, options: &[&str]) -> (Value, String) {
    let folder = Folder::with(&[("a.c", &format!("{HEAD}{source}")), ("clock.c", CLOCK), ("input", "3000")]);
    let command =
        [LOOPWRIGHT, "roofline", "a.c", "clock.c", "--profile", "--format=json", "--peak=9", "--bandwidth=9"];
    let ran = folder.run_with(&[("OMP_WAIT_POLICY", "passive")], &[&command, options].concat());
    (ran.json(), ran.err)
}

#[track_caller]
fn nest<'a>(found: &'a Value, function: &str) -> &'a Value {
    found["nests"].as_array().unwrap().iter().find(|nest| nest["function"] == function).unwrap()
}

#[test]
fn it_finds_the_real_sizes_and_what_each_guard_decided() {
    let source = "struct vector { int length; double *at; };
void apart(int n, double *x, double *y) { for (int i = 0; i < n; i++) y[i] += 2 * x[i]; }
void overlapping(int n, double *x, double *y) { for (int i = 0; i < n; i++) y[i] += 2 * x[i]; }
void small(int n, double *x) { for (int i = 0; i < n; i++) x[i] *= 2; }
void member(int rounds, struct vector *v) {
  for (int r = 0; r < rounds; r++) for (int i = 0; i < v->length; i++) v->at[i] *= 2;
}
void unused(int n, double *x) { for (int i = 0; i < n; i++) x[i] *= 2; }
int main(int argc, char **argv) {
  static double x[9000], y[9000];
  struct vector v = {0, x};
  if (scanf(\"%d\", &v.length) != 1) return 1;
  fputs(\"an open line\", stderr);
  apart(atoi(argv[1]), x, y), apart(atoi(argv[1]), x, y), overlapping(5000, x, x + 1), small(3, x);
  member(2, &v);
  return 0;
}";
    let (found, said) = profile(source, &["--arg", "8000", "--stdin", "input"]);
    assert_eq!((&*said, &found["profile"]["difference"]), ("", &Value::Null));
    let facts = |name| {
        ["/sizes", "/flops", "/timing/runs", "/timing/guard"]
            .map(|path| nest(&found, name).pointer(path).unwrap().clone())
    };
    assert_eq!(json!(facts("apart")), json!([{"n": 8000}, 16000, 2, ["fast"]]));
    assert_eq!(
        json!(facts("overlapping")),
        json!([{"n": 5000}, 10000, 1, ["original: y and x may overlap"]])
    );
    assert_eq!(
        json!(facts("small")),
        json!([{"n": 3}, 3, 1, ["original: the problem is too small to gain"]])
    );
    assert_eq!(facts("member")[0], json!({"rounds": 2, "v->length": 3000}));
    assert_eq!(json!(facts("unused")), json!([{}, null, 0, []]));
}

#[test]
fn a_size_behind_a_null_pointer_is_not_read() {
    let source = "struct vector { int length; double *at; };
void f(int rounds, struct vector *v) {
  for (int r = 0; r < rounds; r++) for (int i = 0; i < v->length; i++) v->at[i] *= 2;
}
int main(int argc, char **argv) { f(argc - 1, argc > 1 ? malloc(99) : 0); return 0; }";
    let (found, said) = profile(source, &[]);
    assert_eq!((&*said, &nest(&found, "f")["sizes"]), ("", &json!({"rounds": 0})));
}

fn times_are_each_nests_own(compiler: &str) {
    let source = "int inner(int n) { for (int i = 0;; i++) { spend(1000000); if (i + 1 == n) return i; } }
void outer(void) { for (int i = 0; i < 5; i++) { spend(2000000); inner(3); if (i == 3) goto out; } out:; }
void deep(int depth) { for (int i = 0; i < 2; i++) { spend(1000000); if (depth) deep(depth - 1); } }
void brief(int n) { for (int i = 0; i < n; i++) spend(100); }
void door(int n) { switch (n) { while (n--) { case 1: spend(0); } } }
int main(void) {
  outer(), deep(2), door(1);
  for (int i = 0; i < 1000000; i++) brief(2), spend(50);
  return 0;
}";
    let (found, said) = profile(source, &["--cc", compiler]);
    assert_eq!(said, "");
    let timing = |name| &nest(&found, name)["timing"];
    for (name, runs, seconds) in [("inner", 4, 0.012), ("outer", 1, 0.008), ("deep", 7, 0.014)] {
        assert_eq!(json!([timing(name)["runs"], timing(name)["seconds"]]), json!([runs, [seconds, seconds]]));
    }
    assert_eq!(json!([timing("door"), timing("brief")["is_estimate"]]), json!([null, true]));
    for (name, seconds) in [("brief", 0.2), ("main", 0.05)] {
        assert!((timing(name)["seconds"][0].as_f64().unwrap() - seconds).abs() < 0.001, "{found:#}");
    }
}

#[test]
fn times_are_each_nests_own_under_gcc() {
    times_are_each_nests_own("gcc");
}

#[test]
#[ignore = "needs clang"]
fn times_are_each_nests_own_under_clang() {
    times_are_each_nests_own(CLANG);
}

#[test]
fn a_large_run_after_many_small_ones_is_seen() {
    let source = "void f(int n, double *x) { for (int i = 0; i < n; i++) x[i] *= 2; }
int main(void) {
  static double x[5000];
  for (int i = 0; i < 100000; i++) f(3, x), spend(1);
  f(5000, x);
  return 0;
}";
    let (found, _) = profile(source, &[]);
    assert_eq!(
        json!([nest(&found, "f")["sizes"], nest(&found, "f")["timing"]["sizes_vary"]]),
        json!([{"n": 5000}, true])
    );
}

#[test]
fn a_loop_of_the_users_own_threads_is_timed_whole() {
    let source = "int main(void) {
  static double x[5000];
#pragma omp parallel for
  for (int i = 0; i < 5000; i++) x[i] += i;
  return 0;
}";
    let (found, said) = profile(source, &["--", "-fopenmp"]);
    assert_eq!(
        json!([said, nest(&found, "main")["timing"]["runs"], nest(&found, "main")["flops"]]),
        json!(["", 1, 5000])
    );
}

#[test]
fn a_failure_leaves_the_counts_and_gives_its_cause() {
    let kernel = "double x[900]; void f(void) { for (int i = 0; i < 900; i++) x[i] *= 2; }\n";
    let cases = [
        ("int main(void) { f(); fputs(\"no luck\", stderr); abort(); }", "crashed with signal: 6 (SIGABRT)"),
        ("int pause(void); int main(void) { return pause(); }", "was still running after 500ms"),
        ("", "undefined reference to `main'"),
    ];
    for (main, cause) in cases {
        let (found, said) = profile(&format!("{kernel}{main}"), &["--timeout", "0.5"]);
        assert!(
            said.contains(cause) && found["profile"]["failure"].as_str().unwrap().contains(cause),
            "{said}"
        );
        assert_eq!(nest(&found, "f")["flops"], 900);
    }
    let (_, said) =
        profile(&format!("{kernel}int main(void) {{ fputs(\"usage\", stderr); return 2; }}"), &[]);
    assert_eq!(said, "loopwright: warning: the program ended with exit status: 2\n  usage\n");
}

//! `#pragma loopwright` and `--schedule` as a user meets them: the ways to write them, and the refusals.

use serde_json::json;

use crate::common::{CLANG, Folder, LOOPWRIGHT, Ran};

/// Distance (1, -1). The nest is at line 5, after the place of a pragma.
const PROGRAM: &str = r#"#include <stdio.h>
static double a[20][20];
static void sweep(int n) {
  PRAGMA
  for (int i = 1; i < n; i++)
    for (int j = 0; j < n - 1; j++)
      a[i][j] = a[i - 1][j + 1] + i;
}
int main(void) {
  sweep(20);
  printf("%g %d\n", a[19][0], __LINE__);
  return 0;
}
"#;
const LEGAL: &str = "skew(j, i, 1) interchange(i, j)";
const STRICT: [&str; 4] = ["-Wall", "-Wextra", "-pedantic", "-Werror"];

fn project(pragma: &str) -> Folder {
    Folder::with(&[("a.c", &PROGRAM.replace("PRAGMA", pragma))])
}

/// Of a function `f(n, a, b, index)` whose body begins at line 2.
fn opt_body(body: &str, schedule: &str) -> Ran {
    let source = format!("void f(int n, double a[n][n], double *b, int *index) {{\n{body}\n}}\n");
    Folder::with(&[("a.c", &source)]).run(&[LOOPWRIGHT, "opt", "a.c", "--schedule", schedule])
}

fn each_form_builds_quietly(compiler: &str) {
    let forms = [
        format!("#pragma loopwright {LEGAL}"),
        format!("# pragma  loopwright\t{LEGAL} // why"),
        "#pragma loopwright skew(j, /* by */ i, 1) \\\n    interchange(i, \\\n j)".into(),
        "#pragma loopwright skew(j, i, 1)\n#pragma loopwright interchange(i, j)".into(),
        format!("_Pragma(\"loopwright {LEGAL}\")"),
        format!("#define SAY(text) _Pragma(#text)\nSAY(loopwright {LEGAL})"),
    ];
    for (form, ending) in forms.iter().zip(["\n", "\r\n"].iter().cycle().skip(1)) {
        let folder = Folder::new();
        folder.write("a.c", format!("\u{FEFF}{}", PROGRAM.replace("PRAGMA", form).replace('\n', ending)));
        let extra = form.matches('\n').count();
        let wanted = (format!("190 {}\n", 11 + extra), format!("a.c:{}: ran fast\n", 5 + extra));
        folder.quietly(&[&[LOOPWRIGHT, compiler, "-O2", "a.c", "-o", "launched"], &STRICT[..]].concat());
        folder.quietly(
            &[&[LOOPWRIGHT, "opt", "--cc", compiler, "a.c", "-o", "out.c", "--"], &STRICT[..]].concat(),
        );
        folder.quietly(&[&[compiler, "-O2", "out.c", "-o", "rewritten"], &STRICT[..]].concat());
        // However small the problem is.
        for program in ["./launched", "./rewritten"] {
            let ran = folder.run_with(&[("LOOPWRIGHT_TRACE", "1")], &[program]);
            assert_eq!((ran.out, ran.err), wanted, "{form}");
        }
        assert!(folder.read("out.c").contains(&format!("after {LEGAL}.")), "{form}");
    }
}

#[test]
fn each_form_of_the_pragma_builds_without_a_warning() {
    each_form_builds_quietly("gcc");
}

#[test]
#[ignore = "needs clang"]
fn each_form_of_the_pragma_builds_without_a_warning_from_clang() {
    each_form_builds_quietly(CLANG);
}

#[test]
fn no_kind_of_command_warns_of_the_pragma() {
    let folder = project("#pragma loopwright off");
    for command in [&["-c", "-O2"][..], &["-c", "-O0"], &["-fsyntax-only"], &["-S"], &["-O2"]] {
        folder.quietly(&[&[LOOPWRIGHT, "gcc", "a.c"], command, &STRICT].concat());
    }
    folder.quietly(&[&[LOOPWRIGHT, "compare", "a.c", "--"], &STRICT[..]].concat());
    let kept = PROGRAM.replace("PRAGMA", "/* loopwright off */");
    assert_eq!(folder.quietly(&[LOOPWRIGHT, "opt", "a.c"]), kept);
}

#[test]
fn a_schedule_serves_every_command_and_overrules_a_pragma() {
    let (folder, schedule) = (project("#pragma loopwright interchange(i, j)"), format!("5: {LEGAL}"));
    folder.write("b.c", "void other(int n, int *p) {\n for (int i = 0; i < n; i++) p[i]++;\n}\n");
    let given = [LOOPWRIGHT, "--schedule", &schedule];
    let said = |words: &[&str]| folder.quietly(&[&given[..], words].concat());
    assert!(said(&["opt", "a.c"]).contains(&format!("after {LEGAL}.")));
    assert!(said(&["compare", "a.c", "b.c"]).contains("same output"));
    let explained = said(&["explain", "b.c", "a.c"]);
    for text in [
        "as written         {(1, -1)}",
        "skew(j, i, 1)      {(1, 0)}",
        "interchange(i, j)  {(0, 1)} in (j, i)",
    ] {
        assert!(explained.contains(text), "{explained}");
    }
    // One for a whole build names its file.
    let flags = format!("--schedule './a.c:{schedule}'");
    for file in ["a.c", "b.c"] {
        folder.run_with(&[("LOOPWRIGHT_FLAGS", &flags)], &[LOOPWRIGHT, "gcc", "-O2", "-c", file]).quiet();
    }
    folder.quietly(&["gcc", "a.o", "-o", "a"]);
    assert_eq!(folder.run_with(&[("LOOPWRIGHT_TRACE", "1")], &["./a"]).err, "a.c:5: ran fast\n");
}

#[test]
fn an_illegal_list_is_refused_by_every_command_and_leaves_nothing() {
    let folder = project("#pragma loopwright unroll(j, 2) \\\n  interchange(i, j) parallel(i)");
    let commands: [&[&str]; 5] = [
        &["opt", "a.c", "-o", "out"],
        &["explain", "a.c"],
        &["compare", "a.c"],
        &["gcc", "-O2", "-c", "a.c", "-o", "out"],
        &["gcc", "-O2", "a.c", "-o", "out"],
    ];
    let words = [
        "`interchange(i, j)` would break a flow dependence on `a`",
        "a.c:5:3",
        "iteration i = 2, j = 0 reads a[1][1], which iteration i = 1, j = 1 wrote (with n = 3)",
        "{(-1, 1)}",
        "is legal: unroll(j, 2) skew(j, i, 2) interchange(i, j) parallel(i)",
    ];
    for command in commands {
        folder.run(&[&[LOOPWRIGHT], command].concat()).assert_refused(1, &words);
        assert!(!folder.path("out").exists());
    }
}

#[test]
fn the_list_that_a_refusal_offers_is_accepted() {
    let grid = "for (int i = 1; i < n - 1; i++) for (int j = 7; j < n - 7; j++)";
    let sweeps =
        "for (int i = 1; i < n; i++) b[i] = a[0][i - 1];\nfor (int k = 1; k < n; k++) a[0][k] = b[k];";
    let behind = "for (int i = 0; i < n; i++) { a[0][i] += b[i]; b[i + 1] = i; }";
    let cases = [
        (
            format!("{grid} a[i][j] = a[i - 1][j + 7];"),
            "interchange(i, j)",
            "skew(j, i, 7) interchange(i, j)",
        ),
        (
            format!("{grid} a[i][j] += a[i - 1][j] + a[i][j - 1];"),
            "parallel(i)",
            "skew(j, i, 1) interchange(i, j) parallel(i)",
        ),
        (format!("{grid} a[i][j] += a[i - 1][j] + a[i][j - 1];"), "parallel(j)", "skew(i, j, 1) parallel(j)"),
        (
            format!("for (int t = 0; t < n; t++) {grid} a[i][j] = a[i + 1][j] + a[i][j + 1];"),
            "tile(t:8, i:8, j:8)",
            "skew(i, t, 1) skew(j, t, 1) tile(t:8, i:8, j:8)",
        ),
        (
            format!(
                "for (int t = 0; t < n; t++) {{ {grid} a[i][j] = b[j - 1] + b[j + 1]; for (int k = 7; k < n - 7; k++) b[k] = a[1][k]; }}"
            ),
            "interchange(i, j) fuse(j, k) tile(t:8, j:8)",
            "interchange(i, j) fuse(j, k) shift(S2, j, 1) skew(j, t, 2) tile(t:8, j:8)",
        ),
        (
            format!("for (int t = 0; t < n; t++) {grid} a[i][j] = a[i + 1][j + 1];"),
            "tile(t:8, i:8, j:8)",
            "skew(i, t, 1) skew(j, t, 1) tile(t:8, i:8, j:8)",
        ),
        (behind.into(), "distribute(i)", "distribute(i: S2 | S1)"),
        (behind.into(), "shift(S1, i, 1) parallel(i)", "shift(S1, i, -1) parallel(i)"),
        (sweeps.into(), "fuse(i, k)", "shift(S2, k, 1) fuse(i, k)"),
        ("for (int i = 0; i < n; i++) b[i] = b[i + 1];".into(), "parallel(i)", "rename(b) parallel(i)"),
    ];
    for (body, given, offered) in cases {
        opt_body(&body, &format!("2: {given}")).assert_refused(1, &[&format!("is legal: {offered}\n")]);
        assert_eq!(opt_body(&body, &format!("2: {offered}")).status, Some(0), "{offered}");
    }
    let flat = opt_body(&format!("{grid} b[i * n + j] = b[(i - 1) * n + j + 1];"), "2: interchange(i, j)");
    flat.assert_refused(1, &["i = 2, j = 7 reads b[24], which iteration i = 1, j = 8 wrote (with n = 16)"]);
    // The interchange is legal once S2 is sunk into the inner loop.
    let solve =
        "for (int i = 0; i < n; i++) { for (int j = 0; j < i; j++) b[i] -= a[i][j] * b[j]; b[i] /= 2; }";
    opt_body(solve, "2: interchange(i, j) parallel(i)").assert_refused(1, &["`parallel(i)` would break"]);
    let hopeless = opt_body("for (int i = 1; i < n; i++) b[i] += b[i - 1];", "2: reverse(i)");
    hopeless.assert_refused(1, &["iteration i = 2 reads b[1], which iteration i = 1 wrote"]);
    assert!(!hopeless.err.contains("help"), "{}", hopeless.err);
    opt_body("for (int i = 0; i < n; i++) b[0] += a[0][i];", "2: parallel(i)")
        .assert_refused(1, &["with --reassociate"]);
}

#[test]
fn a_macro_can_give_a_size() {
    let folder = project("#pragma loopwright strip(j, WIDTH)");
    assert_eq!(folder.explain("a.c", &["-DWIDTH=8"])[0]["applied"], json!(["strip(j, 8)"]));
    folder
        .run(&[LOOPWRIGHT, "opt", "a.c", "--", "-DWIDTH=0"])
        .assert_refused(1, &["a.c:4:31", "must be from 1"]);
}

#[test]
fn only_the_last_schedule_must_be_legal() {
    let folder = project("#pragma loopwright interchange(i, j) skew(j, i, 1)");
    assert!(folder.same(&["gcc", "-O2"], "a.c", &[]).contains("ran fast"));
}

#[test]
fn a_promise_drops_what_is_possible_and_nothing_that_is_proved() {
    let scatter = "for (int i = 1; i < n; i++) b[index[i]] = b[index[i] + 1];";
    opt_body(scatter, "2: parallel(i)")
        .assert_refused(1, &["possible flow dependence on `b`", "`independent(i)` says so"]);
    assert_eq!(opt_body(scatter, "2: independent(i) parallel(i)").status, Some(0));
    let uncounted = "int i = 0;\nwhile (i < n) { b[index[i]] = b[index[i] + 1]; i++; }";
    assert_eq!(opt_body(uncounted, "3: independent(i) parallel(i)").status, Some(0));
    let hinted = format!("#pragma GCC ivdep\n{scatter}");
    assert_eq!(opt_body(&hinted, "3: vectorize(i)").status, Some(0));
    opt_body(&hinted, "3: parallel(i)").assert_refused(1, &["possible anti dependence"]);
    // The compiler ignores it without -fopenmp.
    opt_body(&format!("#pragma omp simd\n{scatter}"), "3: vectorize(i)")
        .assert_refused(1, &["possible flow"]);

    let proved =
        "#pragma GCC ivdep\nfor (int i = 1; i < n; i++) { b[index[i]] += 1; a[0][i] += a[0][i - 1]; }";
    opt_body(proved, "3: independent(i) vectorize(i)").assert_refused(1, &["a flow dependence on `a`"]);
}

#[test]
fn a_mistake_gets_its_place_and_the_nearest_valid_word() {
    let cases: [(&str, &[&str]); 12] = [
        (
            "reverse(j) intrchange(i, j)",
            &["a.c:4:33", "`intrchange` is no step", "did you mean `interchange`?"],
        ),
        ("Vectorise(j)", &["a.c:4:22", "did you mean `vectorize`?"]),
        ("tile(i:8, j:0)", &["a.c:4:34", "a size must be from 1", "did you mean `1`?"]),
        ("tile(i:8, jj:8)", &["a.c:4:32", "no loop `jj`", "did you mean `j`?"]),
        ("strip(j, 4) parallel(j.blok)", &["a.c:4:43", "did you mean `j.block`?"]),
        ("parallel(j@7)", &["no loop `j@7`", "its loops are i, j"]),
        ("peel(j, 1) parallel(j)", &["a.c:4:42", "`j` is ambiguous", "`j@S1a` or `j@S1b`"]),
        ("shift(S2, i, 1)", &["a.c:4:28", "no statement `S2`", "did you mean `S1`?"]),
        ("rename(A)", &["no variable `A`", "did you mean `a`?"]),
        ("independent(k)", &["a.c:4:34", "no loop `k`"]),
        ("", &["a.c:4:21", "expected a step"]),
        ("off\n  n++;", &["a.c:4:22", "must stand directly before a loop"]),
    ];
    for (steps, words) in cases {
        project(&format!("#pragma loopwright {steps}"))
            .run(&[LOOPWRIGHT, "opt", "a.c"])
            .assert_refused(1, words);
    }
    let twins = "for (int t = 0; t < n; t++) {\nfor (int i = 0; i < n; i++) b[i]++;\nfor (int i = 0; i < n; i++) a[t][i]++; }";
    opt_body(twins, "2: parallel(i)")
        .assert_refused(1, &["--schedule:1:13", "a.c:2:1", "say `i@3` or `i@4`"]);
    assert_eq!(
        opt_body(twins, "2: parallel(i@4) strip(i@3, 4) strip(i@3, 2) parallel(i.block2)").status,
        Some(0)
    );
    opt_body(twins, "1: off").assert_refused(1, &["no loop begins at line 1", "the nearest begins at a.c:2"]);
    opt_body(twins, "b.c:2: off").assert_refused(1, &["no such file"]);
    assert_eq!(opt_body(twins, "parallel(i)").status, Some(2));
    let swapping = "double *c = a[0];\nfor (int t = 0; t < n; t++) { for (int i = 1; i < n; i++) c[i] = b[i - 1]; double *old = b; b = c; c = old; }";
    opt_body(swapping, "3: unroll(t, 2)")
        .assert_refused(1, &["buffers change places", "did you mean `t_round`?"]);
    let call = "void g(void);\nfor (int i = 0; i < n; i++) g();";
    opt_body(call, "3: parallel(i)").assert_refused(1, &["no step can be taken on this nest: it calls `g`"]);
    let nested = twins.replacen("{\n", "{\n#pragma loopwright parallel(i)\n", 1);
    opt_body(&nested, "2: unroll(t, 2)").assert_refused(1, &["a.c:3:20", "a loop around this one has steps"]);
}

#[test]
fn wrong_c_gets_the_compilers_message_before_ours() {
    let folder = project("undeclared++;\n#pragma loopwright reverse(j)");
    let ran = folder.run(&[LOOPWRIGHT, "gcc", "-c", "a.c"]);
    assert!(ran.status == Some(1) && ran.err.contains("undeclared") && !ran.err.contains("step"), "{ran:?}");
}

#[test]
fn without_threads_the_other_steps_are_taken() {
    let folder = project("#pragma loopwright vectorize(j) parallel(j)");
    folder.quietly(&[LOOPWRIGHT, "--no-threads", "gcc", "-O2", "-c", "a.c"]);
    folder.quietly(&["gcc", "a.o", "-o", "a"]);
    assert_eq!(folder.forced("2", &["./a"]).err, "a.c:5: ran fast\n");
    let ran = folder.run(&[LOOPWRIGHT, "explain", "--no-threads", "--format", "json", "a.c"]);
    assert!(ran.err.contains("a.c:5: `parallel(j)` is left out"), "{ran:?}");
    assert_eq!(ran.json()["loops"][0]["applied"], json!(["vectorize(j)"]));
}

#[test]
fn a_reversed_loop_counts_down_in_the_users_own_counter() {
    let code = project("#pragma loopwright reverse(j)").quietly(&[LOOPWRIGHT, "opt", "a.c"]);
    assert!(code.contains("for (long j = n - 2; j >= 0; j--)"), "{code}");
}

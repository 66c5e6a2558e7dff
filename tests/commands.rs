//! The commands as a user meets them, with good input and bad.

use serde_json::json;

use crate::common::{Folder, LOOPWRIGHT, in_project};

const PROGRAM: &str = r#"#include <stdio.h>
static double a[300][300];
static void fill(int n) {
	for (int j = 0; j < n; j++)
		for (int i = 0; i < n; i++)
			a[i][j] = i * 0.5 + j;
}
int main(int argc, char **argv) {
	(void)argv;
	fill(argc > 1 ? 3 : 300);
	printf("%g %s:%d\n", a[2][1], __FILE__, __LINE__);
	return 0;
}
"#;
const OUTPUT: &str = "2 a.c:11\n";

fn project() -> Folder {
    Folder::with(&[("a.c", PROGRAM)])
}

#[test]
fn the_launcher_compiles_and_links_apart() {
    let folder = project();
    folder.quietly(&[LOOPWRIGHT, "gcc", "-O2", "-c", "a.c"]);
    folder.quietly(&[LOOPWRIGHT, "gcc", "a.o", "-o", "a"]);
    let traced = |words| folder.run_with(&[("LOOPWRIGHT_TRACE", "1")], words);
    assert_eq!((&*traced(&["./a"]).out, &*traced(&["./a"]).err), (OUTPUT, "a.c:4: ran fast\n"));
    assert_eq!(traced(&["./a", "small"]).err, "a.c:4: ran original: the problem is too small to gain\n");
    assert_eq!(folder.forced("2", &["./a", "small"]).err, "a.c:4: ran fast\n");
    assert_eq!(folder.quietly(&["./a"]), OUTPUT);
}

#[test]
fn without_threads_no_runtime_is_needed() {
    let folder = project();
    folder
        .run_with(&[("LOOPWRIGHT_FLAGS", "--no-threads")], &[LOOPWRIGHT, "gcc", "-O2", "-c", "a.c"])
        .quiet();
    folder.quietly(&["gcc", "a.o", "-o", "a"]);
    assert_eq!(folder.forced("2", &["./a"]).err, "a.c:4: ran fast\n");
}

#[test]
fn wrong_c_gets_the_compilers_own_message_and_status() {
    let folder = Folder::with(&[("a.c", &PROGRAM.replace("i * 0.5", "nothing"))]);
    let own = folder.run(&["gcc", "-c", "a.c"]);
    assert_eq!(folder.run(&[LOOPWRIGHT, "gcc", "-c", "a.c"]), own);
    assert_eq!(folder.run(&[LOOPWRIGHT, "opt", "--cc", "gcc", "a.c", "-o", "out.c"]), own);
    assert!(!folder.path("a.o").exists() && !folder.path("out.c").exists());
}

#[test]
fn what_is_missing_is_named() {
    let folder = project();
    let cases: [(&[&str], &str); 6] = [
        (&["no-such-cc", "a.c"], "no-such-cc"),
        (&["opt", "--cc", "no-such-cc", "a.c"], "no-such-cc"),
        (&["explain", "gone.c"], "gone.c"),
        (&["compare", "gone.c"], "gone.c"),
        (&["opt", "a.c", "--function", "fil"], "`fil`"),
        (&["opt", "a.c", "-o", "nowhere/out.c"], "nowhere/out.c"),
    ];
    for (words, name) in cases {
        folder.run(&[&[LOOPWRIGHT], words].concat()).assert_refused(1, &[name]);
    }
    assert_eq!(folder.run(&[LOOPWRIGHT, "opt"]).status, Some(2));
}

#[test]
fn a_failure_of_ours_leaves_the_original_and_one_warning() {
    let folder = project();
    folder
        .write("picky", "case \"$*\" in *.i*) echo 'error: not this' >&2; exit 1;; esac\nexec gcc \"$@\"\n");
    folder.quietly(&["sh", "-c", "(echo '#!/bin/sh'; cat picky) > cc && chmod +x cc"]);
    let ran = folder.run(&[LOOPWRIGHT, "./cc", "-O2", "a.c", "-o", "a"]);
    assert_eq!((ran.status, ran.err.lines().count()), (Some(0), 1), "{ran:?}");
    assert!(ran.err.starts_with("loopwright: warning:"));
    assert_eq!(folder.quietly(&["./a"]), OUTPUT);
}

#[test]
fn opt_never_overwrites_its_input() {
    let folder = project();
    std::os::unix::fs::symlink("a.c", folder.path("link.c")).unwrap();
    for output in ["a.c", "./a.c", "link.c"] {
        assert_eq!(folder.run(&[LOOPWRIGHT, "opt", "a.c", "-o", output]).status, Some(1));
    }
    assert_eq!(folder.read("a.c"), PROGRAM);
}

#[test]
fn opt_keeps_the_rest_of_a_file_however_it_was_saved() {
    let latin1 = [PROGRAM.as_bytes(), b"/* caf\xE9 */"].concat();
    for text in [
        PROGRAM.into(),
        PROGRAM.replace('\n', "\r\n").into_bytes(),
        format!("\u{FEFF}{PROGRAM}").into(),
        latin1,
    ] {
        let folder = Folder::new();
        folder.write("a.c", &text);
        folder.quietly(&[LOOPWRIGHT, "opt", "a.c", "-o", "out.c", "--", "-march=native"]);
        let tail = &text[text.windows(8).position(|bytes| bytes == b"int main").unwrap()..];
        assert!(std::fs::read(folder.path("out.c")).unwrap().ends_with(tail));
        let strict = ["-std=c99", "-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-pedantic", "-Werror"];
        folder.quietly(&[&["gcc", "-O2", "-march=native", "out.c", "-o", "a"], &strict[..]].concat());
        let ran = folder.forced("2", &["./a"]);
        assert_eq!((&*ran.out, &*ran.err), (OUTPUT, "a.c:4: ran fast\n"));
    }
}

#[test]
fn opt_leaves_a_loop_that_a_macro_wrote_and_says_so() {
    let source =
        "#define TWICE(n) for (int i = 0; i < n; i++) x[i] *= 2\nvoid f(int n, double *x) { TWICE(n); }\n";
    let ran = Folder::with(&[("a.c", source)]).run(&[LOOPWRIGHT, "opt", "a.c"]);
    assert_eq!(ran.out, source);
    assert!(ran.err.contains("a.c:2: the loop stays as it is"), "{ran:?}");
}

#[test]
fn explain_gives_dependences_with_witnesses_and_proofs() {
    let source = "void f(double *A, double *X) {\n  for (int i = 0; i < 100; i++) {\n    A[i + 1] = A[i] + 1;\n    X[2 * i + 3] = X[2 * i] * 5;\n  }\n}\n";
    let report = &Folder::with(&[("a.c", source)]).explain("a.c", &[])[0];
    assert_eq!(
        (&report["line"], &report["column"], &report["verdict"]),
        (&json!(2), &json!(3), &json!("sequential"))
    );
    assert_eq!(report["reason"], "iteration i = 1 reads A[1], which iteration i = 0 wrote");
    let dependence = json!({
        "kind": "flow", "variable": "A", "carried": true, "distance": [1], "direction": ["<"],
        "source": { "line": 3, "column": 5 }, "sink": { "line": 3, "column": 16 },
        "witness": { "source": { "i": 0 }, "sink": { "i": 1 }, "parameters": {} }
    });
    assert_eq!(report["dependences"], json!([dependence]));
    assert_eq!(
        report["independent"],
        json!([{ "variable": "X", "test": "gcd", "detail": "gcd(2, 2) = 2 does not divide -3" }])
    );
}

#[test]
fn every_stage_can_be_dumped() {
    let folder = project();
    for (stage, text) in [
        ("frontend", "for j"),
        ("normalize", "assume"),
        ("plan", "interchange"),
        ("transform", "S1 at"),
        ("lower", "for i"),
    ] {
        assert!(folder.run(&[LOOPWRIGHT, "explain", "--dump", stage, "a.c"]).err.contains(text), "{stage}");
    }
}

#[test]
fn compare_passes_the_readmes_example() {
    let example = in_project("examples/heat.c");
    let said = Folder::new().quietly(&[LOOPWRIGHT, "compare", example.to_str().unwrap(), "--arg", "100"]);
    assert!(said.contains("same output") && said.contains("speed-up"), "{said}");
}

#[test]
fn compare_fails_on_different_output() {
    let source =
        "#include <stdio.h>\n#include <unistd.h>\nint main(void) { printf(\"same\\n%d\\n\", getpid()); }\n";
    let ran = Folder::with(&[("a.c", source)]).run(&[LOOPWRIGHT, "compare", "a.c"]);
    assert!(ran.status == Some(1) && ran.out.contains("DIFFERENT: line 2"), "{ran:?}");
}

#[test]
fn every_command_has_an_example_a_completion_and_a_part_of_the_manual() {
    let folder = Folder::new();
    let [help, script, page] = [&["--help"][..], &["completions", "bash"], &["man"]]
        .map(|words| folder.quietly(&[&[LOOPWRIGHT], words].concat()));
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .map_while(|line| line.split_whitespace().next());
    let commands: Vec<_> = listed.filter(|&name| name != "help").collect();
    assert!(commands.len() > 6, "{help}");
    for name in commands {
        let example = format!("Example:  loopwright {name}");
        assert!(folder.quietly(&[LOOPWRIGHT, name, "--help"]).contains(&example), "{name}");
        assert!(page.contains(&example) && script.contains(&format!("loopwright,{name})")), "{name}");
    }
    folder.write("script", script);
    folder.quietly(&["bash", "-n", "script"]);
}

//! `loopwright report`: what the page holds, and how it behaves in a browser.

use crate::common::{Folder, LOOPWRIGHT, assert_holds, in_project, read_in_project};

const PROGRAM: &str = r#"/* </script></pre><img src=x onerror="alert(1)"> {{ 7 * 7 }} */
void sweep(int n, double a[n][n]) {
#pragma loopwright skew(j, i, 1) interchange(i, j) parallel(i) vectorize(i)
  for (int i = 1; i < n; i++)
    for (int j = 1; j < n; j++)
      a[i][j] = a[i - 1][j] + a[i][j - 1];
}
double total(int n, double *x) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += x[i];
  return sum;
}
"#;
const KERNELS: &str = "void scale(int n, double *x) { for (int i = 0; i < n; i++) x[i] *= 2; }
void copy(int n, double *x, double *y) { for (int i = 0; i < n; i++) y[i] = 3 * x[i]; }
static double x[9000];
";

/// The page, and the messages.
fn report(source: &str, options: &[&str]) -> (String, String) {
    let command = [LOOPWRIGHT, "report", "a.c", "-o", "-", "--peak=40", "--bandwidth=16"];
    let ran = Folder::with(&[("a.c", source)]).run(&[&command, options].concat());
    assert_eq!(ran.status, Some(0), "{}", ran.err);
    (ran.out, ran.err)
}

#[test]
#[ignore = "needs chromium, node and `npm ci`"]
fn the_page_works_in_a_browser() {
    let name = "<img src=x>&amp;.c";
    let folder = Folder::with(&[(name, PROGRAM)]);
    let options = ["-o", "page.html", "--machine=i7-920", "--param=n=500", "--simulate=vmips"];
    folder.quietly(&[&[LOOPWRIGHT, "report", name][..], &options].concat());
    let [script, page] =
        [in_project("tests/browser.js"), folder.path("page.html")].map(|path| path.display().to_string());
    let ran = folder.run(&["node", &script, &page]);
    assert_eq!(ran.status, Some(0), "{}{}", ran.out, ran.err);
}

#[test]
fn it_has_verdicts_counts_code_and_pictures() {
    let (page, said) = report(PROGRAM, &["--param", "n=101"]);
    assert_eq!(said, "");
    let parts = [
        "3 loops: 1 reduction, 2 sequential; 1 nest optimized",
        "10000 FLOPs",
        "Generated C",
        "After <code>skew(j, i, 1)</code>",
        "flow on a (1, 0)",
        "with <code>--reassociate</code> it runs",
        "&lt;img src=x onerror=",
    ];
    assert_holds(&page, &parts);
    assert!(!page.contains("<img"));
}

#[test]
fn a_file_gives_the_same_page_however_it_was_saved() {
    assert_eq!(report(&format!("\u{FEFF}{}", PROGRAM.replace('\n', "\r\n")), &[]), report(PROGRAM, &[]));
}

#[test]
fn a_file_without_loops_gives_a_page_that_says_so() {
    assert_holds(&report("int x;", &[]).0, &["no loops"]);
}

#[test]
fn a_profile_ranks_the_nests_and_tells_what_each_guard_decided() {
    let unused = "void first(int n, int *k) { for (int i = 0; i < n; i++) k[i] = 0; }";
    let main = "int main(void) { scale(9000, x), copy(8000, x, x + 1); return 0; }";
    let (page, said) = report(&format!("{unused}\n{KERNELS}{main}"), &["--profile"]);
    assert_eq!(said, "");
    let parts = [
        "n = 9000",
        "the guard held",
        "Where the speed-up comes from",
        "the original ran: y and x may overlap",
    ];
    assert_holds(&page, &parts);
    assert_holds(&page, &["<a href=\"#nest-3\">first</a>", "it never ran"]);
}

#[test]
fn a_program_that_fails_still_gets_its_page_with_the_cause() {
    let cases = [
        ("abort", "the original program crashed with signal: 6"),
        ("pause", "was still running after 500ms"),
    ];
    for (call, cause) in cases {
        let source = format!("{KERNELS}void {call}(void); int main(void) {{ {call}(); }}");
        let (page, said) = report(&source, &["--profile", "--timeout", "0.5"]);
        assert_holds(&page, &[cause, "Generated C"]);
        assert_holds(&said, &[cause]);
    }
}

#[test]
fn nothing_of_the_users_runs_without_a_profile() {
    let source = format!("#include <stdio.h>\n{KERNELS}int main(void) {{ return !fopen(\"ran\", \"w\"); }}");
    let folder = Folder::with(&[("a.c", &source)]);
    let command = [LOOPWRIGHT, "report", "a.c", "-o", "a.html", "--peak=9", "--bandwidth=9"];
    folder.quietly(&command);
    assert!(!folder.path("ran").exists());
    folder.quietly(&[&command[..], &["--profile"]].concat());
    assert!(folder.path("ran").exists());
}

#[test]
fn only_the_heaviest_nests_of_a_large_file_get_their_c() {
    let light =
        |nth| format!("void f{nth}(int n, int *x) {{ for (int i = 0; i < n; i++) x[i] += {nth}; }}\n");
    let (page, _) = report(&((1..43).map(light).collect::<String>() + PROGRAM), &[]);
    assert_eq!(
        [page.matches("<h3>Generated loops").count(), page.matches("<h3>Generated C").count()],
        [43, 40]
    );
    assert_holds(&page, &["After <code>skew", "Only the 40 heaviest"]);
}

#[test]
fn daxpy_has_three_convoys_on_vmips() {
    let daxpy = "void daxpy(double a, double *restrict x, double *restrict y) {
  for (int i = 0; i < 64; i++) y[i] = a * x[i] + y[i];
}";
    let (page, _) = report(daxpy, &["--simulate", "vmips"]);
    assert_holds(&page, &["3 chimes", "<code>LV, MULVS.D</code>", "data-name=\"convoys\""]);
}

#[test]
fn a_warp_pushes_complements_and_pops_its_mask_at_a_branch() {
    let source = read_in_project("examples/fermi/loops.c");
    let (page, _) = report(&source, &["--simulate=fermi", "--function=branch"]);
    let rows = [">push<", ">complement<", ">pop<"].map(|name| page.find(name).unwrap());
    assert!(rows.is_sorted());
    assert_holds(&page, &["the results match the C", "32 of 32 lanes run"]);
}

#[test]
fn a_function_that_a_machine_cannot_run_leaves_the_rest_of_the_page() {
    let (page, said) =
        report("void g(void); void f(int n) { while (n--) g(); }", &["--simulate=vmips,fermi"]);
    assert_holds(&page, &["the machine cannot run `f`", "1 loop: 1 unknown"]);
    assert_holds(&said, &["nothing ran on VMIPS", "nothing ran on Fermi"]);
}

#[test]
fn bad_input_gets_a_message_and_no_page() {
    let folder = Folder::with(&[("a.c", PROGRAM), ("broken.c", "void f( {")]);
    let cases = [
        ("a.c", 2, "--output"),
        ("a.c -o ./a.c", 1, "would overwrite the input"),
        ("a.c -o nowhere/out.html", 1, "nowhere/out.html: No such file"),
        ("a.c missing.c -o out.html", 1, "missing.c: No such file"),
        ("a.c broken.c -o out.html", 1, "broken.c:1:"),
        ("a.c -o out.html --function g", 1, "there is no function `g`"),
        ("a.c -o out.html --target cuda", 2, "about the CPU's code"),
    ];
    for (words, status, message) in cases {
        folder.loopwright(&format!("report --machine=fermi {words}")).assert_refused(status, &[message]);
    }
    assert!(!folder.path("out.html").exists() && folder.read("a.c") == PROGRAM);
}

//! `loopwright roofline`: the textbook's figures, the formats, and this machine's roofs.

use serde_json::{Value, json};

use crate::common::{Folder, LOOPWRIGHT};

const COMPLEX: &str =
    "void multiply(int n, float *ar, float *ai, float *br, float *bi, float *cr, float *ci) {
  for (int i = 0; i < n; i++) {
    cr[i] = ar[i] * br[i] - ai[i] * bi[i];
    ci[i] = ar[i] * bi[i] + ai[i] * br[i];
  }
}
";
const PRODUCT: &str = "void product(int n, double a[n][n], double b[n][n], double c[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        c[i][j] += a[i][k] * b[k][j];
}
";

fn roofline(source: &str, options: &str) -> Value {
    Folder::with(&[("a.c", source)]).loopwright(&format!("roofline a.c --format json {options}")).quiet_json()
}

fn fields(nest: &Value, names: &str) -> Value {
    names.split(' ').map(|name| nest[name].clone()).collect()
}

#[test]
fn the_complex_product_has_the_textbooks_figures() {
    for (machine, attainable) in
        [("--machine i7-920", 4.1), ("--machine sx-9", 40.5), ("--peak 42.66 --bandwidth 16.4", 4.1)]
    {
        let nest = &roofline(COMPLEX, &format!("--param n=300 {machine}"))["nests"][0];
        let wanted = json!([2, 1800, 7200, 0.25, attainable, "memory"]);
        assert_eq!(fields(nest, "line flops bytes intensity attainable_gflops roof"), wanted);
    }
}

#[test]
fn the_peak_binds_a_large_product() {
    for (machine, peak) in [("i7-920", 42.66), ("sx-9", 102.4), ("fermi", 515.0), ("vmips", 1.0)] {
        let found = roofline(PRODUCT, &format!("--param n=1000 --machine {machine}"));
        assert_eq!(found["machine"]["peak_gflops"], peak);
        let wanted = json!([2_000_000_000, 32_000_000, peak, "compute"]);
        assert_eq!(fields(&found["nests"][0], "flops bytes attainable_gflops roof"), wanted);
    }
}

#[test]
fn what_cannot_be_counted_has_a_reason_and_no_figure() {
    let source = "int puts(const char *);
void f(int n, int m, int *at, double *x, double *y) {
  for (int i = 0; i < m; i++) y[i] *= 2;
  for (int i = 0; i < n; i++) if (x[i] > 0) y[i] += x[i];
  for (int t = 0; t < n; t++) {
    puts(\"\");
    for (int i = 0; i < n; i++) y[i] += 1;
  }
}";
    let found = roofline(source, "--param n=10 --machine fermi");
    let nests =
        found["nests"].as_array().unwrap().iter().map(|nest| fields(nest, "line flops flops_range reason"));
    let wanted = [
        json!([3, null, null, "it needs --param m=N"]),
        json!([4, null, [0, 10], "which way a branch goes depends on data"]),
        json!([5, null, null, "it calls `puts`, whose work is not known"]),
        json!([7, 10, [10, 10], null]),
    ];
    assert_eq!(Vec::from_iter(nests), wanted);
}

#[test]
fn a_file_counts_alike_however_it_was_saved() {
    let saved = format!("\u{FEFF}{}", COMPLEX.replace('\n', "\r\n").replace("  ", "\t"));
    let options = "--param n=300 --machine vmips";
    assert_eq!(roofline(&saved, options), roofline(COMPLEX, options));
}

#[test]
fn markup_in_a_name_stays_text_in_the_picture() {
    let folder = Folder::with(&[("<b>&\u{1}.c", COMPLEX)]);
    let svg = folder.quietly(&[
        LOOPWRIGHT,
        "roofline",
        "<b>&\u{1}.c",
        "--param=n=9",
        "--machine=fermi",
        "--format=svg",
    ]);
    assert!(svg.contains("&lt;b&gt;&amp;\u{FFFD}.c:2 in multiply") && !svg.contains("<b>"), "{svg}");
}

#[test]
fn this_machine_is_measured_once_and_remembered() {
    let folder = Folder::new();
    let cache = folder.path("cache").display().to_string();
    let run = |compiler| {
        folder.run_with(
            &[("XDG_CACHE_HOME", &cache)],
            &[LOOPWRIGHT, "roofline", "--format=json", "--cc", compiler],
        )
    };
    let refused = run("false");
    assert!(refused.status == Some(1) && refused.err.contains("give --machine"), "{refused:?}");
    let measured = run("gcc").out;
    let machine = &serde_json::from_str::<Value>(&measured).unwrap()["machine"];
    for rate in ["/peak_gflops", "/bandwidth_gbs", "/double/scalar", "/float/simd/one_thread"] {
        assert!(machine.pointer(rate).unwrap().as_f64().unwrap() > 0.0, "{machine}");
    }
    assert_eq!(run("false").out, measured);
}

#[test]
fn bad_input_gets_a_message() {
    let folder = Folder::with(&[("a.c", COMPLEX), ("broken.c", "void f( {")]);
    let cases = [
        ("a.c --peak 0", 2, "expected a positive number"),
        ("a.c --param n=many", 2, "`many` is not a whole number"),
        ("a.c --arg 5", 2, "--profile"),
        ("--profile", 2, "the program's files"),
        ("missing.c", 1, "missing.c: No such file"),
        ("broken.c --machine fermi", 1, "broken.c:1:"),
        ("a.c --machine fermi --function g", 1, "there is no function `g`"),
        ("a.c --machine fermi --param N=5", 0, "no count depends on `N`; the sizes are n"),
    ];
    for (words, status, message) in cases {
        let ran = folder.loopwright(&format!("roofline {words}"));
        assert!(ran.status == Some(status) && ran.err.contains(message), "{words}: {ran:?}");
    }
}

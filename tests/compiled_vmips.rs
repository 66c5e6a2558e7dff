//! C on the vector machine: `opt`, `explain` and `sim`.

use serde_json::{Value, json};

use crate::common::{Folder, Ran, read_in_project};

fn example(name: &str) -> String {
    read_in_project(&format!("examples/vmips/{name}.c"))
}

fn run(source: &str, command: &str) -> Ran {
    Folder::with(&[("a.c", source), ("a.s", source)]).loopwright(command)
}

#[track_caller]
fn output(source: &str, command: &str) -> String {
    run(source, command).output().into()
}

/// A run that ends as the C does.
#[track_caller]
fn sim(source: &str, options: &str) -> Value {
    let report = run(source, &format!("sim a.c --format json {options}")).json();
    assert_eq!(report["matches_source"], true, "{source}");
    report
}

/// Those of the busiest strip.
fn mnemonics(report: &Value) -> Vec<String> {
    serde_json::from_value::<Vec<Vec<String>>>(report["convoys"].clone()).unwrap().concat()
}

#[test]
fn daxpy_has_the_convoys_of_the_book() {
    let report = sim(&example("daxpy"), "");
    assert_eq!(report["convoys"], json!([["LV", "MULVS.D"], ["LV", "ADDVV.D"], ["SV"]]));
    assert_eq!([&report["chimes"], &report["chime_cycles"], &report["flops"]], [3, 192, 128]);
    assert_eq!(sim(&example("daxpy"), "--param n=66")["formula_cycles"], 326);
    let given = sim(&example("daxpy"), "--param n=3 --param a=0.5 --mem x=2,4,6 --mem y=1,1,1 --print y");
    assert_eq!(given["values"]["y"], json!([2.0, 3.0, 4.0]));
}

#[test]
fn the_complex_product_takes_six_chimes_after_a_strip_of_44() {
    let report = sim(&example("complex"), "");
    assert_eq!([&report["chimes"], &report["first_strip"], &report["strips"]], [6, 44, 5]);
    assert_eq!(report["intensity"], 0.25);
    assert_eq!(sim(&example("complex"), "--set memory_pipes=3")["chimes"], 4);
}

#[test]
fn each_technique_beats_scalar_code() {
    for (function, wanted) in [
        ("conditional", &["SNEVS.D", "SUBVV.D"][..]),
        ("sparse", &["LVI", "SVI"]),
        ("matrix_vector", &["LVWS"]),
        ("dot", &["MULVV.D"]),
        ("wavefront", &["LVWS", "SVWS"]),
    ] {
        let report = sim(&example("loops"), &format!("--function {function} --compare"));
        let found = mnemonics(&report["vector"]);
        assert!(
            wanted.iter().all(|mnemonic| found.iter().any(|own| own == mnemonic)),
            "{function}: {found:?}"
        );
        assert!(report["vector"]["speedup"].as_f64() > Some(1.2), "{function}");
    }
    assert_eq!(sim(&example("loops"), "--function recurrence")["chimes"], 0);
}

#[test]
fn a_scatter_that_repeats_an_index_runs_in_order() {
    // The two lie in different strips.
    let far = sim(&example("loops"), "--function sparse --param n=70 --mem k=0 --mem k[69]=0");
    assert!(far["instructions"].as_u64() > Some(700));
    let twice = sim(
        &example("loops"),
        "--function sparse --param n=2 --mem a=1 --mem c=2,4 --mem k=0,0 --mem m=0,1 --print a",
    );
    assert_eq!(twice["values"]["a"], json!([7.0]));
}

#[test]
fn sums_are_partial_only_if_they_may_be_reordered() {
    let [ordered, free] = ["", "--reassociate"]
        .map(|option| sim(&example("loops"), &format!("--function dot --param n=999 {option}")));
    assert_eq!([&ordered["reordered"], &free["reordered"]], [false, true]);
    assert_eq!(mnemonics(&ordered), ["LV", "LV", "MULVV.D", "SV"]);
    assert_eq!(mnemonics(&free), ["LV", "LV", "MULVV.D", "ADDVV.D"]);
}

#[test]
fn integers_are_added_up_and_compared_in_vectors() {
    let (least, most) = (i32::MIN, i32::MAX);
    for (total, statement, values, wanted) in [
        ("int", "s += a[i];", format!("{most},{least},{most},{least},5"), 3),
        ("long", "s -= a[i];", format!("{most},{most},{most},-1,0"), 1 - 3 * i64::from(most)),
        ("unsigned", "s += a[i];", "-1,-2,-3,0,0".into(), i64::from(u32::MAX) - 5),
        ("int", "if (a[i] > 0) s += 3 * a[i]; if (a[i] <= 0) s++;", "1,-2,3,0,0".into(), 15),
        ("int", "if (a[i] < s) s = a[i];", format!("4,-2,{least},{most},0"), least.into()),
    ] {
        let source = format!(
            "{total} f(int n, int *a) {{ {total} s = 0; for (int i = 0; i < n; i++) {{ {statement} }} return s; }}"
        );
        let report = sim(&source, &format!("--set mvl=2 --param n=5 --mem a={values} --print return"));
        assert_eq!((&report["values"]["return"], &report["strips"]), (&json!(wanted), &json!(3)), "{source}");
        assert!(
            sim(&source, "--param n=999 --compare")["vector"]["speedup"].as_f64() > Some(1.0),
            "{source}"
        );
    }
}

#[test]
fn a_sum_of_integers_that_is_too_long_for_one_lane_stays_scalar() {
    let source = "long f(int n) { long s = 0; for (int i = 0; i < n; i++) s += i; return s; }";
    let assembly = output(source, "opt a.c --target vmips");
    for (mvl, is_vector) in [(1, false), (2, true)] {
        let options = format!("--param n=600000 --set mvl={mvl} --print return:dword");
        let report = run(&assembly, &format!("sim a.s --format json {options}")).json();
        assert_eq!(report["values"]["return:dword"], json!([179_999_700_000_i64]));
        assert_eq!(report["chimes"] != 0, is_vector);
    }
}

#[test]
fn seeded_integers_do_not_overflow_in_shortest_paths() {
    let source = "void f(int n, int d[n][n]) {
        for (int k = 0; k < n; k++) for (int i = 0; i < n; i++) for (int j = 0; j < n; j++)
            if (d[i][k] + d[k][j] < d[i][j]) d[i][j] = d[i][k] + d[k][j];
    }";
    assert_ne!(sim(source, "--param n=24")["chimes"], 0);
}

#[test]
fn the_rows_of_a_sparse_matrix_are_gathered() {
    let source = "void f(int n, int *row, int *column, double *a, double *x, double *y) {
        for (int i = 0; i < n; i++) {
            double s = 0;
            for (int j = row[i]; j < row[i + 1]; j++) s += a[j] * x[column[j]];
            y[i] = s;
        }
    }";
    assert!(mnemonics(&sim(source, "--reassociate")).contains(&"LVI".into()));
    assert!(output(source, "sim a.c").contains("with `--reassociate` it runs in vectors"));
}

#[test]
fn opt_needs_no_run_to_the_end() {
    let source = "double a[900]; void f(int *x) { for (int i = 0; i < 900; i++) a[i] += 1 / (x[i] - x[i]); }";
    let ran = run(source, "opt a.c --target vmips");
    assert!(ran.status == Some(0) && ran.out.contains(".seeded  double,900"), "{}", ran.err);
    assert!(ran.err.contains("too little room for `x`"), "{}", ran.err);
}

#[test]
fn registers_are_spilled_when_too_many_values_are_alive() {
    let each = |part: &dyn Fn(usize) -> String, joint| (0..40).map(part).collect::<Vec<_>>().join(joint);
    let (named, sum) = (
        each(&|nth| format!("t{nth} = x[i + {nth}] * {nth}.5"), ", "),
        each(&|nth| format!("t{nth}"), " + "),
    );
    let again = each(&|nth| format!("t{nth} * s"), " - ");
    let source = format!(
        "void f(int n, double *x, double *y) {{ for (int i = 0; i < n; i++) {{ double {named}, s = {sum}; y[i] = {again}; }} }}"
    );
    assert_ne!(sim(&source, "--param n=70 --compare")["vector"]["chimes"], 0);
    for code in ["scalar", "simd", "vector"] {
        assert!(output(&source, &format!("sim a.c --listing --code {code}")).contains("spill:"), "{code}");
    }
}

#[test]
fn the_three_codes_do_the_same_work_in_fewer_and_fewer_instructions() {
    let report = sim(&example("daxpy"), "--compare");
    let field = |name: &str| ["scalar", "simd", "vector"].map(|code| report[code][name].as_u64().unwrap());
    assert_eq!(field("flops"), [128; 3]);
    let [scalar, simd, vector] = field("instructions");
    assert!(scalar <= 578 && simd <= 149 && vector < 30 && field("cycles").is_sorted_by(|a, b| a > b));
    let table = output(&example("daxpy"), "sim a.c --compare --sweep n=64,128 --format csv");
    assert!(table.contains(&format!("\n64,{scalar},{simd},{vector},")), "{table}");
}

#[test]
fn the_assembly_quotes_its_source_and_runs_by_itself() {
    let assembly = output(&example("daxpy"), "opt a.c --target vmips");
    assert!(assembly.contains("; 3: y[i] = a * x[i] + y[i];"), "{assembly}");
    let options = "--param n=66 --mem a=2 --mem x[65]=4 --mem y[65]=1 --print y[65] --set mvl=16";
    let report = run(&assembly, &format!("sim a.s --format json {options}")).json();
    assert_eq!((&report["values"]["y[65]"], &report["strips"]), (&json!([9.0]), &json!(5)));
    for function in ["conditional", "sparse", "matrix_vector", "dot", "count", "wavefront"] {
        let assembly = output(&example("loops"), &format!("opt a.c --target vmips --function {function}"));
        assert!(output(&assembly, "sim a.s").contains("Convoys"), "{function}");
    }
}

#[test]
fn loops_as_people_type_them_run_in_vectors() {
    for source in [
        "double x[1000], s; void f() { int i; for (i = 999; i >= 0; i = i - 1) x[i] = x[i] + s; }",
        "void f(int n, double a, double *x, double *y) { while (n--) *y++ += a * *x++; }",
        "#include <stddef.h>\nvoid f(size_t n, float a, const float *x, float *y) { for (size_t i = 0; i < n; ++i) y[i] += a * x[i]; }",
        "void f(int n, int *a, int *b, int *c) { for (int i = 0; i < n; i++) c[i] = a[i] - 9 * b[i]; }",
        "int f(int n, double *x) { int k = 0; for (int i = 0; i < n; i++) if (x[i] > 0) k++; return k; }",
        "struct p { double x, v; int id; }; void f(int n, struct p *p) { for (int i = 0; i < n; i++) p[i].x += p[i].v; }",
        "void f(int n, double **a, double **b) { for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[i][j] += b[j][i]; }",
        "void f(int n, double *a, double *b, double *c, double *d) { for (int i = 0; i < n; i++) { a[i] += b[i]; b[i + 1] = c[i] + d[i]; } }",
        "void f(int n, double *x) { int i = 0; do x[i] += 1; while (++i < n); }",
        "void f(int n, double *x) {\n#pragma omp parallel for\nfor (int i = 0; i < n; i++) x[i] *= 2; }",
        "void f(int n, double *x) { for (int i = 0; i < n; i++) x[i + 8] = 2 * x[i]; }",
        // These names mean something else to the assembler.
        "void f(int N, double *r1, double *V0, double f2, double *Rx, double *rx, double vl, int mvl) { for (int i = 0; i < N; i++) r1[i] = V0[i] * f2 + Rx[i] + rx[i] + vl * mvl; }",
        "#include <stdio.h>\n#include <stdlib.h>\nint main(void) { double *x = malloc(800); for (int i = 0; i < 100; i++) x[i] = 2 * i; printf(\"%f\", x[7]); free(x); }",
        "\u{FEFF}void f(int n, double *x) {\r\n\tfor (int i = 0; i < n; i++) // twice\r\n\t\tx[i] *= 2;\r\n}",
    ] {
        assert!(sim(source, "--compare")["vector"]["length"].as_u64() >= Some(64), "{source}");
    }
}

#[test]
fn the_steps_of_the_user_are_taken() {
    let source = "void f(double a[50][70]) {\nfor (int i = 0; i < 50; i++) for (int j = 0; j < 70; j++) a[i][j] *= 2; }";
    assert_eq!(mnemonics(&sim(source, "")), ["LV", "MULVS.D", "SV"]);
    assert_eq!(mnemonics(&sim(source, "--schedule 2:vectorize(i)")), ["LVWS", "MULVS.D", "SVWS"]);
    let wavefront = read_in_project("examples/wavefront.c");
    assert!(mnemonics(&sim(&wavefront, "")).contains(&"SVWS".into()));
}

#[test]
fn explain_says_what_the_machine_lacks() {
    let source =
        "double sqrt(double); void f(int n, double *x) { for (int i = 0; i < n; i++) x[i] = sqrt(x[i]); }";
    let said = output(source, "explain a.c --target vmips");
    assert!(said.contains("no vectors: there is no vector instruction for `sqrt`"), "{said}");
    assert_eq!(sim(source, "")["chimes"], 0);
    assert!(
        output(&example("loops"), "explain a.c --target vmips --function wavefront")
            .contains("skew(j, i, 1)")
    );
}

#[test]
fn what_the_machine_cannot_run_is_named_in_place() {
    for (statement, said) in [
        ("x[i] = sin(x[i]);", "no instruction for `sin`"),
        ("x[i] = x[i] * 0.1L;", "`long double`"),
        ("x[i] = g(i);", "it calls `g`"),
        ("x[i] = 1 / (n - n);", "divides by zero"),
        ("i--;", "still running after"),
    ] {
        let source = format!(
            "double sin(double), g(int);\nvoid f(int n, double *x) {{\nfor (int i = 0; i < n; i++) {statement} }}"
        );
        run(&source, "sim a.c --set instruction_limit=9999 -- -w").assert_refused(1, &[said, "a.c:3:"]);
    }
}

#[test]
fn wrong_options_are_refused() {
    for (command, status, said) in [
        ("sim a.c --function saxpy", 1, "it has `daxpy`"),
        ("sim a.c --param m=3", 1, "no parameter or global of that name"),
        ("sim a.c --param a=big", 1, "no value of the type `double`"),
        ("sim a.c --print x[99]", 1, "only 64 of its elements"),
        ("sim a.s --compare", 2, "need a C file"),
    ] {
        run(&example("daxpy"), command).assert_refused(status, &[said]);
    }
}

//! The textbook's transformations, each a program in `examples/` with its stated answer.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::common::{EXACT_GCC, Folder, LOOPWRIGHT, in_project};

fn path(name: &str) -> String {
    in_project(&format!("examples/{name}.c")).display().to_string()
}

/// The reports on the nests with steps, each of which must run, and give what the original does.
fn steered(name: &str) -> Vec<Value> {
    let (folder, path) = (Folder::new(), path(name));
    let trace = folder.same(&EXACT_GCC, &path, &[]);
    let mut loops = folder.explain(&path, &[]);
    loops.retain(|report| report.get("steps").is_some());
    assert!(
        loops.iter().all(|report| trace.contains(&format!("{path}:{}: ran fast", report["line"]))),
        "{trace}"
    );
    loops
}

fn lines(report: &Value) -> Vec<&str> {
    report["result"].as_array().unwrap().iter().map(|line| line.as_str().unwrap()).collect()
}

fn loops(report: &Value) -> Vec<&str> {
    lines(report).into_iter().map(str::trim).filter(|line| line.starts_with("for ")).collect()
}

fn distances(list: &Value) -> Value {
    list.as_array().unwrap().iter().map(|dependence| dependence["distance"].clone()).unique().collect()
}

#[test]
fn skewing_and_interchange_give_a_parallel_wavefront() {
    let report = &steered("wavefront")[0];
    let [skew, interchange] = [0, 1].map(|nth| &report["steps"][nth]);
    assert_eq!(distances(&skew["before"]), json!([[1, 0], [0, 1]]));
    assert_eq!(distances(&skew["after"]), json!([[1, 1], [0, 1]]));
    assert_eq!(distances(&interchange["after"]), json!([[1, 1], [1, 0]]));
    let bounds = ["for j = 4 to n + m - 2", "for i = max(2, j - m + 1) to min(n - 1, j - 2), parallel"];
    assert_eq!(loops(report), bounds);

    let code = |steps: &str| {
        Folder::new().quietly(&[LOOPWRIGHT, "opt", &path("wavefront"), "--schedule", &format!("7: {steps}")])
    };
    assert!(code("skew(j, i, 1)").contains("for (long j = i + 2; j < m + i; j++)"));
    let turned = code("skew(j, i, 1) interchange(i, j)");
    for text in [
        "for (long j = 4; j <= n + m - 2; j++)",
        "long i = lw_max(2, j + 1 - m)",
        "i_last = lw_min(n - 1, j - 2)",
    ] {
        assert!(turned.contains(text), "{text}");
    }
}

#[test]
fn strip_mining_leaves_the_remainder_to_a_loop_of_its_own() {
    let wanted = [
        "for i_block = 0 to floor((n) / 64) - 1",
        "for i = 64*i_block to 64*i_block + 63",
        "for i = max(0, rest) to n - 1",
    ];
    let report = &steered("strip_mining")[0];
    assert_eq!(loops(report), wanted);
    assert!(lines(report).contains(&"let rest = 64*floor((n) / 64)"));
}

#[test]
fn a_jacobi_sweep_runs_in_p_by_p_blocks() {
    let reports = steered("tiled_jacobi");
    let wanted = [
        "for i_block = 0 to 3, parallel",
        "for j_block = 0 to 3",
        "for i = i_block_first to i_block_end",
        "for j = j_block_first to j_block_end",
    ];
    assert_eq!(loops(&reports[0]), wanted);
    assert_eq!(lines(&reports[0]), lines(&reports[1]));
}

#[test]
fn tiling_a_product_is_strip_mining_and_interchange() {
    let reports = steered("tiled_product");
    let blocks = ["i", "j", "k"].map(|i| format!("for {i}_block = 0 to floor((n - 1) / 32)"));
    let points = ["i", "j", "k"].map(|i| format!("for {i} = 32*{i}_block to min(n - 1, 32*{i}_block + 31)"));
    let headers = loops(&reports[0]).into_iter().map(|line| line.trim_end_matches(", keep c[i][j]"));
    assert_eq!(headers.collect_vec(), [blocks, points].concat());
    assert_eq!(lines(&reports[0]), lines(&reports[1]));
}

#[test]
fn a_shift_peels_the_ends_and_frees_the_99_iterations_between() {
    let report = &steered("shift")[0];
    let wanted = [
        "A[0] = A[0] + B[0]",
        "for i = 0 to 98, parallel",
        "  B[i + 1] = C[i] + D[i]",
        "  A[i + 1] = A[i + 1] + B[i + 1]",
        "B[100] = C[99] + D[99]",
    ];
    assert_eq!(lines(report), wanted);
    let shift = &report["steps"][0];
    assert_eq!([distances(&shift["before"]), distances(&shift["after"])], [json!([[1]]), json!([[0]])]);
}

#[test]
fn renaming_removes_the_anti_and_output_dependences() {
    let steps = &steered("rename")[0]["steps"];
    let links = |list: &Value| {
        let link = |dependence: &Value| {
            ["kind", "source", "sink"].map(|key| dependence[key].as_str().unwrap()).join(" ")
        };
        list.as_array().unwrap().iter().map(link).sorted().collect_vec()
    };
    assert_eq!(
        links(&steps[0]["before"]),
        ["anti S1 S2", "anti S3 S4", "flow S1 S3", "flow S1 S4", "output S1 S4"]
    );
    assert_eq!(links(&steps[1]["after"]), ["flow S1 S3", "flow S1 S4"]);
}

#[test]
fn expansion_splits_off_a_parallel_loop_of_products() {
    let wanted = [
        "for i = 9999 to 0 by -1, parallel",
        "  sum_term[i] = x[i] * y[i]",
        "for i = 9999 to 0 by -1, keep sum",
        "  sum = sum + sum_term[i]",
    ];
    assert_eq!(lines(&steered("expand")[0]), wanted);
}

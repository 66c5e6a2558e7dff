//! C as PTX: on the simulated GPU, from `opt`, and in a program that is built without nvcc.

use itertools::Itertools;

use crate::common::{Folder, LOOPWRIGHT, read_in_project};

fn folder() -> Folder {
    Folder::with(&[
        ("loops.c", &read_in_project("examples/fermi/loops.c")),
        ("functions.c", &read_in_project("tests/fermi/functions.c")),
    ])
}

#[track_caller]
fn output(folder: &Folder, command: &str) -> String {
    folder.loopwright(command).quiet()
}

#[test]
fn each_function_ends_as_its_c_does() {
    let folder = folder();
    let text = folder.read("functions.c");
    for (comment, header) in text.lines().skip(1).tuple_windows().filter(|(line, _)| line.starts_with("/* "))
    {
        let (launches, remark) = comment.trim_matches(['/', '*', ' ']).split_once(':').unwrap();
        let name = header.split([' ', '(']).nth(1).unwrap();
        let command =
            [LOOPWRIGHT, "sim", "functions.c", "--machine=fermi", "--param=n=40", "--function", name];
        let ran = folder.run(&[&command[..], &["--format=json"]].concat());
        let report = ran.json();
        assert_eq!(
            (&report["matches_source"], report["launches"].to_string()),
            (&true.into(), launches.into()),
            "{name}: {}",
            ran.err
        );
        if !remark.is_empty() {
            let ran = folder.run(&command);
            assert!(ran.out.contains(remark.trim()) || ran.err.contains(remark.trim()), "{name}: {ran:?}");
        }
    }
}

#[test]
fn tiles_are_in_registers_and_save_transactions() {
    let folder = folder();
    let ptx = output(&folder, "opt --target ptx --function product loops.c");
    assert!(ptx.contains("ld.shared.v2.f64") && ptx.contains("bar.sync") && !ptx.contains(".local"), "{ptx}");
    let [tiled, plain] = ["", " --set block=256"].map(|block| {
        let command =
            format!("sim loops.c --machine fermi --function product --param n=32 --format json{block}");
        folder.loopwright(&command).quiet_json()["memory_transactions"].as_u64().unwrap()
    });
    assert!(3 * tiled < plain, "{tiled} and {plain}");
}

#[test]
fn arithmetic_is_fused_only_where_the_flags_allow_it() {
    let [exact, loose] = ["-ffp-contract=off", "-ffast-math"]
        .map(|flag| output(&folder(), &format!("opt --target ptx --function daxpy loops.c -- {flag}")));
    assert!(exact.contains("mul.rn.f64") && exact.contains("add.rn.f64"), "{exact}");
    assert!(loose.contains("mul.f64") && loose.contains("add.f64"), "{loose}");
}

#[test]
fn what_opt_writes_runs_on_its_own() {
    let folder = folder();
    output(&folder, "opt --target ptx loops.c -o loops.ptx");
    let report = output(
        &folder,
        "sim loops.ptx --param n=2 --param a=2 --mem x=1,2,3 --mem y=10,20,30 --print y[0..3]",
    );
    assert!(report.ends_with("y[0..3] = 12.0 24.0 30.0\n"), "{report}");
    let ran = folder.run(&[LOOPWRIGHT, "opt", "--target=ptx", "--function=recurrence", "functions.c"]);
    assert!(!ran.out.contains(".entry") && ran.err.contains("this loop stays on the host"), "{ran:?}");
}

/// Builds `a.out` for CUDA with no nvcc on the `PATH`, and saves the PTX in it as `embedded.ptx`.
fn build_without_nvcc(folder: &Folder) {
    let main = "#include <stdio.h>\n#include \"loops.c\"\ndouble x[99] = {1, 2}, y[99] = {3, 4};\n\
                int main(void) { daxpy(99, 2, x, y); printf(\"%g\", y[1]); }\n";
    folder.write("main.c", main);
    folder.quietly(&[
        "sh",
        "-c",
        "mkdir bin && ln -s $(command -v gcc) $(command -v as) $(command -v ld) bin",
    ]);
    let path = folder.path("bin");
    let ran = folder.run_with(
        &[("PATH", path.to_str().unwrap())],
        &[LOOPWRIGHT, "--target=cuda", "gcc", "-O2", "main.c"],
    );
    assert_eq!((ran.status, &*ran.err), (Some(0), ""));
    let program = folder.read("a.out");
    folder.write("embedded.ptx", program.split('\0').find(|text| text.starts_with(".version 3.2")).unwrap());
}

#[test]
fn without_nvcc_a_program_gets_our_own_ptx() {
    let folder = folder();
    build_without_nvcc(&folder);
    assert_eq!(folder.quietly(&["./a.out"]), "8");
    assert!(folder.read("embedded.ptx").contains("ld.global.nc"));
    let report = output(&folder, "sim embedded.ptx --param a=2 --mem x=1,2 --mem y=3,4 --print y[0..2]");
    assert!(report.ends_with("y[0..2] = 5.0 8.0\n"), "{report}");
}

#[test]
#[ignore = "needs ptxas"]
fn the_assembler_takes_it_for_old_and_new_gpus() {
    let folder = folder();
    build_without_nvcc(&folder);
    folder.quietly(&["ptxas", "-arch=sm_90", "embedded.ptx"]);
    folder.write("größe\n.c", "void f(int größe, int *add) { for (int é = 0; é < größe; é++) add[é] = é; }");
    for file in ["loops.c", "functions.c", "größe\n.c"] {
        assert_eq!(folder.run(&[LOOPWRIGHT, "opt", "--target=ptx", file, "-o", "a.ptx"]).status, Some(0));
        assert!(folder.read("a.ptx").contains(".entry"));
        folder.quietly(&["ptxas", "-arch=sm_75", "a.ptx"]);
        folder.quietly(&["ptxas", "-arch=sm_120", "a.ptx"]);
    }
}

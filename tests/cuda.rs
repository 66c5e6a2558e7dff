//! `--target cuda` with nvcc but no GPU. `device/driver.cpp` stands in for the driver, and runs the kernels on the CPU.

#[path = "../benches/gpu/prepare.rs"]
mod prepare;

use crate::common::{EXACT, EXACT_GCC, Folder, LOOPWRIGHT, in_project, read_in_project, sources};

const SMALL: &str = r#"#include <stdio.h>
static double x[300], y[300];
static void twice(int n) {
  for (int i = 0; i < n; i++)
    y[i] += x[i] / 3;
}
static void again(int n) {
  for (int t = 0; t < n; t++)
    for (int i = 0; i < 300; i++)
      y[i] = y[i] / 1.0001 + x[i] * t;
}
int main(int count, char **words) {
  for (volatile int i = 0; i < 300; i++)
    x[i] = i;
  twice(299 + count), again(20000 * count), again(20000 * count);
  printf("%a %a\n", y[1], y[299]);
}
"#;

fn for_cuda() -> Folder {
    Folder::new().with_options("--target cuda").with_variable("LD_LIBRARY_PATH", ".")
}

fn write_cuda(folder: &Folder, source: &str) {
    folder.quietly(&[&[LOOPWRIGHT, "opt", source, "-o", "written.c", "--"], &EXACT[..]].concat());
}

/// Builds the stand-in around the kernels in the output of `opt`.
fn build_driver(folder: &Folder, written: &str) {
    let text = folder.read(written);
    let kernels = text.split("__global__").skip(1);
    let names = kernels.map(|text| text.lines().nth(1).unwrap().split_once('(').unwrap().0);
    let names: String = names.map(|name| format!("KERNEL({name})")).collect();
    let definitions = format!("#define KERNELS \"{written}\"\n#define NAMES {names}\n");
    folder.write("definitions.h", definitions);
    let driver = in_project("tests/device/driver.cpp");
    let flags = "-O1,-w,-fPIC,-ffp-contract=off,-U_FORTIFY_SOURCE,-include,definitions.h";
    let build = ["nvcc", "-shared", "--cudart=none", "--no-device-link", "-I.", "-Xcompiler", flags];
    folder.quietly(&[&build[..], &[driver.to_str().unwrap(), "-o", "libcuda.so.1"]].concat());
}

#[test]
#[ignore = "needs nvcc"]
fn workloads_compile_to_machine_code_without_a_warning() {
    for source in sources("benches/kernels") {
        let folder = for_cuda();
        write_cuda(&folder, source.to_str().unwrap());
        assert!(folder.read("written.c").contains("__global__"), "{source:?}");
        folder.quietly(&["nvcc", "-x", "cu", "-cubin", "-arch=sm_90", "written.c"]);
    }
}

#[test]
#[ignore = "needs nvcc"]
fn kernels_give_the_same_results_in_either_order_of_threads() {
    for source in sources("tests/programs/device") {
        let (folder, source) = (for_cuda(), source.to_str().unwrap());
        write_cuda(&folder, source);
        build_driver(&folder, "written.c");
        folder.build_both(&EXACT_GCC, source);
        let (wanted, expected) = (folder.quietly(&["./plain"]), std::fs::read_to_string(source).unwrap());
        for order in ["FORWARD", "BACKWARD"] {
            let ran = folder
                .run_with(&[("LOOPWRIGHT_FORCE", "1"), ("LOOPWRIGHT_TRACE", "1"), (order, "1")], &["./ours"]);
            assert!(ran.status == Some(0) && ran.out == wanted, "{source}, {order}: {}", ran.err);
            assert!(
                ran.err.matches("ran device").count() >= expected.matches("// device:").count(),
                "{}",
                ran.err
            );
        }
    }
}

#[test]
#[ignore = "needs nvcc"]
fn a_failure_of_any_call_leaves_the_result_or_stops_the_program() {
    let folder = for_cuda();
    folder.write("a.c", SMALL);
    write_cuda(&folder, "a.c");
    build_driver(&folder, "written.c");
    folder.build_both(&EXACT_GCC, "a.c");
    let wanted = folder.quietly(&["./plain"]);
    let failing = |code: u32| {
        let run = |nth| {
            folder.run_with(&[("LOOPWRIGHT_TRACE", "1"), ("FAIL", &format!("{nth} {code}"))], &["./ours"])
        };
        let runs = (1..).map(run).take_while(|ran| ran.err.contains("the driver failed"));
        let check = |ran: crate::common::Ran| {
            let has_stopped = ran.status == Some(1) && ran.err.contains("while it returned its results");
            assert!(has_stopped || (ran.status, &ran.out) == (Some(0), &wanted), "{ran:?}");
            ran.err
        };
        runs.map(check).collect::<Vec<_>>()
    };
    let traces = failing(999).concat();
    for call in [
        "Init",
        "CtxPushCurrent",
        "ModuleLoadData",
        "MemAlloc",
        "MemcpyHtoD",
        "LaunchKernel",
        "CtxSynchronize",
    ] {
        assert!(
            traces.contains(&format!("not on the device: cu{call} failed with error 999")),
            "{call}: {traces}"
        );
    }
    // After a lack of memory the device is tried again.
    assert!(
        failing(2).iter().any(|trace| trace.contains("too little memory") && trace.contains("ran device"))
    );
}

#[test]
#[ignore = "needs nvcc"]
fn constants_are_those_of_the_header() {
    let runtime = read_in_project("crates/codegen/src/gpu/runtime/cuda.c");
    let assertions = crate::common::constants_as_assertions(&runtime);
    assert!(assertions.contains("OUT_OF_MEMORY"));
    Folder::with(&[("a.c", &format!("#include <cuda.h>\n{assertions}"))]).quietly(&["nvcc", "-c", "a.c"]);
}

#[test]
#[ignore = "needs nvcc"]
fn the_benchmark_builds_and_checks_its_results_with_nvcc_alone() {
    let folder = for_cuda();
    prepare::prepare(&folder.path(""));
    build_driver(&folder, "exact.c");
    assert_eq!(folder.quietly(&["./run", "check"]).matches("the same bits as the original").count(), 4);
    folder.quietly(&["nvcc", "-c", "yardsticks.c"]);
}

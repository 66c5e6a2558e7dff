//! A build that names no instruction set: its versions, and which of them runs.

#![cfg(target_arch = "x86_64")]

use crate::common::{CLANG, Folder, GCC_15, LOOPWRIGHT};

/// A fused multiplication and addition would change what it prints.
const PRODUCT: &str = r#"#include <stdio.h>
enum { N = 150 };
static double a[N][N], b[N][N], c[N][N];
__attribute__((noinline)) void multiply(int n, double c[n][n], double a[n][n], double b[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        c[i][j] += a[i][k] * b[k][j];
}
int main(void) {
  for (int i = 0; i < N * N; i++)
    a[i / N][i % N] = 1.0 / (i + 3), b[i % N][i / N] = (i % 13 - 6) / 7.0;
  multiply(N, c, a, b);
  for (int i = 0; i < N; i++)
    printf("%a\n", c[i][i * 7 % N]);
}
"#;

fn machine_code(folder: &Folder) -> String {
    folder.quietly(&["objdump", "--disassemble", "ours"])
}

fn assert_versions_keep_the_bits(compiler: &str) {
    for bits in ["128", "256", "512"] {
        let folder = Folder::with(&[("a.c", PRODUCT)]).with_variable("LOOPWRIGHT_VECTOR_BITS", bits);
        let trace = folder.same(&[compiler, "-O2"], "a.c", &[]);
        let runs = bits != "128" && is_x86_feature_detected!("avx2");
        let wanted = if runs { "a.c:5: ran fast" } else { "a.c:5: ran original: the processor has no AVX2" };
        assert!(trace.contains(wanted), "{bits}: {trace}");
        let code = machine_code(&folder);
        assert!(code.contains("%ymm") && code.contains("%zmm") && !code.contains("vfmadd"));
    }
}

#[test]
fn each_version_gives_the_bits_of_the_plain_build() {
    assert_versions_keep_the_bits("gcc");
}

#[test]
#[ignore = "needs clang and gcc 15"]
fn so_it_does_with_other_compilers() {
    [CLANG, GCC_15].into_iter().for_each(assert_versions_keep_the_bits);
}

#[test]
#[ignore = "needs qemu-user"]
fn an_older_processor_meets_no_instruction_that_it_lacks() {
    let folder = Folder::with(&[("a.c", PRODUCT)]);
    folder.build_both(&["gcc", "-O2"], "a.c");
    for (processor, version) in [("Nehalem", "original"), ("SandyBridge", "original"), ("Haswell", "fast")] {
        let ran = folder.forced("2", &["qemu-x86_64", "-cpu", processor, "./ours"]);
        assert!(ran.err.contains(&format!("a.c:5: ran {version}")), "{processor}: {ran:?}");
        assert_eq!(ran.out, folder.quietly(&["./plain"]));
    }
}

#[test]
fn flags_that_limit_the_instructions_are_obeyed() {
    let folder = Folder::with(&[("a.c", PRODUCT)]);
    for flag in ["-march=x86-64", "-mno-avx", "-mno-sse4.2", "-O1", "-Os"] {
        folder.quietly(&[LOOPWRIGHT, "gcc", "-O2", flag, "a.c", "-o", "ours"]);
        let code = machine_code(&folder);
        assert!(code.contains("lw_nest") && !code.contains("%ymm"), "{flag}");
    }
}

/// Before there were versions, such a build was tuned for SSE2.
#[test]
fn entries_for_sse2_still_apply() {
    let folder = Folder::linking("tests/tuned");
    let trace = folder.same(&["gcc", "-O3"], "tuned/kernels.c", &[]);
    let loops = folder.explain("tuned/kernels.c", &["-O3"]);
    let tuned = Vec::from_iter(loops.iter().filter(|report| report["tuned"].is_string()));
    assert_eq!(tuned.len(), 6);
    for nest in tuned {
        assert!(trace.contains(&format!("kernels.c:{}: ran fast", nest["line"])), "{trace}");
    }
}

#[test]
fn explain_tells_of_the_version_for_avx512() {
    let folder = Folder::with(&[("a.c", PRODUCT)]);
    let widest = |flags: &[&str]| folder.explain("a.c", flags)[0]["with_avx512"].to_string();
    assert!(widest(&["-O2"]).contains("vectorize("), "{}", widest(&["-O2"]));
    assert_eq!(widest(&["-O2", "-march=skylake-avx512"]), "null");
    assert!(folder.loopwright("explain a.c -- -O2").quiet().contains("= with AVX-512: "));
}

//! The form of the SIMD code. The steps do not show it; `tests/programs` runs the same kernels against the originals.

use crate::common::{EXACT_GCC, Folder, LOOPWRIGHT, in_project};

/// The code for one function of a test program, in vectors of 16 bytes.
fn generated(program: &str, function: &str) -> String {
    let source = in_project(&format!("tests/programs/{program}.c"));
    Folder::new().quietly(&[
        LOOPWRIGHT,
        "opt",
        source.to_str().unwrap(),
        "--no-threads",
        "--eager",
        "--function",
        function,
    ])
}

#[test]
fn small_integers_take_the_narrowest_lanes_that_hold_their_values() {
    let lanes = |function| {
        let code = generated("narrow", function);
        [("lw_uchar16", 16), ("lw_ushort8", 8)]
            .into_iter()
            .find(|(name, _)| code.contains(name))
            .map_or(4, |found| found.1)
    };
    for (function, wanted) in [
        ("bytes", 16),
        ("average", 8),
        ("blend", 8),
        ("gradient", 8),
        ("marks", 8),
        ("recast", 8),
        ("needs_more_bits", 4),
        ("least_has_no_opposite", 4),
    ] {
        assert_eq!(lanes(function), wanted, "{function}");
    }
}

#[test]
fn plain_loops_on_integers_are_left_for_the_host_to_vectorize() {
    for function in ["rounded_mean", "distance"] {
        let code = generated("narrow", function);
        assert!(code.contains("vect-cost-model") && !code.contains("__vector_size__"), "{function}");
    }
}

#[test]
fn doubles_become_floats_only_if_that_changes_nothing() {
    assert!(!generated("floats", "exact_constants").contains("lw_double"));
    assert!(generated("floats", "inexact_constants").contains("lw_double"));
}

#[test]
fn stores_wait_for_each_other_unless_one_is_read_back() {
    assert!(generated("transfers", "complex_product").contains(" held"));
    assert!(!generated("transfers", "reads_what_it_stored").contains(" held"));
}

#[test]
fn vectors_are_turned_only_if_the_arrays_run_both_ways() {
    assert!(generated("transfers", "backward").contains("_reversed("));
    assert!(!generated("transfers", "shifts_up").contains("_reversed("));
}

#[test]
fn reassociation_puts_running_sums_of_floats_in_lanes() {
    // Small whole numbers add up exactly in any order.
    let program = r#"#include <stdio.h>
        float a[999], b[999], c[999];
        int main(void) {
          float sum = -0.0f;
          for (int i = 0; i < 999; i++) a[i] = i < 20 ? -0.0f : i * 7 % 11 - 5;
          for (int i = 0; i < 999; i++) { sum += a[i]; b[i] = sum; }
          puts("");
          for (int i = 1; i < 999; i++) c[i] = c[i - 1] + a[i] - b[i];
          for (int i = 0; i < 999; i++) printf("%a %a\n", b[i], c[i]);
        }"#;
    let folder = Folder::with(&[("sums.c", program)]);
    let code = folder.quietly(&[LOOPWRIGHT, "opt", "sums.c", "--reassociate"]);
    assert_eq!(code.matches("_prefix_sums(sums").count(), 2);
    assert!(folder.with_options("--reassociate").same(&EXACT_GCC, "sums.c", &[]).contains("ran fast"));
}

#[test]
fn a_count_stays_a_scalar_where_only_the_next_element_is_used() {
    assert!(generated("filters", "positive").contains("_pack(&"));
    assert!(generated("filters", "unpack").contains("_unpack(&"));
    assert!(generated("filters", "ranks").contains("_prefix_sums(sums"));
}

#[test]
fn lanes_that_agree_on_a_branch_skip_it_or_drop_their_masks() {
    let code = generated("filters", "chosen_columns");
    let fast = &code[code.find("_fast(").unwrap()..];
    assert!(fast.find("_any(").unwrap() < fast.find("for (long i").unwrap() && fast.contains("_all("));
}

#[test]
fn the_search_for_a_record_passes_over_blocks_without_one() {
    assert!(generated("records", "both_ends").contains("break;"));
}

#[test]
fn a_power_takes_logarithmic_time() {
    assert!(generated("records", "power").contains("left = left >> 1"));
    // Powers of two are exact in any order.
    let program = r#"#include <stdio.h>
        int main(void) {
          for (int n = 0; n < 1000; n++) {
            double up = 3, sum = 1;
            for (int i = 0; i < n; i++) up *= 2;
            puts("");
            for (int i = 0; i < n; i++) sum -= 0.25;
            printf("%a %a", up, sum);
          }
        }"#;
    let folder = Folder::with(&[("powers.c", program)]);
    let code = folder.quietly(&[LOOPWRIGHT, "opt", "powers.c", "--reassociate", "--no-threads"]);
    assert_eq!(code.matches("left = left >> 1").count(), 2);
    assert!(folder.with_options("--reassociate").same(&EXACT_GCC, "powers.c", &[]).contains("ran fast"));
}

#[test]
fn a_step_that_is_not_carried_out_is_reported() {
    let program = "void f(int n, long double *a) { for (int i = 0; i < n; i++) a[i] *= 2; }";
    let ran = Folder::with(&[("wide.c", program)])
        .loopwright("explain wide.c --schedule 1:vectorize(i) --dump vector");
    let words = "`vectorize(i)` is not carried out: there are no vectors of `long double`";
    assert!(ran.out.contains(words) && ran.err.contains(words), "{}{}", ran.out, ran.err);
}

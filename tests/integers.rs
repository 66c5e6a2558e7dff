//! Seeded expressions on small integers, which try the ranges by which lanes are narrowed.

use fastrand::Rng;
use itertools::Itertools;

use crate::common::{EXACT, Folder, LOOPWRIGHT};

const KERNELS: usize = 30;

/// Shallow enough that `int` does not overflow.
fn value(rng: &mut Rng, depth: u8, leaves: &[&str]) -> String {
    if depth == 0 {
        return rng.choice(leaves).unwrap().to_string();
    }
    let [a, b, c] = [(); 3].map(|()| {
        let depth = rng.u8(..depth);
        value(rng, depth, leaves)
    });
    let pick = |rng: &mut Rng, words: &'static str| rng.choice(words.split(' ').collect_vec()).unwrap();
    match rng.u8(..8) {
        0..3 => format!("({a} {} {b})", pick(rng, "+ - & | ^")),
        3 | 4 => format!("({a} {} {})", pick(rng, "* / % >>"), rng.u8(1..9)),
        5 => format!("({a} {} {b} ? {c} : {a})", pick(rng, "< >= == != && ||")),
        _ => format!("({}({a}))", pick(rng, "abs - ~ ! (int8_t) (uint8_t) (int16_t) (uint16_t)")),
    }
}

#[test]
fn narrowed_expressions_keep_their_values() {
    let rng = &mut Rng::with_seed(1);
    let inputs = ["u[i]", "u[i + 1]", "s[i]", "u[i]", "s[i]", "k", "200", "(-3)"];
    let kernels = (0..KERNELS).map(|nth| {
        let first = value(rng, 2, &inputs);
        let [test, second] = [2, 3].map(|depth| value(rng, depth, &[&inputs[..], &["t", "t"]].concat()));
        format!(
            "__attribute__((noinline)) void f{nth}(int n, int k) {{\n\
             for (int i = 0; i < n; i++) {{ int t = {first}; if ({test}) out[i] = {second}; }}\n}}\n"
        )
    });
    let (kernels, calls) =
        (kernels.collect_vec().concat(), (0..KERNELS).map(|nth| format!("f{nth}")).join(", "));
    let program = format!(
        r#"#include <stdint.h>
        #include <stdio.h>
        #include <stdlib.h>
        uint8_t u[4001], out[4000];
        int8_t s[4000];
        {kernels}
        int main(void) {{
          void (*kernels[])(int, int) = {{{calls}}};
          int thresholds[] = {{-70000, -129, 0, 128, 255, 40000}};
          for (int i = 0; i < 4000; i++) u[i] = rand() % 4 ? rand() : -(i & 1), s[i] = rand() % 4 ? rand() : 127 + (i & 2) / 2;
          for (int nth = 0; nth < 6 * {KERNELS}; nth++) {{
            kernels[nth / 6](4000, thresholds[nth % 6]);
            unsigned hash = 0;
            for (int i = 0; i < 4000; i++) hash = hash * 31 + out[i];
            printf("f%d %x\n", nth / 6, hash);
          }}
        }}"#
    );
    let folder = Folder::with(&[("integers.c", &program)]);
    folder.same(&[&["gcc", "-w"], &EXACT[..]].concat(), "integers.c", &[]);
    let code = folder.quietly(&[LOOPWRIGHT, "opt", "integers.c", "--no-threads", "--", "-w"]);
    let narrowed = code
        .split("_fast(long")
        .skip(1)
        .filter(|nest| nest.contains("lw_ushort8") || nest.contains("lw_uchar16"));
    assert!(narrowed.count() >= KERNELS / 3);
}

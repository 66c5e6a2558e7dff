//! The textbook's vector programs, each in `examples/vmips` with its known answer.

use serde_json::{Value, json};

use crate::common::{Folder, assert_fields};

fn sim(example: &str, options: &str) -> Value {
    let command = format!("sim vmips/{example}.s --machine vmips --format json {options}");
    Folder::linking("examples/vmips").loopwright(&command).quiet_json()
}

#[track_caller]
fn check(example: &str, options: &str, wanted: Value) {
    assert_fields(&sim(example, options), &wanted);
}

/// What some places hold after a run.
fn values<const N: usize>(example: &str, options: &str, places: [&str; N]) -> [Vec<f64>; N] {
    let report = sim(example, &format!("{options} --print {}", places.join(",")));
    places.map(|place| serde_json::from_value(report["values"][place].clone()).unwrap())
}

#[test]
fn daxpy_takes_three_chimes() {
    let convoys = json!([["LV", "MULVS.D"], ["LV", "ADDVV.D"], ["SV"]]);
    let wanted = json!({"instructions": 6, "convoys": convoys, "chimes": 3, "chime_cycles": 192, "flops": 128, "cycles_per_flop": 1.5});
    check("daxpy", "", wanted);
}

#[test]
fn scalar_and_simd_daxpy_take_more_instructions() {
    check("daxpy_scalar", "", json!({"instructions": 578, "flops": 128, "chimes": 0}));
    check("daxpy_simd", "", json!({"instructions": 149, "flops": 128, "chimes": 0}));
}

#[test]
fn every_daxpy_computes_the_same() {
    let places = ["a[0]", "Rx[0..301]", "Ry[0..301]"];
    let [a, x, y] = values("daxpy", "--param n=0", places);
    let mut cases = vec![("daxpy", 64, 64), ("daxpy_scalar", 64, 64), ("daxpy_simd", 64, 64)];
    cases.extend(
        [0, 1, 63, 64, 65, 300].into_iter().flat_map(|n| [7, 64].map(|mvl| ("daxpy_strips", n, mvl))),
    );
    for (example, n, mvl) in cases {
        let wanted: Vec<_> = (0..301).map(|i| if i < n { a[0] * x[i] + y[i] } else { y[i] }).collect();
        assert_eq!(wanted == y, n == 0);
        assert_eq!(
            values(example, &format!("--param n={n} --set mvl={mvl}"), places)[2],
            wanted,
            "{example} {n} {mvl}"
        );
    }
}

#[test]
fn unchained_daxpy_takes_four_convoys() {
    let convoys = json!([["LV"], ["MULVS.D", "LV"], ["ADDVV.D"], ["SV"]]);
    check(
        "daxpy",
        "--set chaining=off",
        json!({"convoys": convoys, "startup": 42, "convoy_cycles": 298, "cycles": 298}),
    );
}

#[test]
fn daxpy_of_66_takes_two_strips() {
    for (example, simulated) in [("daxpy", 64), ("daxpy_strips", 66)] {
        let wanted =
            json!({"startup": 49, "formula_cycles": 326, "first_strip": 2, "simulated_length": simulated});
        check(example, "--param n=66", wanted);
    }
}

#[test]
fn scaling_200_elements_unchained() {
    check(
        "scale",
        "--set chaining=off",
        json!({"length": 200, "chimes": 3, "startup": 31, "formula_cycles": 784}),
    );
}

#[test]
fn chaining_saves_a_chime() {
    check("chain", "", json!({"cycles": 77, "convoy_cycles": 77}));
    check("chain", "--set chaining=off", json!({"cycles": 141, "convoy_cycles": 141}));
}

#[test]
fn a_mask_spares_the_zeros_but_no_time() {
    let [x, y] = values("mask", "--param n=0", ["Rx[0..64]", "Ry[0..64]"]);
    let wanted: Vec<_> = x.iter().zip(&y).map(|(x, y)| if *x != 0.0 { x - y } else { *x }).collect();
    assert_eq!(values("mask", "", ["Rx[0..64]"]), [wanted]);
    let subtractions = x.iter().filter(|x| **x != 0.0).count();
    assert!((1..64).contains(&subtractions));
    let without_zeros = sim("mask", &format!("--mem Rx[0]={}", ["1"; 64].join(",")));
    check("mask", "", json!({"flops": subtractions, "cycles": without_zeros["cycles"]}));
}

#[test]
fn a_scatter_is_right_only_if_no_index_repeats() {
    let [mut a, c, k, m] =
        values("gather", "--param n=0", ["Ra[0..64]", "Rc[0..64]", "Rk[0..64]", "Rm[0..64]"]);
    assert!(!k.is_sorted());
    (0..64).for_each(|i| a[k[i] as usize / 8] += c[m[i] as usize / 8]);
    assert_eq!(values("gather", "", ["Ra[0..64]"]), [a]);
    // The loop would give 1 + 10 + 20.
    let repeated = "--param n=2 --mem Ra[0]=1 --mem Rc[0]=10,20 --mem Rk[0]=0,0 --mem Rm[0]=0,8";
    assert_eq!(values("gather", repeated, ["Ra[0]"]), [[21.0]]);
}

#[test]
fn a_column_has_a_stride_of_800_bytes() {
    let [matrix, column] = values("column", "", ["Rd[0..6400]", "V2"]);
    assert_eq!(column, matrix.into_iter().step_by(100).collect::<Vec<_>>());
}

#[test]
fn a_stride_of_32_meets_one_bank() {
    let machine = "--machine-file vmips/eight_banks.machine";
    check("stride", &format!("{machine} --reg R2=8"), json!({"cycles": 76, "bank_conflicts": []}));
    let conflicts = json!([{"line": 2, "stride": 32, "banks_used": 1}]);
    check("stride", &format!("{machine} --reg R2=256"), json!({"cycles": 391, "bank_conflicts": conflicts}));
}

#[test]
fn thirty_two_processors_need_1344_banks() {
    let machine = "--set processors=32 --set memory_pipes=6 --set clock_ns=2.167 --set bank_busy_ns=15";
    check("daxpy", machine, json!({"banks_needed": 1344}));
}

#[test]
fn the_complex_product_takes_six_chimes() {
    check(
        "complex",
        "--set clock_mhz=700",
        json!({"length": 300, "first_strip": 44, "chimes": 6, "flops": 1800, "intensity": 0.25}),
    );
    let places = ["a_re", "a_im", "b_re", "b_im", "c_re", "c_im"].map(|name| format!("{name}[0..300]"));
    // The seeded values are small quarters, so these products are exact.
    let [a_re, a_im, b_re, b_im, c_re, c_im] = values("complex", "", places.each_ref().map(|place| &**place));
    for i in 0..300 {
        assert_eq!(
            (c_re[i], c_im[i]),
            (a_re[i] * b_re[i] - a_im[i] * b_im[i], a_re[i] * b_im[i] + a_im[i] * b_re[i])
        );
    }
}

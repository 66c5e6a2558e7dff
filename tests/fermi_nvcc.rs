//! The simulator runs what nvcc makes of `tests/fermi/kernels.cu`.

use itertools::Itertools;

use crate::common::{Folder, LOOPWRIGHT, in_project};

const N: usize = 128;

struct Compiled(Folder);

impl Compiled {
    /// Runs a kernel with `inputs` in its parameters or their arrays, and gives the first elements of one place.
    #[track_caller]
    fn run(
        &self,
        kernel: &str,
        options: &str,
        inputs: &[(usize, &[f64])],
        place: &str,
        count: usize,
    ) -> Vec<f64> {
        let place = format!("{place}[0..{count}]");
        let inputs =
            inputs.iter().map(|(nth, values)| format!("--mem {nth}={}", values.iter().join(","))).join(" ");
        let command = format!(
            "sim kernels.ptx --function {kernel} --format json --param n={N} --set block=64 --print {place} {inputs} {options}"
        );
        serde_json::from_value(self.0.loopwright(&command).quiet_json()["values"][place].take()).unwrap()
    }
}

fn each(of: impl Fn(usize) -> f64) -> Vec<f64> {
    (0..N).map(of).collect()
}

fn sums(values: &[f64], length: usize) -> Vec<f64> {
    values.chunks(length).map(|chunk| chunk.iter().sum()).collect()
}

/// JSON does not keep the last bit.
#[track_caller]
fn assert_close(found: &[f64], wanted: &[f64], tolerance: f64) {
    assert!(
        found.iter().zip_eq(wanted).all(|(a, b)| (a - b).abs() <= tolerance * b.abs()),
        "{found:?}\n{wanted:?}"
    );
}

fn check_kernels(flags: &[&str]) {
    let (gpu, source) = (Compiled(Folder::new()), in_project("tests/fermi/kernels.cu"));
    gpu.0.quietly(&[&["nvcc", "-ptx", "--Werror=all-warnings", source.to_str().unwrap()], flags].concat());
    let long = (0..7 * N).map(|i| (i * i * 31 % 97 % 23) as f64).collect_vec();
    let (x, y) = (&long[..N], &long[N + 1..2 * N + 1]);

    assert_eq!(gpu.run("daxpy", "", &[(1, &[3.0]), (2, x), (3, y)], "3", N), each(|i| 3.0 * x[i] + y[i]));
    let wanted = each(|i| if x[i] > 2.0 { ((x[i] as f32).sqrt() / 3.0).into() } else { -x[i] });
    assert_close(
        &gpu.run("grid_stride", "--set grid=1 --set block=24", &[(1, x), (2, y)], "2", N),
        &wanted,
        1e-14,
    );
    let (a, b) = (&long[..256], &long[300..556]);
    let product = (0..256).map(|at| (0..16).map(|k| a[at / 16 * 16 + k] * b[16 * k + at % 16]).sum::<f64>());
    assert_eq!(
        gpu.run("tiled_product", "--param n=16 --set block=8x8", &[(1, a), (2, b)], "3", 256),
        product.collect_vec()
    );
    assert_eq!(gpu.run("tree_sum", "", &[(0, x)], "1", 2), sums(x, 64));
    assert_eq!(gpu.run("shuffles", "", &[(0, x)], "1", 4), sums(x, 32));
    assert_eq!(gpu.run("calls", "", &[(0, x)], "0", N), each(|i| 2.0 * x[i]));

    let counts = (0..10)
        .map(|digit| x.iter().filter(|&&value| value as usize % 10 == digit).count() as f64)
        .collect_vec();
    assert_eq!(gpu.run("histogram", "", &[(1, x), (2, &[0.0; 10])], "2", 10), counts);
    assert_eq!(gpu.run("histogram", "", &[(1, x), (3, &[0.0])], "3", 1), [22.0]);
    let median = |i: usize| long[7 * i..][..7].iter().copied().sorted_by(f64::total_cmp).collect_vec()[3];
    assert_eq!(gpu.run("private_sort", "", &[(0, &long)], "1", N), each(median));
    let next = |&value: &u64| (value != 1).then(|| if value % 2 == 1 { 3 * value + 1 } else { value / 2 });
    let steps = |i: usize| (std::iter::successors(Some(x[i] as u64 + 1), next).count() - 1) as f64;
    assert_eq!(gpu.run("collatz", "", &[(0, x)], "1", N), each(steps));

    // A build for debugging copies the `float4` as mere bits.
    let (inputs, fours) = (format!("--param 0=3 --mem 1:f32={}", long.iter().join(",")), sums(&long, 4));
    assert_eq!(gpu.run("smooth", &inputs, &[], "2", N), each(|i| [0.25, 0.5, 0.25][i % 3] * fours[i]));
    let large = long.iter().step_by(4).take(N).filter(|&&value| value > 5.0).count();
    assert_eq!(gpu.run("smooth", &inputs, &[], "visits", 1), [32.0 * large as f64]);
    let mixed = |v: u32| {
        let terms = [v.reverse_bits() >> 3, v.leading_zeros(), v.rotate_left(7), v / 7, v >> 3 & 31];
        terms.into_iter().fold((v as i32 % 9).unsigned_abs(), u32::wrapping_add) as i32
    };
    let wanted = each(|i| mixed((x[i] as u32).wrapping_mul(2_654_435_761)).into());
    assert_eq!(gpu.run("bits", "", &[(0, x), (1, &[3.0])], "2", N), wanted);
    let wanted = each(|i| x[i] + 0.5).into_iter().map(|v| (-v).exp() + v.exp() + 2.0 * v.ln()).collect_vec();
    assert_close(&gpu.run("library", "", &[(0, x)], "1", N), &wanted, 1e-6);
    let wanted = each(|i| (x[i] * 1e9).sin() + x[i].powf(1.5) + x[i].tanh());
    assert_close(&gpu.run("more_library", "", &[(0, x)], "1", N), &wanted, 1e-13);

    let ran = gpu.0.run(&[LOOPWRIGHT, "sim", "kernels.ptx", "--function", "halves"]);
    assert!(ran.status == Some(1) && ran.err.contains("lacks the instruction `cvt.rn.f16.f32`"), "{ran:?}");
}

#[test]
#[ignore = "needs nvcc"]
fn kernels_for_the_oldest_architecture() {
    check_kernels(&["-arch=sm_75", "-lineinfo"]);
}

#[test]
#[ignore = "needs nvcc"]
fn kernels_for_the_newest_architecture() {
    check_kernels(&["-arch=sm_120"]);
}

#[test]
#[ignore = "needs nvcc"]
fn kernels_built_for_debugging() {
    check_kernels(&["-G"]);
}

//! The reference run, on functions whose results are known.

use report::error::Result;
use toolchain::Input;

use super::reference::object_named;
use super::storage::read;
use super::{Chosen, Inputs, Reference};
use crate::Options;

/// The elements that an object ends with.
fn run(source: &str, given: &[(&str, &str)], wanted: &str) -> Result<Vec<f64>> {
    let given = given.iter().map(|&(place, values)| (place.into(), values.into())).collect();
    let inputs = Inputs { given, default_size: 64, seed: 1, iteration_limit: 100_000 };
    Chosen::with(Input::Text(source.as_bytes()), &Options::default(), |chosen| {
        let (reference, id) =
            (Reference::new(chosen, &inputs)?, object_named(&chosen.function, wanted).unwrap());
        let ty = chosen.function.objects[id].element;
        let block = reference.storage.block(id);
        Ok(block.after.chunks(ty.bytes.into()).map(|bytes| read(bytes, ty).real()).collect())
    })
}

#[test]
fn loops_are_left_as_in_c() {
    let source = "int f(int n, int *a) {
        int i = 0, s = 0;
        do { if (a[i] < 0) continue; if (a[i] == 7) break; s += a[i]; } while (++i < n);
        for (;;) { if (n-- == 2) return 100 * i + s; s++; }
    }";
    assert_eq!(run(source, &[("n", "5"), ("a", "1,-2,3,7,9")], "return").unwrap(), [307.0]);
}

#[test]
fn arrays_are_as_long_as_their_footprints() {
    let source = "void f(int n, int m, double a[n][m + 1], double **b) {
        for (int i = 0; i < n; i++) for (int j = 0; j <= m; j++) a[i][j] = b[i][2 * j] = 10 * i + j;
    }";
    assert_eq!(run(source, &[("n", "2"), ("m", "2")], "a").unwrap(), [0.0, 1.0, 2.0, 10.0, 11.0, 12.0]);
}

#[test]
fn indices_are_in_range_and_distinct() {
    let source = "int seen[50] = {0}; void f(int *k) { for (int i = 0; i < 50; i++) seen[k[i]]++; }";
    assert_eq!(run(source, &[], "seen").unwrap(), [1.0; 50]);
}

#[test]
fn open_sizes_fit_the_declared_arrays_and_given_ones_must() {
    let source = "double a[20]; int f(int n) { for (int i = 0; i < n; i++) a[i] = 0; return n; }";
    assert_eq!(run(source, &[], "return").unwrap(), [16.0]);
    let error = run(source, &[("n", "21")], "return").unwrap_err().to_string();
    assert!(error.contains("it reaches element 20 of `a`, which has 20"), "{error}");
}

#[test]
fn main_prints_into_an_array() {
    let source = "int printf(const char *, ...);
        int main(void) { double t[3] = {1, 2}; for (int i = 0; i < 3; i++) printf(\"%d %g\", i, t[i]); }";
    assert_eq!(run(source, &[], "printf").unwrap(), [0.0, 1.0, 1.0, 2.0, 2.0, 0.0]);
}

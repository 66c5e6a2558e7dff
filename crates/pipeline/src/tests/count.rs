//! Counts against those of the reference interpreter.

use std::collections::BTreeSet;

use ir::{Expr, ExprKind, Sketch};
use itertools::Itertools;
use machine::roofline::{Bounds, Counts, Doubt};
use opt::count::*;

use super::each_assignment;
use crate::tests::{random_source, translated};

fn count(source: &str, sizes: &[(&str, i64)]) -> Result<Counts, Uncounted> {
    let nest = translated(source);
    let at = nest.outermost().next().unwrap().at;
    let sizes = sizes.iter().map(|&(name, value)| (name.into(), value)).collect();
    Countable::new(Sketch { nest, ..Sketch::default() }, at)?.count(&sizes)
}

/// Runs the nest just as the front end gave it, which must have no `?:`. Gives its FLOPs.
#[track_caller]
fn check(source: &str, sizes: &[(&str, i64)]) -> u128 {
    let (nest, mut flops, mut touched) = (translated(source), 0, BTreeSet::new());
    let size = |name: &str| sizes.iter().find(|size| size.0 == name).map_or(1, |&(_, value)| value);
    each_assignment(&nest, &size, |state, assign| {
        let is_operation = |expr: &&Expr| expr.ty.is_float() && matches!(expr.kind, ExprKind::Binary(..));
        flops += assign.value.parts().filter(is_operation).count() as u128;
        touched.extend(assign.loads().map(|load| (state.element(load), false)));
        touched.insert((state.element(&assign.target), true));
        state.assign(assign);
    });
    let arrays = touched.iter().map(|((array, _), _)| &nest.arrays[*array]).filter(|array| array.is_memory());
    let bytes: u128 = arrays.map(|array| u128::from(array.element.bytes)).sum();
    let counts = count(source, sizes).unwrap_or_else(|why| panic!("{why}: {source}"));
    assert_eq!(
        (counts.flops.exact(), counts.bytes.exact()),
        (Some(flops), Some(bytes)),
        "{source} {sizes:?}"
    );
    flops
}

#[test]
fn generated_nests_count_as_they_run() {
    let (mut triangular, mut working) = (0, 0);
    for seed in 0..150 {
        let mut source = random_source(&mut fastrand::Rng::with_seed(seed)).replace("f(", "f(int n, ");
        for (constant, size) in [("< 5;", "< n;"), ("< 6;", "< n - 3;"), ("= 4;", "= n;")] {
            source = source.replace(constant, size);
        }
        triangular += usize::from(["= i;", "= j;"].iter().any(|bound| source.contains(bound)));
        working += usize::from(check(&source, &[("n", 7 + seed as i64 % 11)]) > 0);
    }
    assert!(triangular > 30 && working > 120, "{triangular} {working}");
}

#[test]
fn flat_subscripts_blocks_and_steps_count_as_they_run() {
    let bodies = [
        "for (int i = 0; i < n; i++) for (int j = 0; j <= i; j++) for (int k = 0; k < j; k++)
           x[i * n + j] -= x[i * n + k] * x[j * n + k];",
        "for (int i = 0; i < n; i++) for (int k = 0; k < 6; k++) y[i] += x[i * m + k] * 2;",
        "for (int i = 0; i < n; i += m) y[i] = x[i] + x[i + 1];",
        "for (int i = 0; i < n; i++) y[i * m] *= x[i + m] + x[i];",
        "for (int b = 0; b < n; b += m) for (int i = b; i < b + m && i < n; i++) y[i] += x[b];",
        "for (int i = 0; i < n * m; i++) if (i % 3 == 0) y[i / 3] = x[i] / 3; else x[i] = 0;",
        "for (int i = 1; i < n - 1; i++) for (int j = 1; j < m - 1; j++)
           y[i * m + j] = x[(i - 1) * m + j] + x[(i + 1) * m + j] + x[i * m + j - 1] + x[i * m + j + 1];",
    ];
    for (body, (n, m)) in bodies.into_iter().cartesian_product([(23, 4), (9, 11), (0, 1)]) {
        check(&format!("void f(int n, int m, double *x, float *y) {{ {body} }}"), &[("n", n), ("m", m)]);
    }
}

#[test]
fn a_huge_triangle_is_counted_exactly() {
    let source = "void f(long n, double a[n][n]) { for (long i = 0; i < n; i++) for (long j = 0; j < i; j++)
                    for (long k = 0; k < j; k++) a[i][j] -= a[i][k] * a[j][k]; }";
    let n = 1_000_000_007u128;
    assert_eq!(count(source, &[("n", n as i64)]).unwrap().flops.exact(), Some(n * (n - 1) * (n - 2) / 3));
    assert_eq!(count(source, &[]), Err(Uncounted::Missing(vec!["n".into()])));
}

#[test]
fn what_depends_on_data_has_bounds_and_a_cause() {
    let count = |body: &str| {
        let source =
            format!("void f(int *at, double *x, double *y) {{ for (int i = 0; i < 10; i++) {body} }}");
        let Counts { flops, bytes, doubt, .. } = count(&source, &[]).unwrap();
        (flops, bytes, doubt)
    };
    let between = |least, most| Bounds { least, most };
    assert_eq!(
        count("if (x[i] != 0) x[i] -= y[i];"),
        (between(0, Some(10)), between(80, Some(240)), Some(Doubt::Branch))
    );
    assert_eq!(
        count("y[i] = x[i] > 0 ? x[i] * 2 : x[i] / 2;"),
        (between(10, Some(10)), between(160, Some(160)), None)
    );
    assert_eq!(
        count("y[i] = 2 * x[at[i]];"),
        (between(10, Some(10)), between(120, Some(200)), Some(Doubt::Subscript))
    );
    let (flops, bytes, doubt) = count("for (int p = at[i]; p < at[i + 1]; p++) y[i] += x[p];");
    assert_eq!((flops.most, bytes.most, doubt), (None, None, Some(Doubt::Bounds)));
}

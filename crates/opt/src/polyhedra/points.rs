//! Counts the integer points of a bounded set exactly, in a time that does not grow with its size.
//!
//! Cut a polytope into slices along one dimension. Between two vertices, the points of a slice are a
//! polynomial in its position, or one for each remainder by a period. So a few slices give the sum of all.

use std::collections::BTreeSet;

use isl::{Error, Piece, Set};
use itertools::Itertools;

/// How many slices and candidate vertices one set may take.
const BUDGET: u32 = 100_000;

/// A constant, then a factor for each dimension. A dimension that has been fixed keeps its column, with zeros.
type Row = Vec<i128>;

/// The set must have no parameters.
pub fn count_points(set: &Set) -> isl::Result<u128> {
    let mut counter = Counter { budget: BUDGET };
    let total = set.pieces()?.iter().try_fold(0i128, |total, piece| total.checked_add(counter.piece(piece)?));
    total.map(i128::unsigned_abs).ok_or(Error::Quota)
}

/// Its methods give None once the budget is spent, or a number overflows.
struct Counter {
    budget: u32,
}

/// Where to cut a polytope along one dimension.
struct Cuts {
    column: usize,
    /// The vertices' coordinates, rounded down.
    at: BTreeSet<i128>,
    /// Slices so far apart have vertices that differ by whole vectors.
    period: i128,
}

impl Counter {
    fn spend(&mut self) -> Option<()> {
        self.budget = self.budget.checked_sub(1)?;
        Some(())
    }

    /// Solves each equation by Euclid's algorithm on the columns, which maps integer points one to one.
    fn piece(&mut self, Piece { zero, non_negative }: &Piece) -> Option<i128> {
        let widened = |row: &Vec<i64>| row.iter().map(|&factor| i128::from(factor)).collect();
        let mut rows: Vec<Row> = zero.iter().chain(non_negative).map(widened).collect();
        for nth in 0..zero.len() {
            while let Some(pivot) = columns(&rows[nth]).min_by_key(|&column| rows[nth][column].abs()) {
                let equation = rows[nth].clone();
                let Some(other) = columns(&equation).find(|&column| column != pivot) else {
                    rows = fixed(&rows, pivot, -equation[0] / equation[pivot])?;
                    break;
                };
                for row in &mut rows {
                    row[other] = dot([(row[other], 1), (row[pivot], -equation[other] / equation[pivot])])?;
                }
            }
            if rows[nth][0] != 0 {
                return Some(0);
            }
        }
        self.polytope(rows)
    }

    /// Dimensions that no chain of rows links are counted apart.
    fn polytope(&mut self, rows: Vec<Row>) -> Option<i128> {
        self.spend()?;
        let (constants, rows): (Vec<_>, Vec<_>) =
            rows.into_iter().partition(|row| columns(row).next().is_none());
        let mut product = i128::from(constants.iter().all(|row| row[0] >= 0));
        let by_direction =
            rows.into_iter().map(tightened).sorted_by(|a, b| (&a[1..], a[0]).cmp(&(&b[1..], b[0])));
        let mut rest = by_direction.dedup_by(|a, b| a[1..] == b[1..]).collect_vec();
        while let Some(first) = rest.pop().filter(|_| product != 0) {
            let (mut linked, mut group) = (BTreeSet::from_iter(columns(&first)), vec![first]);
            while let Some(place) = rest.iter().position(|row| linked.iter().any(|&column| row[column] != 0))
            {
                linked.extend(columns(&rest[place]));
                group.push(rest.remove(place));
            }
            product = product.checked_mul(self.linked(&group, &Vec::from_iter(linked))?)?;
        }
        Some(product)
    }

    fn linked(&mut self, rows: &[Row], dimensions: &[usize]) -> Option<i128> {
        if let [_] = dimensions {
            // `x + a >= 0` and `b - x >= 0`.
            let [a, b] = rows else { return None };
            return Some((a[0] + b[0] + 1).max(0));
        }
        let samples = dimensions.len() as i128;
        let cost = |cuts: &Cuts| {
            let slices =
                cuts.at.iter().tuple_windows().map(|(a, b)| (b - a).min(cuts.period.saturating_mul(samples)));
            // The dimension that most rows share is likeliest to part the others.
            (slices.sum::<i128>().checked_ilog(8), rows.iter().filter(|row| row[cuts.column] == 0).count())
        };
        let Cuts { column, at, period } = self.cuts(rows, dimensions)?.into_iter().min_by_key(cost)?;
        let mut total = 0i128;
        for (below, last) in
            at.first().map(|first| first - 1).into_iter().chain(at.iter().copied()).tuple_windows()
        {
            for start in below + 1..=last.min(below.saturating_add(period)) {
                let count = (last - start) / period + 1;
                let slice = |nth| self.polytope(fixed(rows, column, start + nth * period)?);
                let first: Option<Vec<_>> = (0..count.min(samples)).map(slice).collect();
                total = total.checked_add(sum_of_polynomial(first?, count)?)?;
            }
        }
        Some(total)
    }

    fn cuts(&mut self, rows: &[Row], dimensions: &[usize]) -> Option<Vec<Cuts>> {
        let mut all =
            dimensions.iter().map(|&column| Cuts { column, at: BTreeSet::new(), period: 1 }).collect_vec();
        for basis in rows.iter().combinations(dimensions.len()) {
            self.spend()?;
            let square =
                basis.iter().map(|row| dimensions.iter().map(|&column| row[column]).collect()).collect();
            let (divisor, inverse) = inverted(square)?;
            if divisor == 0 {
                continue;
            }
            let coordinate = |row: &Row| dot(row.iter().copied().zip(basis.iter().map(|bound| -bound[0])));
            let vertex: Row = inverse.iter().map(coordinate).collect::<Option<_>>()?;
            let slack = |row: &Row| {
                let terms = dimensions.iter().zip(&vertex).map(|(&column, &x)| (row[column], x));
                dot(terms.chain([(row[0], divisor)]))
            };
            if rows.iter().map(slack).collect::<Option<Vec<_>>>()?.iter().any(|&slack| slack < 0) {
                continue;
            }
            // The inverse's columns point along the edges.
            let lengths =
                (0..basis.len()).map(|edge| inverse.iter().map(|row| row[edge]).fold(0, gcd)).collect_vec();
            for (cuts, coordinate, row) in itertools::izip!(&mut all, vertex, &inverse) {
                cuts.at.insert(coordinate.div_euclid(divisor));
                for step in row.iter().zip(&lengths).map(|(entry, length)| (entry / length).abs().max(1)) {
                    cuts.period = cuts.period.saturating_mul(step / gcd(step, cuts.period));
                }
            }
        }
        Some(all)
    }
}

fn columns(row: &Row) -> impl Iterator<Item = usize> {
    (1..row.len()).filter(|&column| row[column] != 0)
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

fn dot(pairs: impl IntoIterator<Item = (i128, i128)>) -> Option<i128> {
    pairs.into_iter().try_fold(0i128, |sum, (a, b)| sum.checked_add(a.checked_mul(b)?))
}

/// The inequality with the same integer points and the least factors.
fn tightened(row: Row) -> Row {
    let divisor = row[1..].iter().copied().fold(0, gcd);
    row.iter().map(|entry| entry.div_euclid(divisor)).collect()
}

fn fixed(rows: &[Row], column: usize, value: i128) -> Option<Vec<Row>> {
    let fix = |mut row: Row| {
        (row[0], row[column]) = (dot([(row[0], 1), (row[column], value)])?, 0);
        Some(row)
    };
    rows.iter().cloned().map(fix).collect()
}

/// A positive divisor and the inverse times that, by Bareiss's elimination. The divisor is 0 if there is no inverse.
fn inverted(mut rows: Vec<Row>) -> Option<(i128, Vec<Row>)> {
    let (size, mut divisor) = (rows.len(), 1);
    for (nth, row) in rows.iter_mut().enumerate() {
        row.extend((0..size).map(|column| i128::from(column == nth)));
    }
    for column in 0..size {
        let Some(found) = (column..size).find(|&nth| rows[nth][column] != 0) else {
            return Some((0, vec![]));
        };
        rows.swap(column, found);
        let pivot = rows[column].clone();
        for (_, row) in rows.iter_mut().enumerate().filter(|&(nth, _)| nth != column) {
            let factor = row[column];
            for (own, other) in row.iter_mut().zip(&pivot) {
                *own = dot([(*own, pivot[column]), (-factor, *other)])? / divisor;
            }
        }
        divisor = pivot[column];
    }
    let right_half = |row: &Row| row[size..].iter().map(|entry| entry * divisor.signum()).collect();
    Some((divisor.abs(), rows.iter().map(right_half).collect()))
}

/// f(0) + … + f(count - 1) from the first `values` of f, by Newton's differences.
fn sum_of_polynomial(mut values: Vec<i128>, count: i128) -> Option<i128> {
    let (mut sum, mut binomial) = (0, 1i128);
    for order in 0..values.len() as i128 {
        binomial = binomial.checked_mul(count - order)? / (order + 1);
        sum = dot([(sum, 1), (values[0], binomial)])?;
        values = values.iter().tuple_windows().map(|(a, b)| b - a).collect();
    }
    Some(sum)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::polyhedra::{Solver, axes};
    use ir::{Affine, Condition};

    #[test]
    fn counts_are_those_of_enumeration() {
        let (mut random, axes) = (fastrand::Rng::with_seed(3), axes(3));
        let mut occupied = 0;
        for _ in 0..120 {
            let mut row =
                || [random.i64(-20..60), random.i64(-2..=2), random.i64(-2..=2), random.i64(-3..=3)];
            let rows = [row(), row(), row(), row()];
            let [a, b, c, d] = rows.map(|row| {
                axes.iter()
                    .zip(&row[1..])
                    .fold(row[0].into(), |sum: Affine, (&x, &by)| sum + Affine::from(x) * by)
            });
            let in_cube = Condition::all(axes.iter().map(|&axis| Condition::between(0, &axis.into(), 29)));
            let either = Condition::any([Condition::at_most(0, c), Condition::equal(d.modulo(3), 0)]);
            let condition = in_cube & Condition::at_most(0, a) & Condition::at_most(0, b) & either;
            let points = itertools::iproduct!(0..30, 0..30, 0..30).filter(|(x, y, z)| {
                let [a, b, c, d] = rows.map(|row| row[0] + row[1] * x + row[2] * y + row[3] * z);
                a >= 0 && b >= 0 && (c >= 0 || d % 3 == 0)
            });
            let listed = points.count() as u128;
            assert_eq!(count_points(&Solver::new().set(&axes, &condition).unwrap()), Ok(listed), "{rows:?}");
            occupied += usize::from(listed > 1000);
        }
        assert!(occupied > 50, "{occupied}");
    }
}

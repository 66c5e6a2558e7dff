//! Delinearization: recovers the dimensions of a flat array. Any choice of dimensions gives the right addresses, and
//! the guard checks that each subscript stays within its own, so a poor choice only makes the original run.
//! ```text
//! a[i * n + j]   becomes   a[i][j], in rows of n
//! ```

use std::collections::{BTreeMap, HashMap};

use ir::{
    Access, Addressing, Affine, ArrayId, Assumption, Atom, Condition, Expr, Loop, Nest, Reason, Reference,
    VarId, change_accesses, gcd, written,
};
use itertools::Itertools;

use super::affine_reader::AffineReader;
use super::error::Result;
use super::polynomial::{Factors, Polynomial};
use super::value_ranges::push_to_end;

/// A constant stride below this is taken for a step within a row.
const LEAST_CONSTANT_ROW: i64 = 16;
/// What every size is taken to be, to guess which row a subscript means.
const TYPICAL_SIZE: i64 = 1000;
/// As many as the guard can compare.
const MOST_STRIDES: usize = 3;

pub fn delinearize_arrays(nest: &mut Nest) -> Result {
    // The guard already has expressions that read loop bounds from these arrays, by their flat subscripts.
    let windows = nest
        .loops()
        .flat_map(|for_loop| for_loop.data_bounds.iter().flat_map(|data_bounds| data_bounds.iter()));
    let in_bounds = windows.flat_map(Expr::loads).map(|load| load.array).collect_vec();
    let mut outcome = Ok(());
    for array in nest.arrays.ids().filter(|array| !in_bounds.contains(array)) {
        if nest.arrays[array].is_memory() && nest.arrays[array].addressing == Addressing::Direct {
            outcome = outcome.and(delinearize(nest, array).unwrap_or(Ok(())));
        }
    }
    outcome
}

/// One access, as a sum of strides and what multiplies them.
struct Flat {
    access: Access,
    domain: Condition,
    loops: Vec<Loop>,
    terms: Polynomial,
}

/// None if the array stays as it is.
fn delinearize(nest: &mut Nest, array: ArrayId) -> Option<Result> {
    let (mut flats, mut assumptions) = (Vec::new(), Vec::new());
    for statement in nest.statements().values() {
        for Reference { access, domain, .. } in
            statement.references().into_iter().filter(|own| own.access.array == array)
        {
            let mut reader = AffineReader::new(nest);
            let terms = reader.polynomial(&access.subscripts[0])?;
            assumptions.extend(reader.obligations.into_iter().map(|own| own.within(&domain, access.at)));
            flats.push(Flat { access, domain, loops: statement.loops.clone(), terms });
        }
    }
    let mut strides = strides(nest, &flats);
    if strides.is_empty() {
        strides = constant_strides(nest, &flats);
    }
    let already_affine = flats.iter().all(|flat| flat.access.subscripts[0].as_index().is_some());
    if strides.is_empty() && already_affine {
        return None;
    }
    let mut subscripts: Vec<_> = flats.iter().map(|flat| split(nest, flat, &strides)).collect();
    let lengths: Vec<_> = strides.iter().map(|stride| nest.product(stride)).chain([1.into()]).collect();
    let is_written = written(&nest.body).contains(&array);
    for nth in (0..flats.len()).filter(|_| is_written && !strides.is_empty()) {
        if !leaves_its_row(nest, &flats, &subscripts, &lengths[strides.len() - 1], nth) {
            continue;
        }
        let mut rest = subscripts[nth][strides.len()].clone();
        if nest.has_counter(&rest) {
            let reason = Reason::Unsupported("an array that one loop takes by rows and another as a whole");
            return Some(Err(reason.at(flats[nth].access.at).into()));
        }
        // A single element, such as a point source, is named by its flat position. Divide that into subscripts.
        for (subscript, length) in subscripts[nth].iter_mut().zip(&lengths) {
            *subscript = if length.as_constant() == Some(1) {
                rest.clone()
            } else {
                nest.quotient(Expr::index(&rest), length)
            };
            rest = rest - nest.product(&[subscript.clone(), length.clone()]);
        }
    }
    let (mut extents, domains) = (Vec::new(), Condition::any(flats.iter().map(|flat| flat.domain.clone())));
    let is_flat = nest.arrays[array].extents.is_empty();
    let rest = |level: usize| without(&strides[level], strides.get(level + 1).map_or(&[], |inner| inner));
    let is_strided = nest.capabilities.any_strides
        && is_flat
        && strides.len() <= MOST_STRIDES
        && (0..strides.len()).any(|level| rest(level).is_none());
    for (level, pair) in lengths.windows(2).enumerate() {
        let rest = rest(level);
        let divides = rest.is_some() || is_strided;
        let extent = match rest {
            Some(factors) => nest.product(&factors),
            None => nest.quotient(Expr::index(&pair[0]), &pair[1]),
        };
        let whole = if divides { pair[0].clone() } else { nest.product(&[extent.clone(), pair[1].clone()]) };
        let [stride, inner] = [&pair[0], &pair[1]].map(|length| length.show(&nest.names()));
        let what = if divides { "is not negative".into() } else { format!("is a multiple of {inner}") };
        let description = format!("the stride {stride} of {} {what}", nest.arrays[array].name);
        let holds = Condition::at_most(0, if is_strided { &pair[0] } else { &extent })
            & Condition::equal(whole, &pair[0]);
        assumptions.push(Assumption { within: domains.clone(), holds, description, at: flats[0].access.at });
        extents.push(extent);
    }

    let offset = if is_flat { common_offset(nest, &flats, &subscripts, &lengths) } else { 0.into() };
    for last in subscripts.iter_mut().filter_map(|indices| indices.last_mut()) {
        *last = last.clone() - &offset;
    }
    nest.assumptions.extend(assumptions);
    nest.arrays[array].extents.splice(0..0, extents);
    nest.arrays[array].addressing = Addressing::Recovered {
        offset,
        strides: lengths[..if is_strided { strides.len() } else { 0 }].to_vec(),
    };
    let recovered: HashMap<_, _> =
        flats.into_iter().map(|flat| flat.access.subscripts[0].clone()).zip(subscripts).collect();
    change_accesses(&mut nest.body, |access| {
        if access.array == array {
            let new = recovered[&access.subscripts[0]].iter().map(Expr::index);
            access.subscripts.splice(..1, new);
        }
    });
    Some(Ok(()))
}

/// Whether an access without strides ranges up to a size that is unrelated to the length of a row.
fn leaves_its_row(nest: &Nest, flats: &[Flat], subscripts: &[Vec<Affine>], row: &Affine, nth: usize) -> bool {
    let sizes = |nth: usize| {
        let last = subscripts[nth][subscripts[nth].len() - 1].clone();
        let reach = at_both_ends(last, &flats[nth].loops, 1);
        reach.vars().into_iter().filter(|&var| !nest.is_counter(var))
    };
    let is_flat =
        |nth: &usize| subscripts[*nth].iter().rev().skip(1).all(|outer| outer.as_constant() == Some(0));
    let known =
        (0..flats.len()).filter(|other| !is_flat(other)).flat_map(sizes).chain(row.vars()).collect_vec();
    is_flat(&nth) && sizes(nth).any(|size| !known.contains(&size))
}

/// The products of sizes that multiply a counter, from the greatest down.
fn strides(nest: &Nest, flats: &[Flat]) -> Vec<Factors> {
    let mut found = BTreeMap::<&Factors, (usize, i64)>::new();
    for flat in flats {
        for (factors, value) in
            flat.terms.0.iter().filter(|(factors, value)| !factors.is_empty() && nest.has_counter(value))
        {
            let depth = flat.loops.iter().position(|for_loop| value.mentions(for_loop.counter)).unwrap_or(0);
            let (outermost, content) = found.entry(factors).or_insert((depth, 0));
            (*outermost, *content) = (depth.min(*outermost), gcd(*content, value.content()));
        }
    }
    // In `3 * (y * w + x)` a row is `3 * w` long, so a factor that all strides share belongs to them.
    let common = found.values().fold(0, |all, (_, content)| gcd(all, *content));
    let multiples =
        |factors: &Factors| found.keys().filter(|other| without(other, factors).is_some()).count();
    let ordered = found.iter().sorted_by_key(|(factors, (depth, _))| {
        (multiples(factors), std::cmp::Reverse(factors.len()), *depth)
    });
    let scale = (common > 1).then(|| Affine::from(common));
    ordered.map(|(factors, _)| [scale.as_slice(), factors].concat()).collect()
}

/// For sizes that are macros: the large coefficients of counters, if each divides the one before.
fn constant_strides(nest: &Nest, flats: &[Flat]) -> Vec<Factors> {
    let terms = flats.iter().flat_map(|flat| flat.terms.0.values()).flat_map(Affine::terms);
    let sizes =
        terms.filter(|(atom, _)| nest.has_counter(&(*atom).clone().into())).map(|(_, factor)| factor.abs());
    let sizes = sizes.sorted().rev().dedup().collect_vec();
    let rows = sizes.iter().copied().filter(|&size| size >= LEAST_CONSTANT_ROW).collect_vec();
    if rows.len() == sizes.len() || !rows.windows(2).all(|pair| pair[0] % pair[1] == 0) {
        return vec![];
    }
    let inner = rows.iter().skip(1).chain(&[1]);
    let ratios = rows.iter().zip(inner).map(|(outer, inner)| Affine::from(outer / inner)).collect_vec();
    let strides = (0..ratios.len()).map(|level| ratios[level..].to_vec()).collect_vec();
    // The subscript is affine already, so it is split only if loops of constant length are seen to fit their rows.
    let fits = |flat: &Flat| {
        let mut rest = flat.terms.0.get(&vec![]).cloned().unwrap_or_default();
        rows.iter().all(|&row| {
            rest = rest.clone() - multiple_of(&rest, row) * row;
            let ends = [-1, 1].map(|sign| extreme(&rest, &flat.loops, sign));
            matches!(ends, [Some(least), Some(greatest)] if least.div_euclid(row) == greatest.div_euclid(row))
        })
    };
    if flats.iter().all(fits) { strides } else { vec![] }
}

/// The value with each counter replaced by the sum of its first and last values, divided by `divisor`.
fn at_both_ends(value: Affine, loops: &[Loop], divisor: i64) -> Affine {
    let ends = |own: &Loop| (own.limit().unwrap_or_default() + own.bounds().0).floor(divisor);
    loops.iter().rev().fold(value, |value, own| value.replace(own.counter, &ends(own)))
}

fn extreme(value: &Affine, loops: &[Loop], sign: i64) -> Option<i64> {
    loops.iter().rev().try_fold(value.clone(), |value, own| push_to_end(value, own, sign))?.as_constant()
}

/// The terms of `value` whose coefficients `size` divides, divided by it.
fn multiple_of(value: &Affine, size: i64) -> Affine {
    let multiples = value.terms().filter(|(_, factor)| factor % size == 0);
    multiples.fold(0.into(), |sum: Affine, (atom, factor)| sum + Affine::from(atom.clone()) * (factor / size))
}

/// The factors that are left of `whole` after taking out those of `part`.
pub fn without(whole: &[Affine], part: &[Affine]) -> Option<Factors> {
    part.iter().try_fold(whole.to_vec(), |mut rest, factor| {
        rest.remove(rest.iter().position(|own| own == factor)?);
        Some(rest)
    })
}

/// One subscript for each stride, and one for the rest.
fn split(nest: &mut Nest, flat: &Flat, strides: &[Factors]) -> Vec<Affine> {
    let mut subscripts = vec![Affine::default(); strides.len() + 1];
    for (factors, value) in &flat.terms.0 {
        let fitting = strides.iter().enumerate().find_map(|(level, stride)| {
            let (constants, sizes): (Vec<_>, Vec<_>) =
                stride.iter().cloned().partition(|factor| factor.as_constant().is_some());
            let scale: i64 = constants.iter().filter_map(Affine::as_constant).product();
            let rest = without(factors, &sizes)
                .filter(|rest| !sizes.is_empty() && (rest.is_empty() || !nest.has_counter(value)))?;
            (value.content() % scale == 0).then(|| (level, rest, value.clone().floor(scale)))
        });
        let (level, rest, value) = fitting.unwrap_or_else(|| (strides.len(), factors.clone(), value.clone()));
        subscripts[level] = subscripts[level].clone() + nest.product(&[rest, vec![value]].concat());
    }
    // Whole rows may hide in the rest, as in `a[k + n]` or `a[i * 100 + j - 100]`.
    for (level, stride) in strides.iter().enumerate() {
        let length = nest.product(stride);
        for inner in level + 1..subscripts.len() {
            let unit = strides.get(inner).map_or(Some(stride.clone()), |inner| without(stride, inner));
            let Some(extent) = unit.map(|factors| nest.product(&factors)) else { continue };
            let rows = hidden_rows(&subscripts[inner], &extent, &flat.loops, length.as_constant().is_some());
            subscripts[inner] = subscripts[inner].clone() - nest.product(&[rows.clone(), extent]);
            subscripts[level] = subscripts[level].clone() + rows;
        }
    }
    subscripts
}

fn hidden_rows(subscript: &Affine, extent: &Affine, loops: &[Loop], all_constant: bool) -> Affine {
    if let Some(size) = extent.as_constant().filter(|_| all_constant) {
        let rows = multiple_of(subscript, size);
        let least = extreme(&(subscript.clone() - rows.clone() * size), loops, -1);
        return rows + least.map_or(0, |least| least.div_euclid(size));
    }
    if extent.vars().is_empty() || !extent.vars().is_subset(&subscript.vars()) {
        return 0.into();
    }
    let midway = at_both_ends(subscript.clone(), loops, 2);
    let [value, size] = [&midway, extent]
        .map(|part| part.substitute(&|_| Some(TYPICAL_SIZE.into())).as_constant().unwrap_or(0));
    if size > 0 { value.div_euclid(size).into() } else { 0.into() }
}

/// The sizes that every access adds, and that say where the array starts rather than where a loop does.
fn common_offset(nest: &Nest, flats: &[Flat], subscripts: &[Vec<Affine>], lengths: &[Affine]) -> Affine {
    let is_offset = |var: VarId| {
        !nest.is_counter(var)
            && flats.iter().all(|flat| !flat.domain.mentions(var))
            && lengths.iter().all(|length| !length.mentions(var))
    };
    let lasts = subscripts.iter().filter_map(|indices| indices.last()).collect_vec();
    let shared = lasts[0].terms().filter(|&(atom, factor)| {
        matches!(atom, Atom::Var(var) if is_offset(*var) && lasts.iter().all(|last| last.slope(*var) == Some(factor)))
    });
    shared.fold(0.into(), |sum: Affine, (atom, factor)| sum + Affine::from(atom.clone()) * factor)
}

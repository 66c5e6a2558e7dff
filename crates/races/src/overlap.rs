//! Conditions that are enough for two accesses to touch the same bytes.
//!
//! An address need not be affine. `a[i * n + j]` meets another element if the multiples of `n` and the rest both agree,
//! and `a[index[i]]` meets `a[index[k]]` if `i = k`.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use ir::{Affine, Atom, Condition, VarId, gcd};
use itertools::{Itertools, iproduct};

use super::concurrency::Pair;
use super::memory::Version;
use super::symbols::{Bound, Meaning};

/// A table of indices is searched for equal entries if it has at most so many, and so many pairs of those are tried.
const MAX_TABLE: usize = 1024;
const MAX_MATCHES: usize = 8;

/// An address, taken apart.
#[derive(Default)]
struct Terms {
    linear: Affine,
    /// What each product of sizes is multiplied by.
    strided: BTreeMap<Vec<Atom>, Affine>,
    /// The pointers and indices that it reads from memory, each with its factor.
    loaded: Vec<(i64, VarId)>,
    /// The iterations for which these terms are right.
    valid: Vec<Condition>,
}

/// The two meet if both conditions hold.
pub struct Overlap {
    pub equation: Condition,
    pub valid: Condition,
}

impl Overlap {
    pub const ALWAYS: Self = Self { equation: Condition::TRUE, valid: Condition::TRUE };
}

impl Pair<'_> {
    /// The plainest first.
    pub fn overlaps(&self) -> Vec<Overlap> {
        let [first, second] = self.ends;
        self.meetings([&first.address, &second.address], 1 - first.bytes..=second.bytes - 1)
            .unwrap_or_default()
    }

    /// The ways for the first address, less the second, to lie in `window`.
    fn meetings(&self, addresses: [&Affine; 2], window: RangeInclusive<i64>) -> Option<Vec<Overlap>> {
        let [mut first, mut second] = [self.terms(addresses[0])?, self.terms(addresses[1])?];
        let is_fixed = |&(_, id): &(i64, VarId)| self.prime(id).is_none();
        let equal = first
            .loaded
            .iter()
            .copied()
            .filter(|term| is_fixed(term) && second.loaded.contains(term))
            .collect_vec();
        let strides = first.strided.keys().chain(second.strided.keys()).unique().cloned().collect_vec();
        for terms in [&mut first, &mut second] {
            terms.loaded.retain(|term| !equal.contains(term));
            self.gather(terms, &strides);
        }
        let valid = Condition::all(first.valid.clone())
            & Condition::all(second.valid.clone()).substitute(&|id| self.prime(id));
        let rest = first.linear.clone() - self.primed(&second.linear);
        let index = |terms: &Terms, stride| terms.strided.get(stride).cloned().unwrap_or_default();
        let rows = strides
            .iter()
            .map(|stride| index(&first, stride) - self.primed(&index(&second, stride)))
            .collect_vec();
        let is_within = |distance: Affine| {
            // Objects of one size lie at multiples of it, and an equation is quicker for the solver.
            match distance.content() > *window.end().max(&-window.start()) {
                true => Condition::equal(distance, 0),
                false => Condition::between(*window.start(), &distance, *window.end()),
            }
        };
        let mut equations =
            vec![Condition::all(rows.iter().map(|row| Condition::equal(row, 0))) & is_within(rest.clone())];
        if let ([stride], [row]) = (&strides[..], &rows[..])
            && let [length] = &stride[..]
        {
            // The end of one row may run into the next.
            let step = row.terms().fold(0, |all, (_, factor)| gcd(all, factor.abs()));
            let carry = |rows: i64| {
                Condition::equal(row, rows) & is_within(rest.clone() + Affine::from(length.clone()) * rows)
            };
            equations.push(Condition::any([step, -step].map(carry)));
        }
        let mut overlaps = Vec::new();
        if let Some(loads) = self.equal_loads(&first.loaded, &second.loaded) {
            let with_loads = |equation| Overlap {
                equation: equation & loads.equation.clone(),
                valid: valid.clone() & loads.valid.clone(),
            };
            overlaps.extend(equations.into_iter().map(with_loads));
        }
        if let ([own], [other], Some(distance), []) =
            (&first.loaded[..], &second.loaded[..], rest.as_constant(), &rows[..])
        {
            overlaps.extend(
                self.in_tables([*own, *other], distance, &window).map(|equation| Overlap { equation, valid }),
            );
        }
        overlaps.retain(|overlap| overlap.equation != Condition::FALSE);
        Some(overlaps)
    }

    /// None if the address depends on data in another way.
    fn terms(&self, address: &Affine) -> Option<Terms> {
        let (symbols, mut terms) = (self.region.symbols, Terms::default());
        terms.linear = address.constant().into();
        for (atom, factor) in address.terms() {
            if let (&Atom::Var(id), Some(Meaning::Loaded { .. })) = (atom, symbols.meaning(atom))
                && (symbols[id].is_pointer || self.prime(id).is_some())
            {
                terms.loaded.push((factor, id));
                continue;
            }
            let is_size = |atom: &Atom| {
                Affine::from(atom.clone())
                    .vars()
                    .into_iter()
                    .all(|id| self.prime(id).is_none() && !symbols.is_exact(id))
            };
            let (sizes, indices): (Vec<_>, Vec<_>) = symbols.factors(atom).into_iter().partition(is_size);
            match &indices[..] {
                [index] => {
                    let index = self.exact(index, &mut terms.valid)? * factor;
                    let sum = if sizes.is_empty() {
                        &mut terms.linear
                    } else {
                        terms.strided.entry(sizes).or_default()
                    };
                    *sum = index + &*sum;
                }
                _ if symbols.depth(&atom.clone().into()) > self.level => return None,
                _ => terms.linear = terms.linear + Affine::from(atom.clone()) * factor,
            }
        }
        for sum in [&terms.linear].into_iter().chain(terms.strided.values()) {
            terms.valid.extend(self.sure_iterations(sum).into_iter().chain(symbols.limits(sum)));
        }
        terms.loaded.sort_by_key(|&(factor, id)| (factor, symbols[id].is_pointer));
        Some(terms)
    }

    /// An index without data in it. A remainder is its dividend for as long as that is small.
    fn exact(&self, index: &Atom, valid: &mut Vec<Condition>) -> Option<Affine> {
        let is_known =
            |value: &Affine| !value.vars().into_iter().any(|id| self.region.symbols.is_data(id, self.level));
        match self.region.symbols.meaning(index) {
            Some(Meaning::Remainder(dividend, divisor)) if is_known(dividend) && is_known(divisor) => {
                // As in `(i + n - 1) % n`.
                let is_wrapped = divisor.vars().into_iter().any(|id| dividend.mentions(id));
                let value = if is_wrapped { dividend.clone() - divisor } else { dividend.clone() };
                valid.push(Condition::between(0, &value, divisor.clone() - 1));
                Some(value)
            }
            _ => Some(index.clone().into()).filter(is_known),
        }
    }

    /// Of a loop that cannot be counted only the first iteration is sure. One of unknown length is kept well inside a
    /// row of constant length, since the program presumably keeps it inside.
    fn sure_iterations(&self, sum: &Affine) -> Vec<Condition> {
        let limit = |id: VarId| match self.region.symbols[id].meaning {
            Meaning::Trip(Bound::Unknown) => Some(Condition::equal(id, 0)),
            Meaning::Trip(Bound::Symbolic) => {
                let step = sum.slope(id)?.abs().max(1);
                let is_other =
                    |atom: &&Atom| matches!(atom, &&Atom::Var(other) if self.region.symbols.is_exact(other));
                let strides = sum.terms().filter(|(atom, _)| is_other(atom)).map(|(_, factor)| factor.abs());
                Some(Condition::at_most(id, strides.filter(|&stride| stride > step).min()? / step / 4))
            }
            _ => None,
        };
        sum.vars().into_iter().filter_map(limit).collect()
    }

    /// Moves a lone `n` in with the multiples of `n`.
    fn gather(&self, terms: &mut Terms, strides: &[Vec<Atom>]) {
        for (atom, factor) in terms.linear.clone().terms() {
            let sizes = self.region.symbols.factors(atom);
            if strides.contains(&sizes) {
                terms.linear = terms.linear.clone() - Affine::from(atom.clone()) * factor;
                let index = terms.strided.entry(sizes).or_default();
                *index = index.clone() + factor;
            }
        }
    }

    /// Where a symbol was loaded from, if that memory stays the same while the two ends run.
    fn source(&self, id: VarId) -> Option<(&Affine, Version)> {
        let Meaning::Loaded { address, version, .. } = &self.region.symbols[id].meaning else { return None };
        version.write.is_none_or(|write| self.prime(write).is_none()).then_some((address, *version))
    }

    fn equal_loads(&self, first: &[(i64, VarId)], second: &[(i64, VarId)]) -> Option<Overlap> {
        let all = Some(Overlap::ALWAYS).filter(|_| first.len() == second.len())?;
        first.iter().zip(second).try_fold(all, |all, (own, other)| {
            let [(own_address, own_version), (other_address, other_version)] =
                [self.source(own.1)?, self.source(other.1)?];
            let bases = [own_address, other_address].map(|address| self.region.symbols.base(address));
            let is_loaded = |base: &Option<VarId>| base.is_some_and(|base| self.source(base).is_some());
            let are_alike = own.0 == other.0
                && own_version == other_version
                && (bases[0] == bases[1] || bases.iter().all(is_loaded));
            let same =
                are_alike.then(|| self.meetings([own_address, other_address], 0..=0))??.into_iter().next()?;
            Some(Overlap { equation: all.equation & same.equation, valid: all.valid & same.valid })
        })
    }

    /// Where both indices come from tables that still hold their initial values.
    fn in_tables(
        &self,
        loaded: [(i64, VarId); 2],
        distance: i64,
        window: &RangeInclusive<i64>,
    ) -> Option<Condition> {
        let symbols = self.region.symbols;
        let table = |(factor, id): (i64, VarId)| {
            let (address, _) = self.source(id).filter(|(_, version)| version.write.is_none())?;
            let base = symbols.base(address)?;
            let (entries, offset) =
                (&self.region.program.variables[symbols.variable(base)?].initial, address.clone() - base);
            let is_plain = offset
                .vars()
                .into_iter()
                .all(|id| matches!(symbols[id].meaning, Meaning::Trip(Bound::Constant | Bound::Symbolic)));
            let scaled =
                entries.iter().map(move |(&place, &value)| (place, i128::from(value) * i128::from(factor)));
            (is_plain && entries.len() <= MAX_TABLE).then_some((offset, scaled))
        };
        let [(own_offset, own), (other_offset, other)] = [table(loaded[0])?, table(loaded[1])?];
        let meet = |(own, other): &((i64, i128), (i64, i128))| {
            own.0 != other.0
                && i64::try_from(own.1 - other.1 + i128::from(distance))
                    .is_ok_and(|gap| window.contains(&gap))
        };
        let matches = iproduct!(own, other).filter(meet).take(MAX_MATCHES);
        Some(Condition::any(matches.map(|(own, other)| {
            Condition::equal(&own_offset, own.0) & Condition::equal(self.primed(&other_offset), other.0)
        })))
    }
}

//! Dependence distances under a schedule.
//!
//! Exact reasoning about the numbers of tiles is slow. So the distance between `floor(a / s)` and
//! `floor(b / s)` is taken to be any `g` with `|b - a - s*g| < s`, which loses only where in its tile
//! each end falls. Conditions on tiles do need that, and are asked exactly when the answer depends on them.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;

use ir::{Affine, Atom, Condition, VarId};
use isl::{Dim, Map, Result, Set};
use itertools::Itertools;

use super::{Solver, axes, values};

/// When the points at one end of a relation run.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Timing {
    pub counters: Vec<VarId>,
    pub rows: Vec<Affine>,
    /// The points that count.
    pub filter: Condition,
}

/// An over-approximation of `{ time(y) - time(x) : x -> y }`.
pub struct Distances {
    solver: Solver,
    pairs: Map,
    ends: [Timing; 2],
    approximate: Set,
    /// The distance in each row, in terms of the dimensions of `approximate`.
    distances: Vec<Affine>,
    exact: OnceCell<Set>,
    answers: RefCell<HashMap<Condition, bool>>,
}

impl Distances {
    /// Both ends have the same number of rows.
    pub fn new(solver: &Solver, pairs: &Map, ends: [Timing; 2]) -> Result<Self> {
        let mut forms = Forms::default();
        let rows = ends[0].rows.iter().zip(&ends[1].rows).collect_vec();
        // Simple rows go first: a tile number that is alone in its row shows which two tile numbers form a pair.
        rows.iter()
            .sorted_by_key(|(first, _)| first.terms().count())
            .for_each(|&(first, second)| _ = forms.distance(first, second));
        let distances = rows.into_iter().map(|(first, second)| forms.distance(first, second)).collect();

        let measured = forms.list.iter().filter_map(Form::as_plain).collect_vec();
        let time = |end: usize| {
            let plain = ends[end].filter.conjuncts().iter().filter(|part| part.is_linear()).cloned();
            let rows = measured.iter().map(|pair| pair[end].clone()).collect_vec();
            solver.function(&ends[end].counters, &rows, &Condition::all(plain))
        };
        // { plain(y) - plain(x) : x -> y }, for any sizes.
        let mut approximate =
            without_sizes(pairs.apply_domain(&time(0)?)?.apply_range(&time(1)?)?.deltas()?)?;
        if measured.len() < forms.list.len() {
            let all = axes(forms.list.len());
            let places = forms.list.iter().positions(|form| form.as_plain().is_some());
            let plain = places.map(|at| all[at].into()).collect_vec();
            let inputs = all.iter().take(measured.len()).map(|&axis| super::primed(axis)).collect_vec();
            // Adds a dimension g for each pair of tile numbers, with |distance - size*g| < size.
            let tied = Condition::same(&values(&inputs), &plain) & Condition::all(forms.constraints);
            approximate = approximate.apply(&solver.relation(&inputs, &all, &tied)?)?;
        }
        Ok(Self {
            solver: solver.clone(),
            pairs: pairs.clone(),
            ends,
            approximate,
            distances,
            exact: OnceCell::new(),
            answers: RefCell::default(),
        })
    }

    /// Whether some pair may have distances that pass the test. A "no" is always true.
    pub fn admit(&self, test: impl Fn(&[Affine]) -> Condition) -> Result<bool> {
        let question = test(&values(&axes(self.distances.len())));
        if let Some(&known) = self.answers.borrow().get(&question) {
            return Ok(known);
        }
        let answer = question != Condition::FALSE
            && self.solver.admits(&self.approximate, &test(&self.distances))?
            && (self.ends.iter().all(|end| end.filter.is_linear())
                || self.ends[0].rows.iter().any(Affine::is_part)
                || self.solver.admits(self.exact()?, &question)?);
        self.answers.borrow_mut().insert(question, answer);
        Ok(answer)
    }

    fn exact(&self) -> Result<&Set> {
        if let Some(known) = self.exact.get() {
            return Ok(known);
        }
        let [from, to] =
            self.ends.each_ref().map(|end| self.solver.function(&end.counters, &end.rows, &end.filter));
        let distances = self.pairs.apply_domain(&from?)?.apply_range(&to?)?.deltas()?;
        Ok(self.exact.get_or_init(|| distances))
    }

    /// The least and the greatest `value` among the pairs that pass the test, where there are such bounds.
    pub fn range(
        &self,
        test: impl Fn(&[Affine]) -> Condition,
        value: impl Fn(&[Affine]) -> Affine,
    ) -> Result<(Option<i64>, Option<i64>)> {
        let (all, result) =
            (axes(self.approximate.dimensions(Dim::Out)? as usize), super::primed(axes(1)[0]));
        let measure = test(&self.distances) & Condition::equal(result, value(&self.distances));
        self.approximate.apply(&self.solver.relation(&all, &[result], &measure)?)?.range(0)
    }
}

fn without_sizes(set: Set) -> Result<Set> {
    set.project_out(Dim::Parameter, 0, set.dimensions(Dim::Parameter)?)?.coalesce()
}

/// A quantity at both ends, whose distance is one dimension.
#[derive(PartialEq)]
enum Form {
    Plain([Affine; 2]),
    Tile([Atom; 2]),
}

impl Form {
    fn as_plain(&self) -> Option<&[Affine; 2]> {
        if let Self::Plain(ends) = self { Some(ends) } else { None }
    }
}

#[derive(Default)]
struct Forms {
    list: Vec<Form>,
    constraints: Vec<Condition>,
}

impl Forms {
    fn axis(&mut self, form: Form) -> Affine {
        let at = self.list.iter().position(|known| *known == form).unwrap_or_else(|| {
            self.list.push(form);
            self.list.len() - 1
        });
        axes(at + 1)[at].into()
    }

    fn distance(&mut self, first: &Affine, second: &Affine) -> Affine {
        let (mut rest, mut distance) = ([first.clone(), second.clone()], Affine::default());
        let is_paired = |list: &[Form], atom: &Atom| {
            list.iter().any(|form| matches!(form, Form::Tile([own, _]) if own == atom))
        };
        for (atom, factor) in first.terms().sorted_by_key(|(atom, _)| !is_paired(&self.list, atom)) {
            let Atom::Floor(early, size) = atom else { continue };
            let partners = rest[1].terms().filter_map(|(other, own)| match other {
                Atom::Floor(late, other_size) if (own, other_size) == (factor, size) => {
                    Some((other.clone(), (**late).clone()))
                }
                _ => None,
            });
            let known = |other: &Atom| self.list.contains(&Form::Tile([atom.clone(), other.clone()]));
            let Some((other, late)) = partners.min_by_key(|(other, _)| !known(other)) else { continue };
            rest = [
                rest[0].clone() - Affine::from(atom.clone()) * factor,
                rest[1].clone() - Affine::from(other.clone()) * factor,
            ];
            let (points, tiles) = (self.distance(early, &late), self.axis(Form::Tile([atom.clone(), other])));
            self.constraints.push(match first.is_part() {
                true => Condition::any([
                    Condition::between(0, &tiles, &points),
                    Condition::between(&points, &tiles, 0),
                ]),
                false => Condition::between(1 - size, &(points - tiles.clone() * *size), size - 1),
            });
            distance = distance + tiles * factor;
        }
        if rest == [0.into(), 0.into()] { distance } else { distance + self.axis(Form::Plain(rest)) }
    }
}

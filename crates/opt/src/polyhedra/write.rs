//! Hands conditions to isl: as numbers where they are linear, and otherwise as text.

use std::collections::BTreeSet;

use ir::{Affine, Atom, Condition, VarId};
use isl::{Map, Result, Space};
use itertools::Itertools;

use super::{Solver, name, tuple};

impl Solver {
    pub fn relation(&self, from: &[VarId], to: &[VarId], condition: &Condition) -> Result<Map> {
        let bound: BTreeSet<_> = from.iter().chain(to).copied().collect();
        let parameters = Vec::from_iter(&condition.vars() - &bound);
        self.context.lower_quota(self.budget().at_width(from.len() + to.len() + condition.divisions()));
        let names = parameters.iter().copied().map(name).collect_vec();
        let space = Space::new(&self.context, &names, from.len(), to.len())?;
        let writer = Writer { space, columns: [&parameters, from, to].concat() };
        let condition = condition.in_cases();
        let (linear, others): (Vec<_>, Vec<_>) =
            condition.conjuncts().iter().partition(|part| part.is_linear());
        let relation = writer.conjunction(&linear)?;
        if others.is_empty() {
            return Ok(relation);
        }
        let rest = Condition::all(others.into_iter().cloned()).show(&name);
        let text = format!("{} -> {{ {} -> {} : {rest} }}", tuple(&parameters), tuple(from), tuple(to));
        relation.intersect(&Map::parse(&self.context, &text)?)
    }
}

struct Writer {
    space: Space,
    columns: Vec<VarId>,
}

impl Writer {
    fn conjunction(&self, parts: &[&Condition]) -> Result<Map> {
        let (mut zero, mut non_negative, mut unions) = (self.repeats(), Vec::new(), Vec::new());
        for part in parts {
            match part {
                Condition::Zero(value) => zero.push(self.row(value)),
                Condition::NonNegative(value) => non_negative.push(self.row(value)),
                Condition::All(_) => unions.push(std::slice::from_ref(*part)),
                Condition::Any(cases) => unions.push(cases),
            }
        }
        let convex = self.space.polyhedron(self.columns.len() + 1, &zero, &non_negative)?;
        unions.into_iter().try_fold(convex, |all, cases| all.intersect(&self.union(cases)?))
    }

    fn union(&self, cases: &[Condition]) -> Result<Map> {
        cases.iter().try_fold(self.space.nothing()?, |all, case| {
            all.union(&self.conjunction(&case.conjuncts().iter().collect_vec())?)
        })
    }

    fn row(&self, value: &Affine) -> Vec<i64> {
        let mut row = vec![0; self.columns.len() + 1];
        row[0] = value.constant();
        for (atom, factor) in value.terms() {
            row[self.column(atom)] = factor;
        }
        row
    }

    fn column(&self, atom: &Atom) -> usize {
        1 + self.columns.iter().position(|&var| *atom == Atom::Var(var)).expect("the value is linear")
    }

    /// A variable that names two dimensions makes them equal.
    fn repeats(&self) -> Vec<Vec<i64>> {
        let is_repeat = |&(place, var): &(usize, &VarId)| self.columns[..place].contains(var);
        let equal = |(place, &var): (usize, &VarId)| {
            let mut row = self.row(&var.into());
            row[place + 1] = -1;
            row
        };
        self.columns.iter().enumerate().filter(is_repeat).map(equal).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_condition(random: &mut fastrand::Rng, depth: u32) -> Condition {
        let mut value = Affine::from([1 << 35, 3, -2, 0][random.usize(..4)]);
        (0..4).for_each(|var| value = value.clone() + Affine::from(VarId::new(var)) * random.i64(-2..=2));
        let (choice, count) = (random.u32(..if depth == 0 { 4 } else { 10 }), random.usize(..4));
        let parts = (0..count).map(|_| random_condition(random, depth - 1));
        match choice {
            0 => Condition::equal(value, 0),
            1 => Condition::less(0, value.modulo(3)),
            2 | 3 => Condition::at_most(0, value),
            4..7 => Condition::all(parts),
            _ => Condition::any(parts),
        }
    }

    #[test]
    fn numbers_give_the_set_that_text_gives() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let (solver, condition) = (Solver::new(), random_condition(&mut random, 2));
            let dimensions = [2, 3, random.usize(2..5)].map(VarId::new);
            let text = format!("[v0, v1] -> {{ [] -> {} : {} }}", tuple(&dimensions), condition.show(&name));
            let parsed = Map::parse(&solver.context, &text).unwrap().outputs().unwrap();
            assert_eq!(solver.set(&dimensions, &condition).unwrap().is_equal(&parsed), Ok(true), "{text}");
        }
    }
}

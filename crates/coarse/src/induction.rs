//! Scalar evolution: the closed forms of a loop's induction variables, and how often the loop runs.

use std::collections::BTreeMap;

use ir::{ArrayId, BinaryOp, Class, Type};

use crate::summary::{Executor, Limit};
use crate::value::{Atom, AtomId, LoopId, Substitution, Value};

/// Counts, bounds and steps are demanded to stay below this, so that arithmetic on them is exact.
const LARGEST: i64 = 1 << 60;

#[derive(Clone)]
pub struct Trips {
    pub most: Value,
    /// Whether nothing can end the loop sooner.
    pub is_exact: bool,
}

impl Executor<'_> {
    /// Says what the placeholders of a loop stand for, given the scalars before the `first` iteration and at the
    /// `end` of any. Gives their values after the loop.
    pub fn close(
        &mut self,
        id: LoopId,
        first: BTreeMap<ArrayId, Value>,
        end: Option<BTreeMap<ArrayId, Value>>,
        test: Value,
        stayed: Option<AtomId>,
    ) -> BTreeMap<ArrayId, Value> {
        let end = end.unwrap_or_else(|| first.keys().map(|&id| (id, self.summary.graph.unknown())).collect());
        self.find_inductions(id, &first, &end);

        let test = self.placeholders.apply(&mut self.summary.graph, &test);
        self.summary.loops[id.0].test = test.clone();
        let conjuncts = self.conjuncts(&test);
        let most = conjuncts.iter().find_map(|conjunct| self.count(id, conjunct));
        let trips = most.map(|most| Trips { most, is_exact: conjuncts.len() == 1 && stayed.is_none() });
        let graph = &mut self.summary.graph;
        let count = trips.as_ref().filter(|trips| trips.is_exact).map(|trips| trips.most.clone());
        let running = match (&count, stayed) {
            (Some(count), _) => count.clone(),
            (None, Some(stayed)) => graph.all(&[stayed.into(), test]),
            (None, None) => test,
        };
        self.placeholders.insert(graph.intern(Atom::Running(id)), running);
        self.summary.loops[id.0].trips = trips;
        // A step that is read from memory is invariant only once its guard is.
        self.find_inductions(id, &first, &end);

        let (graph, mut at_exit) = (&mut self.summary.graph, Substitution::default());
        at_exit.insert(graph.intern(Atom::Iteration(id)), count.unwrap_or_else(|| graph.unknown()));
        let exit_value =
            |(scalar, first): (ArrayId, Value)| match self.summary.loops[id.0].inductions.get(&scalar) {
                Some(closed) => (scalar, at_exit.apply(graph, closed)),
                None => {
                    let carried = graph.intern(Atom::Carried(id, Some(scalar)));
                    graph.define(carried, [first, end[&scalar].clone()]);
                    (scalar, graph.unknown())
                }
            };
        first.into_iter().map(exit_value).collect()
    }

    fn find_inductions(
        &mut self,
        id: LoopId,
        first: &BTreeMap<ArrayId, Value>,
        end: &BTreeMap<ArrayId, Value>,
    ) {
        let (graph, mut found) = (&mut self.summary.graph, Vec::new());
        for (&scalar, start) in first {
            let (carried, ty) =
                (graph.intern(Atom::Carried(id, Some(scalar))), self.nest.arrays[scalar].element);
            let next = self.placeholders.apply(graph, &end[&scalar]);
            let bare = graph.unwrapped(&next, ty);
            let step = bare.clone() - &carried.into();
            if ty.is_index() && !self.placeholders.replaces(carried) && graph.is_invariant(&step, id) {
                // To add 2^32 - 1 to an `unsigned` is to subtract 1.
                let step = if step.as_constant().is_some() {
                    graph.wrap(Type::signed(ty.bytes), &step)
                } else {
                    step
                };
                let iteration = graph.intern(Atom::Iteration(id)).into();
                let closed = graph.product(&step, &iteration) + start;
                let wraps = bare != next || ty.class == Class::Unsigned;
                found.push((scalar, carried, if wraps { graph.wrap(ty, &closed) } else { closed }));
            }
        }
        for (scalar, carried, closed) in found {
            self.placeholders.insert(carried, closed.clone());
            self.summary.loops[id.0].inductions.insert(scalar, closed);
        }
    }

    fn conjuncts(&self, test: &Value) -> Vec<Value> {
        match self.summary.graph.as_binary(test) {
            Some((BinaryOp::And, _, sides)) => sides.iter().flat_map(|side| self.conjuncts(side)).collect(),
            _ => vec![test.clone()],
        }
    }

    /// For how many iterations a test holds, if it compares an induction variable with a bound.
    fn count(&mut self, id: LoopId, test: &Value) -> Option<Value> {
        use BinaryOp::*;
        let graph = &mut self.summary.graph;
        let compared = graph.as_binary(test).filter(|(op, ..)| op.is_comparison());
        let (op, ty, [left, right]) = compared.unwrap_or((Unequal, Type::LONG, [test.clone(), 0.into()]));
        let (moving, bound, facing) =
            if graph.is_invariant(&right, id) { (left, right, 1) } else { (right, left, -1) };
        let (wrapped_to, bare) = match moving.as_atom().map(|atom| &graph.atoms[atom]) {
            Some(Atom::Wrap(ty, inner)) => (Some(*ty), inner.clone()),
            _ => (None, moving),
        };
        let [start, step] = bare.split(graph.intern(Atom::Iteration(id)));
        if step.is_zero() || ![&start, &step, &bound].iter().all(|part| graph.is_invariant(part, id)) {
            return None;
        }
        let start = wrapped_to.map_or(start.clone(), |ty| graph.wrap(ty, &start));
        let sign = match op {
            Less | AtMost => facing,
            Greater | AtLeast => -facing,
            Unequal => step.as_constant().filter(|step| step.abs() == 1)?,
            _ => return None,
        };
        let (stride, inclusive) = (&step * sign, i64::from(matches!(op, AtMost | AtLeast)));
        if stride.as_constant().is_some_and(|stride| stride < 0) {
            return None;
        }
        let distance = &(bound.clone() - &start) * sign + &inclusive.into();
        let (ahead, divisor) = (graph.at_least(0, distance.clone()), graph.at_least(1, stride.clone()));
        let count = match divisor.as_constant() {
            Some(1) => ahead,
            _ => graph.binary(Divide, ahead + &divisor - &1.into(), divisor),
        };

        // What that has taken for granted.
        let mut limits = Vec::from_iter((op == Unequal).then_some((distance, 0, LARGEST)));
        limits.extend(stride.as_constant().is_none().then_some((stride, 1, LARGEST)));
        let is_wide_unsigned = ty.class == Class::Unsigned && ty.bytes == 8;
        let stops_at_bound = step.as_constant().is_some_and(|step| step.abs() == 1) && inclusive == 0;
        if let Some(own) =
            wrapped_to.or(is_wide_unsigned.then_some(ty)).filter(|&own| own != ty || !stops_at_bound)
        {
            let last = graph.product(&count, &step) + &start;
            limits.push((last, own.range().0 as i64, own.range().1.min(LARGEST.into()) as i64));
        }
        if is_wide_unsigned {
            limits.extend([(start, 0, LARGEST), (bound, 0, LARGEST)]);
        }
        limits.retain(|(value, least, most)| {
            value.as_constant().is_none_or(|own| !(*least..=*most).contains(&own))
        });
        let path = &self.summary.loops[id.0].entry;
        let limits = limits.into_iter().map(|(value, least, most)| Limit {
            value,
            range: [least, most],
            path: path.clone(),
        });
        self.summary.limits.extend(limits);
        Some(count)
    }
}

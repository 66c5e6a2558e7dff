//! A small pair of iterations that shows a dependence.

use std::collections::BTreeSet;

use ir::{Affine, Condition, Nest, SIZE_BITS, VarId, VarKind};
use itertools::Itertools;

use crate::polyhedra::{Solver, primed};

/// The factors of a product of sizes are tried up to this.
const LARGEST_FACTOR: i64 = 8;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Witness {
    pub source: Vec<(VarId, i64)>,
    pub sink: Vec<(VarId, i64)>,
    pub parameters: Vec<(VarId, i64)>,
    /// The sizes that follow from those.
    pub derived: Vec<(VarId, i64)>,
}

impl Witness {
    /// The least sizes, then the earliest iterations, that satisfy a dependence's condition.
    pub fn find(
        condition: &Condition,
        source: &[VarId],
        sink: &[VarId],
        solver: &Solver,
    ) -> isl::Result<Option<Self>> {
        let counters: Vec<_> = source.iter().copied().chain(sink.iter().copied().map(primed)).collect();
        let sizes: Vec<_> = condition.vars().into_iter().filter(|var| !counters.contains(var)).collect();
        let dimensions = [&sizes[..], &counters].concat();
        // Without a lower bound there would be no least point. Negative sizes are a last resort.
        for floor in [0].into_iter().chain((0..=SIZE_BITS).step_by(2).map(|bits| -(1i64 << bits))) {
            if floor == -1 && !solver.is_satisfiable(condition)? {
                break;
            }
            let above = Condition::all(sizes.iter().map(|&size| Condition::at_most(floor, size)));
            let Some(point) = solver.set(&dimensions, &(condition.clone() & above))?.least_point()? else {
                continue;
            };
            let mut point = point.into_iter();
            let [parameters, source, sink] =
                [&sizes, source, sink].map(|vars| vars.iter().copied().zip(&mut point).collect());
            return Ok(Some(Self { source, sink, parameters, derived: vec![] }));
        }
        Ok(None)
    }

    /// Like [`Self::find`], which would treat a size such as `n*m` as unconstrained. Here its factors get values first.
    pub fn in_nest(
        nest: &Nest,
        condition: &Condition,
        source: &[VarId],
        sink: &[VarId],
        solver: &Solver,
    ) -> Option<Self> {
        let vars = condition.vars();
        let is_derived = |var: &VarId| matches!(nest.vars[*var].kind, VarKind::Derived(_));
        let mut pinned: BTreeSet<_> =
            nest.vars.ids().filter(|var| vars.contains(var)).filter(is_derived).collect();
        for var in nest.vars.ids().collect_vec().into_iter().rev() {
            pinned.extend(pinned.contains(&var).then(|| nest.needs(var)).into_iter().flatten());
        }
        let mut witness = (1..=if pinned.is_empty() { 1 } else { LARGEST_FACTOR }).find_map(|factor| {
            let pins =
                pinned.iter().map(|&var| Some(Condition::equal(var, nest.value_of(var, &|_| Some(factor))?)));
            let pins = Condition::all(pins.collect::<Option<Vec<_>>>()?);
            Self::find(&(condition.clone() & pins), source, sink, solver).ok()?
        })?;
        witness.derived = witness.parameters.extract_if(.., |(var, _)| is_derived(var)).collect();
        Some(witness)
    }

    /// The value of a subscript of the sink.
    pub fn at_sink(&self, subscript: &Affine) -> Affine {
        let known = self.sink.iter().chain(&self.parameters).chain(&self.derived);
        subscript
            .substitute(&|var| known.clone().find(|(own, _)| *own == var).map(|&(_, value)| value.into()))
    }
}

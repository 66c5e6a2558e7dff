//! A small pair of iterations that shows a dependence.

use std::collections::BTreeMap;

use crate::ir::{Affine, Condition, SIZE_BITS, VarId};
use crate::isl;
use crate::polyhedra::{Solver, primed};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Witness {
    pub source: Vec<(VarId, i64)>,
    pub sink: Vec<(VarId, i64)>,
    pub parameters: Vec<(VarId, i64)>,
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
        // Without a floor there would be no least point. Negative sizes are a last resort.
        for floor in [0, -16, -(1 << SIZE_BITS)] {
            let above = Condition::all(sizes.iter().map(|&size| Condition::at_most(floor, size)));
            let least = solver.set(&dimensions, &(condition.clone() & above))?.lexmin()?;
            if least.is_empty()? {
                continue;
            }
            let mut point = BTreeMap::new();
            for (position, &var) in dimensions.iter().enumerate() {
                point.extend(least.range(position)?.0.map(|value| (var, value)));
            }
            let read = |vars: &[VarId], twin: fn(VarId) -> VarId| {
                vars.iter().map(|&var| Some((var, *point.get(&twin(var))?))).collect::<Option<_>>()
            };
            let parts = read(source, |var| var).zip(read(sink, primed)).zip(read(&sizes, |var| var));
            return Ok(parts.map(|((source, sink), parameters)| Self { source, sink, parameters }));
        }
        Ok(None)
    }

    /// The value of a subscript of the sink.
    pub fn at_sink(&self, subscript: &Affine) -> Affine {
        let known = self.sink.iter().chain(&self.parameters);
        subscript
            .substitute(&|var| known.clone().find(|(own, _)| *own == var).map(|&(_, value)| value.into()))
    }
}

//! A small pair of iterations that shows a dependence.

use crate::ir::{Affine, Condition, SIZE_BITS, VarId};
use crate::isl;
use crate::polyhedra::{Solver, primed};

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
        // Without a floor there would be no least point. Negative sizes are a last resort.
        for floor in [0, -16, -(1 << SIZE_BITS)] {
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

    /// The value of a subscript of the sink.
    pub fn at_sink(&self, subscript: &Affine) -> Affine {
        let known = self.sink.iter().chain(&self.parameters).chain(&self.derived);
        subscript
            .substitute(&|var| known.clone().find(|(own, _)| *own == var).map(|&(_, value)| value.into()))
    }
}

//! What the host compiler makes of the nest as it was written. That is what a plan has to beat.

use ir::{Accumulation, BinaryOp, Expr, ExprKind, MathFunction, Shape};
use itertools::Itertools;
use machine::{InstructionSet, Target};
use opt::transform::{Leaf, LoopId, Schedule};

use crate::stride::{Stride, library_calls};
use crate::{Cost, Model, Planner, Scope};

impl Planner<'_> {
    pub fn cost_as_written(&self) -> Cost {
        let mut schedule = self.schedule.clone();
        for id in self.schedule.headers.ids().filter(|&id| self.host_vectorizes(id)) {
            schedule.headers[id].marks.vectors = Some(1);
        }
        let host =
            Model::new(self.nest, self.analysis, self.goal.target, self.goal.cpu.as_host_uses_it(), false);
        let host = host.for_host();
        let [scalar, in_lanes] =
            [&self.schedule, &schedule].map(|schedule| host.estimate(schedule, &Scope::default()));
        if in_lanes.cycles() < scalar.cycles() { in_lanes } else { scalar }
    }

    pub fn cost_alone(&self, schedule: &Schedule) -> Cost {
        let model = Model::new(self.nest, self.analysis, self.goal.target, self.goal.cpu.clone(), false);
        model.estimate(schedule, &Scope::default())
    }

    /// Whether all loops inside are so short that it unrolls them before it looks for lanes.
    fn is_unrolled_inside(&self, id: LoopId) -> bool {
        self.children(Some(id)).into_iter().all(|inner| self.is_short(inner) && self.is_innermost(inner))
    }

    /// Whether it is able to. It has a cost model of its own, and leaves what would lose.
    fn host_vectorizes(&self, id: LoopId) -> bool {
        let (nest, capabilities) = (self.nest, self.nest.capabilities);
        let instructions = self.goal.cpu.as_host_uses_it().instructions;
        // Even at -O2, gcc vectorizes a loop that needs no remainder and no test of its pointers.
        let is_whole =
            self.trips(id).zip(self.lanes(id)).is_some_and(|(trips, lanes)| trips % lanes as i64 == 0)
                && self.leaves(id).iter().all(|leaf| {
                    let target = &nest.arrays[self.assign(leaf).target.array];
                    !matches!(target.kind, ir::ArrayKind::Pointer { exclusive: false, .. })
                });
        let has_vectors = |function: MathFunction| {
            function.is_cheap()
                || nest.semantics.ignores_errno && function.has_lanes()
                || capabilities.host.has_vector_math && function.is_elementary()
        };
        // gcc gives up on most loops that branch several ways.
        let has_masks =
            self.leaves(id).iter().filter_map(|leaf| self.assign(leaf).guard.as_ref()).all_equal();
        let is_plain = |leaf: &Leaf| {
            let assign = self.assign(leaf);
            let computes_reals = |part: &Expr| {
                part.ty.is_float() && matches!(part.kind, ExprKind::Binary(..) | ExprKind::Call(..))
            };
            // Without masks it does not store, or compute a real, before it knows that the program would.
            let target = &nest.arrays[assign.target.array];
            let may_store =
                !target.is_memory() || instructions == InstructionSet::Avx2 && target.element.bytes >= 4;
            let may_compute = capabilities.host.reassociates || !assign.value.parts().any(computes_reals);
            (assign.guard.is_none()
                || has_masks && instructions == InstructionSet::Avx512
                || may_store && may_compute)
                && library_calls(assign).all(has_vectors)
                && !self.strides(leaf, id).contains(&Stride::Far)
        };
        // gcc 12 does so only if one vector holds the sum's terms for a whole iteration of the vector loop.
        let accesses = self.leaves(id).into_iter().flat_map(|leaf| self.assign(&leaf).accesses());
        let narrowest = accesses.map(|access| nest.arrays[access.array].element.bytes).min();
        let is_ordered_sum = |leaf: &Leaf| {
            capabilities.host.sums_in_order
                && self.accumulates(leaf, id)
                && self.assign(leaf).accumulation() == Some(Accumulation::Operator(BinaryOp::Add))
                && Some(self.assign(leaf).value.ty.bytes) == narrowest
        };
        let folds_reals = |leaf: &Leaf| self.accumulates(leaf, id) && self.assign(leaf).value.ty.is_float();
        // It finds no index of an extreme, and keeps the order of comparisons of reals.
        let keeps_order = self.analysis.reducibles.iter().any(|own| {
            own.is_ordered() && self.leaves(id).iter().any(|leaf| own.statements.contains(&leaf.statement))
        });
        (capabilities.host.vectorizes || is_whole && self.goal.target == Target::Cpu)
            && nest.shape != Shape::Unhindered
            && nest.exit.is_none()
            && (self.is_innermost(id) || capabilities.host.vectorizes && self.is_unrolled_inside(id))
            && !self.is_short(id)
            && self.lanes(id).is_some()
            && self.leaves(id).iter().all(is_plain)
            && !keeps_order
            && (capabilities.host.reassociates
                || !nest.semantics.reassociate
                || !self.leaves(id).iter().any(folds_reals))
            && (self.require_parallel(id).is_ok()
                || self
                    .bound_leaves(id)
                    .is_ok_and(|bound| !bound.is_empty() && bound.iter().all(is_ordered_sum)))
    }
}

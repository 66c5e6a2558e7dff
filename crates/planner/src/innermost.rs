//! A loop with no loop inside: frees it of the dependences that bind lanes where it can, and runs it in lanes.

use ir::{Access, Accumulation, Condition, Expr, ExprKind, triggers};
use itertools::Itertools;
use machine::Target;
use opt::dependence::Kind;
use opt::transform::{Leaf, LoopId, Step, forward_order};

use super::stride::{Stride, clearly_beats};
use super::{Declined, Outcome, Planner, ensure};

/// A vector that is loaded within so many iterations of stores to parts of it has to wait for the cache.
const STORES_IN_FLIGHT: i64 = 64;
/// What counting and branching cost a scalar iteration, where an addition costs 1.
const LOOP_OVERHEAD: f64 = 2.0;
/// Statements are not shifted further than this.
const LONGEST_SHIFT: i64 = 8;

impl Planner<'_> {
    pub fn plan_innermost(&mut self, id: LoopId) -> Outcome {
        ensure(self.is_innermost(id))?;
        let (leaves, depth) = (self.leaves(id), self.schedule.depth(id));
        if leaves.iter().all(|leaf| self.direction(leaf, depth).is_none()) {
            return Ok(());
        }
        let carries = self.carries(id)?;
        if carries || !self.is_uniform(id) {
            let remedies: [fn(&mut Self, LoopId) -> Outcome; 9] = [
                Self::align,
                Self::run_in_step_unless_stalled,
                Self::plan_components,
                Self::run_in_step,
                Self::plan_around_pivot,
                Self::plan_around_crossing,
                Self::plan_within_distance,
                Self::plan_by_direction,
                Self::plan_terms_apart,
            ];
            if remedies.into_iter().any(|remedy| self.attempt(id, |this| remedy(this, id)).is_ok()) {
                return Ok(());
            }
            if carries {
                let _ = self.skim(id);
                // The search for a minimum can still be shared.
                let _ = ensure(depth == 0).and_then(|()| self.thread(id));
                return Ok(());
            }
        }
        if self.is_library_call(id) {
            return Ok(());
        }
        let count =
            |wanted| leaves.iter().flat_map(|leaf| self.strides(leaf, id)).filter(|it| *it == wanted).count();
        if count(Stride::Backward) > count(Stride::Forward) {
            self.apply(Step::Reverse(self.name(id)))?;
        }
        let _ = self.vectorize(id).and_then(|step| self.mark(id, step));
        self.thread_if_long(id);
        Ok(())
    }

    /// A loop that must keep its order, but only acts under tests that are cheap in lanes.
    fn skim(&mut self, id: LoopId) -> Outcome {
        let (leaves, it) = self.as_written(id)?;
        let assigns = leaves.iter().map(|leaf| &self.statement(leaf).assign).collect_vec();
        let is_local = |array| self.nest.arrays[array].is_private_to(it.counter);
        let tests = triggers(&assigns, it.counter, &is_local).ok_or(Declined)?;
        let is_near = |load: &Access| {
            !load.mentions(it.counter)
                || matches!(self.stride(&leaves[0], load, id), Stride::Forward | Stride::Backward)
        };
        let has_lanes = self.goal.cpu.lanes(tests.iter().flat_map(Expr::types)).is_some();
        ensure(
            has_lanes
                && self.is_uniform(id)
                && !self.is_short(id)
                && tests.iter().flat_map(Expr::loads).all(is_near),
        )?;
        self.apply(Step::Skim(self.name(id)))
    }

    /// Whether all statements run in the same iterations.
    fn is_uniform(&self, id: LoopId) -> bool {
        let leaves = self.leaves(id);
        leaves.iter().all(|leaf| self.run_alike(leaf, &leaves[0]))
    }

    /// The host makes a lone copy or fill a call of its library, which is hard to beat.
    fn is_library_call(&self, id: LoopId) -> bool {
        let only_moves = |leaf: &Leaf| {
            let assign = &self.statement(leaf).assign;
            let is_plain = matches!(assign.value.kind, ExprKind::Load(_)) || assign.operations() == 1;
            is_plain && assign.guard.is_none() && self.strides(leaf, id).iter().all_equal()
        };
        self.schedule.depth(id) == 0 && self.leaves(id).iter().all(only_moves)
    }

    /// The step that puts the loop in lanes, if that pays.
    pub fn vectorize(&self, id: LoopId) -> Outcome<Step> {
        if self.goal.target == Target::Vmips {
            return self.vector_step(id);
        }
        let leaves = self.leaves(id);
        let cost = self.scalar_cost(&leaves);
        ensure(clearly_beats(self.vector_cost(&leaves, id, None), cost + LOOP_OVERHEAD))?;
        let waits = self.analysis.reducibles.iter().any(|it| {
            let is_slow = it.reduction.how != Accumulation::Latest
                && (it.is_ordered() || self.nest.arrays[it.reduction.cells[0].array].element.is_float());
            is_slow && leaves.iter().any(|leaf| it.statements.contains(&leaf.statement))
        });
        let is_running = leaves.iter().any(|leaf| self.analysis.running_sums.contains(&leaf.statement))
            && self.carries(id)?;
        let packs_small_integers = leaves
            .iter()
            .flat_map(|leaf| self.memory_accesses(leaf))
            .any(|it| it.indices().is_none() && self.nest.arrays[it.array].element.bytes < 4);
        // Four lanes do not repay the widening and narrowing.
        ensure(!is_running || !packs_small_integers || self.lanes(id) > Some(4))?;
        let runs_forward = leaves
            .iter()
            .flat_map(|leaf| self.strides(leaf, id))
            .all(|it| matches!(it, Stride::Still | Stride::Forward));
        let vectors = match cost {
            _ if is_running => 1,
            // Several accumulators hide the latency of each.
            ..20.0 if waits => 4,
            // So small a body would run no faster than the processor can branch back.
            ..10.0 if runs_forward && !self.is_tiled(id) => 2,
            _ => 1,
        };
        Ok(Step::Vectorize(self.name(id), vectors))
    }

    /// Deep in a nest, a loop is seldom long enough to be worth asking at run time.
    fn thread_if_long(&mut self, id: LoopId) {
        if self.schedule.depth(id) <= 1 && !self.is_tiled(id) {
            let _ = self.thread(id);
        }
    }

    /// Lanes keep the dependences that lead down the body, and those of searches. The checker refuses the others.
    pub fn run_in_step(&mut self, id: LoopId) -> Outcome {
        ensure(self.carries(id)? && !self.is_library_call(id))?;
        self.vectorize(id)?;
        let id = self.sort_statements(id)?;
        self.attempt(id, |this| this.apply(this.vectorize(id)?))?;
        if self.schedule.depth(id) == 0 {
            self.thread_if_long(id);
        }
        Ok(())
    }

    fn run_in_step_unless_stalled(&mut self, id: LoopId) -> Outcome {
        ensure(self.is_uniform(id))?;
        let leaves = self.leaves(id);
        for edge in self.edges(id, 1)?.iter().filter(|edge| edge.source != edge.sink) {
            let ends = [edge.source, edge.sink].map(|place| leaves[place].statement);
            let flows = self.analysis.dependences.iter().any(|it| {
                it.kind == Kind::Flow
                    && it.source.in_memory
                    && [it.source.statement, it.sink.statement] == ends
            });
            ensure(
                !flows || !edge.admits(|distance| Condition::between(1, &distance[0], STORES_IN_FLIGHT))?,
            )?;
        }
        self.run_in_step(id)
    }

    /// Orders the statements so that dependences lead down the body, unless they form a cycle. Gives the new loop.
    fn sort_statements(&mut self, id: LoopId) -> Outcome<LoopId> {
        let (leaves, mut links) = (self.leaves(id), Vec::new());
        for edge in self.edges(id, 1)? {
            if edge.source != edge.sink && edge.admits(|_| Condition::TRUE)? {
                links.push((edge.source, edge.sink));
            }
        }
        let Some(order) = forward_order(leaves.len(), &links).filter(|it| !it.is_sorted()) else {
            return Ok(id);
        };
        let names = |run: &[usize]| run.iter().map(|&place| leaves[place].name.clone()).collect();
        let runs = order.chunk_by(|a, b| a < b).map(names).collect();
        let copies = self.replace(id, |name| Step::Distribute(name, runs))?;
        for &later in &copies[1..] {
            self.apply(Step::Fuse(self.name(copies[0]), self.name(later)))?;
        }
        Ok(copies[0])
    }

    /// Shifts statements until each dependence between two of them stays within an iteration, and peels the ragged ends.
    fn align(&mut self, id: LoopId) -> Outcome {
        ensure(self.leaves(id).len() > 1 && self.is_uniform(id))?;
        self.vectorize(id)?;
        let id = self.sort_statements(id)?;
        let leaves = self.leaves(id);
        let mut shifts = vec![None; leaves.len()];
        for edge in self.edges(id, 1)?.iter().sorted_by_key(|edge| edge.sink) {
            if edge.source != edge.sink && edge.admits(|_| Condition::TRUE)? {
                let distance =
                    edge.distance().filter(|&distance| distance <= LONGEST_SHIFT && edge.source < edge.sink);
                let shift = shifts[edge.source].unwrap_or(0) - distance.ok_or(Declined)?;
                ensure(shifts[edge.sink].replace(shift).is_none_or(|earlier| earlier == shift))?;
            }
        }
        let spread = -shifts.iter().flatten().copied().min().unwrap_or(0);
        ensure(spread > 0)?;
        for (leaf, by) in leaves.iter().zip(shifts) {
            if let Some(by @ ..0) = by {
                self.apply(Step::Shift { statement: leaf.name.clone(), along: self.name(id), by })?;
            }
        }
        let rest = *self.replace(id, |name| Step::Peel(name, spread))?.last().ok_or(Declined)?;
        let middle = self.replace(rest, |name| Step::Peel(name, -spread))?[0];
        self.attempt(middle, |this| this.apply(this.vectorize(middle)?))?;
        self.thread_if_long(middle);
        Ok(())
    }
}

//! Vectorization of an innermost loop, with the statement reordering and the alignment that make it legal.
//!
//! ```text
//! for i: { a[i] = b[i - 1];  b[i] = c[i] }
//! vector for i: { b[i] = c[i];  a[i] = b[i - 1] }
//! ```

use ir::{Access, Accumulation, Condition, Expr, ExprKind, triggers};
use itertools::Itertools;
use machine::blocking::{CHAINS, LONGEST_SHIFT, SMALL_BODY};
use opt::transform::{Leaf, LoopId, Step, forward_order};

use crate::declined::{Declined, Outcome, ensure, require};
use crate::stride::{Stride, library_calls};
use crate::{Planner, Resource};

impl Planner<'_> {
    pub fn plan_parallel_innermost(&mut self, id: LoopId) -> Outcome {
        let is_fit =
            self.require_parallel(id).and_then(|()| require(!self.only_moves(id), Declined::OnlyMoves));
        is_fit.inspect_err(|why| {
            [Resource::Threads, Resource::Lanes].into_iter().for_each(|of| self.deny(id, of, why))
        })?;
        ensure(!self.is_better_distributed(id))?;
        let strides = self.leaves(id).iter().flat_map(|leaf| self.strides(leaf, id)).collect_vec();
        let count = |wanted| strides.iter().filter(|&&stride| stride == wanted).count();
        if count(Stride::Backward) > count(Stride::Forward) {
            self.apply(Step::Reverse(self.name(id)))?;
        }
        let _ = self.lanes_step(id).and_then(|step| self.mark(id, step));
        self.thread_if_long(id);
        Ok(())
    }

    pub fn plan_sequential_innermost(&mut self, id: LoopId) -> Outcome {
        ensure(self.carries(id)?)?;
        let _ = self.skim(id);
        // The search for a minimum can still be shared.
        let _ = ensure(self.schedule.depth(id) == 0).and_then(|()| self.thread(id));
        Ok(())
    }

    /// A loop that must keep its order, but only acts under tests that are cheap in lanes.
    fn skim(&mut self, id: LoopId) -> Outcome {
        let (leaves, source) = self.as_written(id)?;
        let assigns = leaves.iter().map(|leaf| self.assign(leaf)).collect_vec();
        let is_local = |array| self.nest.arrays[array].is_private_to(source.counter);
        let tests = triggers(&assigns, source.counter, &is_local).ok_or(Declined::Form)?;
        let is_near = |load: &Access| {
            !load.mentions(source.counter)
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
    pub fn is_uniform(&self, id: LoopId) -> bool {
        let leaves = self.leaves(id);
        leaves.iter().all(|leaf| self.run_alike(leaf, &leaves[0]))
    }

    /// In a tile, statements that are shifted apart would need masks at the ends of every row, which the model does not count.
    fn is_better_distributed(&self, id: LoopId) -> bool {
        self.is_tiled(id) && !self.is_uniform(id) && self.useful_groups(id).is_ok()
    }

    /// A lone copy or fill only waits for memory, and where it is dense the host calls its library for it.
    fn only_moves(&self, id: LoopId) -> bool {
        let is_move = |leaf: &Leaf| {
            let assign = self.assign(leaf);
            let is_plain = matches!(assign.value.kind, ExprKind::Load(_)) || assign.operations() == 1;
            is_plain && assign.guard.is_none() && self.strides(leaf, id).iter().all_equal()
        };
        self.schedule.depth(id) == 0 && self.leaves(id).iter().all(is_move)
    }

    pub fn vectorize(&mut self, id: LoopId) -> Outcome {
        self.lanes_step(id).and_then(|step| self.apply(step))
    }

    /// The step that puts the loop in lanes, if the machine has them and they would pay. It may not be legal yet.
    pub fn lanes_step(&mut self, id: LoopId) -> Outcome<Step> {
        let vectors = self.has_lanes(id).and_then(|()| self.vectors(id));
        let step = vectors
            .map(|vectors| Step::Vectorize(self.name(id), vectors))
            .and_then(|step| if self.gains(id, &step) { Ok(step) } else { Err(self.against_lanes(id)) });
        step.inspect_err(|why| self.deny(id, Resource::Lanes, why))
    }

    /// What makes lanes dear in this loop.
    fn against_lanes(&self, id: LoopId) -> Declined {
        let leaves = self.leaves(id);
        let mut calls = leaves.iter().flat_map(|leaf| library_calls(self.assign(leaf)));
        let is_apart = |leaf, access| matches!(self.stride(leaf, access, id), Stride::Skipping | Stride::Far);
        let apart = leaves
            .iter()
            .find_map(|leaf| self.memory_accesses(leaf).into_iter().find(|access| is_apart(leaf, access)));
        match (calls.find(|function| !function.has_lanes()), apart) {
            _ if self.is_short(id) => Declined::Short,
            (Some(function), _) => Declined::ScalarCall(function.name),
            (_, Some(access)) => Declined::Scattered(access.at),
            _ => Declined::NoGain,
        }
    }

    /// Whether lanes can hold the loop's iterations at all.
    pub fn has_lanes(&self, id: LoopId) -> Outcome {
        if self.nest.capabilities.long_vectors {
            return self.leaves(id).iter().try_for_each(|leaf| self.fits_vectors(leaf, id));
        }
        require(!self.is_short(id), Declined::Short)?;
        let mut types = self.leaves(id).into_iter().flat_map(|leaf| self.assign(&leaf).types());
        types
            .find(|&ty| self.goal.cpu.lanes([ty]).is_none())
            .map_or(Ok(()), |ty| Err(Declined::NoVectorType(ty)))
    }

    /// How many vectors to take at a time.
    fn vectors(&self, id: LoopId) -> Outcome<usize> {
        if self.nest.capabilities.long_vectors {
            return Ok(1);
        }
        let leaves = self.leaves(id);
        let waits = self.analysis.reducibles.iter().any(|own| {
            let is_slow = own.reduction.how != Accumulation::Latest
                && (own.is_ordered() || self.nest.arrays[own.reduction.cells[0].array].element.is_float());
            is_slow && leaves.iter().any(|leaf| own.statements.contains(&leaf.statement))
        });
        let is_running = leaves.iter().any(|leaf| self.analysis.running_sums.contains(&leaf.statement))
            && self.carries(id)?;
        let is_packed =
            |access: &Access| access.indices().is_none() && self.nest.arrays[access.array].element.bytes < 4;
        let packs_small_integers = leaves.iter().flat_map(|leaf| self.memory_accesses(leaf)).any(is_packed);
        // Four lanes do not repay the widening and narrowing.
        require(!is_running || !packs_small_integers || self.lanes(id) > Some(4), Declined::NoGain)?;
        Ok(match self.operations(&leaves) {
            _ if is_running || self.has_data_bounds(id) => 1,
            // Several accumulators hide the latency of each.
            operations if operations < 2 * SMALL_BODY && waits => CHAINS,
            // So small a body would run no faster than the processor can branch back.
            ..SMALL_BODY if self.are_contiguous(&leaves, id) && !self.is_tiled(id) => 2,
            _ => 1,
        })
    }

    /// Deep in a nest, a loop is seldom long enough to be worth asking at run time.
    fn thread_if_long(&mut self, id: LoopId) {
        if self.schedule.depth(id) <= 1 && !self.is_tiled(id) {
            let _ = self.thread(id);
        }
    }

    /// Lanes keep the dependences that lead down the body, and those of searches. The checker refuses the others.
    pub fn run_in_step(&mut self, id: LoopId) -> Outcome {
        ensure(self.carries(id)? && !self.only_moves(id) && !self.is_better_distributed(id))?;
        self.has_lanes(id)?;
        let id = self.sort_statements(id)?;
        self.attempt(id, |this| this.vectorize(id))?;
        if self.schedule.depth(id) == 0 {
            self.thread_if_long(id);
        }
        Ok(())
    }

    /// Orders the statements so that dependences lead down the body, unless they form a cycle. Gives the new loop.
    fn sort_statements(&mut self, id: LoopId) -> Outcome<LoopId> {
        let (leaves, mut links) = (self.leaves(id), Vec::new());
        for edge in self.edges(id, 1)? {
            if edge.source != edge.sink && edge.admits(|_| Condition::TRUE)? {
                links.push((edge.source, edge.sink));
            }
        }
        let Some(order) = forward_order(leaves.len(), &links).filter(|order| !order.is_sorted()) else {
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
    pub fn align(&mut self, id: LoopId) -> Outcome {
        ensure(self.leaves(id).len() > 1 && self.is_uniform(id) && self.carries(id)?)?;
        self.has_lanes(id)?;
        let id = self.sort_statements(id)?;
        let leaves = self.leaves(id);
        let mut shifts = vec![None; leaves.len()];
        for edge in self.edges(id, 1)?.iter().sorted_by_key(|edge| edge.sink) {
            if edge.source != edge.sink && edge.admits(|_| Condition::TRUE)? {
                let distance =
                    edge.distance().filter(|&distance| distance <= LONGEST_SHIFT && edge.source < edge.sink);
                let shift = shifts[edge.source].unwrap_or(0) - distance.ok_or(Declined::Form)?;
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
        let rest = *self.replace(id, |name| Step::Peel(name, spread))?.last().ok_or(Declined::Form)?;
        let middle = self.replace(rest, |name| Step::Peel(name, -spread))?[0];
        self.attempt(middle, |this| this.vectorize(middle))?;
        self.thread_if_long(middle);
        Ok(())
    }
}

//! Tree reduction over a grid. Unlike with atomics, the order depends on the sizes alone.
//!
//! ```text
//! parallel for i:        kernel 1: each thread folds its iterations, each block its threads as a tree
//!   sum += a[i]     =>   kernel 2: one block folds the blocks' results into sum
//! ```

use std::slice::from_ref;

use ir::{Access, Affine, ArrayId, Assign, Condition, Expr, Reduction};
use itertools::Itertools;

use super::kernel;
use super::mapper::{Mapper, element, times};
use super::offload::Host;
use super::threads::Grid;
use crate::{Home, Stmt};

const GATHERING_BLOCK: [i64; 3] = [128, 1, 1];

/// Where one kernel accumulates a reduction.
struct Partial<'a> {
    reduction: &'a Reduction,
    /// What a thread has folded.
    own: Access,
    /// What the threads of a block have folded, in shared memory.
    tree: ArrayId,
}

impl Mapper<'_> {
    pub fn reduce(&mut self, grid: &Grid, reductions: &[&Reduction], block: [i64; 3]) -> Vec<Host> {
        let blocks = grid.blocks(block, true);
        let totals = reductions.iter().map(|reduction| {
            let array = &self.nest.arrays[reduction.cells[0].array];
            self.nest.add_private(format!("{}_parts", array.name), array.element, vec![])
        });
        let totals = totals.collect_vec();
        let mut host = totals.iter().map(|&array| self.reserve(array, blocks.to_vec())).collect_vec();

        let (partials, mut code) = (self.partials(reductions, block), grid.body.clone());
        for partial in &partials {
            code.iter_mut().for_each(|code| code.redirect(&partial.reduction.cells[0], &partial.own));
        }
        let code = self.promote_to_registers(code);
        let each = self.ops(&code);
        let each = self.over_threads(grid, 0, block, each);
        let results = partials.iter().zip(&totals).map(|(partial, &totals)| {
            let total = Access { subscripts: vec![self.block_number()], ..element(totals, 0) };
            Stmt::assign(total, self.nest.load(element(partial.tree, 0)))
        });
        let body = self.folding(&partials, block, each, results.collect());
        let purpose = format!("a thread for each {}, and a partial result for each block", self.names(grid));
        host.extend(self.launch(purpose, block, blocks.clone(), body));
        host.extend(self.gather(reductions, &totals, blocks));
        host
    }

    /// Folds the `totals` of the blocks into the accumulators.
    fn gather(&mut self, reductions: &[&Reduction], totals: &[ArrayId], blocks: [Affine; 3]) -> Vec<Host> {
        let partials = self.partials(reductions, GATHERING_BLOCK);
        let [count, part] = ["parts", "part"].map(|name| self.nest.add_counter(name));
        let folds = partials
            .iter()
            .zip(totals)
            .map(|(partial, &totals)| self.fold(partial.reduction, &partial.own, &element(totals, part)));
        let (thread, last) = (self.thread_number(GATHERING_BLOCK), Affine::from(count) - 1);
        let each = vec![
            Stmt::Let(
                count,
                blocks.into_iter().map(Expr::index).reduce(times).expect("there are axes").into(),
            ),
            kernel::each(part, thread, last, GATHERING_BLOCK[0], folds.collect()),
        ];
        let results = partials.iter().map(|partial| {
            let cell = &partial.reduction.cells[0];
            let fold = self.fold(partial.reduction, cell, &element(partial.tree, 0));
            // If no iteration ran, the accumulator may be no element that was copied.
            self.in_buffer(&self.flattened(cell))
                .into_iter()
                .fold(fold, |fold, test| Stmt::when(test, vec![fold]))
        });
        let body = self.folding(&partials, GATHERING_BLOCK, each, results.collect());
        let purpose = "one block that folds the partial results";
        self.launch(purpose.into(), GATHERING_BLOCK, [1; 3].map(Into::into), body)
    }

    fn partials<'r>(&mut self, reductions: &[&'r Reduction], block: [i64; 3]) -> Vec<Partial<'r>> {
        let partial = |&reduction: &&'r Reduction| {
            let (cell, threads) = (&reduction.cells[0], block.iter().product());
            let own = Access::scalar(self.add_local(cell.array, "_own", Home::Registers, None), cell.at);
            Partial { reduction, own, tree: self.add_local(cell.array, "_tree", Home::Shared, Some(threads)) }
        };
        reductions.iter().map(partial).collect()
    }

    /// `each` thread's work, then the tree, then what the block's first thread does with the `results`.
    fn folding(
        &self,
        partials: &[Partial],
        block: [i64; 3],
        each: Vec<Stmt>,
        results: Vec<Stmt>,
    ) -> Vec<Stmt> {
        let (thread, mut left) = (self.thread_number(block), block.iter().product::<i64>());
        let starts = partials
            .iter()
            .flat_map(|Partial { reduction, own, .. }| reduction.start(from_ref(own), &self.nest));
        let starts = starts.map(|Assign { target, value, .. }| {
            Stmt::assign(target, value.as_load().map_or(value.clone(), |load| self.load_safely(load)))
        });
        let leaves = partials
            .iter()
            .map(|partial| Stmt::assign(element(partial.tree, &thread), self.nest.load(partial.own.clone())));
        let mut ops = starts.chain(each).chain(leaves).collect_vec();
        while left > 1 {
            let half = (left + 1) / 2;
            let folds = partials.iter().map(|&Partial { reduction, tree, .. }| {
                self.fold(reduction, &element(tree, &thread), &element(tree, thread.clone() + half))
            });
            ops.push(Stmt::Barrier);
            ops.extend(Stmt::guarded(Condition::less(&thread, left - half), folds.collect()));
            left = half;
        }
        ops.extend(Stmt::guarded(Condition::equal(thread, 0), results));
        ops
    }

    fn fold(&self, reduction: &Reduction, whole: &Access, part: &Access) -> Stmt {
        let folded = Reduction { cells: vec![whole.clone()], ..reduction.clone() }.folded(part, &self.nest);
        Stmt::assign(self.flattened(whole), self.value(&folded))
    }
}

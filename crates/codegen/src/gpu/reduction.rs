//! Reductions over a grid. Each thread folds its iterations, each block its threads as a tree, and a second
//! kernel the blocks. Unlike with atomics, the order depends on the sizes alone.

use ir::{Access, Affine, ArrayId, Condition, Expr, Reduction};
use itertools::Itertools;

use super::grid::Grid;
use super::kernel::Op;
use super::mapper::{Draft, Mapper, element};
use crate::offload::Host;

const GATHERING_BLOCK: [i64; 3] = [128, 1, 1];

/// One kernel's share in a reduction.
struct Share<'a> {
    reduction: &'a Reduction,
    /// What a thread has folded.
    own: Access,
    /// Those of a block.
    tree: ArrayId,
}

impl Mapper<'_> {
    pub fn reduce(
        &mut self,
        grid: &Grid,
        reductions: &[&Reduction],
        block: [i64; 3],
        blocks: [Affine; 3],
    ) -> Vec<Host> {
        let totals = reductions.iter().map(|it| {
            let array = &self.nest.arrays[it.cells[0].array];
            self.nest.add_private(format!("{}_parts", array.name), array.element, vec![])
        });
        let totals = totals.collect_vec();
        let mut host = totals.iter().map(|&array| self.reserve(array, blocks.to_vec())).collect_vec();

        let (shares, mut code) = (self.shares(reductions, block), grid.body.clone());
        for share in &shares {
            code.iter_mut().for_each(|code| code.redirect(&share.reduction.cells[0], &share.own));
        }
        let code = self.keep_in_registers(code);
        let each = self.over_threads(grid, 0, block, self.ops(&code));
        let results = shares.iter().zip(&totals).map(|(share, &totals)| {
            let total = Access { subscripts: vec![self.block_number()], ..element(totals, 0) };
            Op::Store(total, self.nest.load(element(share.tree, 0)))
        });
        let body = self.folding(&shares, block, each, results.collect());
        let purpose = format!("a thread for each {}, and a partial result for each block", self.names(grid));
        host.extend(self.launch(Draft { purpose, block, blocks: blocks.clone(), resident: None, body }));
        host.extend(self.gather(reductions, &totals, blocks));
        host
    }

    /// Folds the `totals` of the blocks into the accumulators.
    fn gather(&mut self, reductions: &[&Reduction], totals: &[ArrayId], blocks: [Affine; 3]) -> Vec<Host> {
        let shares = self.shares(reductions, GATHERING_BLOCK);
        let [count, part] = ["parts", "part"].map(|name| self.nest.add_counter(name));
        let folds = shares
            .iter()
            .zip(totals)
            .map(|(it, &totals)| self.fold(it.reduction, &it.own, &element(totals, part)));
        let (thread, last) = (self.thread_number(GATHERING_BLOCK), Affine::from(count) - 1);
        let each = vec![
            Op::Let(
                count,
                blocks.into_iter().map(Expr::index).reduce(super::mapper::times).expect("there are axes"),
            ),
            Op::each(part, thread, last, GATHERING_BLOCK[0].into(), folds.collect()),
        ];
        let results = shares.iter().map(|share| {
            let cell = &share.reduction.cells[0];
            let fold = self.fold(share.reduction, cell, &element(share.tree, 0));
            // If no iteration ran, the accumulator may be no element that was copied.
            self.in_buffer(&self.flattened(cell))
                .into_iter()
                .fold(fold, |fold, test| Op::If(test, vec![fold], vec![]))
        });
        let body = self.folding(&shares, GATHERING_BLOCK, each, results.collect());
        let purpose = "one block that folds the partial results".into();
        self.launch(Draft {
            purpose,
            block: GATHERING_BLOCK,
            blocks: [1, 1, 1].map(Into::into),
            resident: None,
            body,
        })
    }

    fn shares<'r>(&mut self, reductions: &[&'r Reduction], block: [i64; 3]) -> Vec<Share<'r>> {
        let share = |&reduction: &&'r Reduction| {
            let (cell, threads) = (&reduction.cells[0], block.iter().product());
            let (name, ty) =
                (self.nest.arrays[cell.array].name.clone(), self.nest.arrays[cell.array].element);
            let own = Access::scalar(self.add_local(format!("{name}_own"), ty, false, None), cell.at);
            Share { reduction, own, tree: self.add_local(format!("{name}_tree"), ty, true, Some(threads)) }
        };
        reductions.iter().map(share).collect()
    }

    /// `each` thread's work, then the tree, then what the block's first thread does with the `results`.
    fn folding(&self, shares: &[Share], block: [i64; 3], each: Vec<Op>, results: Vec<Op>) -> Vec<Op> {
        let (thread, mut left) = (self.thread_number(block), block.iter().product::<i64>());
        let starts =
            shares.iter().flat_map(|it| it.reduction.start(std::slice::from_ref(&it.own), &self.nest));
        let starts = starts.map(|it| {
            Op::Store(it.target, it.value.as_load().map_or(it.value.clone(), |it| self.load_safely(it)))
        });
        let leaves =
            shares.iter().map(|it| Op::Store(element(it.tree, &thread), self.nest.load(it.own.clone())));
        let mut ops = starts.chain(each).chain(leaves).collect_vec();
        while left > 1 {
            let kept = (left + 1) / 2;
            let folds = shares.iter().map(|it| {
                self.fold(it.reduction, &element(it.tree, &thread), &element(it.tree, thread.clone() + kept))
            });
            ops.push(Op::Barrier);
            ops.extend(Op::when(Condition::less(&thread, left - kept), folds.collect()));
            left = kept;
        }
        ops.extend(Op::when(Condition::equal(thread, 0), results));
        ops
    }

    fn fold(&self, reduction: &Reduction, whole: &Access, part: &Access) -> Op {
        let folded = Reduction { cells: vec![whole.clone()], ..reduction.clone() }.folded(part, &self.nest);
        Op::Store(self.flattened(whole), self.value(&folded))
    }
}

//! Parallel loops as a grid of threads. The innermost goes along x, where neighbouring threads are.
//!
//! A thread goes on by the width of the whole grid, so the number of blocks need only be an estimate.

use ir::{Affine, Assign, Condition, Expr, Reduction, VarId};
use itertools::Itertools;
use machine::Block;
use machine::occupancy;
use opt::lower::{Code, Loop};
use opt::polyhedra::Range;

use super::kernel;
use super::mapper::Mapper;
use super::offload::Host;
use crate::Stmt;

/// The most blocks along each axis. Along x CUDA allows more, but some OpenCL devices count threads in 32 bits.
const MAX_BLOCKS: [i64; 3] = [1 << 21, 65_535, 65_535];
/// The most blocks for 1, 2 and 3 axes, where each block or each thread needs memory of its own.
const FEW_BLOCKS: [[i64; 3]; 3] = [[512, 1, 1], [16, 32, 1], [8, 8, 8]];
const WARP: i64 = occupancy::WARP as i64;

#[derive(Clone)]
pub struct Grid<'a> {
    /// Outermost first.
    pub loops: Vec<&'a Loop>,
    /// For each loop, what must hold before it.
    pub conditions: Vec<Condition>,
    pub body: Vec<Code>,
}

/// Whether threads of a grid can take its iterations.
pub fn is_grid(for_loop: &Loop) -> bool {
    let Loop { marks, data_bounds, reductions, .. } = for_loop;
    marks.parallel && data_bounds.is_none() && reductions.iter().all(Reduction::is_orderless)
}

impl<'a> Grid<'a> {
    /// The loop and those directly inside it that can join it. Its threads first make the `tests`.
    pub fn of(outermost: &'a Loop, tests: &[Expr]) -> Self {
        let (mut loops, mut conditions) = (vec![outermost], vec![Condition::TRUE]);
        while loops.len() < 3 {
            let (condition, inside) = match &loops[loops.len() - 1].body[..] {
                [Code::If(condition, body)] => (condition.clone(), &body[..]),
                body => (Condition::TRUE, body),
            };
            let reductions = Code::loops(inside).take(1).flat_map(|inner| &inner.reductions);
            let mut cells = reductions.flat_map(|reduction| &reduction.cells);
            let is_one_total = !cells.any(|cell| loops.iter().any(|outer| cell.mentions(outer.counter)));
            match inside {
                [Code::Loop(inner)] if is_grid(inner) && is_one_total => loops.push(inner),
                _ => break,
            }
            conditions.push(condition);
        }
        let body = loops[loops.len() - 1].body.clone();
        let body = tests.iter().rfold(body, |body, test| vec![Code::When(test.clone(), body)]);
        Self { loops, conditions, body }
    }

    /// The loop along an axis.
    pub fn along(&self, axis: usize) -> &'a Loop {
        self.loops[self.loops.len() - 1 - axis]
    }

    /// The range of the loop at `level`, widened to hold for all iterations of the loops from `outer` on.
    /// None if the bounds do not only rise or fall with those.
    pub fn hull(&self, level: usize, outer: usize) -> Option<Range> {
        self.loops[outer..level].iter().try_rfold(self.loops[level].range.clone(), |range, enclosing| {
            let ends = [&enclosing.range.first, &enclosing.range.last];
            let (first, last) = (
                range.first.bound_over(enclosing.counter, ends, false)?,
                range.last.bound_over(enclosing.counter, ends, true)?,
            );
            Some(Range { first, last, ..range })
        })
    }

    /// So many blocks as cover the loops, if each covers `sizes` iterations. Fewer if each `needs_memory` of its own.
    pub fn blocks(&self, sizes: [i64; 3], needs_memory: bool) -> [Affine; 3] {
        let most = if needs_memory { FEW_BLOCKS[self.loops.len() - 1] } else { MAX_BLOCKS };
        std::array::from_fn(|axis| {
            let Some(level) = self.loops.len().checked_sub(axis + 1) else { return 1.into() };
            let Some(Range { first, last, step }) = self.hull(level, 0) else {
                return FEW_BLOCKS[2][axis].into();
            };
            let needed = (last - first).floor(step * sizes[axis]) + 1;
            Affine::greatest([Affine::least([needed, most[axis].into()]), 1.into()])
        })
    }
}

impl Mapper<'_> {
    pub fn grid(&mut self, mut grid: Grid) -> Vec<Host> {
        self.declare_privates(&grid.body);
        let reductions = grid.loops.iter().flat_map(|for_loop| &for_loop.reductions);
        let reductions = reductions.unique_by(|reduction| &reduction.cells[0]).collect_vec();
        let block = self.block_for(&grid);
        if !reductions.is_empty() {
            return self.reduce(&grid, &reductions, block);
        }
        grid.body = self.promote_to_registers(grid.body);
        let may_tile = grid.along(0).may_tile && self.settings.block.is_none() && self.spread.is_empty();
        if may_tile && let Some(tiled) = self.contraction(&grid).or_else(|| self.stencil(&grid)) {
            return tiled;
        }
        let purpose = format!("a thread for each {}", self.names(&grid));
        let body = self.ops(&grid.body);
        let body = self.over_threads(&grid, 0, block, body);
        self.launch(purpose, block, grid.blocks(block, !self.spread.is_empty()), body)
    }

    pub fn names(&self, grid: &Grid) -> String {
        let counters = grid.loops.iter().map(|for_loop| for_loop.downward.unwrap_or(for_loop.counter));
        counters.map(|counter| &self.nest.vars[counter].name).join(", ")
    }

    /// `body` in the grid's loops from `axis` outward, with each thread at an iteration of its own.
    pub fn over_threads(&self, grid: &Grid, axis: usize, block: [i64; 3], body: Vec<Stmt>) -> Vec<Stmt> {
        (axis..grid.loops.len()).fold(body, |body, axis| {
            let Loop { counter, range, .. } = grid.along(axis);
            let within = if block[axis] > 1 { self.position.thread[axis].into() } else { Affine::default() };
            let range = Range { first: within * range.step + &range.first, ..range.clone() };
            let each = self.over_blocks(*counter, &range, axis, block[axis], body);
            Stmt::guarded(grid.conditions[grid.loops.len() - 1 - axis].clone(), vec![each])
        })
    }

    /// A loop in which the blocks along an axis take turns, each with `size` iterations of the range.
    pub fn over_blocks(
        &self,
        counter: VarId,
        range: &Range,
        axis: usize,
        size: i64,
        body: Vec<Stmt>,
    ) -> Stmt {
        let [block, blocks] = [self.position.block, self.position.blocks]
            .map(|vars| Affine::from(vars[axis]) * (size * range.step));
        kernel::each(counter, block + &range.first, range.last.clone(), blocks, body)
    }

    fn block_for(&self, grid: &Grid) -> [i64; 3] {
        let threads = self.settings.block.map_or_else(|| self.threads_for(grid), Block::threads);
        let is_flat = grid.loops.len() == 1 || threads % WARP != 0;
        let own = if is_flat { [threads, 1, 1] } else { [WARP, threads / WARP, 1] };
        self.settings.block.and_then(|block| block.shape(grid.loops.len())).unwrap_or(own)
    }

    /// The size with the best occupancy, by an estimate of the registers.
    fn threads_for(&self, grid: &Grid) -> i64 {
        // One loop of long iterations seldom has enough of them to fill each multiprocessor with a large block.
        if grid.loops.len() == 1 && Code::loops(&grid.body).next().is_some() {
            return 2 * WARP;
        }
        let accesses = Code::assignments(&grid.body).flat_map(Assign::accesses).unique().count();
        let registers = 16 + 2 * (accesses + Code::loops(&grid.body).count()) as u64;
        let sums: usize = grid.loops.iter().map(|for_loop| for_loop.reductions.len()).sum();
        self.settings.limits.best_block(registers, |threads| 8 * threads * sums as u64) as i64
    }
}

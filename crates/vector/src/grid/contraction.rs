//! Shared-memory and register tiling of a contraction, with double buffering.
//!
//! ```text
//! each thread (i, j):                 each block, for a slice of k:
//!   for k:                      =>      copy the slices of a and b to shared memory; barrier
//!     c[i][j] += a[i][k]*b[k][j]        each thread, for k in the slice: update its few c in registers
//! ```
//!
//! The next slice is fetched while this one is used, and the loop over `k` keeps its order. On a grid of one loop,
//! the same slices coalesce the reads of threads that each walk a row.

use std::collections::BTreeSet;

use ir::{Access, Affine, ArrayId, Assign, BinaryOp, Condition, Expr, ExprKind, VarId};
use itertools::Itertools;
use opt::lower::Code;
use opt::polyhedra::Range;

use super::arithmetic::fault;
use super::kernel::{self, unrolled};
use super::mapper::{Mapper, element, placed};
use super::offload::Host;
use super::stencil::SHARED_BYTES;
use super::threads::Grid;
use crate::{Home, Stmt};

/// One instruction loads so much from shared memory.
const VECTOR_BYTES: i64 = 16;

/// What a thread does at one point of the grid.
#[derive(Default)]
struct Point {
    /// Where there is anything to do.
    conditions: Vec<Condition>,
    before: Vec<Code>,
    /// The inner loop, whose assignments are all to the thread's own variables.
    inner: Option<(VarId, Range, Vec<Assign>)>,
    after: Vec<Code>,
}

/// The tile along one axis of the grid.
struct Side {
    counter: VarId,
    range: Range,
    /// The variable for the tile's first iteration.
    corner: VarId,
    /// The variable that numbers a thread's points.
    point: VarId,
    points: i64,
    /// Where in the tile that point lies.
    offset: Affine,
    length: i64,
}

/// A read that follows the inner loop and one side of the tile.
struct Operand {
    read: Access,
    axis: usize,
    /// Two slices, each with a row for each iteration of the inner loop.
    slices: ArrayId,
    /// A thread's part of the next slice, on its way there.
    fetched: ArrayId,
    /// Its operands for one iteration.
    own: ArrayId,
}

struct Tiling {
    block: [i64; 3],
    sides: Vec<Side>,
    operands: Vec<Operand>,
    /// The inner loop's counter, and its iterations in a slice.
    counter: VarId,
    depth: i64,
    /// Of a slice's rows. Longer than a side, so that the elements of a column fall in different banks.
    pitch: i64,
}

impl Mapper<'_> {
    pub fn contraction(&mut self, grid: &Grid) -> Option<Vec<Host>> {
        let axes = grid.loops.len().min(2);
        let level = grid.loops.len() - axes;
        let counters = (0..axes).map(|axis| grid.along(axis).counter).collect_vec();
        let mut point = Point { conditions: grid.conditions[level + 1..].to_vec(), ..Point::default() };
        point.take(&grid.body, &counters, true)?;
        let (counter, range, mut inner) = point.inner.take()?;
        let ranges = (0..axes)
            .map(|axis| grid.hull(grid.loops.len() - 1 - axis, level).filter(|range| range.step == 1));
        let ranges = ranges.collect::<Option<Vec<_>>>().filter(|_| self.can_speculate(&inner))?;
        let tiling = self.tiling(grid, &inner, counter, ranges)?;
        let Tiling { block, sides, .. } = &tiling;

        // Each of the thread's variables gets an element for each of its points.
        let slot = sides.iter().rfold(Affine::default(), |slot, side| slot * side.points + side.point);
        let mut clear = Vec::new();
        for (&array, (_, length)) in self.locals.iter_mut().filter(|(_, (_, length))| length.is_none()) {
            let (scalar, cell) = (Access::scalar(array, Default::default()), element(array, &slot));
            *length = Some(sides.iter().map(|side| side.points).product());
            point.before.iter_mut().chain(&mut point.after).for_each(|code| code.redirect(&scalar, &cell));
            inner.iter_mut().for_each(|assign| assign.redirect(&scalar, &cell));
            clear.push(Stmt::assign(cell, Expr::number(0, self.nest.arrays[array].element)));
        }
        let in_bounds = (0..axes).map(|axis| grid.along(axis).range.contains(&counters[axis].into()));
        let in_bounds = Condition::all(in_bounds.chain(point.conditions));
        let [before, after] =
            [&point.before, &point.after].map(|code| Stmt::guarded(in_bounds.clone(), self.ops(code)));
        let body = [
            tiling.at_points([clear, before].concat()),
            self.slices(&tiling, &range, &inner),
            tiling.at_points(after),
        ];

        let over = |body, (axis, side): (usize, &Side)| {
            vec![self.over_blocks(side.corner, &side.range, axis, side.length, body)]
        };
        let tiles = sides.iter().enumerate().fold(body.concat(), over);
        let lengths = [0, 1, 2].map(|axis| sides.get(axis).map_or(1, |side| side.length));
        let size = sides.iter().rev().map(|side| side.length).join(" by ");
        let purpose = format!("a contraction over {}, in shared tiles of {size}", self.names(grid));
        let body =
            self.over_threads(grid, axes, *block, Stmt::guarded(grid.conditions[level].clone(), tiles));
        self.reuse = sides.iter().map(|side| side.points).product();
        self.resident = (axes == 2).then_some(2);
        Some(self.launch(purpose, *block, grid.blocks(lengths, false), body))
    }

    /// The points of a tile that lie past the loops' ends go through the inner loop too, on any values.
    fn can_speculate(&self, inner: &[Assign]) -> bool {
        let is_own = |access: &Access| self.locals.contains_key(&access.array);
        let is_harmless = |part: &Expr| match &part.kind {
            ExprKind::Binary(BinaryOp::Divide | BinaryOp::Remainder, _) => part.ty.is_float(),
            ExprKind::Load(read) => {
                is_own(read)
                    || read.subscripts.is_empty()
                    || self.nest.arrays[read.array].is_memory() && read.indices().is_some()
            }
            _ => true,
        };
        let is_speculable = |Assign { target, guard, value, .. }: &Assign| {
            is_own(target) && guard.is_none() && fault(value).is_none() && value.parts().all(is_harmless)
        };
        self.locals.values().all(|(_, length)| length.is_none()) && inner.iter().all(is_speculable)
    }

    /// None if tiles would gain nothing.
    fn tiling(
        &mut self,
        grid: &Grid,
        inner: &[Assign],
        counter: VarId,
        ranges: Vec<Range>,
    ) -> Option<Tiling> {
        let counters = (0..ranges.len()).map(|axis| grid.along(axis).counter).collect_vec();
        let written: BTreeSet<_> = Code::assignments(&grid.body).map(|assign| assign.target.array).collect();
        let reads = inner.iter().flat_map(Assign::loads).unique();
        let axis_of = |read: &Access| {
            let axis = counters.iter().positions(|&own| read.mentions(own)).exactly_one().ok()?;
            let gains = counters.len() == 2 || is_along(read, counter) && !is_along(read, counters[0]);
            (gains && read.mentions(counter) && !written.contains(&read.array)).then_some(axis)
        };
        let reads = reads.filter_map(|read| Some((read, axis_of(read)?))).collect_vec();
        let bytes =
            reads.iter().map(|pair| i64::from(self.nest.arrays[pair.0.array].element.bytes)).collect_vec();
        let (vector, is_flat) = (VECTOR_BYTES / bytes.iter().max()?.max(&4), counters.len() == 1);
        let targets = inner.iter().filter(|assign| assign.loads().contains(&assign.target)).count();
        let (block, points, deepest) = match is_flat {
            true => ([64, 1, 1], 1, 16),
            false => ([16, 16, 1], if targets > 1 || reads.len() > 2 { vector } else { 2 * vector }, 8),
        };
        let (length, run) = (block[0] * points, vector.min(points));
        let pitch = length + run;
        let fits = |depth: &i64| 2 * depth * pitch * bytes.iter().sum::<i64>() <= SHARED_BYTES;
        let depth = [deepest, deepest / 2]
            .into_iter()
            .filter(|depth| depth * length >= block[0] * block[1])
            .find(fits)?;
        if reads.iter().map(|pair| pair.1).unique().count() < counters.len() {
            return None;
        }
        let side = |(axis, range): (usize, Range)| {
            let name = self.nest.vars[counters[axis]].name.clone();
            let [corner, point] =
                ["tile", "point"].map(|suffix| self.nest.add_counter(format!("{name}_{suffix}")));
            // A thread's points come in runs that one instruction loads, and its neighbour has the next run.
            let offset = Affine::from(point).floor(run) * (run * (block[axis] - 1))
                + point
                + Affine::from(self.position.thread[axis]) * run;
            Side { counter: counters[axis], range, corner, point, points, offset, length }
        };
        let sides = ranges.into_iter().enumerate().map(side).collect();
        let operand = |(read, axis): (&Access, usize)| {
            let mut local = |suffix, home, length| self.add_local(read.array, suffix, home, Some(length));
            let slices = local("_slices", Home::Shared, 2 * depth * pitch);
            let fetched = local("_next", Home::Registers, depth * length / (block[0] * block[1]));
            let own = local("_own", Home::Registers, points);
            Operand { read: read.clone(), axis, slices, fetched, own }
        };
        Some(Tiling {
            block,
            sides,
            operands: reads.into_iter().map(operand).collect(),
            counter,
            depth,
            pitch,
        })
    }

    /// The inner loop for all of a thread's points. One barrier a slice is enough, since there are two buffers.
    fn slices(&mut self, tiling: &Tiling, range: &Range, inner: &[Assign]) -> Vec<Stmt> {
        let name = self.nest.vars[tiling.counter].name.clone();
        let [start, step, buffer, rest] = ["slice", "step", "buffer", "rest"]
            .map(|suffix| self.nest.add_counter(format!("{name}_{suffix}")));
        let (depth, Range { first, last, .. }) = (tiling.depth, range);
        let mut iteration = vec![Stmt::Let(tiling.counter, (Affine::from(start) + step).into())];
        iteration.extend(self.iteration(tiling, inner, buffer, step));
        let mut each = |from: Affine, to: Affine, checks, steps| {
            let [fetch, deposit] = self.fetches(tiling, Affine::from(start) + depth, buffer, checks);
            let parity = Stmt::Let(buffer, (Affine::from(start) - first).floor(depth).modulo(2).into());
            let body = [vec![parity], deposit, vec![Stmt::Barrier], fetch, vec![steps]].concat();
            kernel::each(start, from, to, depth, body)
        };
        // While the next slice too is whole and lies within the buffers, nothing has to be tested.
        let unchecked =
            each(first.clone(), Affine::from(rest) - 1, false, unrolled(step, depth, iteration.clone()));
        let left = Affine::least([last.clone() - start, (depth - 1).into()]);
        let checked = each(rest.into(), last.clone(), true, kernel::each(step, 0.into(), left, 1, iteration));
        let is_held = tiling.operands.iter().map(|Operand { read, axis, .. }| {
            let Side { counter, corner, length, .. } = tiling.sides[*axis];
            let across = [corner.into(), Affine::from(corner) + (length - 1)];
            self.holds_all(read, &[(tiling.counter, [first.clone(), last.clone()]), (counter, across)])
        });
        let is_held = Expr::joined(BinaryOp::And, is_held).expect("there are operands");
        let whole = Affine::greatest([(last.clone() - first + 1).floor(depth) - 1, 0.into()]);
        let boundary = Expr::select(is_held, Expr::index(whole * depth + first), Expr::index(first));
        let [first_fetch, _] = self.fetches(tiling, first.clone(), buffer, true);
        [first_fetch, vec![Stmt::Let(rest, boundary.into()), unchecked, checked, Stmt::Barrier]].concat()
    }

    /// What brings the slice that begins at `start` to registers, and what takes it on to the buffer `buffer`.
    fn fetches(&mut self, tiling: &Tiling, start: Affine, buffer: VarId, checks: bool) -> [Vec<Stmt>; 2] {
        let (threads, thread) = (tiling.block.iter().product::<i64>(), self.thread_number(tiling.block));
        let (nth, mut both) = (self.nest.add_counter("nth"), [vec![], vec![]]);
        for Operand { read, axis, slices, fetched, .. } in &tiling.operands {
            let side = &tiling.sides[*axis];
            // Neighbouring threads take neighbouring addresses.
            let in_rows_of = |run: i64| {
                (thread.clone().modulo(run), thread.clone().floor(run) + Affine::from(nth) * (threads / run))
            };
            let (step, offset) = match is_along(read, tiling.counter) {
                true => in_rows_of(tiling.depth),
                false => (in_rows_of(side.length).1, in_rows_of(side.length).0),
            };
            let source = placed(
                read,
                &[(tiling.counter, start.clone() + &step), (side.counter, offset.clone() + side.corner)],
            );
            let load =
                if checks { self.load_safely(&source) } else { self.nest.load(self.flattened(&source)) };
            let cell = element(*slices, (Affine::from(buffer) * tiling.depth + step) * tiling.pitch + offset);
            let stores = [(element(*fetched, nth), load), (cell, self.nest.load(element(*fetched, nth)))];
            let count = tiling.depth * side.length / threads;
            for (ops, (target, value)) in both.iter_mut().zip(stores) {
                ops.push(unrolled(nth, count, vec![Stmt::assign(target, value)]));
            }
        }
        both
    }

    /// Iteration `step` of the slice in the buffer `buffer`.
    fn iteration(&self, tiling: &Tiling, inner: &[Assign], buffer: VarId, step: VarId) -> Vec<Stmt> {
        let (mut ops, mut inner) = (Vec::new(), inner.to_vec());
        for Operand { read, axis, slices, own, .. } in &tiling.operands {
            let side = &tiling.sides[*axis];
            let cell =
                element(*slices, (Affine::from(buffer) * tiling.depth + step) * tiling.pitch + &side.offset);
            let load = Stmt::assign(element(*own, side.point), self.nest.load(cell));
            ops.push(unrolled(side.point, side.points, vec![load]));
            inner.iter_mut().for_each(|assign| assign.redirect(read, &element(*own, side.point)));
        }
        let stores = inner
            .into_iter()
            .map(|Assign { target, value, .. }| Stmt::assign(target, self.value_safely(&value)));
        ops.extend(tiling.at_points(stores.collect()));
        ops
    }
}

impl Tiling {
    /// `body` at each of a thread's points.
    fn at_points(&self, body: Vec<Stmt>) -> Vec<Stmt> {
        self.sides.iter().fold(body, |mut body, side| {
            if Stmt::walk(&body).flat_map(Stmt::exprs).any(|expr| expr.mentions(side.counter)) {
                body.insert(0, Stmt::Let(side.counter, (side.offset.clone() + side.corner).into()));
            }
            Vec::from_iter((!body.is_empty()).then(|| unrolled(side.point, side.points, body)))
        })
    }
}

impl Point {
    /// Sorts the code into the parts. None unless it has one loop, which is the same for all values of `counters`.
    fn take(&mut self, block: &[Code], counters: &[VarId], is_whole: bool) -> Option<()> {
        for code in block {
            match code {
                _ if Code::loops(std::slice::from_ref(code)).next().is_none() => {
                    if self.inner.is_none() { &mut self.before } else { &mut self.after }.push(code.clone());
                }
                _ if self.inner.is_some() => return None,
                Code::Scope { body, .. } => self.take(body, counters, is_whole && block.len() == 1)?,
                Code::If(condition, body) if counters.iter().any(|&counter| condition.mentions(counter)) => {
                    self.conditions.push(Some(condition.clone()).filter(|_| is_whole && block.len() == 1)?);
                    self.take(body, counters, true)?;
                }
                Code::If(condition, body) => {
                    let mut inside = Self::default();
                    inside.take(body, counters, false)?;
                    let (counter, Range { first, last, step }, assigns) = inside.inner?;
                    let last = Affine::select(condition.clone(), last, first.clone() - 1);
                    self.before.push(Code::If(condition.clone(), inside.before));
                    self.inner = Some((counter, Range { first, last, step }, assigns));
                    self.after.push(Code::If(condition.clone(), inside.after));
                }
                Code::Loop(inner) if inner.data_bounds.is_none() && Code::is_straight(&inner.body) => {
                    if inner.range.step != 1 || counters.iter().any(|&counter| inner.range.mentions(counter))
                    {
                        return None;
                    }
                    let assigns = Code::assignments(&inner.body).cloned().collect();
                    self.inner = Some((inner.counter, inner.range.clone(), assigns));
                }
                _ => return None,
            }
        }
        Some(())
    }
}

/// Whether the read moves within one row as the counter grows.
fn is_along(read: &Access, counter: VarId) -> bool {
    read.subscripts.split_last().is_some_and(|(last, outer)| {
        last.mentions(counter) && !outer.iter().any(|subscript| subscript.mentions(counter))
    })
}

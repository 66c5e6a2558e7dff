//! Shared-memory tiling of a stencil.
//!
//! ```text
//! each thread (i, j):                      each block: copy its tile of a, with the halo; barrier
//!   b[i][j] = a[i-1][j] + a[i+1][j]   =>   each thread, for a few neighbouring rows i:
//!                                            b[i][j] = tile[i-1][j] + tile[i+1][j]
//! ```

use ir::{Access, Affine, Condition, Expr, VarId};
use itertools::Itertools;
use opt::lower::Code;

use super::kernel::unrolled;
use super::mapper::{Mapper, element, placed};
use super::offload::Host;
use super::threads::Grid;
use crate::{Home, Stmt};

const BLOCK: [i64; 3] = [64, 4, 1];
const TILE: [i64; 3] = [64, 16, 1];
/// With fewer, the cache does as well.
const LEAST_POINTS: usize = 4;
const WIDEST_HALO: i64 = 8;
/// What OpenCL promises that a block can have.
pub const SHARED_BYTES: i64 = 32 << 10;

/// The reads of one plane that lie a constant away from one another.
struct Neighbours {
    /// The element at no offset.
    centre: Access,
    /// Each with its offsets along x and y.
    reads: Vec<(Access, [i64; 2])>,
    least: [i64; 2],
    /// Of the tile with its halo.
    sides: [i64; 2],
}

impl Mapper<'_> {
    pub fn stencil(&mut self, grid: &Grid) -> Option<Vec<Host>> {
        let level = grid.loops.len().checked_sub(2)?;
        let loops = [grid.along(0), grid.along(1)];
        let counters = loops.map(|for_loop| for_loop.counter);
        if loops.iter().any(|for_loop| for_loop.range.step != 1) || loops[0].range.mentions(counters[1]) {
            return None;
        }
        let mut room = SHARED_BYTES;
        let mut groups = self.neighbours(&grid.body, counters);
        groups.retain(|group| {
            room -= group.sides.iter().product::<i64>()
                * i64::from(self.nest.arrays[group.centre.array].element.bytes);
            room >= 0
        });
        groups.first()?;

        let corner =
            counters.map(|counter| self.nest.add_counter(format!("{}_tile", self.nest.vars[counter].name)));
        let (row, rows, thread) = (self.nest.add_counter("row"), TILE[1] / BLOCK[1], self.position.thread);
        let within = [thread[0].into(), Affine::from(thread[1]) * rows + row];
        let (mut code, mut body) = (grid.body.clone(), Vec::new());
        for group in &groups {
            let tile =
                self.add_local(group.centre.array, "_tile", Home::Shared, Some(group.sides.iter().product()));
            let cell = |[x, y]: [Affine; 2]| element(tile, y * group.sides[0] + x);
            let [fetch, deposit] = self.copy_tile(group, counters, corner, &cell);
            body.insert(0, fetch);
            body.push(deposit);
            for (read, offsets) in &group.reads {
                let staged =
                    cell([0, 1].map(|axis| within[axis].clone() + (offsets[axis] - group.least[axis])));
                code.iter_mut().for_each(|code| code.redirect(read, &staged));
            }
        }
        let places =
            [0, 1].map(|axis| Stmt::Let(counters[axis], (within[axis].clone() + corner[axis]).into()));
        let is_inside =
            Condition::all(loops.map(|for_loop| Condition::at_most(for_loop.counter, &for_loop.range.last)));
        let point = Stmt::guarded(grid.conditions[level + 1].clone(), self.ops(&code));
        let each = |point| vec![unrolled(row, rows, [places.to_vec(), point].concat())];
        let is_whole = [0, 1].map(|axis| {
            Condition::at_most(Affine::from(corner[axis]) + (TILE[axis] - 1), &loops[axis].range.last)
        });
        let points = Stmt::If(
            Condition::all(is_whole).into(),
            each(point.clone()),
            each(Stmt::guarded(is_inside, point)),
        );
        let mut body = body.concat();
        body.extend([Stmt::Barrier, points, Stmt::Barrier]);
        let tiles = (0..2).fold(body, |body, axis| {
            vec![self.over_blocks(corner[axis], &loops[axis].range, axis, TILE[axis], body)]
        });
        let ([width, height, _], names) = (TILE, self.names(grid));
        let purpose = format!("a stencil over {names}, in shared tiles of {height} by {width}");
        let body = self.over_threads(grid, 2, BLOCK, Stmt::guarded(grid.conditions[level].clone(), tiles));
        Some(self.launch(purpose, BLOCK, grid.blocks(TILE, false), body))
    }

    /// What brings a tile to the registers of the block's threads, and what takes it on to shared memory.
    /// Apart, all loads are under way before a thread waits for the first.
    fn copy_tile(
        &mut self,
        group: &Neighbours,
        counters: [VarId; 2],
        corner: [VarId; 2],
        cell: &dyn Fn([Affine; 2]) -> Access,
    ) -> [Vec<Stmt>; 2] {
        let ([x, y, _], [width, height]) = (self.position.thread.map(Affine::from), group.sides);
        let mut places = (0..height)
            .step_by(BLOCK[1] as usize)
            .map(|down| {
                let is_inside =
                    Condition::any([(down + BLOCK[1] <= height).into(), Condition::less(&y, height - down)]);
                ([x.clone(), y.clone() + down], is_inside)
            })
            .collect_vec();
        // The columns past the block's width are few enough to take one load of each thread.
        if width > BLOCK[0] {
            let (thread, run) =
                (self.thread_number(BLOCK), ((width - BLOCK[0]) as u64).next_power_of_two() as i64);
            let at = [thread.clone().modulo(run) + BLOCK[0], thread.floor(run)];
            let is_inside = Condition::less(&at[0], width) & Condition::less(&at[1], height);
            places.push((at, is_inside));
        }
        let next = self.add_local(group.centre.array, "_next", Home::Registers, Some(places.len() as i64));
        let first = [0, 1].map(|axis| Affine::from(corner[axis]) + group.least[axis]);
        let (mut unchecked, mut checked, mut deposit) = (Vec::new(), Vec::new(), Vec::new());
        for (nth, (at, is_inside)) in (0..).zip(places) {
            let source =
                placed(&group.centre, &[0, 1].map(|axis| (counters[axis], at[axis].clone() + &first[axis])));
            let load = Stmt::assign(element(next, nth), self.nest.load(self.flattened(&source)));
            unchecked.extend(Stmt::guarded(is_inside.clone(), vec![load]));
            checked.push(Stmt::assign(element(next, nth), self.load_safely(&source)));
            deposit.extend(Stmt::guarded(
                is_inside,
                vec![Stmt::assign(cell(at), self.nest.load(element(next, nth)))],
            ));
        }
        let spans = [0, 1].map(|axis| {
            (counters[axis], [first[axis].clone(), first[axis].clone() + (group.sides[axis] - 1)])
        });
        [vec![Stmt::If(self.holds_all(&group.centre, &spans).into(), unchecked, checked)], deposit]
    }

    /// The groups that are worth a tile, the largest first.
    fn neighbours(&self, body: &[Code], counters: [VarId; 2]) -> Vec<Neighbours> {
        let inner = Code::loops(body).map(|for_loop| for_loop.counter).collect_vec();
        let is_fixed = |read: &&Access| {
            self.nest.arrays[read.array].is_memory()
                && Code::assignments(body).all(|assign| assign.target.array != read.array)
                && !inner.iter().any(|&counter| read.mentions(counter))
        };
        let reads = Code::assignments(body).flat_map(|assign| assign.loads()).unique().filter(is_fixed);
        let found =
            reads.filter_map(|read| centred(read, counters).map(|(centre, at)| (centre, (read.clone(), at))));
        let found = found.collect_vec();
        let group = |centre: &Access| {
            let own = found.iter().filter(|(own, _)| own == centre);
            let reads = own.map(|(_, read)| read.clone()).collect_vec();
            let [x, y] = [0, 1].map(|axis| reads.iter().map(|read| read.1[axis]).minmax().into_option());
            let ends = [x?, y?];
            let halo = ends.map(|(least, greatest)| greatest - least);
            let pays = reads.len() >= LEAST_POINTS && halo.iter().all(|&width| width <= WIDEST_HALO);
            let sides = [0, 1].map(|axis| TILE[axis] + halo[axis]);
            pays.then(|| Neighbours { centre: centre.clone(), reads, least: ends.map(|end| end.0), sides })
        };
        let groups = found.iter().map(|(centre, _)| centre).unique().filter_map(group);
        groups.sorted_by_key(|group| std::cmp::Reverse(group.reads.len())).collect()
    }
}

/// If the last subscript follows the first counter and one other the second: the read without its offsets, and those.
fn centred(read: &Access, counters: [VarId; 2]) -> Option<(Access, [i64; 2])> {
    let mut indices = read.indices()?;
    let follows = |counter| {
        let at = indices.iter().positions(|index| index.mentions(counter)).exactly_one().ok()?;
        (indices[at].slope(counter) == Some(1)).then_some(at)
    };
    let dimensions = [follows(counters[0])?, follows(counters[1])?];
    let offsets = dimensions.map(|at| indices[at].constant());
    for (at, offset) in dimensions.into_iter().zip(offsets) {
        indices[at] = indices[at].clone() - offset;
    }
    let centre = Access { subscripts: indices.into_iter().map(Expr::index).collect(), ..read.clone() };
    (dimensions[1] < dimensions[0] && dimensions[0] + 1 == read.subscripts.len()).then_some((centre, offsets))
}

//! How long a schedule takes on a GPU, in nanoseconds. It only has to rank the plans for one nest.

use std::collections::BTreeMap;

use ir::{Access, Affine, Condition, StatementId};
use itertools::Itertools;
use opt::transform::{Cell, Leaf, LoopId, storage};

use super::Planner;
use super::stride::Stride;

const LAUNCH: f64 = 4000.0;
/// One run of a statement, for the thread that waits for it.
const STEP: f64 = 50.0;
/// An access, when all threads run: beside that of the neighbouring thread, and far from it.
const COALESCED: f64 = 0.005;
const SCATTERED: f64 = 0.04;
const UNKNOWN_TRIPS: i64 = 1000;

impl Planner<'_> {
    /// Of some statements. The loops of `host` count as launching them, whether or not they hold a grid yet.
    pub fn device_time(&self, statements: &[StatementId], host: &[LoopId]) -> f64 {
        let placed = self.schedule.placed_leaves();
        let launches_grid = |id: &&LoopId| {
            let mut paths = placed.iter().map(|(path, _)| path).filter(|path| path.contains(id));
            host.contains(id)
                || !self.is_parallel(**id) && paths.any(|path| path.iter().any(|&it| self.is_parallel(it)))
        };
        let (mut time, mut kernels) = (0.0, BTreeMap::new());
        for (path, leaf) in placed.iter().filter(|(_, leaf)| statements.contains(&leaf.statement)) {
            let (outer, grid) = (path.iter().take_while(launches_grid).count(), self.grid_of(path));
            let trips = self.trips_along(path, leaf);
            let (all, threads) =
                (trips.iter().product::<f64>(), trips[outer..][..grid.len()].iter().product::<f64>());
            let launches: &mut f64 = kernels.entry((&path[..outer], grid.first())).or_default();
            // A skewed loop takes more values, each with fewer iterations inside.
            let stretch =
                |row: &Affine| row.terms().map(|(_, factor)| factor.abs()).sum::<i64>().max(1) as f64;
            let stretch = leaf.rows[..outer].iter().map(stretch).product::<f64>();
            *launches = launches.max(stretch * trips[..outer].iter().product::<f64>());
            time +=
                all / threads * STEP + grid.last().map_or(0.0, |&along| all * self.access_time(leaf, along));
        }
        time + LAUNCH * kernels.values().sum::<f64>()
    }

    /// Of one run of the leaf, if neighbouring threads differ in the loop `along`.
    pub fn access_time(&self, leaf: &Leaf, along: LoopId) -> f64 {
        let price = |access| match self.stride(leaf, access, along) {
            Stride::Still => 0.0,
            Stride::Forward | Stride::Backward => COALESCED,
            Stride::Skipping | Stride::Far if self.is_along_row(leaf, access, along) => 2.0 * COALESCED,
            Stride::Skipping | Stride::Far => SCATTERED,
        };
        // A private array that the schedule has expanded lies in global memory too.
        let is_global = |access: &&Access| {
            let storage = storage(&self.schedule, self.nest, &self.analysis.statements, access.array);
            storage.is_none_or(|it| it.cells.contains(&Cell::Whole))
        };
        let assign = &self.statement(leaf).assign;
        COALESCED + assign.loads().unique().chain([&assign.target]).filter(is_global).map(price).sum::<f64>()
    }

    /// Whether no other plan could do much better: each of the leaves is in a grid just inside `depth` loops, which has
    /// two dimensions unless the leaf has only one, and stores to neighbouring addresses.
    pub fn fills_device(&self, hot: &[Leaf], depth: usize) -> bool {
        let mut placed = self
            .schedule
            .placed_leaves()
            .into_iter()
            .filter(|it| hot.iter().any(|own| own.name == it.1.name))
            .peekable();
        placed.peek().is_some()
            && placed.all(|(path, leaf)| {
                let (grid, target) = (self.grid_of(&path), &self.statement(leaf).assign.target);
                let long = path[depth..].iter().filter(|&&it| !self.is_short(it)).count();
                let is_near = |&along| {
                    !self.nest.arrays[target.array].is_memory() || self.is_along_row(leaf, target, along)
                };
                grid.first() == path.get(depth)
                    && grid.len() >= long.min(2)
                    && grid.last().is_some_and(is_near)
            })
    }

    /// Whether each statement among those that run most often has a grid. A single thread of a GPU is slow.
    pub fn uses_device_well(&self, hot: &[Leaf]) -> bool {
        let placed = self.schedule.placed_leaves();
        hot.iter().all(|own| {
            placed
                .iter()
                .any(|(path, leaf)| leaf.statement == own.statement && !self.grid_of(path).is_empty())
        })
    }

    fn is_parallel(&self, id: LoopId) -> bool {
        self.schedule.headers[id].marks.parallel
    }

    fn grid_of<'p>(&self, path: &'p [LoopId]) -> &'p [LoopId] {
        let inside = &path[path.iter().take_while(|&&it| !self.is_parallel(it)).count()..];
        &inside[..inside.iter().take_while(|&&it| self.is_parallel(it)).count()]
    }

    /// A loop has one iteration for a leaf that it only gives a place, and for the piece at a pivot.
    fn trips_along(&self, path: &[LoopId], leaf: &Leaf) -> Vec<f64> {
        let counters = self.statement(leaf).counters();
        let slopes = |value: &Affine| counters.iter().map(|&it| value.slope(it).unwrap_or(0)).collect_vec();
        let limits = leaf
            .filter
            .conjuncts()
            .iter()
            .filter_map(|it| if let Condition::NonNegative(it) = it { Some(it) } else { None });
        let pinned = limits.array_combinations().filter(|&[a, b]| a.clone() + b == 0.into());
        let mut known = Vec::new();
        pinned.for_each(|[limit, _]| _ = extend_basis(&mut known, slopes(limit)));
        let trips =
            path.iter().zip(&leaf.rows).map(|(&id, row)| match extend_basis(&mut known, slopes(row)) {
                true => self.trips(id).unwrap_or(UNKNOWN_TRIPS).max(1) as f64,
                false => 1.0,
            });
        trips.collect()
    }
}

/// Tells whether the vector is independent of those before it.
fn extend_basis(basis: &mut Vec<Vec<i64>>, vector: Vec<i64>) -> bool {
    let rest = basis.iter().fold(vector, |rest, known| {
        let pivot = known.iter().position(|&it| it != 0).unwrap_or_default();
        rest.iter().zip(known).map(|(own, other)| own * known[pivot] - other * rest[pivot]).collect()
    });
    let is_new = rest.iter().any(|&it| it != 0);
    basis.extend(is_new.then_some(rest));
    is_new
}

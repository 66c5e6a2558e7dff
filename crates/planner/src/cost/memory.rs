//! What a schedule's accesses take beyond the operations themselves.
//!
//! A cache keeps what one iteration of a loop reuses from the one before if that iteration's footprint fits in it. So
//! the outermost such loop fetches its own footprint once each time that it is entered. A grid of threads has no
//! such reuse, and pays for each access by how far it is from the neighbouring thread's.

use std::collections::BTreeMap;

use ir::{Access, ArrayId, Atom, Expr, Loop};
use itertools::Itertools;
use machine::CACHE_LINE;
use machine::costs::SHORT_LOOP;
use opt::transform::{Cell, LoopId};

use super::iterations::{Level, Stored};
use super::{Model, Placed};
use crate::stride::Stride;

const LINE: f64 = CACHE_LINE as f64;

pub struct Traffic {
    /// For each leaf, on one thread.
    pub cycles: Vec<f64>,
    /// For all of them, if nothing were fetched twice within the scope.
    pub compulsory: f64,
}

/// An access of the leaf at some place in the list, and how many bytes it moves in a step of each loop.
struct Stream<'p> {
    leaf: usize,
    path: &'p [LoopId],
    array: ArrayId,
    strides: Vec<i64>,
    /// What the loops from each level inward touch. The last is that of one run of the statement.
    footprints: Vec<f64>,
    /// The level at which it leaves a run of neighbouring addresses, and the length of that.
    run: Option<(usize, f64)>,
}

impl Stream<'_> {
    /// Streams that agree in this touch about the same elements in the loops from `level` inward.
    fn key(&self, level: usize) -> (&[LoopId], ArrayId, Vec<i64>) {
        let moving = self.strides[level..].iter().copied().filter(|&stride| stride != 0).dedup();
        (&self.path[..level], self.array, moving.collect())
    }
}

impl Model<'_> {
    /// `depth` loops are around the leaves' scope.
    pub(super) fn memory(&self, placed: &[Placed], depth: usize) -> Traffic {
        // A temporary for one block stays in the cache.
        let is_large =
            |stored: &Stored| stored.cells.as_ref().is_none_or(|cells| cells.contains(&Cell::Whole));
        let accesses = placed
            .iter()
            .enumerate()
            .flat_map(|(at, own)| own.accesses.iter().map(move |stored| (at, own, stored)));
        let accesses = accesses.filter(|(_, _, stored)| is_large(stored));
        let mut traffic = Traffic { cycles: vec![0.0; placed.len()], compulsory: 0.0 };
        for (at, own, &Stored { access, writes, .. }) in accesses.clone().filter(|_| self.costs.launches) {
            let Some(along) = own.levels.iter().rfind(|level| level.marks.parallel) else { continue };
            let price = match along.direction.stride(self.nest, access) {
                Stride::Still => 0.0,
                Stride::Forward | Stride::Backward => self.costs.coalesced,
                _ if along.direction.is_along_row(self.nest, access) => 2.0 * self.costs.coalesced,
                _ => self.costs.scattered,
            };
            let issue = if writes { self.costs.coalesced } else { 0.0 };
            traffic.cycles[at] += own.count() * (issue + price);
            traffic.compulsory += own.count() * (issue + price.min(self.costs.coalesced));
        }
        if !self.costs.caches.is_empty() {
            // Accesses that differ by constants are one stream.
            let distinct =
                accesses.unique_by(|(at, _, stored)| (*at, stored.access.array, moving_parts(stored.access)));
            let streams = distinct.map(|(at, own, stored)| self.stream(at, own, stored.access)).collect_vec();
            self.fill_caches(&streams, placed, depth, &mut traffic);
        }
        traffic
    }

    fn fill_caches(&self, streams: &[Stream], placed: &[Placed], depth: usize, traffic: &mut Traffic) {
        let mut parts = BTreeMap::<_, f64>::new();
        for stream in streams {
            for (level, &bytes) in stream.footprints.iter().enumerate() {
                parts.entry(stream.key(level)).and_modify(|known| *known = known.max(bytes)).or_insert(bytes);
            }
        }
        // For the path down to each loop, the footprint of one iteration.
        let iterations = parts.iter().map(|((path, ..), bytes)| (*path, *bytes)).into_grouping_map().sum();
        for cache in &self.costs.caches {
            let (mut fetched, mut compulsory) = (BTreeMap::new(), BTreeMap::new());
            for stream in streams {
                let fits =
                    (0..=stream.path.len()).find(|&level| iterations[&stream.path[..level]] <= cache.bytes);
                // A nest that fits whole finds its data there.
                let Some(level) = fits.unwrap_or(stream.path.len()).checked_sub(1) else { continue };
                let cycles =
                    |level| placed[stream.leaf].entries(level) * stream.footprints[level] / cache.bandwidth;
                let run =
                    stream.run.filter(|&(ends, _)| ends >= level).map_or(f64::INFINITY, |(_, bytes)| bytes);
                let own = cycles(level) * (1.0 + self.costs.stream_start / run);
                let known =
                    fetched.entry((stream.path[level], stream.key(level))).or_insert((stream.leaf, own));
                *known = if own > known.1 { (stream.leaf, own) } else { *known };
                let least: &mut f64 = compulsory.entry(stream.array).or_default();
                *least = least.max(cycles(level.min(depth)));
            }
            fetched.into_values().for_each(|(leaf, cycles)| traffic.cycles[leaf] += cycles);
            traffic.compulsory += compulsory.values().sum::<f64>();
        }
    }

    fn stream<'p>(&self, leaf: usize, own: &'p Placed, access: &Access) -> Stream<'p> {
        let pitches = self.pitches(own, access);
        // A subscript that is looked up is taken to move like its counter.
        let stride = |source: &Loop| {
            let steps = access
                .subscripts
                .iter()
                .rev()
                .map(|index| index.slope(source.counter).unwrap_or(1) * source.step);
            steps.zip(&pitches).map(|(steps, pitch)| steps as f64 * pitch).sum::<f64>().abs() as i64
        };
        let strides = own.levels.iter().map(|level| level.source.map_or(0, stride)).collect_vec();
        // The neighbours that a stencil reads widen each footprint.
        let moving = moving_parts(access);
        let stencil = own
            .assign
            .accesses()
            .filter(|other| other.array == access.array && moving_parts(other) == moving)
            .collect_vec();
        let widths = (0..pitches.len())
            .rev()
            .map(|at| stencil.iter().map(|other| &other.subscripts[at]).unique().count());
        let halo = pitches
            .iter()
            .zip(widths)
            .map(|(&pitch, width)| (pitch as i64, width as f64 - 1.0))
            .collect_vec();

        let sources = own.levels.iter().map(|level| level.source.map(|source| source.counter)).collect_vec();
        let shape = |from: usize| {
            let trips = |level: usize| {
                if level < from { own.levels[level].together } else { own.levels[level].trips }
            };
            let extent = |source| sources.iter().positions(|own| *own == source).map(trips).product::<f64>();
            let firsts = (0..sources.len()).filter(|&level| !sources[..level].contains(&sources[level]));
            let steps = firsts.map(|level| (strides[level], extent(sources[level]) - 1.0));
            runs(
                f64::from(self.nest.arrays[access.array].element.bytes),
                steps.chain(halo.iter().copied()).collect(),
            )
        };
        let shapes = (0..=strides.len()).map(shape).collect_vec();
        let leaves_run = |&level: &usize| {
            let Level { trips, together, .. } = own.levels[level];
            strides[level] as f64 > shapes[level + 1].1 && trips > together.max(SHORT_LOOP as f64)
        };
        let run = (0..strides.len()).rfind(leaves_run).map(|level| (level, shapes[level + 1].1));
        let footprints = shapes.into_iter().map(|(runs, bytes)| runs * bytes).collect();
        Stream { leaf, path: &own.path, array: access.array, strides, footprints, run }
    }

    /// The bytes between neighbours in each subscript, from the last. A row is as long as its loop is taken to be.
    fn pitches(&self, own: &Placed, access: &Access) -> Vec<f64> {
        let array = &self.nest.arrays[access.array];
        let open = own
            .levels
            .iter()
            .filter_map(|level| level.source)
            .filter(|source| source.most_trips().is_none())
            .collect_vec();
        let mut extents = array.extents.iter().rev();
        let mut length =
            |index: &Expr| match extents.next().map(|extent| (extent.as_constant(), extent.vars())) {
                Some((Some(constant), _)) if !open.iter().any(|source| index.mentions(source.counter)) => {
                    constant
                }
                Some((_, sizes)) => sizes.into_iter().map(|var| self.size(var)).max().unwrap_or(self.nominal),
                None => self.nominal,
            };
        let pitches = access.subscripts.iter().rev().scan(f64::from(array.element.bytes), |pitch, index| {
            Some(std::mem::replace(pitch, *pitch * length(index) as f64))
        });
        pitches.collect()
    }
}

/// The subscripts without their constants, where they are affine.
fn moving_parts(access: &Access) -> Vec<Option<Vec<(&Atom, i64)>>> {
    access.subscripts.iter().map(|index| Some(index.as_index()?.terms().collect())).collect()
}

/// How many runs of neighbouring addresses are reached from one `element` by so many steps of each stride, and their bytes.
fn runs(element: f64, mut steps: Vec<(i64, f64)>) -> (f64, f64) {
    let (mut runs, mut bytes) = (1.0, element);
    steps.sort_by_key(|&(stride, _)| stride);
    // Counters with one stride, as in `a[i + k]`, mostly revisit each other's elements.
    for same in steps.chunk_by(|a, b| a.0 == b.0) {
        let (stride, steps) = (same[0].0 as f64, same.iter().map(|(_, steps)| steps).sum::<f64>());
        if stride <= bytes.max(LINE) { bytes += stride * steps } else { runs *= steps + 1.0 }
    }
    (runs, bytes.max(LINE))
}

//! Lays out the roofline on logarithmic axes.

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Entry, Roofline};
use crate::error::Result;
use crate::figures::figure;
use crate::templates::render;

/// The plot's edges in the picture, as `chart.svg` has them.
const ACROSS: [f64; 2] = [56.0, 704.0];
const UPWARD: [f64; 2] = [372.0, 36.0];
/// More nests than this would hide one another.
const MOST_NESTS: usize = 40;
/// The room that a label takes: its height, and its width for each character.
const LABEL_HEIGHT: f64 = 13.0;
const LETTER_WIDTH: f64 = 6.4;

type Point = [f64; 2];

#[derive(Serialize)]
struct Roof {
    ends: [Point; 2],
    label: Option<String>,
    is_level: bool,
    /// In degrees.
    slope: f64,
    /// Whether it is that of memory or the peak in `double`.
    is_main: bool,
}

#[derive(Serialize)]
struct Dot {
    /// Its place in the ranking, from 1.
    rank: usize,
    x: f64,
    /// The rate that it reached in the end, or else the one that it could reach.
    y: f64,
    y_before: Option<f64>,
    is_measured: bool,
    summary: String,
    /// With where it begins. None if there is no room.
    label: Option<(Point, String)>,
}

/// From the powers of two at its ends to places in the picture.
struct Axis {
    powers: [f64; 2],
    places: [f64; 2],
}

impl Axis {
    fn around(values: impl Iterator<Item = f64>, places: [f64; 2]) -> Self {
        let (least, most) = values.map(f64::log2).minmax().into_option().unwrap_or_default();
        Self { powers: [(least - 0.5).floor(), (most + 0.5).ceil()], places }
    }

    fn ends(&self) -> [f64; 2] {
        self.powers.map(f64::exp2)
    }

    fn place(&self, value: f64) -> f64 {
        let way = (value.log2() - self.powers[0]) / (self.powers[1] - self.powers[0]);
        (10.0 * (self.places[0] + way * (self.places[1] - self.places[0]))).round() / 10.0
    }

    /// Each with its label.
    fn ticks(&self) -> Vec<(f64, String)> {
        let [first, last] = self.powers.map(|power| power as i32);
        let label = |power: i32| match power {
            ..-12 | 17.. => format!("2^{power}"),
            ..0 => format!("1/{}", 1 << -power),
            _ => (1 << power).to_string(),
        };
        let powers = (first..=last).filter(|power| power % ((last - first) / 14 + 1) == 0);
        powers.map(|power| (self.place(f64::from(power).exp2()), label(power))).collect()
    }
}

/// A nest that has a place in the plot.
struct Plotted<'a> {
    rank: usize,
    nest: &'a Entry,
    intensity: f64,
    attainable: f64,
}

impl Roofline {
    pub fn to_svg(&self) -> Result<String> {
        render("roofline/chart.svg", json!({"chart": self.chart(), "is_in_page": false}))
    }

    pub(crate) fn chart(&self) -> Value {
        let (roofs, plotted) = (&self.roofs, self.plotted());
        let (double, memory) = (roofs.double.simd.all_threads, roofs.memory.all_threads);
        let has_float =
            plotted.iter().any(|point| point.nest.counts.as_ref().is_ok_and(|counts| counts.is_single));
        let float = Some(roofs.float.simd.all_threads)
            .filter(|&peak| peak != double && (has_float || plotted.is_empty()));
        let peaks = [
            (if roofs.float == roofs.double { "peak" } else { "double" }, Some(double)),
            ("float", float),
            ("double, one thread", roofs.double.simd.one_thread.filter(|&peak| peak < double)),
            ("double, scalar", roofs.double.scalar),
        ];
        let peaks = peaks.into_iter().filter_map(|(name, rate)| Some((name, rate?))).collect_vec();
        let top = peaks.iter().map(|peak| peak.1).fold(0.0, f64::max);

        let landmarks = [0.125, roofs.ridge() / 8.0, 4.0 * top / memory];
        let intensities = plotted.iter().map(|point| point.intensity).chain(landmarks);
        let across = Axis::around(intensities, ACROSS);
        let [left, right] = across.ends();
        let rates = plotted.iter().flat_map(|point| point.nest.gflops().into_iter().flatten());
        let upward =
            Axis::around(rates.chain(peaks.iter().map(|peak| peak.1)).chain([memory * left * 1.5]), UPWARD);
        let at = |intensity, rate| [across.place(intensity), upward.place(rate)];

        let levels = roofs.caches.iter().map(|cache| (&*cache.name, cache.bandwidth.all_threads));
        let levels = [("memory", memory)].into_iter().chain(levels.rev()).collect_vec();
        let widest = levels.iter().map(|level| level.1).fold(0.0, f64::max);
        let slopes = levels.iter().filter(|(_, rate)| rate * left < top).map(|&(name, rate)| {
            let start = left.max(upward.ends()[0] / rate);
            let ends = [at(start, rate * start), at(top / rate, top)];
            Roof::new(ends, format!("{name} {} GB/s", figure(rate)), rate == memory)
        });
        let flats = peaks.iter().map(|&(name, rate)| {
            let ends = [at(left.max(rate / widest), rate), at(right, rate)];
            Roof::new(ends, format!("{name} {} GFLOP/s", figure(rate)), rate == double)
        });
        let mut lines: Vec<Roof> = Vec::new();
        for roof in slopes.chain(flats) {
            let is_crowded = lines.iter().any(|line| line.label.is_some() && line.lies_along(&roof));
            lines.push(Roof { label: roof.label.filter(|_| !is_crowded), ..roof });
        }
        let mut nests = plotted.iter().map(|point| point.dot(&at)).collect_vec();
        place_labels(&mut nests, &plotted, &lines);
        json!({
            "title": super::text::title(roofs),
            "columns": across.ticks(),
            "rows": upward.ticks(),
            "roofs": lines,
            "nests": nests,
            "has_moves": nests.iter().any(|dot| dot.is_measured),
        })
    }

    /// With a profile, only the nests that have a rate.
    fn plotted(&self) -> Vec<Plotted<'_>> {
        let has_profile = matches!(self.profile, Some(Ok(_)));
        let ranked = self.ranking().into_iter().map(|nth| &self.nests[nth]).zip(1..);
        let plotted =
            ranked.filter(|(nest, _)| !has_profile || nest.gflops().is_some()).filter_map(|(nest, rank)| {
                let attainable = nest.limit(&self.roofs)?.gflops;
                Some(Plotted { rank, nest, intensity: nest.intensity()?, attainable })
            });
        plotted.take(MOST_NESTS).collect()
    }
}

impl Roof {
    fn new(ends @ [from, to]: [Point; 2], label: String, is_main: bool) -> Self {
        let slope = (to[1] - from[1]).atan2(to[0] - from[0]).to_degrees().round();
        Self { ends, label: Some(label), is_level: from[1] == to[1], slope, is_main }
    }

    /// Whether their labels would run into one another.
    fn lies_along(&self, other: &Self) -> bool {
        let end = usize::from(self.is_level);
        let [a, b] = [self, other].map(|roof| roof.ends[end]);
        self.is_level == other.is_level && crate::hypot(a[0] - b[0], a[1] - b[1]) < LABEL_HEIGHT
    }
}

impl Plotted<'_> {
    fn dot(&self, at: &dyn Fn(f64, f64) -> Point) -> Dot {
        let (nest, rates) = (self.nest, self.nest.gflops());
        let [x, y] = at(self.intensity, rates.map_or(self.attainable, |[_, after]| after));
        let has_moved = nest.ran().is_some_and(|timing| timing.ran_fast());
        let achieved =
            rates.map(|[before, after]| format!(", {} before, {} after", figure(before), figure(after)));
        let summary = format!(
            "{} in {}: {} FLOP a byte, {} GFLOP/s attainable{}",
            nest.place(),
            nest.function,
            figure(self.intensity),
            figure(self.attainable),
            achieved.unwrap_or_default()
        );
        let y_before = rates.filter(|_| has_moved).map(|[before, _]| at(self.intensity, before)[1]);
        Dot { rank: self.rank, x, y, y_before, is_measured: rates.is_some(), summary, label: None }
    }
}

/// Gives each label in turn the first free place beside its dot.
fn place_labels(dots: &mut [Dot], plotted: &[Plotted], roofs: &[Roof]) {
    let width = |text: &str| LETTER_WIDTH * text.chars().count() as f64;
    // Each is the left end of a baseline, and a width.
    let mut taken = dots.iter().map(|dot| ([dot.x - 5.0, dot.y + 4.0], 10.0)).collect_vec();
    for Roof { ends: [_, [x, y]], label, .. } in roofs.iter().filter(|roof| roof.is_level) {
        taken.extend(label.as_deref().map(width).map(|wide| ([x - wide, y - 5.0], wide)));
    }
    for (dot, Plotted { nest, .. }) in dots.iter_mut().zip(plotted) {
        let text = format!("{}:{}", nest.function, nest.line);
        let wide = width(&text);
        let is_free = |&[x, y]: &Point| {
            let is_clear = |&([left, base], own): &(Point, f64)| {
                x > left + own || x + wide < left || (y - base).abs() >= LABEL_HEIGHT
            };
            x > ACROSS[0] && x + wide < ACROSS[1] && taken.iter().all(is_clear)
        };
        let sides = [14.0, 4.0, -8.0, 27.0].into_iter().cartesian_product([9.0, -9.0 - wide]);
        let place =
            sides.map(|(down, along)| [(dot.x + along).round(), (dot.y + down).round()]).find(is_free);
        taken.extend(place.map(|at| (at, wide)));
        dot.label = place.map(|at| (at, text));
    }
}

//! The text that times a nest, for the profile and the tuner, and the totals that it leaves in a file.

mod program;

use std::ops::Range;

use codegen::in_users_terms;
use ir::{Condition, Origin, VarKind};
use itertools::Itertools;
use opt::count::Sizes;
use pipeline::{Analysed, Region};
use report::error::Result;

use crate::planned::Planned;
use crate::rewrite::{Rewrite, Wrap};
pub use program::{Observed, Probed, Texts};

const DECLARATIONS: &str = include_str!("probe.h");
/// How many choices of sizes are kept for a nest, and how many sizes in each.
const ROWS: usize = 128;
const SIZES: usize = 13;
/// In `long`s, as `probe.c` lays them out.
const ROW_LENGTH: usize = 3 + SIZES;
const COVERS: usize = 3;
const FIRST_ROW: usize = 4;
const TOTAL_LENGTH: usize = FIRST_ROW + ROWS * ROW_LENGTH;
/// Stands for a size that could not be read.
const UNREAD: i64 = -i64::MAX;

#[derive(Clone)]
pub struct Probe {
    /// Each with the C that gives its value.
    sizes: Vec<(String, String)>,
    /// Whether the functions that the nest calls are part of it, as they are once it is optimized.
    pub covers: bool,
    /// Whether only a coarse plan makes it so.
    is_coarse: bool,
}

/// What one run of the program did in a nest.
pub struct Total {
    pub runs: u64,
    pub seconds: f64,
    pub was_sampled: bool,
    pub rows: Vec<Row>,
}

/// The runs of a nest at one choice of sizes.
pub struct Row {
    pub sizes: Sizes,
    pub runs: u64,
    pub seconds: f64,
}

impl Probe {
    pub fn new(sizes: &[Origin], region: &Region) -> Self {
        let analysed = region.analysed();
        let is_coarse = analysed.is_none() && region.coarse().is_some();
        let readable = sizes.iter().filter_map(|size| Some((size.to_string(), reading(size, analysed)?)));
        Self { sizes: readable.take(SIZES).collect(), covers: analysed.is_some() || is_coarse, is_coarse }
    }

    /// A coarse plan that never runs must not hide the loops inside. Tells whether that changes what is timed.
    pub fn learn(&mut self, outcomes: &[String]) -> bool {
        let is_idle = self.is_coarse && !outcomes.is_empty() && !outcomes.iter().any(|own| own == "fast");
        is_idle && std::mem::take(&mut self.covers)
    }

    pub fn wrap(&self, number: usize, span: Range<usize>) -> Wrap {
        let (run, values) =
            (format!("loopwright_run{number}"), self.sizes.iter().map(|(_, value)| value.as_str()));
        let bits = values.clone().chain(["0"]).join(" | ");
        let count = self.sizes.len().to_string();
        let before = format!(
            "{{ struct loopwright_run {run} __attribute__((__cleanup__(loopwright_leave))); \
             if (loopwright_enter(&{run}, {number}, {bits})) loopwright_start(&{run}, {number}, {}); ",
            [&*count].into_iter().chain(values).join(", ")
        );
        (span, before, " }".into())
    }

    fn total(&self, words: &[i64]) -> Total {
        let seconds = |nanoseconds: i64| nanoseconds.max(0) as f64 / 1e9;
        let row = |words: &[i64]| {
            let sizes = self.sizes.iter().zip(&words[3..]).filter(|(_, value)| **value != UNREAD);
            let sizes = sizes.map(|((name, _), &value)| (name.clone(), value)).collect();
            Row { sizes, runs: words[1] as u64, seconds: seconds(words[2]) }
        };
        let rows = words[FIRST_ROW..].chunks(ROW_LENGTH).filter(|words| words[1] > 0).map(row).collect();
        Total { runs: words[0] as u64, seconds: seconds(words[1]), was_sampled: words[2] != 0, rows }
    }
}

/// A size behind a pointer is read only where the guard would read it.
fn reading(size: &Origin, analysed: Option<&Analysed>) -> Option<String> {
    let value = format!("(long)({})", codegen::place(size));
    if !size.place.is_behind_pointer() {
        return Some(value);
    }
    let Analysed { nest, requirements, .. } = analysed.filter(|analysed| analysed.nest.exit.is_none())?;
    nest.vars.values().find(|var| matches!(&var.kind, VarKind::Input(own) if own == size))?;
    let is_reached = in_users_terms(&Condition::All(requirements.dereferenceable_if.clone()), nest);
    Some(format!("({is_reached} ? {value} : {UNREAD}L)"))
}

/// The text that the launcher would compile, with the `probes` and their declarations.
pub fn instrumented(planned: &Planned, rewrites: &[Rewrite], probes: Vec<Wrap>) -> Result<Vec<u8>> {
    let (top, declarations) = planned.source.inserted_on_top(DECLARATIONS);
    planned.text(rewrites, [vec![(top..top, declarations, String::new())], probes].concat())
}

//! The loops of a run by their time, for `profile`.

use explain::{Listing, describe};
use itertools::Itertools;
use report::error::Result;
use report::profile::Timing;
use report::ranking::{Loop, Ranking, Seconds};
use report::{LoopReport, Verdict};

use super::{Nest, Purpose, Survey, remedies};
use crate::planned::Remarks;

/// A rewritten nest has gained from this speed-up on.
pub(super) const GAIN: f64 = 1.1;

impl Survey<'_> {
    pub fn ranking(&self) -> Result<(Ranking, Remarks)> {
        self.analyse(Purpose::Ranking, |nests, profiled| {
            let (profile, profiler) = profiled.expect("a ranking has a workload")?;
            // A nest that was compiled several times is one loop to the user.
            let twins =
                nests.iter().filter(|nest| nest.ran().is_some()).into_group_map_by(|nest| nest.identity());
            let mut found = Vec::new();
            for (nth, twins) in twins.values().enumerate() {
                (self.progress)(&format!("explaining loop {}", nth + 1));
                found.push(Finding::new(twins));
            }
            found.sort_by(|a, b| b.row.seconds.original.total_cmp(&a.row.seconds.original));
            remedies::add(&mut found, &profiler, profile.seconds[1]);
            let loops = found.into_iter().map(|finding| finding.row).collect();
            Ok(Ranking::new(profile, loops))
        })
    }
}

pub(super) struct Finding<'a> {
    pub nest: &'a Nest<'a>,
    pub timing: &'a Timing,
    /// The loop of the nest that has the obstacle.
    pub culprit: LoopReport,
    pub row: Loop,
}

impl<'a> Finding<'a> {
    fn new(twins: &[&'a Nest<'a>]) -> Self {
        let timed = twins.iter().filter_map(|&nest| Some((nest, nest.ran()?)));
        let [original, optimized] =
            [0, 1].map(|side| timed.clone().map(|(_, timing)| timing.seconds[side]).sum());
        let runs = timed.clone().map(|(_, timing)| timing.runs).sum();
        let (nest, timing) =
            timed.max_by(|a, b| a.1.seconds[0].total_cmp(&b.1.seconds[0])).expect("they ran");
        let (loops, (file, place, function)) = (nest.loops(), nest.identity());
        let (first, culprit) =
            (&loops[0], loops.iter().find(|own| !own.advice.is_empty()).unwrap_or(&loops[0]));
        let has_gained = first.is_optimized() && original > optimized * GAIN;
        let row = Loop {
            file,
            line: place.line,
            function,
            runs,
            seconds: Seconds { original, optimized },
            applied: first.done(),
            reason: (!has_gained).then(|| obstacle(first, culprit, timing)),
            remedy: None,
        };
        Self { nest, timing, culprit: culprit.clone(), row }
    }
}

impl Nest<'_> {
    /// The outermost comes first.
    fn loops(&self) -> Vec<LoopReport> {
        let (planned, first) = (&self.file.planned, &self.sites[0]);
        let inside = first.at().0 as usize..self.sites[self.sites.len() - 1].span.end;
        let [start, end] = [inside.start, inside.end]
            .map(|at| planned.regions.partition_point(|region| (region.at().0 as usize) < at));
        describe(
            self.sites,
            &planned.regions[start..end],
            &planned.settings,
            &self.file.places,
            Listing::Verdicts,
        )
    }
}

/// The one thing that kept a nest from gaining. `first` is its outermost loop.
fn obstacle(first: &LoopReport, culprit: &LoopReport, timing: &Timing) -> String {
    let declined = timing.guard.iter().find_map(|outcome| outcome.strip_prefix("original: "));
    if let Some(why) = declined.filter(|_| !timing.ran_fast()) {
        return format!("the original ran, since {why}");
    }
    let dependence = (culprit.verdict == Verdict::Sequential).then_some(&culprit.reason);
    let unchanged = first.unchanged.as_ref().filter(|_| !first.is_optimized());
    let doubt = (culprit.verdict == Verdict::Unknown).then_some(&culprit.reason);
    let found =
        itertools::chain!(dependence, culprit.declined.first(), &culprit.not_on_threads, doubt, unchanged)
            .next();
    match found {
        Some(why) if culprit.declined.contains(why) => {
            format!("the loop at line {} gets {why}", culprit.place.line)
        }
        Some(why) if culprit.place != first.place => {
            format!("in the loop at line {}, {why}", culprit.place.line)
        }
        Some(why) => why.clone(),
        None if first.is_optimized() => {
            "the new code is no faster than the compiler's own, at these sizes".into()
        }
        None => first.reason.clone(),
    }
}

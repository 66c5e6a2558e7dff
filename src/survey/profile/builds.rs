//! Builds the program with a probe around each nest, and with none, some or all of the nests' steps.

use itertools::Itertools;
use opt::transform::Step;
use pipeline::{Analysed, Optimized};
use report::error::Result;

use super::{Profiler, SurveyedFile, TimedNest};
use crate::launcher::StandIn;
use crate::program::Build;
use crate::rewrite::{Code, Rewrite};
use crate::timing::probes::{Placed, instrumented};

#[derive(Clone, Copy, PartialEq)]
pub enum Version {
    Original,
    Optimized,
    WithoutLanes,
}

pub fn is_for_lanes(step: &Step) -> bool {
    matches!(step, Step::Vectorize(..) | Step::Skim(_))
}

pub fn is_for_locality(step: &Step) -> bool {
    !is_for_lanes(step) && !step.needs_threads() && !step.is_preamble()
}

/// None unless the nest has steps of both kinds, and the others can stand without those for lanes.
pub fn without_lanes((analysed, optimized): (&Analysed, &Optimized)) -> Option<Optimized> {
    let others =
        optimized.without_preamble().iter().filter(|step| !is_for_lanes(step)).cloned().collect_vec();
    let has_both = others.len() < optimized.without_preamble().len() && others.iter().any(is_for_locality);
    has_both.then(|| analysed.follow(&others).ok()).flatten()
}

impl Profiler<'_> {
    pub(super) fn build(&self, versions: &[Version]) -> Result<Vec<Build>> {
        let stand_ins = |&version: &Version| {
            let stand_ins = self
                .files
                .iter()
                .map(|file| Ok((file.source, self.stand_in(file, &self.rewrites(file, version))?)));
            stand_ins.collect::<Result<Vec<_>>>()
        };
        self.probed
            .build(&versions.iter().map(stand_ins).collect::<Result<Vec<_>>>()?, None)
            .into_iter()
            .collect()
    }

    fn rewrites<'a>(&'a self, file: &'a SurveyedFile, version: Version) -> Vec<Rewrite<'a>> {
        match version {
            Version::Original => vec![],
            Version::Optimized => Rewrite::all(&file.planned.regions),
            Version::WithoutLanes => {
                self.nests_of(file).filter_map(|(_, nest)| nest.scalar_rewrite()).collect()
            }
        }
    }

    pub(super) fn stand_in(&self, file: &SurveyedFile, rewrites: &[Rewrite]) -> Result<StandIn> {
        let probes = self.nests_of(file).map(|(number, nest)| Placed {
            number,
            probe: &self.probed.probes[number],
            region: nest.region,
        });
        instrumented(&file.planned, rewrites, &probes.collect_vec())
    }

    /// Each with the number of its probe.
    fn nests_of(&self, file: &SurveyedFile) -> impl Iterator<Item = (usize, &TimedNest<'_>)> {
        self.timed.iter().enumerate().filter(|(_, nest)| nest.file.source.key == file.source.key)
    }
}

impl TimedNest<'_> {
    fn scalar_rewrite(&self) -> Option<Rewrite<'_>> {
        let code = self
            .region
            .analysed()
            .zip(self.without_lanes.as_ref())
            .map(|(analysed, own)| Code::Planned(analysed, own));
        code.map(|code| Rewrite { region: self.region, code }).or(Rewrite::of(self.region))
    }
}

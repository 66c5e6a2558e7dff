//! Builds the program with a probe around each nest, and with none, some or all of the nests' steps.

use std::path::PathBuf;

use itertools::Itertools;
use opt::transform::Step;
use pipeline::{Analysed, Optimized};
use report::error::Result;

use super::{Profiler, SurveyedFile, TimedNest};
use crate::rewrite::{Code, Rewrite};
use crate::timing::probes::{Object, Probed, instrumented, side_by_side};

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
    /// Builds them side by side.
    pub(super) fn build(
        &self,
        probed: &Probed,
        nests: &[TimedNest],
        versions: &[Version],
    ) -> Result<Vec<PathBuf>> {
        let mut jobs = Vec::new();
        for &version in versions {
            let program = self.folder.join(format!("program{}", version as u8));
            let mut objects = Vec::new();
            for file in self.files {
                let object = program.with_extension(format!("{}.o", file.place));
                objects.push((file.place, object, Some(text(file, nests, version)?)));
            }
            jobs.push((program, objects));
        }
        let build =
            |(program, objects): (PathBuf, Vec<Object>)| probed.build(&program, &objects).map(|()| program);
        side_by_side(jobs, build).into_iter().collect()
    }
}

fn text(file: &SurveyedFile, nests: &[TimedNest], version: Version) -> Result<Vec<u8>> {
    let own = nests.iter().enumerate().filter(|(_, nest)| nest.file.place == file.place);
    let probes = own.clone().map(|(number, nest)| nest.probe.wrap(number, nest.span.clone()));
    let rewrites = match version {
        Version::Original => vec![],
        Version::Optimized => Rewrite::all(&file.planned.regions),
        Version::WithoutLanes => own.filter_map(|(_, nest)| nest.scalar_rewrite()).collect(),
    };
    instrumented(&file.planned, &rewrites, probes.collect())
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

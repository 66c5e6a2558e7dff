//! Builds the program with a probe around each nest, and with none, some or all of the nests' steps.

use std::path::PathBuf;

use itertools::Itertools;
use opt::transform::Step;
use pipeline::{Dump, Optimized};
use report::error::Result;

use super::{Profiler, Watched};
use crate::rewrite::Rewrite;
use crate::timing::probes::{Probed, declarations, side_by_side};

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
pub fn without_lanes(Rewrite { analysed, optimized, .. }: Rewrite) -> Option<Optimized> {
    let others = optimized.moves().iter().filter(|step| !is_for_lanes(step)).cloned().collect_vec();
    let has_both = others.len() < optimized.moves().len() && others.iter().any(is_for_locality);
    has_both.then(|| analysed.follow(&others, &mut Dump::default()).ok()).flatten()
}

impl Profiler<'_> {
    /// Builds them side by side.
    pub(super) fn build(&self, probed: &Probed, versions: &[Version]) -> Result<Vec<PathBuf>> {
        let job = |&version: &Version| {
            Ok((self.folder.join(format!("program{}", version as u8)), self.texts(version)?))
        };
        let build = |(program, texts): (PathBuf, Vec<(usize, Vec<u8>)>)| {
            let mut objects = Vec::new();
            for (place, text) in texts {
                let object = program.with_extension(format!("{place}.o"));
                probed.compile(&text, &object)?;
                objects.push((place, object));
            }
            probed.link(&objects, &program).map(|()| program)
        };
        side_by_side(versions.iter().map(job).collect::<Result<_>>()?, build).into_iter().collect()
    }

    /// Of the files that have loops, each with its place in the command.
    fn texts(&self, version: Version) -> Result<Vec<(usize, Vec<u8>)>> {
        let texts = self.files.iter().map(|file| {
            let own =
                self.nests.iter().enumerate().filter(|(_, it)| it.file.place == file.place).collect_vec();
            let probes = own.iter().map(|(number, it)| it.probe.wrap(*number, it.span.clone()));
            let rewrites = match version {
                Version::Original => vec![],
                Version::Optimized => Rewrite::all(&file.planned.regions),
                Version::WithoutLanes => own.iter().filter_map(|(_, it)| it.scalar_rewrite()).collect(),
            };
            let source = file.unit.source;
            let wraps = [declarations(source)].into_iter().chain(probes).collect();
            Ok((file.place, file.planned.text(source, &rewrites, wraps)?))
        });
        texts.collect()
    }
}

impl Watched<'_> {
    fn scalar_rewrite(&self) -> Option<Rewrite<'_>> {
        let whole = Rewrite::of(self.region)?;
        Some(Rewrite { optimized: self.without_lanes.as_ref().unwrap_or(whole.optimized), ..whole })
    }
}

//! The nests that can be tuned, and the text of a source under a choice for each.

use frontend_c::Preprocessed;
use pipeline::tune::{Choice, Key, fingerprint, target};
use pipeline::{Analysed, Region, Unchanged};
use report::error::Result;

use super::store::TuningStore;
use crate::planned::Planned;
use crate::rewrite::{Code, Rewrite};
use crate::timing::probes::{Probe, instrumented};

/// One C file of the program.
pub struct Source<'a> {
    /// Among the compiler's arguments.
    pub place: usize,
    pub preprocessed: &'a Preprocessed,
    /// None if it has nothing to rewrite.
    pub planned: Option<Planned<'a>>,
    pub store: &'a TuningStore,
}

/// A nest, or several of one function that are written alike and so share an entry.
pub struct Tunable<'a> {
    pub source: &'a Source<'a>,
    pub key: Key,
    /// `FILE:LINE in FUNCTION`
    pub name: String,
    pub line: u32,
    pub analysed: &'a Analysed,
    pub probe: Probe,
    regions: Vec<&'a Region<'a>>,
}

pub fn tunables<'a>(sources: &'a [Source]) -> Vec<Tunable<'a>> {
    let mut tunables: Vec<Tunable> = Vec::new();
    for source in sources {
        let Some(Planned { parsed, regions, settings, .. }) = &source.planned else { continue };
        for region in regions.iter().filter(|region| region.user_steps.is_none()) {
            let is_worthwhile = |analysed: &&Analysed| !matches!(analysed.optimized, Err(Unchanged::Trivial));
            let Some(analysed) = region.analysed().filter(is_worthwhile) else { continue };
            let Some(nest) = fingerprint(&parsed.unit, region.sites) else { continue };
            let (function, line) = (region.sites[0].function.clone(), source.preprocessed.line(region.at()));
            let (name, line) = (format!("{line} in {function}"), line.number);
            let key = Key { file: source.store.source.clone(), function, nest, target: target(settings) };
            let (probe, regions) = (Probe::new(&[], Some(analysed)), vec![region]);
            match tunables.iter_mut().find(|twin| source.holds(twin) && twin.key == key) {
                Some(twin) => twin.regions.push(region),
                None => tunables.push(Tunable { source, key, name, line, analysed, probe, regions }),
            }
        }
    }
    tunables
}

impl Source<'_> {
    pub fn holds(&self, tunable: &Tunable) -> bool {
        tunable.source.place == self.place
    }

    /// Removes the entries that were made for this source and these settings, but for nests that it no longer has.
    pub fn remove_stale(&self, tunables: &[Tunable]) -> Result<usize> {
        let Some(Planned { settings, .. }) = &self.planned else { return Ok(0) };
        self.store.remove(|key| {
            key.target == target(settings)
                && settings.function.as_ref().is_none_or(|only| *only == key.function)
                && tunables.iter().all(|tunable| tunable.key != *key)
        })
    }

    /// What the launcher would compile under a choice for each of the `tunables`, with a probe around each nest.
    pub fn text(&self, tunables: &[Tunable], choices: &[Choice]) -> Result<Vec<u8>> {
        let Some(planned) = &self.planned else { return Ok(self.preprocessed.text.clone()) };
        let (mut probes, mut outcomes) = (Vec::new(), Vec::new());
        for (number, tunable) in tunables.iter().enumerate().filter(|(_, own)| self.holds(own)) {
            for &region in &tunable.regions {
                let analysed = region.analysed().expect("only such a region is tuned");
                probes.push(tunable.probe.wrap(number, region.span()));
                let steps = if let Choice::Steps(steps) = &choices[number] { Some(steps) } else { None };
                outcomes.push((region, analysed, steps.map(|steps| analysed.follow(steps))));
            }
        }
        let rewrites = outcomes.iter().filter_map(|(region, analysed, outcome)| match outcome {
            Some(Ok(optimized)) => Some(Rewrite { region, code: Code::Planned(analysed, optimized) }),
            Some(Err(Unchanged::Off)) => None,
            Some(Err(_)) | None => Rewrite::of(region),
        });
        instrumented(planned, &rewrites.collect::<Vec<_>>(), probes)
    }
}

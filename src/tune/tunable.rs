//! The nests that can be tuned, and what stands in for a source under a choice for each.

use itertools::Itertools;
use pipeline::tune::{Choice, Key, fingerprint, target};
use pipeline::{Analysed, Region, Unchanged};
use report::error::Result;

use super::store::TuningStore;
use crate::launcher::StandIn;
use crate::planned::Planned;
use crate::program;
use crate::rewrite::{Code, Rewrite};
use crate::timing::probes::{Placed, Probe, instrumented};

/// One source of the program that has loops.
pub struct Source<'a> {
    pub compiled: &'a program::Source,
    pub planned: Planned<'a>,
    pub store: TuningStore,
}

/// A nest, or several of one function that are written alike and so share an entry. So do the copies that
/// gfortran makes as it inlines a procedure.
pub struct Tunable<'a> {
    pub source: &'a Source<'a>,
    pub key: Key,
    /// `FILE:LINE in FUNCTION`
    pub name: String,
    pub line: u32,
    pub probe: Probe,
    /// The first speaks for all, and is rewritten if any is.
    pub regions: Vec<&'a Region<'a>>,
}

pub fn tunables<'a>(sources: &'a [Source]) -> Vec<Tunable<'a>> {
    let mut tunables: Vec<Tunable> = Vec::new();
    for source in sources {
        let Planned { parsed, regions, settings, .. } = &source.planned;
        for region in regions.iter().filter(|region| region.user_steps.is_none()) {
            let is_worthwhile = |analysed: &Analysed| !matches!(analysed.optimized, Err(Unchanged::Trivial));
            if !region.analysed().is_some_and(is_worthwhile) && region.coarse().is_none()
                || !parsed.unit.can_probe(region.sites)
            {
                continue;
            }
            let Some(nest) = fingerprint(&*parsed.unit, region.sites) else { continue };
            let (function, line) = (region.sites[0].function.clone(), parsed.unit.line(region.at()));
            let (name, line) = (format!("{line} in {function}"), line.number);
            let key = Key { file: source.store.source.clone(), function, nest, target: target(settings) };
            match tunables.iter_mut().find(|twin| source.holds(twin) && twin.key == key) {
                Some(twin) => twin.regions.push(region),
                None => tunables.push(Tunable {
                    source,
                    key,
                    name,
                    line,
                    probe: Probe::new(&[], region),
                    regions: vec![region],
                }),
            }
        }
    }
    tunables
        .iter_mut()
        .for_each(|tunable| tunable.regions.sort_by_key(|region| Rewrite::of(region).is_none()));
    tunables
}

impl Tunable<'_> {
    /// Under the planner's choice.
    pub fn is_rewritten(&self) -> bool {
        Rewrite::of(self.regions[0]).is_some()
    }

    /// A nest that lacks only room may get that of the others.
    pub fn may_cost_code(&self) -> bool {
        let lacks_room = |analysed: &Analysed| matches!(analysed.optimized, Err(Unchanged::AllowanceSpent));
        self.is_rewritten() || self.regions[0].analysed().is_some_and(lacks_room)
    }
}

impl Source<'_> {
    pub fn holds(&self, tunable: &Tunable) -> bool {
        tunable.source.compiled.key == self.compiled.key
    }

    /// Removes the entries that were made for this source and these settings, but for nests that it no longer has.
    pub fn remove_stale(&self, tunables: &[Tunable]) -> Result<usize> {
        let settings = &self.planned.settings;
        self.store.remove(|key| {
            key.target == target(settings)
                && settings.function.as_ref().is_none_or(|only| *only == key.function)
                && tunables.iter().all(|tunable| tunable.key != *key)
        })
    }

    /// What the launcher would compile under a choice for each of the `tunables`, with a probe around each nest.
    pub fn stand_in(&self, tunables: &[Tunable], choices: &[Choice]) -> Result<StandIn> {
        let (mut probes, mut outcomes) = (Vec::new(), Vec::new());
        for region in &self.planned.regions {
            let number = tunables
                .iter()
                .position(|tunable| tunable.regions.iter().any(|own| std::ptr::eq(*own, region)));
            probes.extend(number.map(|number| Placed { number, probe: &tunables[number].probe, region }));
            outcomes.push(match number.map(|number| &choices[number]) {
                Some(Choice::Steps(steps)) => {
                    Some(region.analysed().map_or(Err(Unchanged::Off), |own| own.follow(steps)))
                }
                Some(Choice::Planner) | None => None,
            });
        }
        let rewrites = self.planned.regions.iter().zip(&outcomes).flat_map(|(region, outcome)| {
            match (region.analysed(), outcome) {
                (Some(analysed), Some(Ok(optimized))) => {
                    vec![Rewrite { region, code: Code::Planned(analysed, optimized) }]
                }
                (_, Some(Err(Unchanged::Off))) => vec![],
                _ => Rewrite::all(std::slice::from_ref(region)),
            }
        });
        instrumented(&self.planned, &rewrites.collect_vec(), &probes)
    }
}

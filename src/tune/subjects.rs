//! The nests that can be tuned, and the text of a source under a choice for each.

use frontend_c::Preprocessed;
use pipeline::tune::{Choice, Key, fingerprint, target};
use pipeline::{Analysed, Dump, Region, Unchanged};
use report::error::Result;

use super::book::Book;
use crate::rewrite::Rewrite;
use crate::rewrite::preprocessed::{Parsed, Planned};
use crate::timing::probes::{Probe, declarations};

/// One C file of the program.
pub struct Source<'a> {
    /// Among the compiler's arguments.
    pub place: usize,
    pub preprocessed: &'a Preprocessed,
    /// None if it has nothing to rewrite.
    pub planned: Option<(&'a Parsed<'a>, Planned<'a>)>,
}

/// A nest, or several of one function that are written alike and so share an entry.
pub struct Subject<'a> {
    /// Its place among the sources.
    pub source: usize,
    pub key: Key,
    /// `FILE:LINE in FUNCTION`
    pub name: String,
    pub line: u32,
    pub analysed: &'a Analysed,
    pub probe: Probe,
    regions: Vec<&'a Region<'a>>,
}

/// `books` has one for each source.
pub fn subjects<'a>(sources: &'a [Source], books: &[Book]) -> Vec<Subject<'a>> {
    let mut subjects: Vec<Subject> = Vec::new();
    for (nth, (source, book)) in sources.iter().zip(books).enumerate() {
        let Some((parsed, Planned { regions, settings, .. })) = &source.planned else { continue };
        for region in regions.iter().filter(|region| region.steered.is_none()) {
            let (Ok(analysed), Some(nest)) = (&region.outcome, fingerprint(&parsed.unit, region.sites))
            else {
                continue;
            };
            if let Err(Unchanged::Trivial) = analysed.optimized {
                continue;
            }
            let (site, target) = (&region.sites[0], target(&settings.goal, settings.semantics.reassociate));
            let key = Key { file: book.source.clone(), function: site.function.clone(), nest, target };
            let line = source.preprocessed.line(site.at());
            let name = format!("{line} in {}", site.function);
            match subjects.iter_mut().find(|it| it.source == nth && it.key == key) {
                Some(twin) => twin.regions.push(region),
                None => subjects.push(Subject {
                    source: nth,
                    key,
                    name,
                    line: line.number,
                    analysed,
                    probe: Probe::new(&[], Some(analysed)),
                    regions: vec![region],
                }),
            }
        }
    }
    subjects
}

/// Removes the entries that were made for these sources and settings, but for nests that they no longer have.
pub fn remove_stale(sources: &[Source], books: &[Book], subjects: &[Subject]) -> Result<usize> {
    let remove = |(source, book): (&Source, &Book)| {
        let (_, Planned { settings, .. }) = source.planned.as_ref()?;
        let target = target(&settings.goal, settings.semantics.reassociate);
        Some(book.remove(|key| {
            key.target == target
                && settings.function.as_ref().is_none_or(|only| *only == key.function)
                && subjects.iter().all(|it| it.key != *key)
        }))
    };
    sources.iter().zip(books).filter_map(remove).sum()
}

impl Source<'_> {
    /// What the launcher would compile, with a probe around each nest. The `nests` have their probes' numbers.
    pub fn text(&self, nests: &[(usize, &Subject, &Choice)]) -> Result<Vec<u8>> {
        let Some((_, planned)) = &self.planned else {
            return Ok(self.preprocessed.text.clone());
        };
        let regions = || {
            let each = nests
                .iter()
                .flat_map(|&(_, subject, choice)| subject.regions.iter().map(move |it| (*it, choice)));
            each.filter_map(|(region, choice)| Some((region, region.outcome.as_ref().ok()?, choice)))
        };
        let followed: Vec<_> = regions()
            .map(|(_, analysed, choice)| match choice {
                Choice::Planner => None,
                Choice::Steps(steps) => Some(analysed.follow(steps, &mut Dump::default())),
            })
            .collect();
        let rewrites =
            regions().zip(&followed).filter_map(|((region, analysed, _), followed)| match followed {
                Some(Ok(optimized)) => Some(Rewrite { region, analysed, optimized }),
                Some(Err(Unchanged::Off)) => None,
                Some(Err(_)) | None => Rewrite::of(region),
            });
        let probes = nests.iter().flat_map(|&(number, subject, _)| {
            subject.regions.iter().map(move |it| subject.probe.wrap(number, it.span()))
        });
        let wraps = [declarations(self.preprocessed)].into_iter().chain(probes).collect();
        planned.text(self.preprocessed, &rewrites.collect::<Vec<_>>(), wraps)
    }
}

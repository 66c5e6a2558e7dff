//! The nests of a program, and their counts.

use std::collections::{HashMap, HashSet};

use frontend::Site;
use itertools::Itertools;
use opt::count::{Countable, Sizes, Uncounted};
use pipeline::Region;
use report::error::{Error, Result};
use report::profile::Timing;
use report::roofline::Entry;
use report::{Place, Span, list};

use super::{Survey, SurveyedFile};

/// A loop with those inside it, or several that are fused.
pub(super) struct Nest<'a> {
    pub file: &'a SurveyedFile<'a>,
    pub sites: &'a [Site],
    pub region: Option<&'a Region<'a>>,
    pub countable: std::result::Result<Countable, Uncounted>,
    pub timing: Option<Timing>,
}

impl Survey<'_> {
    pub(super) fn nests<'a>(&self, files: &'a [SurveyedFile<'a>], by_regions: bool) -> Result<Vec<Nest<'a>>> {
        let of_region = |file, region: &'a Region| Nest::new(file, region.sites, Some(region));
        let of_file = |file: &'a SurveyedFile<'a>| match by_regions {
            true => file.planned.regions.iter().map(|region| of_region(file, region)).collect(),
            false => self.written_nests(file, &file.sites),
        };
        let nests = files.iter().flat_map(of_file).collect_vec();
        match &self.options.function {
            Some(name) if nests.is_empty() => Err(Error::no_function(name)),
            _ => Ok(nests),
        }
    }

    /// Those inside a nest that cannot be counted follow it.
    fn written_nests<'a>(&self, file: &'a SurveyedFile<'a>, sites: &'a [Site]) -> Vec<Nest<'a>> {
        let wanted =
            sites.iter().filter(|site| self.options.function.iter().all(|name| *name == site.function));
        let with_inner = |site: &'a Site| {
            let nest = Nest::new(file, std::slice::from_ref(site), None);
            let inner = if nest.countable.is_err() { self.written_nests(file, &site.inner) } else { vec![] };
            [nest].into_iter().chain(inner)
        };
        wanted.flat_map(with_inner).collect()
    }

    /// A note on each `--param` that changes nothing.
    pub(super) fn unused_sizes(&self, nests: &[Nest]) -> Vec<String> {
        let sizes = nests.iter().flat_map(Nest::sizes);
        let known = sizes.map(ToString::to_string).unique().collect_vec();
        let others =
            if known.is_empty() { String::new() } else { format!("; the sizes are {}", list(&known, "and")) };
        let idle = self.sizes.keys().filter(|name| !known.contains(name));
        idle.map(|name| format!("no count depends on `{name}`{others}")).collect()
    }
}

/// A nest may be compiled several times, in a header or under other flags. Its repetitions stay only if they ran.
/// Of a project, so do only the files in which something ran.
pub(super) fn distinct(mut nests: Vec<Nest>, is_project: bool) -> Vec<Nest> {
    let running = nests.iter().filter(|nest| nest.ran().is_some());
    let busy: HashSet<_> = running.clone().map(|nest| nest.file.source.key.clone()).collect();
    let mut listed: HashSet<_> = running.map(Nest::identity).collect();
    nests.retain(|nest| {
        let is_wanted = !is_project || busy.contains(&nest.file.source.key);
        nest.ran().is_some() || is_wanted && listed.insert(nest.identity())
    });
    nests
}

/// One source has several nests at one place if gfortran has inlined their procedure, or has made several of an array
/// statement. The one that took longest stays, with the runs and the time of all.
pub(super) fn added_up(nests: Vec<Nest>) -> Vec<Nest> {
    let (mut kept, mut places) = (Vec::<Nest>::new(), HashMap::new());
    for nest in nests {
        let place = *places.entry((&nest.file.source.key, nest.identity())).or_insert(kept.len());
        match kept.get_mut(place) {
            Some(first) => first.absorb(nest),
            None => kept.push(nest),
        }
    }
    kept
}

impl<'a> Nest<'a> {
    fn new(file: &'a SurveyedFile<'a>, sites: &'a [Site], region: Option<&'a Region<'a>>) -> Self {
        let sketch = file.places.frontend.sketch(sites).map_err(Uncounted::from);
        let countable = sketch.and_then(|sketch| Countable::new(sketch, sites[0].at()));
        Self { file, sites, region, countable, timing: None }
    }

    fn absorb(&mut self, mut copy: Self) {
        let seconds = |nest: &Self| nest.ran().map(|timing| timing.seconds[0]);
        if seconds(&copy) > seconds(self) {
            std::mem::swap(self, &mut copy);
        }
        if let Some((sum, part)) = self.timing.as_mut().zip(copy.ran()) {
            sum.runs += part.runs;
            sum.seconds = [0, 1].map(|side| sum.seconds[side] + part.seconds[side]);
            sum.is_estimate |= part.is_estimate;
            sum.sizes_vary |= part.sizes_vary || part.sizes != sum.sizes;
        }
    }

    /// Those that its counts depend on.
    pub fn sizes(&self) -> &[ir::Origin] {
        self.countable.as_ref().map_or(&[], |countable| &countable.sizes)
    }

    pub fn ran(&self) -> Option<&Timing> {
        self.timing.as_ref().filter(|timing| timing.runs > 0)
    }

    /// Its file, place and function.
    pub fn identity(&self) -> (String, Place, String) {
        let span = self.span();
        (span.source().name().into(), span.start(), self.sites[0].function.clone())
    }

    /// Of its first loop's header.
    fn span(&self) -> Span {
        self.file.places.span(self.file.places.frontend.header(&self.sites[0]))
    }

    /// The nest's row of the roofline. Sizes seen in the profile overrule those that were `given`.
    pub(super) fn entry(&self, given: &Sizes) -> Entry {
        let seen = self.timing.iter().flat_map(|timing| timing.sizes.clone());
        let mut sizes: Sizes = given.clone().into_iter().chain(seen).collect();
        sizes.retain(|name, _| self.sizes().iter().any(|size| size.to_string() == *name));
        let counts =
            self.countable.as_ref().map_err(Clone::clone).and_then(|countable| countable.count(&sizes));
        let mut timing = self.timing.clone();
        // A rate needs the sizes of the run, and no others.
        if let Some(timing) = timing.as_mut().filter(|timing| timing.sizes != sizes) {
            timing.seconds_a_run = None;
        }
        let (span, function) = (self.span(), self.sites[0].function.clone());
        let counts = counts.map_err(|why| why.to_string());
        Entry { file: span.source().name().into(), line: span.start().line, function, sizes, counts, timing }
    }
}

//! Gathers what the page shows of each nest.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use codegen::cpu::NESTS_HEADING;
use explain::Listing;
use frontend::Site;
use ir::Position;
use itertools::Itertools;
use machine::roofline::Roofs;
use pipeline::user_steps::{Names, Snapshot, follow};
use pipeline::{Region, space};
use report::LoopReport;
use report::error::Result;
use report::page::{MOST_ILLUSTRATED, Page, Section, Space};

use super::{Nest, Purpose, Survey, SurveyedFile};
use crate::planned::Remarks;
use crate::rewrite::Rewrite;

impl Survey<'_> {
    pub fn page(&self, roofs: Roofs) -> Result<(Page, Remarks)> {
        self.analyse(Purpose::Page, |nests, profiled| {
            let heaviest = (0..nests.len()).sorted_by_key(|&nth| Reverse(nests[nth].weight()));
            let illustrated: HashSet<_> = heaviest.take(MOST_ILLUSTRATED).collect();
            let (mut sections, mut verdicts) = (Vec::new(), HashMap::new());
            for (nth, nest) in nests.iter().enumerate() {
                (self.progress)(&format!("describing nest {} of {}", nth + 1, nests.len()));
                let loops = verdicts.entry(&nest.file.source.key).or_insert_with(|| nest.file.loops());
                sections.push(nest.section(loops, illustrated.contains(&nth))?);
            }

            let of_project =
                nests.iter().map(|nest| &nest.file.source.path).filter(|_| self.files.is_empty());
            let files =
                self.files.iter().chain(of_project.unique()).map(|file| file.display().to_string()).collect();
            let roofline = self.under(roofs, nests, profiled);
            Ok(Page { files, roofline, sections, vmips: None, fermi: None })
        })
    }
}

impl SurveyedFile<'_> {
    /// The verdict on each loop, by its place.
    fn loops(&self) -> HashMap<Position, LoopReport> {
        let (sites, settings) = (Site::all(&self.sites).into_iter(), &self.planned.settings);
        let wanted = sites.filter(|site| settings.is_for(&site.function, self.places.frontend));
        let reports = self.planned.describe(&self.places, Listing::Dependences);
        wanted.map(Site::at).zip_eq(reports).collect()
    }
}

impl Nest<'_> {
    /// Its time, or without a profile a guess at how much it matters.
    fn weight(&self) -> impl Ord + use<> {
        let nanoseconds = self.timing.as_ref().map_or(0, |timing| (timing.seconds[0] * 1e9) as u64);
        let outcome = self.region.and_then(Region::analysed);
        let depth = outcome
            .and_then(|analysed| analysed.analysis.statements.values().map(|stmt| stmt.loops.len()).max());
        (nanoseconds, outcome.is_some_and(|analysed| analysed.optimized.is_ok()), depth)
    }

    fn section(&self, verdicts: &mut HashMap<Position, LoopReport>, is_illustrated: bool) -> Result<Section> {
        // The loops inside one that was refused are nests of their own.
        let is_whole = self.region.and_then(Region::analysed).is_some();
        let sites = if is_whole { Site::all(self.sites) } else { self.sites.iter().collect() };
        let rewrite = self.region.and_then(Rewrite::of);
        let tree =
            self.region.and_then(Region::optimized).map(|(_, optimized)| optimized.program.to_string());
        let code = rewrite.filter(|_| is_illustrated).map(|rewrite| self.code(rewrite)).transpose()?;
        Ok(Section {
            loops: sites.into_iter().filter_map(|site| verdicts.remove(&site.at())).collect(),
            tree,
            code,
            space: is_illustrated.then(|| self.space()).flatten(),
        })
    }

    /// Its own functions, without the support code.
    fn code(&self, rewrite: Rewrite) -> Result<String> {
        let prelude = self.file.planned.generate(&[rewrite], None)?.prelude;
        let own = prelude.split_once(NESTS_HEADING).map_or(&*prelude, |(_, own)| own);
        Ok(own.lines().filter(|line| !line.starts_with("#pragma GCC diagnostic")).join("\n"))
    }

    fn space(&self) -> Option<Space> {
        let (region, lists) = (self.region?, &self.file.planned.settings.step_lists);
        let (analysed, steps) = (region.analysed()?, region.steps());
        let names = Names::new(self.file.places.frontend, self.sites, steps);
        let start = Snapshot::new(&analysed.nest, &analysed.analysis, &names, &analysed.solver);
        let history = match lists.governing(&self.sites[0]).filter(|list| list.steps == steps) {
            Some(list) => follow(start, list).ok()?,
            None => steps.iter().try_fold(vec![start], |mut history, step| {
                history.push(history.last()?.then([step]).ok()?);
                Some(history)
            })?,
        };
        space::sample(&history)
    }
}

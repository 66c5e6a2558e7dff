//! Gathers what the page shows of each nest.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use codegen::cpu::NESTS_HEADING;
use explain::{Listing, describe};
use frontend::Site;
use ir::Position;
use itertools::Itertools;
use machine::roofline::Roofs;
use pipeline::space;
use pipeline::steer::{Draft, Names, follow};
use report::LoopReport;
use report::error::Result;
use report::page::{MOST_ILLUSTRATED, Page, Section, Space};
use report::roofline::Roofline;

use super::{Findings, Nest, Planning, Survey, Surveyed};
use crate::rewrite::{Rewrite, generate};

impl Survey<'_> {
    pub fn page(&self, roofs: Roofs) -> Result<Surveyed<Page>> {
        self.look(true, |Findings { nests, profile }| {
            let heaviest = (0..nests.len()).sorted_by_key(|&nth| Reverse(nests[nth].weight()));
            let illustrated: HashSet<_> = heaviest.take(MOST_ILLUSTRATED).collect();
            let (mut sections, mut verdicts) = (Vec::new(), HashMap::new());
            for (nth, nest) in nests.iter().enumerate() {
                (self.progress)(&format!("describing nest {} of {}", nth + 1, nests.len()));
                let loops = verdicts.entry(nest.file.place).or_insert_with(|| nest.file.loops());
                sections.push(nest.section(loops, illustrated.contains(&nth))?);
            }
            let nests = nests.iter().map(|it| it.entry(&self.sizes)).collect();
            let files = self.files.iter().map(|it| it.display().to_string()).collect();
            Ok(Page {
                files,
                roofline: Roofline { roofs, nests, profile },
                sections,
                vmips: None,
                fermi: None,
            })
        })
    }
}

impl Planning<'_> {
    /// The verdict on each loop, by its place.
    fn loops(&self) -> HashMap<Position, LoopReport> {
        let (regions, settings) = (&self.planned.regions, &self.planned.settings);
        let sites = Site::all(&self.sites).into_iter();
        let wanted = sites.filter(|site| settings.function.iter().all(|it| *it == site.function));
        let reports = describe(&self.sites, regions, settings, &self.places, Listing::Dependences);
        wanted.map(Site::at).zip_eq(reports).collect()
    }
}

impl Nest<'_> {
    /// Its time, or without a profile a guess at how much it matters.
    fn weight(&self) -> impl Ord + use<> {
        let nanoseconds = self.timing.as_ref().map_or(0, |it| (it.seconds[0] * 1e9) as u64);
        let outcome = self.region.and_then(|it| it.outcome.as_ref().ok());
        let depth = outcome.and_then(|it| it.analysis.statements.values().map(|it| it.loops.len()).max());
        (nanoseconds, outcome.is_some_and(|it| it.optimized.is_ok()), depth)
    }

    fn section(&self, verdicts: &mut HashMap<Position, LoopReport>, is_illustrated: bool) -> Result<Section> {
        // The loops inside one that was refused are nests of their own.
        let is_whole = self.region.is_some_and(|it| it.outcome.is_ok());
        let sites = if is_whole { Site::all(self.sites) } else { self.sites.iter().collect() };
        let rewrite = self.region.and_then(Rewrite::of);
        let tree = rewrite.as_ref().and_then(|it| it.optimized.program.as_ref()).map(ToString::to_string);
        let code = rewrite.filter(|_| is_illustrated).map(|it| self.code(it)).transpose()?;
        Ok(Section {
            loops: sites.into_iter().filter_map(|it| verdicts.remove(&it.at())).collect(),
            last_line: self
                .file
                .unit
                .source
                .line(Position(self.sites[self.sites.len() - 1].span.end as u32 - 1))
                .number,
            tree,
            code,
            space: is_illustrated.then(|| self.space()).flatten(),
        })
    }

    /// Its own functions, without the support code.
    fn code(&self, rewrite: Rewrite) -> Result<String> {
        let planned = &self.file.planned;
        let prelude =
            generate(self.file.unit.source, &[rewrite], &planned.settings, &planned.surroundings)?.prelude;
        let own = prelude.split_once(NESTS_HEADING).map_or(&*prelude, |it| it.1);
        Ok(own.lines().filter(|line| !line.starts_with("#pragma GCC diagnostic")).join("\n"))
    }

    fn space(&self) -> Option<Space> {
        let (region, directives) = (self.region?, &self.file.planned.settings.directives);
        let analysed = region.outcome.as_ref().ok()?;
        let steps = analysed.optimized.as_ref().map_or(&[][..], |it| &it.steps);
        let names = Names::new(self.file.unit, self.sites, steps);
        let start = Draft::new(&analysed.nest, &analysed.analysis, &names, &analysed.solver);
        let drafts = match directives.governing(&self.sites[0]).filter(|it| it.steps == steps) {
            Some(directive) => follow(start, directive).ok()?,
            None => steps.iter().try_fold(vec![start], |mut drafts, step| {
                drafts.push(drafts.last()?.then([step]).ok()?);
                Some(drafts)
            })?,
        };
        space::sample(&drafts)
    }
}

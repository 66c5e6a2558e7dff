//! Divides the loops of a file into regions, and finds who gives the steps of each.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use codegen::gpu::Mapping;
use frontend::{Frontend, Site};
use ir::{Position, Reason, Refusal};
use opt::transform::Step;
use planner::may_fuse;
use report::error::panic_message;

use super::Settings;
use super::nest::{Analysed, Chooser, analyse};
use super::offloaded::offloaded;
use super::planning::{Optimized, Unchanged};
use super::steered::{self, Steered, steered};
use crate::steer::Rejection;
use crate::tune::Stored;

/// The most loops that one region holds side by side.
pub const MAX_SIBLINGS: usize = 4;

/// What became of one loop, or of several that follow one another.
pub struct Region<'a> {
    pub sites: &'a [Site],
    /// If they were refused, the loops inside them follow as regions of their own.
    pub outcome: Result<Analysed, Refusal>,
    /// Where the tuning file gives its steps, if it does.
    pub tuned: Option<String>,
    /// What became of the user's steps, if there are any.
    pub steered: Option<Result<Steered, Rejection>>,
    /// Its kernels, if it runs on a GPU.
    pub mapping: Option<Mapping>,
    /// Then these are the same loops for the CPU, if code is to be generated.
    pub fallback: Vec<Region<'a>>,
    /// Why it has no kernels, though the target is a GPU.
    pub off_device: Option<String>,
}

impl<'a> Region<'a> {
    pub fn new(sites: &'a [Site], outcome: Result<Analysed, Refusal>) -> Self {
        Self { sites, outcome, tuned: None, steered: None, mapping: None, fallback: vec![], off_device: None }
    }

    pub fn at(&self) -> Position {
        self.sites[0].at()
    }

    pub fn span(&self) -> Range<usize> {
        self.sites[0].opening..self.sites[self.sites.len() - 1].span.end
    }

    /// The text that the call of its code goes around.
    pub fn wrapped(&self) -> Range<usize> {
        let exit = self.outcome.as_ref().ok().and_then(|it| it.nest.exit.as_ref());
        exit.map_or(self.span().start, |it| it.at.0 as usize)..self.span().end
    }

    /// Why it stays as it was written.
    pub fn why_not(&self) -> String {
        match &self.outcome {
            Ok(analysed) => analysed.optimized.as_ref().err().map(ToString::to_string).unwrap_or_default(),
            Err(refusal) => refusal.reason.to_string(),
        }
    }

    pub fn optimized(&self) -> Option<(&Analysed, &Optimized)> {
        self.outcome.as_ref().ok().and_then(|it| Some((it, it.optimized.as_ref().ok()?)))
    }
}

/// The regions of `sites` in source order.
pub fn run<'a>(
    frontend: &dyn Frontend,
    mut sites: &'a [Site],
    settings: &Settings,
    stored: &mut Stored,
) -> Vec<Region<'a>> {
    let mut regions = Vec::new();
    while let Some(first) = sites.first() {
        if settings.function.as_ref().is_some_and(|wanted| *wanted != first.function) {
            sites = &sites[1..];
            continue;
        }
        // A loop that the user steers joins none before it.
        let is_free = |site: &&Site| {
            settings.directives.governing(site).is_none() && !settings.directives.reach_into(site)
        };
        let next = sites[1..].iter().take(steered::MAX_SIBLINGS - 1);
        let ahead = &sites[..=next.take_while(|site| site.follows_sibling && is_free(site)).count()];
        let region = catch_unwind(AssertUnwindSafe(|| match settings.goal.target.is_gpu() {
            true => offloaded(frontend, ahead, settings, stored),
            false => on_host(frontend, ahead, settings, stored),
        }));
        // A fault of ours costs this nest, and not the file.
        let region = region.unwrap_or_else(|panic| {
            Region::new(&ahead[..1], Err(Reason::Internal(panic_message(&*panic)).at(first.at())))
        });
        if region.steered.is_some() {
            // An entry for this nest is overruled, and not stale.
            stored.offer(frontend, region.sites, |_| Ok(()));
        }
        let descends = region.outcome.is_err() && !matches!(region.steered, Some(Err(_)));
        let inside =
            || Settings { budget: settings.budget.inside(region.outcome.as_ref().err()), ..settings.clone() };
        let inner = if descends { run(frontend, &first.inner, &inside(), stored) } else { vec![] };
        sites = &sites[region.sites.len()..];
        regions.extend([region].into_iter().chain(inner));
    }
    regions
}

pub fn on_host<'a>(
    frontend: &dyn Frontend,
    sites: &'a [Site],
    settings: &Settings,
    stored: &mut Stored,
) -> Region<'a> {
    steered(frontend, sites, settings)
        .or_else(|| tuned(frontend, sites, settings, stored))
        .or_else(|| fused(frontend, sites, settings))
        .unwrap_or_else(|| region(frontend, &sites[..1], settings))
}

/// The first site or the first few, if the tuning file has steps for them that can be followed.
fn tuned<'a>(
    frontend: &dyn Frontend,
    sites: &'a [Site],
    settings: &Settings,
    stored: &mut Stored,
) -> Option<Region<'a>> {
    (1..=sites.len().min(MAX_SIBLINGS)).rev().map(|count| &sites[..count]).find_map(|sites| {
        let (outcome, place) = stored.offer(frontend, sites, |steps| {
            let analysed = analyse(frontend, sites, settings, Chooser::TuningFile(steps))
                .map_err(|it| it.reason.to_string())?;
            match &analysed.optimized {
                Ok(_) | Err(Unchanged::Off) => Ok(analysed),
                Err(why) => Err(why.to_string()),
            }
        })?;
        Some(Region { tuned: Some(place), ..Region::new(sites, Ok(outcome)) })
    })
}

/// The first few sites as one region, if the plan then fuses them. Otherwise one guard for all would only fail more often.
fn fused<'a>(frontend: &dyn Frontend, sites: &'a [Site], settings: &Settings) -> Option<Region<'a>> {
    let alone = |site: &Site| {
        let mut nest = frontend.translate(std::slice::from_ref(site)).ok()?;
        opt::normalize::structure(&mut nest).ok().map(|()| nest)
    };
    let joins = |pair: &&[Site]| alone(&pair[0]).zip(alone(&pair[1])).is_some_and(|(a, b)| may_fuse(&a, &b));
    let longest = sites.windows(2).take(MAX_SIBLINGS - 1).take_while(joins).count() + 1;
    (2..=longest).rev().map(|count| region(frontend, &sites[..count], settings)).find(|region| {
        let fusions = region
            .optimized()
            .map_or(0, |(_, it)| it.steps.iter().filter(|step| matches!(step, Step::Fuse(..))).count());
        fusions + 1 >= region.sites.len()
    })
}

pub fn region<'a>(frontend: &dyn Frontend, sites: &'a [Site], settings: &Settings) -> Region<'a> {
    Region::new(sites, analyse(frontend, sites, settings, Chooser::Planner))
}

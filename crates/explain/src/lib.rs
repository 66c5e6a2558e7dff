//! Puts what is known of each loop into the user's terms.
//!
//! A verdict comes from a [`Study`] of the loop as it was written. What was done to it comes from the
//! pipeline's regions, whose nests may have been rewritten beyond recognition.

mod advice;
mod assumptions;
mod declined;
mod dependences;
mod openmp;
mod outcome;
mod places;
mod subject;
mod verdict;
mod working;

use frontend::{Frontend, Site};
use ir::{Position, Refusal};
use opt::dependence::{self, Study};
use opt::polyhedra::Budget;
use pipeline::{Region, Settings};
use report::LoopReport;

use outcome::Outcome;
pub use places::{Files, Places};
use subject::Subject;

/// How much to find out. Witnesses for all dependences take as long as the rest of the analysis.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd)]
pub enum Listing {
    Verdicts,
    Dependences,
    Working,
}

/// Every loop of `sites` and inside them, in source order.
pub fn describe(
    sites: &[Site],
    regions: &[Region],
    settings: &Settings,
    places: &Places,
    listing: Listing,
) -> Vec<LoopReport> {
    let outcomes = regions.iter().map(|region| Outcome::new(region, places.frontend, settings)).collect();
    let mut describer = Describer { frontend: places.frontend, places, listing, outcomes, reports: vec![] };
    for site in sites.iter().filter(|site| settings.function.as_ref().is_none_or(|it| *it == site.function)) {
        describer.visit(site, 0, None, settings.budget);
    }
    describer.reports
}

struct Describer<'a> {
    frontend: &'a dyn Frontend,
    places: &'a Places<'a>,
    listing: Listing,
    outcomes: Vec<Outcome<'a>>,
    reports: Vec<LoopReport>,
}

impl Describer<'_> {
    /// `outer` is the study of a loop around this one. Where that leaves doubt, the loop gets its own,
    /// in which all that the outer loops compute is fixed.
    fn visit(&mut self, site: &Site, depth: usize, outer: Option<&Study>, budget: Budget) {
        let inherited = outer.filter(|it| it.is_exact_about(site.at()));
        let inherited = inherited.and_then(|study| Subject::new(site, depth, study, self.places));
        let inherited =
            inherited.filter(|it| !matches!(it.judgement.verdict, dependence::Verdict::Possible(_)));
        let own = inherited.is_none().then(|| study(self.frontend, site, None, budget));
        let own_study = own.as_ref().and_then(|it| it.as_ref().ok());
        let subject = inherited.or_else(|| Subject::new(site, depth, own_study?, self.places));

        let mut report = self.blank(site, depth);
        // Before the listing, whose witnesses may use up the solver's budget.
        if let Some(directive) = self.frontend.directive(site) {
            report.warnings = openmp::check(&directive, subject.as_ref(), self.places);
            report.directive = Some(directive.name);
        }
        match (&subject, &own) {
            (Some(subject), _) => subject.describe(&mut report, self.listing),
            (None, Some(Err(refusal))) => verdict::refuse(&mut report, site, refusal, self.places),
            (None, _) => report.reason = "it never runs, or its text is used more than once".into(),
        }
        let holds_site =
            |it: &&Outcome| it.region.sites.iter().any(|own| own.span.contains(&site.span.start));
        let begun = self.outcomes.partition_point(|it| it.region.at() <= site.at());
        let outcome = self.outcomes[..begun].iter().rfind(holds_site);
        let has_threads =
            outcome.iter().flat_map(|it| &it.placements).any(|it| it.is_in(site) && it.on_threads);
        report.advice.extend(subject.as_ref().and_then(|it| it.advice(has_threads)));
        outcome.iter().for_each(|it| it.describe(&mut report, site, subject.as_ref(), self.places));
        self.reports.push(report);
        let budget = budget.inside(own.as_ref().and_then(|it| it.as_ref().err()));
        site.inner.iter().for_each(|inner| self.visit(inner, depth + 1, own_study.or(outer), budget));
    }

    fn blank(&self, site: &Site, depth: usize) -> LoopReport {
        let last_line = self.frontend.line(Position(site.span.end as u32 - 1)).number;
        let header = self.places.span(self.frontend.header(site));
        LoopReport::new(header, last_line, depth, site.function.clone(), site.counter.clone())
    }
}

/// The study of a loop, `without` the statement at a place.
fn study(
    frontend: &dyn Frontend,
    site: &Site,
    without: Option<Position>,
    budget: Budget,
) -> Result<Study, Refusal> {
    Study::new(
        without.into_iter().fold(frontend.sketch(std::slice::from_ref(site))?, ir::Sketch::without),
        site.at(),
        budget,
    )
}

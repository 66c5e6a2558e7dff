//! The whole report as one HTML file. Rust lays it out; its script only adds controls.

mod graph;
mod listing;
mod nest;
mod space;

use itertools::Itertools;
use serde_json::json;

use super::roofline::Roofline;
use super::simulation::fermi::GridSimulation;
use super::simulation::vmips::Simulation;
use super::templates::render;
use super::{LoopReport, Report};
use crate::error::Result;
pub use space::{Arrow, Dot, Space, View};

/// So many nests get their iteration space and their C. More would make a large project's page too heavy.
pub const MOST_ILLUSTRATED: usize = 40;

pub struct Page {
    /// As the user named them.
    pub files: Vec<String>,
    pub roofline: Roofline,
    /// One for each of the roofline's nests.
    pub sections: Vec<Section>,
    /// If a run on that machine was asked for: it, or why there is none.
    pub vmips: Option<std::result::Result<Simulation, String>>,
    pub fermi: Option<std::result::Result<GridSimulation, String>>,
}

/// What the page shows of a nest, beyond its counts and times.
pub struct Section {
    /// There is at least one.
    pub loops: Vec<LoopReport>,
    /// The generated loops, in outline.
    pub tree: Option<String>,
    /// The generated C.
    pub code: Option<String>,
    pub space: Option<Space>,
}

impl Page {
    /// What was asked for and is missing or wrong.
    pub fn warnings(&self) -> Vec<String> {
        let failure = |machine, why| format!("nothing ran on {machine}: {why}");
        let vmips = self.vmips.iter().filter_map(|run| Some(failure("VMIPS", run.as_ref().err()?)));
        let fermi = self.fermi.iter().filter_map(|run| Some(failure("Fermi", run.as_ref().err()?)));
        itertools::chain!(self.roofline.warning(), vmips, fermi).collect()
    }

    pub fn to_html(&self) -> Result<String> {
        let roofline = &self.roofline;
        let ranked = roofline.ranking().into_iter().zip(1..).collect_vec();
        let nests =
            ranked.iter().map(|&(nth, rank)| self.sections[nth].view(rank, &roofline.nests[nth], roofline));
        let loops = ranked
            .iter()
            .sorted()
            .flat_map(|&(nth, rank)| self.sections[nth].loops.iter().map(move |report| (rank, report)));
        let context = json!({
            "version": env!("CARGO_PKG_VERSION"),
            "files": self.files,
            "totals": Report::new(loops.clone().map(|entry| entry.1.clone()).collect()).totals(),
            "profile": roofline.profile.iter().flatten().next(),
            "warning": roofline.warning(),
            "chart": roofline.chart(),
            "roofs": crate::roofline::text::table(&roofline.roofs),
            "is_in_page": true,
            "most_illustrated": MOST_ILLUSTRATED,
            "nests": nests.collect_vec(),
            "vmips": self.vmips.as_ref().map(|run| run.as_ref().map(Simulation::picture)),
            "fermi": self.fermi.as_ref().map(|run| run.as_ref().map(GridSimulation::picture)),
            "listings": listing::annotate(loops),
        });
        render("page/page.html", context)
    }
}

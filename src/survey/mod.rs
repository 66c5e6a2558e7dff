//! Looks over a whole program, for `roofline`, `report` and `profile`.

mod machines;
mod nests;
mod page;
mod profile;
mod ranking;
mod remedies;
mod roofs;

use std::path::PathBuf;

use explain::Places;
use frontend::Site;
use itertools::Itertools;
use machine::roofline::Roofs;
use opt::count::Sizes;
use report::error::{Error, Result};
use report::profile::Profile;
use report::roofline::Roofline;
use toolchain::Scratch;

use crate::Options;
use crate::isolation::isolated;
use crate::planned::{Parsed, Planned, Remarks};
use crate::program::{Program, Source};
use crate::rewrite::user_steps::require_loops;
use crate::settings::FOREIGN_TARGET;
use crate::timing::Progress;
use nests::Nest;
use profile::Profiler;
pub use profile::Workload;
pub use roofs::own_roofs;

pub struct Survey<'a> {
    /// None for a project.
    pub files: &'a [PathBuf],
    pub options: &'a Options,
    pub sizes: Sizes,
    /// None if nothing of the user's is to run.
    pub workload: Option<Workload>,
    pub progress: Progress<'a>,
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Roofline,
    /// It needs the planner's nests, and what each kind of step gains.
    Page,
    /// It needs steady times.
    Ranking,
}

/// A file that has loops, and what becomes of them.
struct SurveyedFile<'a> {
    source: &'a Source,
    /// Its outermost loops, even if none can be optimized.
    sites: Vec<Site>,
    planned: Planned<'a>,
    places: Places<'a>,
}

/// If the program was to run: what that showed and the means to run it again, or why it could not.
type Profiled<'a> = Option<Result<(Profile, Profiler<'a>)>>;

impl Survey<'_> {
    /// Without a profile, the nests are those that were written, whatever the planner would join.
    pub fn roofline(&self, roofs: Roofs) -> Result<(Roofline, Remarks)> {
        self.analyse(Purpose::Roofline, |nests, profiled| Ok(self.under(roofs, nests, profiled)))
    }

    fn under(&self, roofs: Roofs, nests: &[Nest], profiled: Profiled) -> Roofline {
        let profile = profiled.map(|own| own.map(|(profile, _)| profile).map_err(|error| error.to_string()));
        Roofline { roofs, nests: nests.iter().map(|nest| nest.entry(&self.sizes)).collect(), profile }
    }

    /// Analyses and profiles the program.
    fn analyse<T: Send>(
        &self,
        purpose: Purpose,
        finish: impl FnOnce(&[Nest], Profiled) -> Result<T> + Send,
    ) -> Result<(T, Remarks)> {
        let (options, workload) = (self.options, self.workload.as_ref());
        let program =
            workload.map(|own| Program::new(&own.recipe, &own.checks, options, self.progress)).transpose()?;
        let is_project = program.as_ref().is_some_and(Program::is_project);
        let modules = Scratch::new()?;
        let read = |(nth, path): (usize, &PathBuf)| {
            (self.progress)(&format!("reading {}", path.display()));
            Source::read(nth.to_string(), path, options, &options.flags, modules.path())
        };
        isolated(|| {
            let mut remarks = Remarks::default();
            let sources = program
                .as_ref()
                .map_or_else(|| self.files.iter().enumerate().map(read).collect(), Program::sources)?;
            remarks.notes.extend(program.iter().flat_map(Program::omissions));
            let parsed = Source::parse_all(&sources, true, is_project.then_some(&mut remarks.notes))?;
            let loop_lines = parsed.iter().flat_map(|(_, parsed)| Parsed::loop_lines(parsed)).collect_vec();
            require_loops(&options.schedules, &loop_lines, true)?;

            let mut files = Vec::new();
            for (nth, (source, own)) in parsed.iter().enumerate() {
                (self.progress)(&format!(
                    "analysing {} of {} files: {}",
                    nth + 1,
                    parsed.len(),
                    source.path.display()
                ));
                let planned = own.plan_for_build(true)?.ok_or_else(|| Error::refused(FOREIGN_TARGET))?;
                planned.remark(&mut remarks);
                files.push(SurveyedFile { source, sites: own.unit.sites(), planned, places: own.places() });
            }
            let mut nests = self.nests(&files, purpose != Purpose::Roofline || workload.is_some())?;
            let profile = |(program, workload)| Profiler::run(program, workload, purpose, &files, &mut nests);
            let profiled = match program.as_ref().zip(workload).map(profile) {
                Some(Err(error)) if is_project => return Err(error),
                profiled => profiled,
            };
            remarks.notes.extend(self.unused_sizes(&nests));
            let nests = nests::distinct(nests, is_project);
            // A ranking adds up across sources too, and its trials need the time of one copy.
            let nests = if purpose == Purpose::Ranking { nests } else { nests::added_up(nests) };
            Ok((finish(&nests, profiled)?, remarks))
        })
    }
}

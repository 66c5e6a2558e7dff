//! Looks over a whole program, for `roofline` and `report`.

mod machines;
mod nests;
mod page;
mod profile;
mod roofs;

use std::path::{Path, PathBuf};

use explain::Places;
use frontend::{Frontend, Site};
use itertools::Itertools;
use machine::roofline::Roofs;
use opt::count::Sizes;
use report::error::{Error, Result};
use report::roofline::Roofline;
use toolchain::{Input, Scratch};

use crate::Options;
use crate::isolation::isolated;
use crate::planned::{Parsed, Planned, Remarks};
use crate::rewrite::user_steps::require_loops;
use crate::settings::{FOREIGN_TARGET, Invocation};
use crate::timing::Progress;
use crate::timing::run::build_command;
use nests::Nest;
use profile::Profiler;
pub use profile::Workload;
pub use roofs::own_roofs;

pub struct Survey<'a> {
    pub files: &'a [PathBuf],
    pub options: &'a Options,
    pub sizes: Sizes,
    /// None if nothing of the user's is to run.
    pub workload: Option<Workload>,
    pub progress: Progress<'a>,
}

/// A file that has loops, and what becomes of them.
struct SurveyedFile<'a> {
    /// Among the compiler's arguments.
    place: usize,
    /// Its outermost loops, even if none can be optimized.
    sites: Vec<Site>,
    planned: Planned<'a>,
    places: Places<'a>,
}

impl Survey<'_> {
    /// Without a profile, the nests are those that were written, whatever the planner would join.
    pub fn roofline(&self, roofs: Roofs) -> Result<(Roofline, Remarks)> {
        self.analyse(roofs, false, |_, roofline| Ok(roofline))
    }

    /// Analyses and profiles the program. The page needs the planner's nests, and what each kind of step gains.
    fn analyse<T: Send>(
        &self,
        roofs: Roofs,
        is_for_page: bool,
        finish: impl FnOnce(&[Nest], Roofline) -> Result<T> + Send,
    ) -> Result<(T, Remarks)> {
        let folder = Scratch::new()?;
        let (options, program) = (self.options, folder.path().join("program"));
        let arguments = match self.workload {
            Some(_) => [build_command(self.files, options, &program)?, vec!["-w".into()]].concat(),
            None => options.flags.clone(),
        };
        let invocation = &Invocation::new(options, &arguments)?;
        let paths: Vec<(usize, &Path)> = match self.workload {
            Some(_) => invocation.line.c_sources().collect(),
            None => self.files.iter().map(PathBuf::as_path).enumerate().collect(),
        };
        let read = |&(_, path): &(_, &Path)| {
            (self.progress)(&format!("reading {}", path.display()));
            Input::File(path).read().and_then(|_| invocation.check_and_preprocess(Input::File(path)))
        };
        isolated(|| {
            let texts: Vec<_> = paths.iter().map(read).try_collect()?;
            let parse = |(&(_, path), text)| Parsed::for_build(invocation, Input::File(path), text, true);
            let parsed: Vec<_> = paths.iter().zip(&texts).map(parse).try_collect()?;
            let loop_lines = parsed.iter().flatten().flat_map(Parsed::loop_lines).collect_vec();
            require_loops(&options.schedules, &loop_lines, true)?;

            let (mut files, mut remarks) = (Vec::new(), Remarks::default());
            for (&(place, path), parsed) in paths.iter().zip(&parsed) {
                let Some(parsed) = parsed else { continue };
                (self.progress)(&format!("analysing {}", path.display()));
                let planned = parsed.plan_for_build(true)?.ok_or_else(|| Error::refused(FOREIGN_TARGET))?;
                planned.remark(&mut remarks);
                let (sites, places) = (parsed.unit.sites(), parsed.places());
                files.push(SurveyedFile { place, sites, planned, places });
            }
            let mut nests = self.nests(&files, is_for_page || self.workload.is_some())?;
            let profile = self.workload.as_ref().map(|workload| {
                let profiler =
                    Profiler { files: &files, folder: folder.path(), workload, splits_gain: is_for_page };
                profiler.run(invocation, &mut nests, self.progress).map_err(|error| error.to_string())
            });
            remarks.notes.extend(self.unused_sizes(&nests));
            let nests = nests::distinct(nests);
            let entries = nests.iter().map(|nest| nest.entry(&self.sizes)).collect();
            Ok((finish(&nests, Roofline { roofs, nests: entries, profile })?, remarks))
        })
    }
}

//! Looks over a whole program, for `roofline` and `report`.

mod machines;
mod nests;
mod page;
mod profile;
mod roofs;

use std::path::{Path, PathBuf};

use explain::{Files, Places};
use frontend::{Frontend, Site};
use frontend_c::{Preprocessed, Unit};
use itertools::Itertools;
use machine::roofline::Roofs;
use opt::count::Sizes;
use report::error::{Error, Result};
use report::profile::Profile;
use report::roofline::Roofline;
use toolchain::{CommandLine, Compiler, Input, Scratch};

use crate::Options;
use crate::isolation::isolated;
use crate::rewrite::dumps;
use crate::rewrite::preprocessed::{Parsed, Planned};
use crate::rewrite::user_steps::require_loops;
use crate::timing::Progress;
use crate::timing::run::build_command;
pub use nests::Nest;
use profile::Profiler;
pub use profile::Trial;
pub use roofs::own_roofs;

pub struct Survey<'a> {
    pub files: &'a [PathBuf],
    pub options: &'a Options,
    pub sizes: Sizes,
    /// None if nothing of the user's is to run.
    pub trial: Option<Trial>,
    pub progress: Progress<'a>,
}

/// A file that has loops, and what becomes of them.
pub struct Planning<'a> {
    /// Among the compiler's arguments.
    pub place: usize,
    pub unit: &'a Unit<'a>,
    /// Its outermost loops.
    pub sites: Vec<Site>,
    pub planned: Planned<'a>,
    places: Places<'a>,
}

/// What is known of a program, for as long as its analysis lasts.
struct Findings<'a> {
    nests: Vec<Nest<'a>>,
    /// If one was asked for: it, or why there is none.
    profile: Option<std::result::Result<Profile, String>>,
}

/// A result, and what the user should know about it.
pub struct Surveyed<T> {
    pub result: T,
    pub dump: String,
    pub notes: Vec<String>,
}

impl Survey<'_> {
    /// Without a profile, the nests are those that were written, whatever the planner would join.
    pub fn roofline(&self, roofs: Roofs) -> Result<Surveyed<Roofline>> {
        self.look(false, |Findings { nests, profile }| {
            Ok(Roofline { roofs, nests: nests.iter().map(|it| it.entry(&self.sizes)).collect(), profile })
        })
    }

    /// Analyses and profiles the program. The page needs the planner's nests, and the split of each one's gain.
    fn look<T: Send>(
        &self,
        is_for_page: bool,
        sum_up: impl FnOnce(Findings) -> Result<T> + Send,
    ) -> Result<Surveyed<T>> {
        let compiler = Compiler::named(&self.options.compiler)?;
        let folder = Scratch::new()?;
        let line = CommandLine::parse(&match self.trial {
            Some(_) => {
                [build_command(self.files, self.options, &folder.path().join("program"))?, vec!["-w".into()]]
                    .concat()
            }
            None => self.options.flags.clone(),
        });
        let paths: Vec<(usize, &Path)> = match self.trial {
            Some(_) => line.c_sources().collect(),
            None => self.files.iter().map(PathBuf::as_path).enumerate().collect(),
        };
        isolated(|| {
            let texts: Vec<_> =
                paths.iter().map(|(_, path)| self.read(&compiler, &line, path)).try_collect()?;
            let parsed: Vec<_> =
                texts.iter().map(|(text, _)| Parsed::new(text, &line, self.options)).try_collect()?;
            let parsed = parsed.into_iter().map(|it| it.map(Parsed::explaining)).collect_vec();
            let loop_lines = parsed.iter().flatten().flat_map(|it| it.loop_lines.clone()).collect_vec();
            require_loops(&self.options.schedules, &loop_lines, true)?;

            let written = |(parsed, (_, text)): (&Option<Parsed>, &(_, Vec<u8>))| {
                Some(Files::read(&parsed.as_ref()?.unit, text, None))
            };
            let (written, mut files) = (parsed.iter().zip(&texts).map(written).collect_vec(), Vec::new());
            for (&(place, path), written, parsed) in itertools::izip!(&paths, &written, &parsed) {
                let (Some(parsed @ Parsed { unit, .. }), Some(written)) = (parsed, written) else { continue };
                (self.progress)(&format!("analysing {}", path.display()));
                let planned = parsed.plan(&compiler, &line, self.options, Some(path))?;
                let planned =
                    planned.ok_or_else(|| Error::Refused(crate::settings::FOREIGN_TARGET.into()))?;
                files.push(Planning {
                    place,
                    unit,
                    sites: unit.sites(),
                    planned,
                    places: Places::new(unit, written),
                });
            }
            let mut nests = self.nests(&files, is_for_page || self.trial.is_some())?;
            let profile = self.trial.as_ref().map(|trial| {
                let profiler = Profiler::new((&compiler, &line), &files, folder.path(), is_for_page);
                profiler.run(&mut nests, trial, self.progress).map_err(|error| error.to_string())
            });
            let dump = files.iter().map(|it| dumps(&it.planned.regions, it.unit.source)).collect();
            let notes =
                files.iter().flat_map(|it| it.planned.notes.clone()).chain(self.idle_sizes(&nests)).collect();
            let result = sum_up(Findings { nests: nests::distinct(nests), profile })?;
            Ok(Surveyed { result, dump, notes })
        })
    }

    fn read(&self, compiler: &Compiler, line: &CommandLine, path: &Path) -> Result<(Preprocessed, Vec<u8>)> {
        (self.progress)(&format!("reading {}", path.display()));
        let written = std::fs::read(path).map_err(Error::in_file(path))?;
        let text = Preprocessed::read(&compiler.check_and_preprocess(line, Input::File(path))?);
        Ok((text, written))
    }
}

//! `tune`: builds and times a program under other steps, and saves those that win.
//!
//! The sources are analysed once. Probes around the nests time each by itself, so that the rest of the
//! program adds no noise.

mod book;
mod builder;
mod runner;
mod session;
mod subjects;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use frontend_c::Preprocessed;
use itertools::Itertools;
use pipeline::tune::{Choice, Found};
use report::error::{Error, Result};
use toolchain::{CommandLine, Compiler, Input, Scratch};

use crate::isolation::isolated;
use crate::rewrite::preprocessed::Parsed;
use crate::timing::Progress;
use crate::timing::probes::Probed;
use crate::timing::run::{build_command, program_flags, require_optimized_program};
use crate::{Options, Tuning};
use book::Book;
use builder::Builder;
use runner::{Launcher, Runner};
use session::Session;
use subjects::{Source, remove_stale, subjects};

/// However small the budget, the original gets this long.
const LEAST_PATIENCE: Duration = Duration::from_secs(20);

pub struct Request<'a> {
    pub files: &'a [PathBuf],
    pub arguments: &'a [OsString],
    pub budget: Duration,
    pub progress: Progress<'a>,
}

pub struct Tuned {
    pub flags: Vec<OsString>,
    pub nests: Vec<HotNest>,
    pub saved_in: Vec<PathBuf>,
    /// The number of stale entries that were removed.
    pub removed: usize,
    /// Whether the original wrote nothing to standard output, so that only its status could be compared.
    pub is_silent: bool,
}

pub struct HotNest {
    pub name: String,
    /// Of the program's time.
    pub share: f64,
    /// None if the budget did not reach it.
    pub found: Option<Found>,
}

pub fn tune(request: &Request, options: &Options) -> Result<Tuned> {
    let deadline = Instant::now() + request.budget;
    if options.tuning == Tuning::Off {
        return Err(Error::Refused("with --no-tuning there is nowhere to save the winners".into()));
    }
    let compiler = Compiler::named(&options.compiler)?;
    let folder = Scratch::new()?;
    let [original, output] = ["original", "output"].map(|name| folder.path().join(name));
    let command = build_command(request.files, options, &original)?;
    let line = CommandLine::parse(&[&command[..], &["-w".into()]].concat());
    require_optimized_program(&line)?;
    let books: Vec<_> = line.c_sources().map(|(_, path)| Book::of(path, &options.tuning)).try_collect()?;
    (request.progress)("building the original");
    compiler.output(&command, None)?;

    isolated(|| {
        let read = |(_, path)| Ok(Preprocessed::read(&compiler.preprocess(&line, Input::File(path))?));
        let texts = line.c_sources().map(read).collect::<Result<Vec<_>>>()?;
        let parsed =
            texts.iter().map(|text| Parsed::new(text, &line, options)).collect::<Result<Vec<_>>>()?;
        let untuned = Options { tuning: Tuning::Off, ..options.clone() };
        let sources =
            itertools::izip!(line.c_sources(), &texts, &parsed).map(|((place, _), preprocessed, parsed)| {
                let planned =
                    parsed.as_ref().map(|it| it.plan(&compiler, &line, &untuned, None)).transpose()?;
                Ok(Source { place, preprocessed, planned: parsed.as_ref().zip(planned.flatten()) })
            });
        let sources = sources.collect::<Result<Vec<_>>>()?;
        let subjects = subjects(&sources, &books);
        if subjects.is_empty() {
            let within =
                options.function.as_ref().map_or(String::new(), |name| format!(" in a function `{name}`"));
            return Err(Error::Refused(format!(
                "there is no nest to tune{within}; `loopwright explain` says why"
            )));
        }

        (request.progress)("running the original");
        let probed = Probed::new(&compiler, &line, subjects.len(), folder.path())?;
        let launcher =
            Launcher { arguments: request.arguments, probed: &probed, subjects: &subjects, output };
        let mut session = Session {
            subjects: &subjects,
            books: &books,
            runner: Runner::new(launcher, &original, request.budget.max(LEAST_PATIENCE))?,
            builder: Builder::new(&probed, &sources, &subjects, folder.path()),

            progress: request.progress,
            choices: vec![Choice::Planner; subjects.len()],
            saved_in: vec![],
        };
        let nests = session.tune_until(deadline)?;
        let Session { runner: Runner { reference, .. }, saved_in, .. } = session;
        if nests.is_empty() {
            return Err(Error::Refused(format!(
                "the program ran none of the nests that can be tuned, and ended with {}; --arg gives it arguments",
                reference.status
            )));
        }
        // Only now, so that a run that is cut short takes nothing away.
        let removed = remove_stale(&sources, &books, &subjects)?;
        let (saved_in, is_silent) = (saved_in.into_iter().unique().collect(), reference.output.is_empty());
        Ok(Tuned { flags: program_flags(options), nests, saved_in, removed, is_silent })
    })
}

//! `tune`: builds and times a program under other steps, and saves those that win.
//!
//! The sources are analysed once. Probes around the nests time each by itself, so that the rest of the
//! program adds no noise.

mod builder;
mod runner;
mod session;
mod store;
mod tunable;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use itertools::Itertools;
use pipeline::Settings;
use pipeline::tune::{Choice, Found};
use report::error::{Error, Result};
use toolchain::{Input, Scratch};

use crate::isolation::isolated;
use crate::planned::Parsed;
use crate::settings::Invocation;
use crate::timing::Progress;
use crate::timing::probes::Probed;
use crate::timing::run::{build_command, require_optimized_program};
use crate::{Options, Tuning};
use builder::Builder;
use runner::Runner;
use session::Session;
use store::TuningStore;
use tunable::{Source, tunables};

/// However small the budget, the original program may run this long.
const LEAST_PATIENCE: Duration = Duration::from_secs(20);

pub struct Request<'a> {
    pub files: &'a [PathBuf],
    pub arguments: &'a [OsString],
    pub budget: Duration,
    pub progress: Progress<'a>,
}

pub struct Tuned {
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
    let folder = Scratch::new()?;
    let (folder, original) = (folder.path(), folder.path().join("original"));
    let command = build_command(request.files, options, &original)?;
    let untuned = Options { tuning: Tuning::Off, ..options.clone() };
    let invocation = &Invocation::new(&untuned, &[&command[..], &["-w".into()]].concat())?;
    require_optimized_program(&invocation.line)?;
    let (places, paths): (Vec<_>, Vec<_>) = invocation.line.c_sources().unzip();
    let stores: Vec<_> = paths.iter().map(|path| TuningStore::of(path, &options.tuning)).try_collect()?;
    (request.progress)("building the original");
    invocation.compiler.output(&command, None)?;

    isolated(|| {
        let texts: Vec<_> =
            paths.iter().map(|path| invocation.preprocess(Input::File(path))).try_collect()?;
        let parse = |(&path, text)| Parsed::for_build(invocation, Input::File(path), text, false);
        let parsed: Vec<_> = paths.iter().zip(&texts).map(parse).try_collect()?;
        let mut sources = Vec::new();
        for (place, preprocessed, parsed, store) in itertools::izip!(places, &texts, &parsed, &stores) {
            let planned = parsed
                .as_ref()
                .and_then(|parsed| Some(parsed.plan(for_this_machine(parsed.settings_for_build(false)?))))
                .transpose()?;
            sources.push(Source { place, preprocessed, planned, store });
        }
        let tunables = &tunables(&sources);
        if tunables.is_empty() {
            let within =
                options.function.as_ref().map_or(String::new(), |name| format!(" in a function `{name}`"));
            return Err(Error::Refused(format!(
                "there is no nest to tune{within}; `loopwright explain` says why"
            )));
        }

        (request.progress)("running the original");
        let probed =
            &Probed::new(invocation, tunables.iter().map(|tunable| &tunable.probe).collect(), folder)?;
        let runner = Runner::new(probed, request.arguments, &original, request.budget.max(LEAST_PATIENCE))?;
        let choices = vec![Choice::Planner; tunables.len()];
        let builder = Builder { probed, sources: &sources, tunables, choices, folder };
        let mut session = Session { builder, runner, progress: request.progress, saved_in: vec![] };
        let nests = session.tune_until(deadline)?;
        let Session { runner: Runner { reference, .. }, saved_in, .. } = session;
        if nests.is_empty() {
            return Err(Error::Refused(format!(
                "the program ran none of the nests that can be tuned, and ended with {}; --arg gives it arguments",
                reference.status
            )));
        }
        // Only now, so that a run that is cut short takes nothing away.
        let removed = sources.iter().map(|source| source.remove_stale(tunables)).sum::<Result<_>>()?;
        let (saved_in, is_silent) = (saved_in.into_iter().unique().collect(), reference.output.is_empty());
        Ok(Tuned { nests, saved_in, removed, is_silent })
    })
}

/// Of the versions that a build can have, only the one that would run here can be timed.
fn for_this_machine(settings: Settings) -> Settings {
    let here = settings.for_each_cpu().find(|own| own.goal.cpu.may_run_here());
    Settings { other_cpus: vec![], ..here.unwrap_or(settings) }
}

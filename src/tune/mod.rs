//! `tune`: builds and times a program under other steps, and saves those that win.
//!
//! The sources are analysed once. Probes around the nests time each by itself, so that the rest of the
//! program adds no noise.

mod as_written;
mod builder;
mod runner;
mod session;
mod store;
mod tunable;

use std::path::PathBuf;
use std::time::Duration;

use itertools::Itertools;
use pipeline::Settings;
use pipeline::tune::{Flaw, Found, Verdict};
use report::error::{Error, Result};

use crate::Tuning;
use crate::isolation::isolated;
use crate::program::{self, Program};
use crate::timing::probes::Probed;
use builder::Builder;
use runner::Runner;
use session::{Session, planner_fails};
use store::TuningStore;
use tunable::{Source, tunables};

/// However small the budget, the original program may run this long.
const LEAST_PATIENCE: Duration = Duration::from_secs(20);

pub struct Tuned {
    pub nests: Vec<HotNest>,
    /// The number of cold nests that were turned off.
    pub cold: usize,
    pub saved_in: Vec<PathBuf>,
    /// The number of stale entries that were removed.
    pub removed: usize,
    /// Whether the original gave no output that counts, so that only its status could be compared.
    pub is_silent: bool,
    pub notes: Vec<String>,
}

pub struct HotNest {
    pub name: String,
    /// Of the program's time.
    pub share: f64,
    /// As written, and with the planner's steps.
    pub times: Option<[Duration; 2]>,
    /// If it was clearly faster as written.
    pub as_written: Option<Verdict>,
    /// Or why there was no search.
    pub found: std::result::Result<Found, &'static str>,
}

/// `budget` is for the search, which begins once the program has been built and timed as it is.
pub fn tune(program: &Program, budget: Duration) -> Result<Tuned> {
    if program.options.tuning == Tuning::Off {
        return Err(Error::Refused("with --no-tuning there is nowhere to save the winners".into()));
    }
    isolated(|| {
        let compiled = program.sources()?;
        let may_fuse = program.is_project() && compiled.iter().any(program::Source::may_fuse);
        match tune_sources(program, compiled, budget)? {
            Err(Flaw::Different(_)) if may_fuse => {
                let unfused = program.with_flags(&["-ffp-contract=off"])?;
                let mut tuned = tune_sources(&unfused, unfused.sources()?, budget)?.map_err(planner_fails)?;
                tuned
                    .notes
                    .push("tuned under -ffp-contract=off, since fused products changed the output".into());
                Ok(tuned)
            }
            tuned => tuned.map_err(planner_fails),
        }
    })
}

/// The flaw is that of the program with the planner's steps.
fn tune_sources(
    program: &Program,
    mut compiled: Vec<program::Source>,
    budget: Duration,
) -> Result<std::result::Result<Tuned, Flaw>> {
    let (options, mut notes) = (&program.options, program.omissions());
    // What the build generates has no place in the user's folder for an entry to name.
    compiled.retain(|source| source.path.is_file());
    for source in &mut compiled {
        source.require_optimized()?;
        source.invocation.options.tuning = Tuning::Off;
    }
    let parsed = program::Source::parse_all(&compiled, false, program.is_project().then_some(&mut notes))?;
    let mut sources = Vec::new();
    for (nth, (compiled, own)) in parsed.iter().enumerate() {
        (program.progress)(&format!("analysing {} of {} files", nth + 1, parsed.len()));
        let store = TuningStore::of(&compiled.path, &options.tuning, program.is_project())?;
        // A nest that a build passes over may turn out to be hot.
        let Some(settings) = own.settings_for_build(true) else { continue };
        sources.push(Source { compiled, planned: own.plan(for_this_machine(settings))?, store });
    }
    let tunables = &tunables(&sources);
    if tunables.is_empty() {
        let within =
            options.function.as_ref().map_or(String::new(), |name| format!(" in a function `{name}`"));
        return Err(Error::Refused(format!(
            "there is no nest to tune{within}; `loopwright explain` says why"
        )));
    }

    (program.progress)("running the original");
    let probes = tunables.iter().map(|tunable| tunable.probe.clone()).collect();
    let probed = Probed::new(program, &sources[0].compiled.invocation.compiler, probes)?;
    let runner = Runner::new(probed, budget.max(LEAST_PATIENCE))?;
    let builder = Builder::new(&runner.probed, &sources, tunables)?;
    let mut session = Session { builder, runner, progress: program.progress, saved_in: vec![] };
    let planned = match session.profile()? {
        Ok(planned) => planned,
        Err(flaw) => return Ok(Err(flaw)),
    };
    if planned.nests.iter().all(Duration::is_zero) {
        let (status, hint) = (
            session.runner.reference.status,
            if program.is_project() { "" } else { "; --arg gives it arguments" },
        );
        return Err(Error::Refused(format!(
            "the program ran none of the nests that can be tuned, and ended with {status}{hint}"
        )));
    }
    let (nests, cold) = session.tune(&sources, &planned, budget)?;
    // Only now, so that a run that is cut short takes nothing away.
    let removed = sources.iter().map(|source| source.remove_stale(tunables)).sum::<Result<_>>()?;
    let is_silent = program.checks.sizes(&session.runner.reference).iter().all(|&bytes| bytes == 0);
    Ok(Ok(Tuned {
        nests,
        cold,
        saved_in: session.saved_in.into_iter().unique().collect(),
        removed,
        is_silent,
        notes,
    }))
}

/// Of the versions that a build can have, only the one that would run here can be timed.
fn for_this_machine(settings: Settings) -> Settings {
    let here = settings.for_each_cpu().find(|own| own.goal.cpu.may_run_here());
    Settings { other_cpus: vec![], ..here.unwrap_or(settings) }
}

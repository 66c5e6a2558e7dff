//! Rewrites the preprocessor's output, for the launcher and for the tuner.

use std::ops::Range;
use std::path::Path;

use frontend::{Frontend, Site};
use frontend_c::{Preprocessed, Unit};
use pipeline::steer::Directives;
use pipeline::{self, Region, Settings};
use report::error::{Error, Result};
use toolchain::{CommandLine, Compiler};

use super::user_steps::{LoopLine, Steering};
use super::{Rewrite, Surroundings, edited, generate, nested, wrapping};
use crate::Options;
use crate::settings::tuning::stored;
use crate::settings::{dialect, settings};

/// The library functions that the support code calls by name. A file's own `static` one would be called instead.
const NEEDED: [&str; 8] = ["memset", "memcpy", "memcmp", "strlen", "strstr", "getenv", "mmap", "munmap"];

/// Those that the pool of threads calls.
const NEEDED_FOR_THREADS: [&str; 12] = [
    "mprotect",
    "sigfillset",
    "sigprocmask",
    "pthread_setcancelstate",
    "pthread_attr_init",
    "pthread_attr_destroy",
    "pthread_attr_setstack",
    "pthread_create",
    "pthread_join",
    "pthread_key_create",
    "pthread_key_delete",
    "pthread_setspecific",
];

/// And those that the way to a device calls.
const NEEDED_FOR_DEVICE: [&str; 14] = [
    "dprintf",
    "free",
    "dlopen",
    "dlsym",
    "snprintf",
    "getpid",
    "pthread_mutex_lock",
    "pthread_mutex_unlock",
    "exit",
    "clock_gettime",
    "fopen",
    "fscanf",
    "fclose",
    "realloc",
];

pub struct Parsed<'a> {
    pub unit: Unit<'a>,
    sites: Vec<Site>,
    directives: Directives,
    pub loop_lines: Vec<LoopLine>,
    can_rewrite: bool,
    explains: bool,
}

pub struct Planned<'a> {
    pub regions: Vec<Region<'a>>,
    pub settings: Settings,
    pub surroundings: Surroundings,
    pub notes: Vec<String>,
}

impl<'a> Parsed<'a> {
    /// None if there is nothing that we could rewrite.
    pub fn new(source: &'a Preprocessed, line: &CommandLine, options: &Options) -> Result<Option<Self>> {
        if source.predefined.has("__cplusplus") || !source.may_have_loops() && source.step_pragmas.is_empty()
        {
            return Ok(None);
        }
        let unit =
            Unit::parse(source, dialect(line, source.predefined.has("_OPENMP") || line.has("-fopenmp-simd")))
                .map_err(Error::refused)?;
        let (mut sites, steering) = (unit.sites(), Steering { unit: &unit, files: None });
        let (directives, loop_lines) =
            (steering.read(&sites, &options.schedules)?, steering.loop_lines(&sites));
        let can_rewrite = !NEEDED
            .iter()
            .chain(NEEDED_FOR_DEVICE.iter().filter(|_| options.target.is_gpu()))
            .any(|name| unit.defines(name));
        sites.retain(|site| can_rewrite && unit.may_run(site));
        Ok(Some(Self { unit, sites, directives, loop_lines, can_rewrite, explains: false }))
    }

    /// For a report, which also wants the loops that are sure to stay as they are or never to run.
    pub fn explaining(self) -> Self {
        let sites = if self.can_rewrite { self.unit.sites() } else { vec![] };
        Self { sites, explains: true, ..self }
    }

    /// None if the target is none of ours.
    pub fn plan(
        &self,
        compiler: &Compiler,
        line: &CommandLine,
        options: &Options,
        path: Option<&Path>,
    ) -> Result<Option<Planned<'_>>> {
        let source = self.unit.source;
        let Ok(mut settings) = settings(source, compiler, line, options) else { return Ok(None) };
        settings.goal.threads &= !NEEDED_FOR_THREADS.iter().any(|name| self.unit.defines(name));
        // Starting a thread allocates, which an allocator must not do in the midst of its own loops.
        settings.goal.threads &= !["malloc", "calloc"].iter().any(|name| self.unit.has_function(name));
        let settings = Settings { explains: self.explains, directives: self.directives.clone(), ..settings };
        let mut stored = stored(path, options, &settings);
        let regions = pipeline::run(&self.unit, &self.sites, &settings, &mut stored);
        Steering { unit: &self.unit, files: None }.require_obeyed(&regions)?;
        let surroundings = Surroundings::new(source, &regions, compiler, line);
        Ok(Some(Planned { regions, settings, surroundings, notes: stored.notes() }))
    }
}

/// A stretch of the text, with what goes before it and after it.
pub type Wrap = (Range<usize>, String, String);

impl Planned<'_> {
    /// What the compiler is given in place of the source. `probes` go outside the calls that replace the nests.
    pub fn text(&self, source: &Preprocessed, rewrites: &[Rewrite], probes: Vec<Wrap>) -> Result<Vec<u8>> {
        let generated = generate(source, rewrites, &self.settings, &self.surroundings)?;
        let blanks = source.step_pragmas.iter().map(|pragma| (pragma.line.span.clone(), String::new()));
        let calls = rewrites.iter().zip(generated.wrappers);
        let calls = calls.map(|(rewrite, it)| (rewrite.region.wrapped(), it.before, it.after.into()));
        let wraps =
            probes.into_iter().chain(calls).map(|(span, before, after)| wrapping(&span, &before, &after));
        let (top, prelude) = source.inserted_on_top(&generated.prelude);
        Ok(edited(&source.text, itertools::chain!([(top..top, prelude)], nested(wraps), blanks)))
    }
}

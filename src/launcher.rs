//! The launcher: runs a compiler's command, and improves on what it made.
//!
//! The user's own command runs too, so its messages, its status and its dependency files are just what
//! they would have been. Only when both have succeeded does our output replace the compiler's. To save
//! compiling a file twice, the command stops after the syntax if neither it nor ours has anything to say.

use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};

use frontend_c::Preprocessed;
use itertools::Itertools;
use report::error::{Error, Result};
use toolchain::{CommandLine, Compiler, Input, Product, QUIET_FLAG, Scratch, replace_file};

use crate::Options;
use crate::isolation::isolated;
use crate::rewrite::containment::{Survivors, contained, failure, internal_errors};
use crate::rewrite::preprocessed::{Parsed, Planned};
use crate::rewrite::user_steps::{LoopLine, require_loops};
use crate::rewrite::{Rewrite, dumps};
use crate::settings::has_old_glibc;

/// The flags under which the host compiler warns of our pragma.
const PRAGMA_WARNINGS: [&str; 6] =
    ["-Wall", "-Wmost", "-Weverything", "-Wunknown-pragmas", "-Werror=all", "-Werror=unknown-pragmas"];

/// These name files to which each run of the compiler adds.
const APPENDED_TO: [&str; 4] =
    ["DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES", "CC_PRINT_HEADERS_FILE", "CC_PRINT_OPTIONS_FILE"];

pub struct Launched {
    pub status: u8,
    /// Why the program was built as it was written, if that was our fault.
    pub failure: Option<Error>,
    pub said: Said,
}

/// What the optimizer has to say about the sources.
#[derive(Default)]
pub struct Said {
    pub dump: String,
    /// Which entries of the tuning file were ignored, and why.
    pub notes: Vec<String>,
    /// The nests that stay as they were written through a fault of ours.
    pub warnings: Vec<String>,
    pub loop_lines: Vec<LoopLine>,
}

/// `command` is the compiler, then its arguments.
pub fn launch(command: &[OsString], options: &Options) -> Result<Launched> {
    let (compiler, arguments) = Compiler::from_command(command);
    let line = CommandLine::parse(arguments);
    let unchanged = |status| Launched { status, failure: None, said: Said::default() };
    let runs_once =
        line.reads_a_pipe() || APPENDED_TO.iter().any(|variable| std::env::var_os(variable).is_some());
    if line.product().is_none() && !line.has("-fsyntax-only") || runs_once {
        return compiler.run(arguments, None).map(unchanged);
    }
    let mut piped = Vec::new();
    let reads_input = line.c_sources().any(|(_, path)| path == Path::new("-"));
    if reads_input {
        std::io::stdin().read_to_end(&mut piped).map_err(Error::in_file("standard input"))?;
    }
    let optimizes = line.product().is_some() && line.allows_optimizing();
    // What cannot be preprocessed by itself, such as a precompiled header whose source is gone, is the compiler's affair.
    let sources = line.c_sources().filter(|_| optimizes || PRAGMA_WARNINGS.iter().any(|flag| line.has(flag)));
    let sources = sources
        .filter_map(|(place, path)| Source::read(&compiler, &line, place, path, &piped).ok())
        .collect_vec();
    let has_pragmas = sources.iter().any(Source::has_step_pragmas);
    let arguments =
        &arguments.iter().cloned().chain(has_pragmas.then(|| QUIET_FLAG.into())).collect_vec()[..];
    let links = line.product() == Some(Product::Program);
    let needs_dlopen = links && options.target.is_gpu() && has_old_glibc(None, &compiler, &line);
    let libraries = &Vec::from_iter(needs_dlopen.then(|| OsString::from("-ldl")))[..];
    let whole = &[arguments, libraries].concat();
    let original = || compiler.run(whole, reads_input.then_some(&piped));
    let Some(product) = line.product().filter(|_| optimizes) else { return original().map(unchanged) };

    let job = Job { compiler: &compiler, line: &line, options, product, whole, libraries, piped: &piped };
    let build = || isolated(|| job.build(sources));
    let is_alone = product != Product::Program && line.makes_one_file();
    // Steps that are refused must leave no output, so then the user's command waits for ours.
    let (status, built) = if is_alone || has_pragmas || !options.schedules.is_empty() {
        match build() {
            Err(error @ Error::Steps(_)) => return job.check_syntax().and(Err(error)),
            Ok(built)
                if is_alone
                    && built.is_quiet
                    && !built.outputs.is_empty()
                    && compiler.accepts_quietly(arguments, &piped)
                    && job.install(&built).is_ok() =>
            {
                return Ok(Launched { said: built.said, ..unchanged(0) });
            }
            built => (original()?, built),
        }
    } else {
        std::thread::scope(|scope| {
            let (ours, status) = (scope.spawn(build), original()?);
            Ok::<_, Error>((status, ours.join().unwrap_or_else(|_| Err(Error::Internal("a panic".into())))))
        })?
    };
    let installed =
        built.and_then(
            |built| if status == 0 { job.install(&built).map(|()| built.said) } else { Ok(built.said) },
        );
    Ok(match installed {
        Ok(said) => Launched { said, ..unchanged(status) },
        Err(error) => Launched { failure: (status == 0).then_some(error), ..unchanged(status) },
    })
}

/// One C file of the command.
struct Source<'a> {
    /// Among the arguments.
    place: usize,
    /// None for standard input.
    path: Option<&'a Path>,
    preprocessed: Vec<u8>,
}

impl<'a> Source<'a> {
    fn read(
        compiler: &Compiler,
        line: &CommandLine,
        place: usize,
        path: &'a Path,
        piped: &[u8],
    ) -> Result<Self> {
        let preprocessed = compiler.preprocess(line, input(path, piped))?;
        Ok(Self { place, path: Some(path).filter(|&path| path != Path::new("-")), preprocessed })
    }

    fn has_step_pragmas(&self) -> bool {
        String::from_utf8_lossy(&self.preprocessed).contains("#pragma loopwright")
    }
}

fn input<'a>(path: &'a Path, piped: &'a [u8]) -> Input<'a> {
    if path == Path::new("-") { Input::Text(piped) } else { Input::File(path) }
}

struct Job<'a> {
    compiler: &'a Compiler,
    line: &'a CommandLine,
    options: &'a Options,
    product: Product,
    /// The user's arguments, and then `libraries`.
    whole: &'a [OsString],
    libraries: &'a [OsString],
    piped: &'a [u8],
}

struct Built {
    folder: Scratch,
    /// What each optimized source, by its place in the command, was compiled to.
    outputs: Vec<(usize, PathBuf)>,
    /// Whether the compiler warned of nothing in them.
    is_quiet: bool,
    said: Said,
}

impl Job<'_> {
    fn build(&self, sources: Vec<Source>) -> Result<Built> {
        let folder = Scratch::new()?;
        let mut built = Built { folder, outputs: vec![], is_quiet: true, said: Said::default() };
        for Source { place, path, preprocessed } in &sources {
            let source = Preprocessed::read(preprocessed);
            let output = built.folder.path().join(format!("{place}.o"));
            if let Some(is_quiet) = self.compile(&source, *path, &output, &mut built.said)? {
                built.is_quiet &= is_quiet;
                built.outputs.push((*place, output));
            }
        }
        if !sources.is_empty() {
            require_loops(&self.options.schedules, &built.said.loop_lines, false)?;
        }
        Ok(built)
    }

    /// Compiles the optimized text, and tells whether that drew no warning. None if nothing changes.
    fn compile(
        &self,
        source: &Preprocessed,
        path: Option<&Path>,
        output: &Path,
        said: &mut Said,
    ) -> Result<Option<bool>> {
        let Some(parsed) = Parsed::new(source, self.line, self.options)? else { return Ok(None) };
        said.loop_lines.extend(parsed.loop_lines.iter().cloned());
        let Some(planned) = parsed.plan(self.compiler, self.line, self.options, path)? else {
            return Ok(None);
        };
        let Planned { regions, notes, .. } = &planned;
        said.dump += &dumps(regions, source);
        said.notes.extend_from_slice(notes);
        said.warnings.extend(internal_errors(source, regions));
        let rewrites = Rewrite::all(regions);
        if rewrites.is_empty() {
            return Ok(None);
        }
        let compile = |rewrites: &[Rewrite]| {
            self.compiler.compile(self.line, &planned.text(source, rewrites, vec![])?, self.product, output)
        };
        let Survivors { built: is_quiet, kept, failed } = contained(&rewrites, compile)?;
        said.warnings
            .extend(failed.iter().map(|(rewrite, error)| failure(source, rewrite.region, &error.gist())));
        Ok((!kept.is_empty()).then_some(is_quiet))
    }

    /// C that does not compile gets the compiler's message, whatever its steps are.
    fn check_syntax(&self) -> Result<()> {
        self.line
            .c_sources()
            .try_for_each(|(_, path)| self.compiler.check_syntax(self.line, input(path, self.piped)))
    }

    fn install(&self, built: &Built) -> Result<()> {
        if self.product != Product::Program {
            return built.outputs.iter().try_for_each(|(place, ours)| {
                replace_file(ours, &self.line.output_of(*place, self.product))
            });
        }
        let Some((place, _)) = built.outputs.first() else { return Ok(()) };
        // Under the real name, which goes into maps, dependency files and the versions of symbols.
        let program = self.line.output_of(*place, self.product);
        self.compiler.link(self.line, &built.outputs, self.libraries, self.piped, &program).inspect_err(
            |_| {
                let _ = self.compiler.output(self.whole, Some(self.piped));
            },
        )
    }
}

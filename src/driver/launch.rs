//! The launcher: runs a compiler's command, and improves on what it made.
//!
//! The user's own command runs too, so its messages, its status and its dependency files are just what
//! they would have been. Only when both have succeeded does our output replace the compiler's. To save
//! compiling a file twice, the command stops after the syntax if neither it nor ours has anything to say.

use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::{dumps, edited, generate, isolated, settings, wrapping};
use crate::Options;
use crate::error::{Error, Result};
use crate::frontend::{Preprocessed, Unit};
use crate::pipeline::{self, Region};
use crate::toolchain::{CommandLine, Compiler, Input, Product, replace_file};

/// The library functions that the support code calls by name.
const NEEDED: [&str; 11] = [
    "aligned_alloc",
    "memset",
    "memcpy",
    "omp_get_max_threads",
    "omp_in_parallel",
    "getenv",
    "dprintf",
    "pthread_atfork",
    "malloc",
    "free",
    "memcmp",
];

pub struct Launched {
    pub status: u8,
    /// Why the program was built as it was written, if that was our fault.
    pub failure: Option<Error>,
    pub dump: String,
}

/// `command` is the compiler, then its arguments.
pub fn launch(command: &[OsString], options: &Options) -> Result<Launched> {
    let (compiler, arguments) = Compiler::from_command(command);
    let line = CommandLine::parse(arguments);
    let Some(product) = line.product() else {
        return Ok(Launched { status: compiler.run(arguments, None)?, failure: None, dump: String::new() });
    };
    let runtime = if product == Product::Program && options.threads {
        compiler.runtime_arguments(&line)
    } else {
        vec![]
    };
    let mut piped = Vec::new();
    let reads_input = line.c_sources().any(|(_, path)| path == Path::new("-"));
    if reads_input {
        std::io::stdin().read_to_end(&mut piped).map_err(Error::in_file("standard input"))?;
    }
    let job = Job { compiler: &compiler, line: &line, options, product, runtime: &runtime, piped: &piped };
    let original = || compiler.run(&[arguments, &runtime].concat(), reads_input.then_some(&piped));
    let (status, built) = if product != Product::Program && line.makes_one_file() {
        let built = isolated(|| job.build());
        let is_quiet = |built: &Built| {
            built.is_quiet && !built.outputs.is_empty() && compiler.accepts_quietly(arguments, &piped)
        };
        (
            if built.as_ref().is_ok_and(|built| is_quiet(built) && job.install(built).is_ok()) {
                None
            } else {
                Some(original()?)
            },
            built,
        )
    } else {
        std::thread::scope(|scope| {
            let ours = scope.spawn(|| isolated(|| job.build()));
            Ok::<_, Error>((
                Some(original()?),
                ours.join().unwrap_or_else(|_| Err(Error::Internal("a panic".into()))),
            ))
        })?
    };
    let Some(status) = status else { return Ok(Launched { status: 0, failure: None, dump: built?.dump }) };
    let installed =
        built.and_then(
            |built| if status == 0 { job.install(&built).map(|()| built.dump) } else { Ok(built.dump) },
        );
    Ok(match installed {
        Ok(dump) => Launched { status, failure: None, dump },
        Err(error) => Launched { status, failure: (status == 0).then_some(error), dump: String::new() },
    })
}

struct Job<'a> {
    compiler: &'a Compiler,
    line: &'a CommandLine,
    options: &'a Options,
    product: Product,
    runtime: &'a [OsString],
    piped: &'a [u8],
}

struct Built {
    folder: tempfile::TempDir,
    /// What each optimized source, by its place in the command, was compiled to.
    outputs: Vec<(usize, PathBuf)>,
    /// Whether the compiler warned of nothing in them.
    is_quiet: bool,
    dump: String,
}

impl Job<'_> {
    fn build(&self) -> Result<Built> {
        let folder = tempfile::tempdir().map_err(Error::in_file(std::env::temp_dir()))?;
        let mut built = Built { folder, outputs: vec![], is_quiet: true, dump: String::new() };
        for (place, path) in self.line.c_sources().filter(|_| self.line.allows_optimizing()) {
            let input = if path == Path::new("-") { Input::Text(self.piped) } else { Input::File(path) };
            let source = Preprocessed::read(&self.compiler.preprocess(self.line, input)?);
            if let Some((text, openmp)) = self.rewrite(&source, &mut built.dump) {
                let output = built.folder.path().join(format!("{place}.o"));
                built.is_quiet &= self.compiler.compile(self.line, &text, openmp, self.product, &output)?;
                built.outputs.push((place, output));
            }
        }
        Ok(built)
    }

    /// The optimized text, and whether it needs OpenMP. None if nothing changes.
    fn rewrite(&self, source: &Preprocessed, dump: &mut String) -> Option<(Vec<u8>, bool)> {
        let mut settings = settings(&source.macros, self.line, self.options, false).ok()?;
        let (has_openmp, has_simd) = (source.macros.has("_OPENMP"), self.line.has("-fopenmp-simd"));
        let unit = source.may_have_loops().then(|| Unit::parse(source, has_openmp || has_simd))?;
        if NEEDED.iter().any(|name| unit.defines(name)) {
            return None;
        }
        settings.goal.threads = self.options.threads && (has_openmp || !has_simd);
        settings.explains = false;
        let sites = unit.sites().into_iter().filter(|site| unit.may_run(site)).collect_vec();
        let mut regions = pipeline::run(&unit, &sites, &settings);
        let wants_threads =
            regions.iter().filter_map(Region::optimized).any(|(_, it)| it.program.uses_threads());
        if wants_threads
            && !has_openmp
            && !self.compiler.has_runtime(self.line, source.macros.has("__clang__"))
        {
            settings.goal.threads = false;
            regions = pipeline::run(&unit, &sites, &settings);
        }
        *dump += &dumps(&regions, source);
        let optimized = regions.iter().filter(|region| region.optimized().is_some()).collect_vec();
        if optimized.is_empty() {
            return None;
        }
        let generated = generate(source, &optimized, &settings.goal.cpu);
        let wakes_openmp = generated.uses_threads && !has_openmp;
        let dormant = source.pragmas.iter().filter(|pragma| wakes_openmp && pragma.text.starts_with("omp"));
        let blanks = dormant.map(|pragma| (pragma.span.clone(), String::new()));
        let wraps = optimized
            .iter()
            .zip(&generated.wrappers)
            .flat_map(|(region, it)| wrapping(&region.span(), &it.before, it.after));
        let (top, prelude) = source.inserted_on_top(&generated.prelude);
        Some((
            edited(&source.text, [(top..top, prelude)].into_iter().chain(wraps).chain(blanks)),
            wakes_openmp,
        ))
    }

    fn install(&self, built: &Built) -> Result<()> {
        if self.product != Product::Program {
            return built.outputs.iter().try_for_each(|(place, ours)| {
                replace_file(ours, &self.line.output_of(*place, self.product))
            });
        }
        let Some((place, _)) = built.outputs.first() else { return Ok(()) };
        let program = built.folder.path().join("program");
        self.compiler.link(self.line, &built.outputs, self.runtime, self.piped, &program)?;
        replace_file(&program, &self.line.output_of(*place, self.product))
    }
}

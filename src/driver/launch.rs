//! The launcher: runs a compiler's command, and improves on what it made.
//!
//! The user's own command runs too, so its messages, its status and its dependency files are just what
//! they would have been. Only when both have succeeded does our output replace the compiler's. To save
//! compiling a file twice, the command stops after the syntax if neither it nor ours has anything to say.

use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::preprocessed::{Parsed, Planned, Text};
use super::{Rewrite, dumps, isolated};
use crate::Options;
use crate::error::{Error, Result};
use crate::frontend::Preprocessed;
use crate::toolchain::{CommandLine, Compiler, Input, Product, replace_file};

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
}

/// `command` is the compiler, then its arguments.
pub fn launch(command: &[OsString], options: &Options) -> Result<Launched> {
    let (compiler, arguments) = Compiler::from_command(command);
    let line = CommandLine::parse(arguments);
    let Some(product) = line.product() else {
        return Ok(Launched { status: compiler.run(arguments, None)?, failure: None, said: Said::default() });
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
    let Some(status) = status else { return Ok(Launched { status: 0, failure: None, said: built?.said }) };
    let installed =
        built.and_then(
            |built| if status == 0 { job.install(&built).map(|()| built.said) } else { Ok(built.said) },
        );
    Ok(match installed {
        Ok(said) => Launched { status, failure: None, said },
        Err(error) => Launched { status, failure: (status == 0).then_some(error), said: Said::default() },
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
    said: Said,
}

impl Job<'_> {
    fn build(&self) -> Result<Built> {
        let folder = tempfile::tempdir().map_err(Error::in_file(std::env::temp_dir()))?;
        let mut built = Built { folder, outputs: vec![], is_quiet: true, said: Said::default() };
        for (place, path) in self.line.c_sources().filter(|_| self.line.allows_optimizing()) {
            let path = Some(path).filter(|&path| path != Path::new("-"));
            let input = path.map_or(Input::Text(self.piped), Input::File);
            let source = Preprocessed::read(&self.compiler.preprocess(self.line, input)?);
            if let Some(Text { bytes, wakes_openmp }) = self.rewrite(&source, path, &mut built.said) {
                let output = built.folder.path().join(format!("{place}.o"));
                built.is_quiet &=
                    self.compiler.compile(self.line, &bytes, wakes_openmp, self.product, &output)?;
                built.outputs.push((place, output));
            }
        }
        Ok(built)
    }

    /// The optimized text. None if nothing changes.
    fn rewrite(&self, source: &Preprocessed, path: Option<&Path>, said: &mut Said) -> Option<Text> {
        let parsed = Parsed::new(source, self.line)?;
        let Planned { regions, settings, notes } =
            parsed.plan(self.compiler, self.line, self.options, path)?;
        said.dump += &dumps(&regions, source);
        said.notes.extend(notes);
        let rewrites = regions.iter().filter_map(Rewrite::of).collect_vec();
        (!rewrites.is_empty()).then(|| Text::new(source, &rewrites, &settings.goal.cpu, vec![]))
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

//! A program that is one command's work: some C files and their flags. It runs in the user's folder.

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use ir::Reason;
use itertools::Itertools;
use report::error::{Error, Result};
use toolchain::{CommandLine, Product, QUIET_FLAG, as_operand};

use super::{Build, Program, Source};
use crate::Options;
use crate::launcher::ledger::{Compiled, Record};
use crate::launcher::{Launched, Orders, Treatment, launch};
use crate::rewrite::user_steps::require_loops;
use crate::settings::Invocation;

/// The user's flags follow these, and so override them. Fused multiply-adds differ between any two builds.
const DEFAULT_FLAGS: [&str; 3] = ["-O3", "-march=native", "-ffp-contract=off"];
/// One name for all builds, since a program may print its own.
const NAME: &str = "program";

#[derive(Clone)]
pub struct Files {
    pub files: Vec<PathBuf>,
    pub arguments: Vec<OsString>,
    pub input: Option<PathBuf>,
}

pub fn program_flags(options: &Options) -> Vec<OsString> {
    DEFAULT_FLAGS.iter().map(OsString::from).chain(options.flags.clone()).collect()
}

impl Files {
    /// The compiler's, which put the program in `folder`.
    fn compiler_arguments(&self, program: &Program, folder: &Path) -> Result<Vec<OsString>> {
        for file in &self.files {
            std::fs::metadata(file).map_err(Error::in_file(file))?;
        }
        let sources = self.files.iter().map(|file| as_operand(file).into());
        let rest = [QUIET_FLAG.into(), "-w".into(), "-lm".into(), "-o".into(), folder.join(NAME).into()];
        Ok(sources.chain(program_flags(&program.options)).chain(program.flags.clone()).chain(rest).collect())
    }

    pub(super) fn build(&self, program: &Program, treatment: Treatment, build: &mut Build) -> Result<()> {
        let arguments = self.compiler_arguments(program, build.folder.path())?;
        let fortran = self.files.iter().find(|file| toolchain::is_fortran(file));
        let invocation =
            &Invocation::new(&program.options.for_source(fortran.map(PathBuf::as_path)), &arguments)?;
        let Invocation { compiler, line, options } = invocation;
        if line.product() != Some(Product::Program) {
            return Err(Error::refused("with these flags the compiler builds no program"));
        }
        match treatment {
            Treatment::AsWritten { .. } => compiler.output(&arguments, None).map(drop),
            Treatment::Substitute { objects, runtime } => {
                let places = line.c_sources().map(|(place, _)| place);
                let objects =
                    places.filter_map(|place| Some((place, objects.get(&place.to_string())?.clone())));
                let runtime = ["-xnone".into(), runtime.into()];
                compiler.link(line, &objects.collect_vec(), &runtime, &[], &build.folder.path().join(NAME))
            }
            Treatment::Optimize | Treatment::Only(_) => {
                let here = std::env::current_dir().map_err(Error::in_file("."))?;
                let orders = Orders { treatment, copy: Some([here.clone(), here]), ..Orders::default() };
                let Launched { failure, remarks, nests, .. } = launch(invocation, &arguments, &orders)?;
                failure.map_or(Ok(()), Err)?;
                require_loops(&options.schedules, &remarks.loop_lines, true)?;
                let unknown = line.unknown_option(false).map(Reason::Option);
                let unknown = unknown.map(|why| format!("no loop is optimized, since {why}"));
                build.records = vec![Record {
                    sources: nests
                        .into_values()
                        .map(|nests| Compiled { nests, ..Compiled::default() })
                        .collect(),
                    notes: itertools::chain!(remarks.notes, unknown, remarks.warnings).collect(),
                    ..Record::default()
                }];
                build.dump = remarks.dump;
                Ok(())
            }
        }
    }

    pub(super) fn sources(&self, program: &Program) -> Result<Vec<Source>> {
        let arguments = self.compiler_arguments(program, program.scratch())?;
        let read = |(place, path): (usize, &Path)| {
            (program.progress)(&format!("reading {}", path.display()));
            Source::read(place.to_string(), path, &program.options, &arguments)
        };
        CommandLine::parse(&arguments).c_sources().map(read).collect()
    }

    pub(super) fn command(&self, build: &Build) -> Result<Command> {
        let input =
            self.input.as_ref().map(|path| File::open(path).map_err(Error::in_file(path))).transpose()?;
        let mut command = Command::new(build.folder.path().join(NAME));
        command.arg0(NAME).args(&self.arguments).stdin(input.map_or_else(Stdio::null, Stdio::from));
        Ok(command)
    }
}

impl Source {
    pub fn require_optimized(&self) -> Result<()> {
        let line = &self.invocation.line;
        if let Some(option) = line.unknown_option(false) {
            return Err(Error::Refused(format!(
                "no loop would be optimized, since {}",
                Reason::Option(option)
            )));
        }
        match line.product().is_some() && line.allows_optimizing() {
            true => Ok(()),
            false => Err(Error::refused("with these flags no program with optimized loops is built")),
        }
    }
}

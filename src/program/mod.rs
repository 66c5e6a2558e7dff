//! The user's program, for the commands that build it in several ways and run it.

mod checks;
mod copy;
mod files;
mod project;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use itertools::Itertools;
use report::error::{Error, Result};
use tempfile::TempDir;
use toolchain::{Input, Scratch, missing_package, run_within};

use crate::Options;
use crate::launcher::Treatment;
use crate::launcher::ledger::{self, Record};
use crate::planned::{Parsed, Read};
use crate::settings::Invocation;
use crate::timing::Progress;
pub use checks::Checks;
use checks::Output;
pub use files::{Files, program_flags};
pub use project::Project;

/// The user can interrupt it.
pub const NO_LIMIT: Duration = Duration::from_secs(u32::MAX as u64);
/// After these the host neither fuses nor reorders floating-point operations.
const EXACT: [&str; 4] =
    ["-fno-fast-math", "-fno-unsafe-math-optimizations", "-fno-associative-math", "-ffp-contract=off"];
/// How many of its last lines are shown of what a command said as it failed.
const LAST_LINES: usize = 25;
const ABOVE_THE_COPY: &str =
    "\nThe folders above were not copied: start at the top of the project, and `cd` in the commands.";

#[derive(Clone)]
pub enum Recipe {
    Files(Files),
    Project(Project),
}

pub struct Program<'a> {
    pub recipe: &'a Recipe,
    pub checks: &'a Checks,
    pub options: Options,
    pub progress: Progress<'a>,
    /// These follow the user's.
    flags: Vec<OsString>,
    outputs: Vec<Output>,
    original: OnceLock<Build>,
    scratch: Scratch,
}

/// The program in one of its forms.
pub struct Build {
    folder: TempDir,
    pub records: Vec<Record>,
    /// The IR that `--dump` asked for.
    pub dump: String,
    /// Those that stood in for sources.
    pub objects: BTreeMap<String, PathBuf>,
}

/// A source as the build compiles it.
pub struct Source {
    /// By which an object is substituted for it.
    pub key: String,
    pub path: PathBuf,
    pub invocation: Invocation,
    pub text: Read,
}

pub struct Run {
    pub status: ExitStatus,
    pub time: Duration,
    pub output: Vec<u8>,
    pub errors: String,
    /// One for each that the checks name. None if it was not written.
    pub files: Vec<Option<Vec<u8>>>,
}

impl<'a> Program<'a> {
    pub fn new(
        recipe: &'a Recipe,
        checks: &'a Checks,
        options: &Options,
        progress: Progress<'a>,
    ) -> Result<Self> {
        let outputs = checks.files.iter().map(|path| Output::before_any_run(path)).try_collect()?;
        let (options, scratch) = (options.clone(), Scratch::new()?);
        Ok(Self {
            recipe,
            checks,
            options,
            progress,
            flags: vec![],
            outputs,
            original: OnceLock::new(),
            scratch,
        })
    }

    /// The same under further compiler flags.
    pub fn with_flags(&self, flags: &[&str]) -> Result<Self> {
        let (flags, outputs) = (flags.iter().map(OsString::from).collect(), self.outputs.clone());
        Ok(Self { flags, outputs, ..Self::new(self.recipe, self.checks, &self.options, self.progress)? })
    }

    /// The same where nothing may change the last digits of a result.
    pub fn exact(&self) -> Result<Self> {
        let mut exact = self.with_flags(&EXACT)?;
        (exact.options.reassociate, exact.options.device_math) = (false, false);
        Ok(exact)
    }

    /// For the files that go into its builds.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    pub fn is_project(&self) -> bool {
        matches!(self.recipe, Recipe::Project(_))
    }

    /// As the user builds it without us.
    pub fn original(&self) -> Result<&Build> {
        if self.original.get().is_none() {
            (self.progress)("building the original");
            _ = self.original.set(self.build(Treatment::AsWritten { texts: self.scratch().into() }, None)?);
        }
        Ok(self.original.get().expect("it was just built"))
    }

    /// A project may take over from an `earlier` build what has not changed.
    pub fn build(&self, treatment: Treatment, earlier: Option<&Build>) -> Result<Build> {
        let folder = tempfile::tempdir_in(self.scratch()).map_err(Error::in_file(self.scratch()))?;
        let objects = match &treatment {
            Treatment::Substitute { objects, .. } => objects.clone(),
            _ => BTreeMap::new(),
        };
        let mut build = Build { folder, records: vec![], dump: String::new(), objects };
        match self.recipe {
            Recipe::Files(files) => files.build(self, treatment, &mut build)?,
            Recipe::Project(project) => project.build(self, treatment, earlier, &mut build)?,
        }
        Ok(build)
    }

    pub fn sources(&self) -> Result<Vec<Source>> {
        match self.recipe {
            Recipe::Files(files) => files.sources(self),
            Recipe::Project(project) => project.sources(self),
        }
    }

    /// Which files of a project are not among its sources, and why.
    pub fn omissions(&self) -> Vec<String> {
        self.original.get().map_or(vec![], |original| ledger::summary(&original.records).omissions())
    }

    /// None if it had to be stopped.
    pub fn run(&self, build: &Build, variables: &[(&str, &OsStr)], limit: Duration) -> Result<Option<Run>> {
        let run = |mut command: Command, folder: &Path| {
            self.outputs.iter().try_for_each(|output| output.reset(folder))?;
            let Some(run) = self.execute(command.envs(variables.iter().copied()), limit)? else {
                return Ok(None);
            };
            Ok(Some(Run { files: self.outputs.iter().map(|output| output.read(folder)).collect(), ..run }))
        };
        match self.recipe {
            Recipe::Files(files) => run(files.command(build)?, Path::new(".")),
            Recipe::Project(project) => self.inside(build, |folder| run(shell(&project.run, folder), folder)),
        }
    }

    /// A program that is built from files may choose a status of its own. For a shell command that means that it failed.
    pub fn require_success(&self, run: &Run, name: &str) -> Result<()> {
        match self.recipe {
            Recipe::Project(project) if !run.status.success() => Err(run.failure(name, &project.run)),
            Recipe::Files(_) if run.status.signal().is_some() => {
                Err(Error::Refused(format!("{name} crashed with {}{}", run.status, last_lines(&run.errors))))
            }
            _ => Ok(()),
        }
    }

    /// How the user can make the runs shorter.
    pub fn smaller_problem(&self) -> &'static str {
        if self.is_project() {
            "give it a smaller problem in --run"
        } else {
            "give it a smaller problem with --arg"
        }
    }

    /// The streams go to files, so that no reader shares the cores.
    fn execute(&self, command: &mut Command, limit: Duration) -> Result<Option<Run>> {
        let [output, errors] = ["output", "errors"].map(|name| self.scratch().join(name));
        let create = |path: &Path| File::create(path).map_err(Error::in_file(path));
        command.stdout(create(&output)?).stderr(create(&errors)?);
        let began = Instant::now();
        let (ended, time) = (run_within(limit, command), began.elapsed());
        let program = command.get_program().display().to_string();
        let Some(status) = ended.map_err(|source| Error::Launch { program, source })? else {
            return Ok(None);
        };
        let read = |path: &Path| std::fs::read(path).map_err(Error::in_file(path));
        let errors = String::from_utf8_lossy(&read(&errors)?).into();
        Ok(Some(Run { status, time, output: read(&output)?, errors, files: vec![] }))
    }
}

impl Source {
    /// Fails unless the compiler accepts it under these arguments. Fortran's modules go to `modules`, for later sources.
    pub fn read(
        key: String,
        path: &Path,
        options: &Options,
        arguments: &[OsString],
        modules: &Path,
    ) -> Result<Self> {
        // Our message for a file that cannot be read is plainer than the compiler's.
        Input::File(path).read()?;
        let invocation = Invocation::new(&options.for_source(Some(path)), arguments)?;
        Ok(Self {
            key,
            path: path.into(),
            text: Read::new(&invocation, Input::File(path), modules)?,
            invocation,
        })
    }

    /// Those that have loops. With `notes`, a source that we cannot read only adds one.
    pub fn parse_all<'a>(
        sources: &'a [Self],
        keeps_dead_loops: bool,
        mut notes: Option<&mut Vec<String>>,
    ) -> Result<Vec<(&'a Self, Parsed<'a>)>> {
        let mut all = Vec::new();
        for source @ Self { path, invocation, text, .. } in sources {
            match (Parsed::for_build(invocation, Input::File(path), text, keeps_dead_loops), &mut notes) {
                (Err(Error::Refused(why)), Some(notes)) => notes.push(why),
                (parsed, _) => all.extend(parsed?.map(|parsed| (source, parsed))),
            }
        }
        Ok(all)
    }

    /// Whether the host may make one rounding of a product and a sum.
    pub fn may_fuse(&self) -> bool {
        let has_instruction = ["__FMA__", "__FMA4__", "__ARM_FEATURE_FMA"]
            .iter()
            .any(|name| self.text.host().predefined.has(name));
        has_instruction && self.invocation.line.contracts() != Some(false)
    }
}

impl Run {
    /// Shows the command, and the end of what it said.
    fn failure(&self, name: &str, command: &str) -> Error {
        let said = [&*String::from_utf8_lossy(&self.output), &self.errors].map(last_lines).concat();
        let package = missing_package(&self.errors).map(|hint| format!("\n{hint}")).unwrap_or_default();
        let parent = if self.errors.contains("../") && self.errors.contains("No such file") {
            ABOVE_THE_COPY
        } else {
            ""
        };
        Error::Refused(format!(
            "{name} ended with {}, in a copy of this folder\n  $ {command}{said}{package}{parent}",
            self.status
        ))
    }
}

fn shell(script: &str, folder: &Path) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]).current_dir(folder).env("PWD", folder).stdin(Stdio::null());
    command
}

/// Each on a new line, and indented.
pub fn last_lines(text: &str) -> String {
    let lines = text.lines().filter(|line| !line.trim().is_empty()).tail(LAST_LINES);
    lines.map(|line| format!("\n  {}", line.chars().take(300).collect::<String>())).collect()
}

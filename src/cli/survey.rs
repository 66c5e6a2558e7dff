//! The options that `roofline` and `report` share: the machine, the sizes and the profile.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::error::ErrorKind;
use machine::roofline::{Peak, Rate, Roofs};
use report::error::{Error, Result};
use sim::Named;

use super::progress::with_spinner;
use crate::planned::Remarks;
use crate::program::{Checks, Files, Recipe};
use crate::survey::{Survey, Workload, own_roofs};
use crate::timing::Progress;
use crate::{Options, Target};

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// A value for a size that is known only at run time; repeat it for more
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_size)]
    param: Vec<(String, i64)>,
    /// Take the roofs of this machine [default: measure the one that this runs on]
    #[arg(long, value_enum, ignore_case = true, conflicts_with = "profile")]
    machine: Option<Named>,
    /// The peak, for float and double alike
    #[arg(long, value_name = "GFLOPS", value_parser = parse_rate)]
    peak: Option<f64>,
    /// The bandwidth of memory
    #[arg(long, value_name = "GB/S", value_parser = parse_rate)]
    bandwidth: Option<f64>,
    /// Measure the roofs again, though they are remembered
    #[arg(long, conflicts_with = "machine")]
    measure: bool,
    /// Build the program, run it before and after, and time each nest
    #[arg(long)]
    profile: bool,
    /// An argument for the program; repeat it for more
    #[arg(long = "arg", value_name = "ARGUMENT", allow_hyphen_values = true, requires = "profile")]
    program_arguments: Vec<OsString>,
    /// The program's standard input
    #[arg(long, value_name = "FILE", requires = "profile")]
    stdin: Option<PathBuf>,
    /// How long each run of the program may take
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = super::seconds)]
    timeout: Duration,
    /// Compiler flags; with --profile they follow -O3 -march=native -ffp-contract=off
    #[arg(last = true)]
    flags: Vec<OsString>,
}

impl Arguments {
    /// Finds the roofs and takes a `work` at the files or the project, with progress on a terminal.
    pub fn survey<T>(
        self,
        files: &[PathBuf],
        (project, checks): (Option<Recipe>, Checks),
        options: Options,
        work: impl FnOnce(Survey, Roofs) -> Result<(T, Remarks)>,
    ) -> Result<T> {
        require_cpu(&options);
        if self.profile && files.is_empty() && project.is_none() {
            super::misused(ErrorKind::MissingRequiredArgument, "--profile needs the program's files")
        }
        // Before the seconds that measuring takes.
        for file in files.iter().chain(&self.stdin) {
            std::fs::metadata(file).map_err(Error::in_file(file))?;
        }
        let mut notes = Vec::new();
        let (result, remarks) = with_spinner(|progress| {
            let roofs = self.roofs(&options, progress, &mut notes)?;
            let own = Files { files: files.to_vec(), arguments: self.program_arguments, input: self.stdin };
            let recipe = project.or(self.profile.then_some(Recipe::Files(own)));
            let workload = recipe.map(|recipe| Workload { recipe, checks, limit: self.timeout });
            let (options, sizes) =
                (&Options { flags: self.flags, ..options }, self.param.into_iter().collect());
            work(Survey { files, options, sizes, workload, progress }, roofs)
        })?;
        super::remark(&remarks.dump, &[notes, remarks.notes].concat());
        Ok(result)
    }

    fn roofs(&self, options: &Options, progress: Progress, notes: &mut Vec<String>) -> Result<Roofs> {
        let mut roofs = match (self.machine, self.peak.zip(self.bandwidth)) {
            (_, Some((peak, bandwidth))) => {
                return Ok(Roofs::stated("The given roofs", [peak; 2], bandwidth));
            }
            (Some(named), None) => named.roofs(),
            (None, None) => own_roofs(&options.compiler, self.measure, progress, notes)?,
        };
        if !options.threads {
            roofs = roofs.on_one_thread();
        }
        if let Some(peak) = self.peak {
            [roofs.double, roofs.float] = [Peak { scalar: None, simd: Rate::whole(peak) }; 2];
        }
        if let Some(bandwidth) = self.bandwidth {
            (roofs.memory, roofs.caches) = (Rate::whole(bandwidth), vec![]);
        }
        Ok(roofs)
    }
}

pub fn require_cpu(options: &Options) {
    if options.target != Target::Cpu {
        let message = "this command is about the CPU's code; --machine takes the roofs of another machine";
        super::misused(ErrorKind::ArgumentConflict, message)
    }
}

fn parse_size(text: &str) -> std::result::Result<(String, i64), String> {
    let (name, value) = text.rsplit_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.trim().into(), value.trim().parse().map_err(|_| format!("`{value}` is not a whole number"))?))
}

fn parse_rate(text: &str) -> std::result::Result<f64, &'static str> {
    let rate = text.trim().parse().ok().filter(|rate| (1e-6..=1e12).contains(rate));
    rate.ok_or("expected a positive number, such as 42.5")
}

//! `loopwright compare`

use std::num::NonZero;

use report::error::Result;

use super::Handed;
use super::program::{self, built_with};
use super::progress::with_spinner;
use crate::Options;
use crate::compare::compare;
use crate::program::Program;

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    program: program::Arguments,
    /// How often to run each [default: 3 to 10 times, by how long they take]
    #[arg(long, value_name = "N")]
    runs: Option<NonZero<usize>>,
}

pub(super) fn run(
    Arguments { program, runs }: Arguments,
    mut options: Options,
    handed: Handed,
) -> Result<u8> {
    let (recipe, checks) = program.read(&mut options, handed);
    let (comparison, remarks) = with_spinner(|progress| {
        compare(&Program::new(&recipe, &checks, &options, progress)?, runs.map(NonZero::get))
    })?;
    super::remark(&remarks.dump, &remarks.notes);
    super::print(format!("{}{comparison}", built_with(&recipe, &options)).as_bytes())?;
    Ok((!comparison.is_sound()).into())
}

//! `loopwright compare`

use report::error::Result;

use super::Program;
use crate::Options;
use crate::compare::{Comparison, compare};

pub(super) fn run(Program { files, program_arguments, flags }: Program, options: Options) -> Result<u8> {
    let options = Options { flags, ..options };
    let Comparison { original, optimized, remarks } = compare(&files, &program_arguments, &options)?;
    super::remark(&remarks.dump, &remarks.notes);
    let [before, after] = [&original, &optimized].map(|run| run.time.as_secs_f64());
    let (bytes, status, gain) = (original.output.len(), original.status, before / after);
    let difference = original.difference(&optimized, ["original", "loopwright"]);
    let verdict = match &difference {
        Some(difference) => format!("DIFFERENT: {difference}"),
        None => format!("same output ({bytes} bytes) and {status}\nspeed-up   {gain:.2}x"),
    };
    let built = super::built_with(&options);
    super::print(
        format!("{built}original   {before:.3} s\nloopwright {after:.3} s\n{verdict}\n").as_bytes(),
    )?;
    Ok(difference.is_some().into())
}

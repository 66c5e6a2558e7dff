//! The seconds that each command takes on inputs near and past the limits, and on ten times the loops.

#[path = "../tests/limits/inputs.rs"]
mod inputs;

use std::error::Error;
use std::process::{Command, Stdio};
use std::time::Instant;

use itertools::Itertools;

type Input = fn(usize) -> String;

const COMMANDS: [&[&str]; 5] = [
    &["opt"],
    &["explain"],
    &["opt", "--target=opencl"],
    &["opt", "--target=ptx"],
    &["opt", "--target=vmips"],
];

const NESTS: [(&str, Input, &[usize]); 20] = [
    ("deep nest", inputs::deep_nest, &[10, 200]),
    ("deep recurrence", inputs::deep_recurrence, &[4, 7, 10]),
    ("coupled subscripts", inputs::coupled_subscripts, &[2, 3, 4, 10]),
    ("divisions", inputs::divisions, &[1, 2, 3, 12]),
    ("minima", inputs::minima, &[6, 30]),
    ("statements", inputs::statements, &[100, 5000]),
    ("tangled statements", inputs::tangled_statements, &[30, 60, 100]),
    ("sweeps", inputs::sweeps, &[30, 100]),
    ("terms", inputs::terms, &[1900, 49_000]),
    ("negations", inputs::negations, &[3900, 99_000]),
    ("parentheses", inputs::parentheses, &[250, 20_000]),
    ("lookups", inputs::lookups, &[200]),
    ("remainders", inputs::remainders, &[2, 3, 40]),
    ("choices", inputs::choices, &[3, 5, 40]),
    ("extremes", inputs::extremes, &[6, 200]),
    ("conjunctions", inputs::conjunctions, &[300, 600]),
    ("branches", inputs::branches, &[50, 250, 2500]),
    ("gotos", inputs::gotos, &[40, 500]),
    ("inlined calls", inputs::inlined_calls, &[3, 40]),
    ("pointers", inputs::pointers, &[60, 1900]),
];

const FILES: [(&str, Input, usize); 6] = [
    ("functions", inputs::functions, 100),
    ("nests in a function", inputs::nests_in_a_function, 100),
    ("nests on a line", inputs::nests_on_a_line, 100),
    ("loops with shared variables", inputs::loops_with_shared_variables, 100),
    ("loops with calls", inputs::loops_with_calls, 100),
    ("initializer", inputs::initializer, 50_000),
];

/// A refusal is an answer too. A crash is not.
fn seconds(command: &[&str], source: &str) -> Result<f64, Box<dyn Error>> {
    let file = tempfile::NamedTempFile::with_suffix(".c")?;
    std::fs::write(&file, source)?;
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"ulimit -v 4000000 && exec "$@""#, "sh", env!("CARGO_BIN_EXE_loopwright")]);
    shell.args(command).arg(file.path()).args(["--", "-O2"]).stdout(Stdio::null());
    let start = Instant::now();
    let output = shell.output()?;
    let message = String::from_utf8_lossy(&output.stderr);
    if output.status.code().is_none() || message.contains("internal error") {
        return Err(format!("{command:?}: {}: {message}", output.status).into());
    }
    Ok(start.elapsed().as_secs_f64())
}

fn main() -> Result<(), Box<dyn Error>> {
    let heads = COMMANDS.map(|words| words[words.len() - 1].trim_start_matches("--target="));
    println!("{:36}{:>9}", "seconds", heads.iter().format(""));
    for (name, input, sizes) in NESTS {
        for &size in sizes {
            let times: Vec<_> = COMMANDS.iter().map(|words| seconds(words, &input(size))).try_collect()?;
            println!("{name:28}{size:8}{:9.2}", times.iter().format(""));
        }
    }
    println!("\n{:28}{:>8}{:>9}{:>9}{:>9}", "opt", "size", "seconds", "tenfold", "ratio");
    for (name, input, size) in FILES {
        let (small, large) = (seconds(&["opt"], &input(size))?, seconds(&["opt"], &input(10 * size))?);
        println!("{name:28}{size:8}{small:9.2}{large:9.2}{:9.1}", large / small);
    }

    Ok(())
}

//! `cargo bench --bench calibration [NAME…]`: how often the choice to rewrite a nest, or to leave it, is wrong.
//!
//! Each nest of `nests.txt` is built for each type and level in three ways: by `$CC` alone, through the launcher, and
//! under `--eager`. The three then run in turns, at four sizes.

use std::path::{Path, PathBuf};
use std::process::Command;

use itertools::{Itertools, iproduct, izip};

const LOOPWRIGHT: &str = env!("CARGO_BIN_EXE_loopwright");
const TYPES: [&str; 3] = ["double", "float", "short"];
const LEVELS: [&str; 2] = ["-O2", "-O3 -march=native"];
/// Of the innermost loop, in one call.
const ITERATIONS: [f64; 4] = [64.0, 2e3, 6e4, 1e6];
const ROUNDS: usize = 3;
/// A choice loses if the plain build is faster by this ratio, and misses if the eager one is by that.
const LOSS: f64 = 0.9;
const MISS: f64 = 0.67;

const MACROS: &str = "#include <math.h>
#define FOR(i) for (int i = 0; i < n; i++)
#define IN(i) for (int i = 1; i < n - 1; i++)
#define AT(x, i, j) x[(i) * n + (j)]";

struct Case {
    name: String,
    over_plain: f64,
    over_eager: f64,
}

fn main() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let wanted = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect_vec();
    let nests = include_str!("nests.txt").lines().filter(|line| !line.starts_with('#'));
    let nests = nests
        .map(|line| line.splitn(3, ' ').collect_tuple::<(_, _, _)>().expect("a name, a depth and a nest"));
    let nests = nests.filter(|(name, ..)| wanted.is_empty() || wanted.iter().any(|own| own == name));

    let mut cases = Vec::new();
    for ((name, depth, code), element, level) in iproduct!(nests, TYPES, LEVELS) {
        let depth: f64 = depth.parse().expect("a depth");
        let sizes = ITERATIONS.map(|iterations| iterations.powf(depth.recip()).round().to_string());
        let programs = build(folder.path(), code, element, level);
        let mut best = [[f64::INFINITY; ITERATIONS.len()]; 3];
        for (_, nth) in iproduct!(0..ROUNDS, 0..programs.len()) {
            izip!(&mut best[nth], run(&programs[nth], &sizes))
                .for_each(|(best, seconds)| *best = best.min(seconds));
        }
        cases.extend(izip!(sizes, best[0], best[1], best[2]).map(|(n, plain, ours, eager)| Case {
            name: format!("{name} {element} {level} n={n}"),
            over_plain: plain / ours,
            over_eager: eager / ours,
        }));
    }
    list(&cases, "lose to the plain build", LOSS, |case| case.over_plain);
    list(&cases, "miss what the eager build gains", MISS, |case| case.over_eager);
    let mean = cases.iter().map(|case| case.over_plain.ln()).sum::<f64>() / cases.len() as f64;
    println!("The geometric mean over the plain build is {:.2}.", mean.exp());
}

fn list(cases: &[Case], what: &str, limit: f64, ratio: fn(&Case) -> f64) {
    let below = cases.iter().filter(|case| ratio(case) < limit).collect_vec();
    println!("{} of {} choices {what} (under {limit} of its speed):", below.len(), cases.len());
    below.into_iter().for_each(|case| println!("  {:.2}  {}", ratio(case), case.name));
}

/// The plain program, the usual one and the eager one.
fn build(folder: &Path, code: &str, element: &str, level: &str) -> [PathBuf; 3] {
    let (source, timer) = (folder.join("nest.c"), folder.join(format!("{element}.o")));
    let compiler = std::env::var("CC").unwrap_or("gcc".into());
    let compile = |launcher: &[&str], level: &str, files: &[&Path], output: &Path| {
        let words = launcher.iter().copied().chain([&*compiler]).chain(level.split(' ')).collect_vec();
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).arg(format!("-DT={element}")).args(files).args(["-lm", "-o"]).arg(output);
        assert!(command.status().is_ok_and(|status| status.success()), "{command:?} failed");
    };
    if !timer.exists() {
        compile(&[], "-O2 -c", &[Path::new("benches/calibration/timer.c")], &timer);
    }
    let head = "void nest(int n, int few, T *x, const T *y, T *z, const int *at)";
    std::fs::write(&source, format!("{MACROS}\n{head} {{\n{code}\n}}\n")).expect("the folder takes a file");
    let ways = [("plain", &[][..]), ("usual", &[LOOPWRIGHT]), ("eager", &[LOOPWRIGHT, "--eager"])];
    std::thread::scope(|scope| {
        for (name, launcher) in ways {
            let (compile, files) = (&compile, [&*source, &*timer]);
            scope.spawn(move || compile(launcher, level, &files, &folder.join(name)));
        }
    });
    ways.map(|(name, _)| folder.join(name))
}

fn run(program: &Path, sizes: &[String]) -> Vec<f64> {
    let done = Command::new(program).args(sizes).output().expect("the program starts");
    assert!(done.status.success(), "{} failed", program.display());
    String::from_utf8_lossy(&done.stdout).lines().map(|line| line.parse().expect("seconds")).collect()
}

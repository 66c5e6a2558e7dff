//! `cargo bench [NAME…]`: times the kernels in `benches/kernels` under each compiler that is installed.
//!
//! A kernel prints `time SECONDS` on standard error, and `sum CHECKSUM` on standard output.

use std::path::{Path, PathBuf};
use std::process::Command;

const FLAGS: [&str; 3] = ["-O3", "-march=native", "-lm"];
const POLLY: &str = "-mllvm -polly -mllvm -polly-parallel -mllvm -polly-vectorizer=stripmine -lgomp";
const ROUNDS: usize = 3;

struct Rival {
    name: &'static str,
    command: Vec<&'static str>,
}

fn main() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let mut kernels: Vec<_> = Path::new("benches/kernels")
        .read_dir()
        .expect("the kernels")
        .flatten()
        .map(|entry| entry.path())
        .collect();
    kernels
        .retain(|path| wanted.is_empty() || wanted.iter().any(|name| path.to_string_lossy().contains(name)));
    kernels.sort();

    let ours = Rival { name: "loopwright", command: vec![env!("CARGO_BIN_EXE_loopwright"), "gcc"] };
    let mut rivals = vec![Rival { name: "gcc", command: vec!["gcc"] }];
    match ["clang-22", "clang"]
        .into_iter()
        .find(|clang| Command::new(clang).arg("--version").output().is_ok())
    {
        Some(clang) => {
            rivals.push(Rival { name: "clang", command: vec![clang] });
            rivals.push(Rival {
                name: "Polly",
                command: [clang].into_iter().chain(POLLY.split(' ')).collect(),
            });
        }
        None => println!("clang is not installed, so it and Polly are left out"),
    }

    println!("How many times faster than each, at the best of {ROUNDS} interleaved runs:");
    println!(
        "{:16}{:>9}{}",
        "kernel",
        "seconds",
        rivals.iter().map(|rival| format!("{:>8}", rival.name)).collect::<String>()
    );
    let mut products = vec![1.0; rivals.len()];
    for kernel in &kernels {
        let programs: Vec<_> =
            [&ours].into_iter().chain(&rivals).map(|builder| builder.build(kernel, folder.path())).collect();
        let mut best = vec![f64::INFINITY; programs.len()];
        for _ in 0..ROUNDS {
            let runs: Vec<_> = programs.iter().map(|program| run(program)).collect();
            assert!(
                (runs[0].1 / runs[1].1 - 1.0).abs() < 1e-4,
                "the checksum of {} differs from gcc's",
                kernel.display()
            );
            best.iter_mut().zip(runs).for_each(|(best, (seconds, _))| *best = best.min(seconds));
        }
        let ratios: Vec<_> = best[1..].iter().map(|seconds| seconds / best[0]).collect();
        products.iter_mut().zip(&ratios).for_each(|(product, ratio)| *product *= ratio);
        println!(
            "{:16}{:9.3}{}",
            kernel.file_stem().unwrap_or_default().to_string_lossy(),
            best[0],
            row(ratios)
        );
    }
    println!(
        "{:25}{}",
        "geometric mean",
        row(products.iter().map(|product: &f64| product.powf(1.0 / kernels.len() as f64)))
    );
}

fn row(ratios: impl IntoIterator<Item = f64>) -> String {
    ratios.into_iter().map(|ratio| format!("{ratio:8.2}")).collect()
}

impl Rival {
    fn build(&self, kernel: &Path, folder: &Path) -> PathBuf {
        let program = folder.join(self.name);
        let status = Command::new(self.command[0])
            .args(&self.command[1..])
            .arg(kernel)
            .args(FLAGS)
            .arg("-o")
            .arg(&program)
            .status();
        assert!(
            status.is_ok_and(|status| status.success()),
            "{} did not build {}",
            self.name,
            kernel.display()
        );
        program
    }
}

/// The kernel's seconds and its checksum.
fn run(program: &Path) -> (f64, f64) {
    let done = Command::new(program).output().expect("the kernel starts");
    let value = |text: &[u8], label: &str| {
        let text = String::from_utf8_lossy(text);
        text.lines().find_map(|line| line.strip_prefix(label)?.parse().ok()).expect("the kernel reports")
    };
    (value(&done.stderr, "time "), value(&done.stdout, "sum "))
}

//! `cargo bench --bench roofline`: holds the roofs, the profile and the page to their targets.
//!
//! It needs OpenBLAS (`libopenblas-dev`) and an idle machine, and fails if a target is missed.

#[path = "../tests/common/mod.rs"]
mod common;

use std::process::ExitCode;
use std::time::Instant;

use common::{Folder, LOOPWRIGHT, in_project};
use serde_json::Value;

/// Those of `--profile`.
const FLAGS: [&str; 4] = ["-O3", "-march=native", "-ffp-contract=off", "-lm"];
const ROUNDS: usize = 5;
const LOOPS: usize = 500;

struct Bench {
    folder: Folder,
    misses: usize,
}

fn main() -> ExitCode {
    let mut bench = Bench { folder: Folder::new(), misses: 0 };
    let listed = in_project("benches/kernels").read_dir().expect("the kernels").flatten();
    let mut kernels: Vec<_> = listed.map(|entry| entry.path().display().to_string()).collect();
    kernels.sort();
    println!("{:56}{:>10}{:>10}", "", "measured", "at most");
    bench.roofs();
    let overheads: Vec<_> = kernels.iter().flat_map(|kernel| bench.profile(kernel)).collect();
    // One program's time varies by more than the target, so the verdict is on their mean.
    let mean = overheads.iter().product::<f64>().powf(1.0 / overheads.len() as f64);
    bench.check("the profile's overhead, geometric mean, %", 100.0 * (mean - 1.0), 3.0);
    bench.pages(&kernels);
    println!("{} missed", bench.misses);
    ExitCode::from(u8::from(bench.misses > 0))
}

impl Bench {
    fn roofs(&mut self) {
        let (found, seconds) = self.json(&["roofline", "--measure"]);
        self.check("measuring the roofs, s", seconds, 10.0);
        self.run(&[
            "gcc",
            "-O2",
            &in_project("benches/blas.c").to_string_lossy(),
            "-lopenblas",
            "-o",
            "blas",
        ]);
        for (ty, rate) in ["double", "float"].into_iter().zip(self.run(&["./blas"]).0.lines()) {
            let peak = number(&found["machine"][ty]["simd"]["all_threads"]);
            self.check(&format!("OpenBLAS in {ty}, GFLOP/s"), rate.parse().expect("a rate"), peak);
        }
    }

    /// Checks the nest that comes nearest to its roof. Gives the time with probes over that without, before and after.
    fn profile(&mut self, kernel: &str) -> [f64; 2] {
        let name = kernel.rsplit('/').next().unwrap_or(kernel);
        self.run(&[&["gcc", kernel, "-o", "before"][..], &FLAGS].concat());
        self.run(&[&[LOOPWRIGHT, "gcc", kernel, "-o", "after"][..], &FLAGS].concat());
        let (mut plain, mut probed, mut placed) = ([f64::INFINITY; 2], [f64::INFINITY; 2], Vec::new());
        for _ in 0..ROUNDS {
            let (found, _) = self.json(&["roofline", kernel, "--profile", "--cc", "gcc"]);
            for (nth, program) in ["./before", "./after"].into_iter().enumerate() {
                probed[nth] = probed[nth].min(number(&found["profile"]["seconds"][nth]));
                plain[nth] = plain[nth].min(self.run(&[program]).1);
            }
            placed.extend(found["nests"].as_array().into_iter().flatten().filter_map(rate_and_roof));
        }
        match placed.into_iter().max_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1))) {
            Some((rate, roof)) => self.check(&format!("{name}: nearest to its roof, GFLOP/s"), rate, roof),
            None => println!("{name}: no nest has an exact rate"),
        }
        let ratios = [0, 1].map(|nth| probed[nth] / plain[nth]);
        let [before, after] = ratios.map(|ratio| 100.0 * (ratio - 1.0));
        println!("{name}: overhead {before:+.1}% before, {after:+.1}% after");
        ratios
    }

    /// Copies of the kernels are the most work, and single loops give the most nests.
    fn pages(&mut self, kernels: &[String]) {
        let (mut copies, mut loops) = (Vec::new(), 0);
        for kernel in kernels.iter().cycle() {
            if loops >= LOOPS {
                break;
            }
            copies.push(format!("copy{}.c", copies.len()));
            self.folder.write(&copies[copies.len() - 1], std::fs::read(kernel).expect("a kernel"));
            loops += self.folder.explain(kernel, &[]).len();
        }
        let single = |nth| {
            format!(
                "void f{nth}(int n, double *x, double *y) {{\n  for (int i = 0; i < n; i++)\n    y[i] += {nth} * x[i + 1] - y[i + 1];\n}}\n"
            )
        };
        self.folder.write("single.c", (0..LOOPS).map(single).collect::<String>());
        for (name, files) in [
            (format!("{loops} loops of the kernels"), copies),
            (format!("{LOOPS} single loops"), vec!["single.c".into()]),
        ] {
            let files = files.iter().map(String::as_str);
            let words = [LOOPWRIGHT, "report", "-o", "-"].into_iter().chain(files).chain(["--"]).chain(FLAGS);
            let (page, seconds) = self.run(&Vec::from_iter(words));
            self.check(&format!("the page for {name}, s"), seconds, 30.0);
            self.check(&format!("the page for {name}, MB"), page.len() as f64 / 1e6, 5.0);
        }
    }

    fn check(&mut self, what: &str, measured: f64, most: f64) {
        println!("{what:56}{measured:10.2}{most:10.2}{}", if measured > most { "  MISSED" } else { "" });
        self.misses += usize::from(measured > most);
    }

    /// Its output and its seconds. The roofs are remembered in the folder, and not with the user's.
    fn run(&self, words: &[&str]) -> (String, f64) {
        let (cache, began) = (self.folder.path("cache"), Instant::now());
        let ran = self.folder.run_with(&[("XDG_CACHE_HOME", &cache.to_string_lossy())], words);
        assert_eq!(ran.status, Some(0), "{words:?}: {}", ran.err);
        if words.contains(&"--measure") {
            // It says so if the machine was busy.
            eprint!("{}", ran.err);
        }
        (ran.out, began.elapsed().as_secs_f64())
    }

    fn json(&self, arguments: &[&str]) -> (Value, f64) {
        let (text, seconds) = self.run(&[&[LOOPWRIGHT], arguments, &["--format", "json"]].concat());
        (serde_json::from_str(&text).expect("JSON"), seconds)
    }
}

/// Its better rate, and the roof of the nearest level that can hold its data.
fn rate_and_roof(nest: &Value) -> Option<(f64, f64)> {
    let rate = nest["achieved_gflops"].as_array()?.iter().map(number).fold(0.0, f64::max);
    Some((rate, nest["in_cache"]["attainable_gflops"].as_f64().or(nest["attainable_gflops"].as_f64())?))
}

fn number(value: &Value) -> f64 {
    value.as_f64().expect("a number")
}

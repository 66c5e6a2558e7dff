//! Every C file under `tests/programs` and `benches/kernels` is a test: it must behave the same through the launcher.
//!
//! A comment at the end of a loop's line says what must become of it:
//!
//! - `// fast: tile jam` its nest ran fast, after steps with those names; `vectorize|jam` takes either;
//! - `// original: words` its guard failed, with those words in the trace;
//! - `// left: words` it was not rewritten, with those words in the reason.

mod common;

use std::path::{Path, PathBuf};

use common::{CLANG, EXACT, Folder, in_project};
use libtest_mimic::{Arguments, Trial};

fn main() {
    let narrow: &[&str] = if cfg!(target_arch = "x86_64") { &["-march=x86-64"] } else { &[] };
    let mut variants = vec![("gcc", "gcc", vec![], false), ("gcc-narrow", "gcc", narrow.to_vec(), false)];
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512f") {
        variants.push(("gcc-avx2", "gcc", vec!["-march=haswell"], false));
    }
    // Ignored because it needs clang.
    variants.push(("clang", CLANG, vec![], true));

    let mut trials = Vec::new();
    for (folder, everywhere) in
        [("tests/programs", true), ("tests/programs/hazards", false), ("benches/kernels", false)]
    {
        for source in sources(folder) {
            for (variant, compiler, flags, ignored) in
                variants.iter().filter(|it| everywhere || it.2.is_empty()).cloned()
            {
                let (name, source) =
                    (format!("{variant}::{}", source.file_stem().unwrap().display()), source.clone());
                let run = move || {
                    check(&source, compiler, &flags);
                    Ok(())
                };
                trials.push(Trial::test(name, run).with_ignored_flag(ignored));
            }
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn sources(folder: &str) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(in_project(folder)).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|it| it == "c")).collect()
}

fn check(path: &Path, compiler: &str, extra: &[&str]) {
    let (folder, text, source) =
        (Folder::new(), std::fs::read_to_string(path).unwrap(), path.to_str().unwrap());
    let openmp: &[&str] = if text.contains("#pragma omp") { &["-fopenmp"] } else { &[] };
    let flags = [&EXACT, extra, openmp, &["-w"]].concat();
    // The benchmark's kernels take a scale.
    let arguments: &[&str] = if source.contains("benches") { &["0.13"] } else { &[] };
    let trace = folder.same(&[&[compiler], &flags[..]].concat(), source, arguments);

    let expectations = text
        .lines()
        .zip(1..)
        .filter_map(|(line, number)| Some((number, line.split_once(" // ")?.1.split_once(':')?)));
    let expectations: Vec<_> =
        expectations.filter(|(_, (kind, _))| ["fast", "original", "left"].contains(kind)).collect();
    let loops = if expectations.is_empty() { vec![] } else { folder.explain(source, &flags) };
    for (line, (kind, words)) in expectations {
        let report = loops.iter().find(|it| it["line"] == line && it["file"] == source).unwrap();
        let ran = |version: &str| {
            trace
                .lines()
                .any(|it| it.starts_with(&format!("{source}:{line}: ran {kind}")) && it.contains(version))
        };
        let applied = |step: &str| {
            report["applied"].as_array().unwrap().iter().any(|it| it.as_str().unwrap().starts_with(step))
        };
        let met = match kind {
            "fast" => ran("") && words.split_whitespace().all(|either| either.split('|').any(applied)),
            "original" => ran(words.trim()),
            _ => {
                !applied("") && format!("{} {}", report["reason"], report["unchanged"]).contains(words.trim())
            }
        };
        assert!(
            met,
            "line {line} expects {kind}:{words}\n{} {} {}\n{trace}",
            report["reason"], report["applied"], report["unchanged"]
        );
    }
}

//! File tests of the passes of `normalize`. Each `.ir` file in this folder is one test:
//!
//! ```text
//! # What the test shows.
//! run: some-pass another-pass
//! a nest
//! ---
//! the nest afterwards, or `unchanged`, or the refusal
//! ```
//!
//! `UPDATE_TRANSCRIPTS=1 cargo test -p loopwright-opt --test passes` rewrites the expectations. Besides the passes,
//! `run:` may name `count-up-to-exit`, and `normalize` for all passes and the guard.
//!
//! The nest is also interpreted before and after, and must leave the same memory. Only a file with a line
//! `not interpreted: why` is spared that: the interpreter lacks the instruction of `pair-products`, and cannot repoint
//! a pointer. It also takes arrays to be disjoint and every element to exist, so the guard's alias checks, distinct
//! indices and dereferenceability, and the safety of `speculate-loads`, are tested by their text alone.

mod compare;
mod parser;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::PathBuf;

use ir::{Form, LoopSyntax, Nest, Refusal, verify};
use itertools::Itertools;
use loopwright_opt::normalize::{Requirements, count_up_to_exit, normalize, passes, simplify};
use loopwright_opt::polyhedra::Solver;

const SEPARATOR: &str = "---\n";

struct Case {
    path: PathBuf,
    /// All before the separator.
    input: String,
    expected: String,
}

/// What became of a case's nest.
struct Outcome {
    before: Nest,
    after: Result<(Nest, Requirements), Refusal>,
    /// The passes that changed it or refused it.
    fired: Vec<String>,
}

fn cases() -> Vec<Case> {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/passes")).unwrap();
    let paths = folder.map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| {
        let text = std::fs::read_to_string(&path).unwrap();
        let (input, expected) = text.split_once(SEPARATOR).unwrap_or((&text, ""));
        Case { input: input.into(), expected: expected.into(), path }
    };
    paths.filter(|path| path.extension().is_some_and(|end| end == "ir")).sorted().map(read).collect()
}

impl Case {
    fn directive(&self, name: &str) -> Option<&str> {
        self.input.lines().find_map(|line| line.strip_prefix(name))
    }

    fn run(&self) -> Outcome {
        // Blank lines stand in for the others, so that a position is the number of a line of the file.
        let is_nest =
            |line: &str| !["#", "run:", "not interpreted:"].iter().any(|start| line.starts_with(start));
        let text = self.input.lines().map(|line| if is_nest(line) { line } else { "" }).join("\n");
        let before = parser::parse(&text).unwrap_or_else(|error| panic!("{:?}: {error}", self.path));
        let (mut state, mut fired) = ((before.clone(), Requirements::default()), Vec::new());
        let outcome =
            self.directive("run:").expect("a `run:` line").split_whitespace().try_for_each(|name| {
                let old = show(&state);
                let result = run_pass(name, &mut state);
                fired.extend((result.is_err() || show(&state) != old).then(|| name.into()));
                result
            });
        Outcome { before, after: outcome.map(|()| state), fired }
    }

    fn check(&self) -> Result<(), String> {
        let Outcome { before, after, fired } = self.run();
        let actual = match &after {
            Err(refusal) => format!("refused at line {}: {}\n", refusal.at.0, refusal.reason),
            Ok(_) if fired.is_empty() => "unchanged\n".into(),
            Ok(state) => show(state),
        };
        if std::env::var_os("UPDATE_TRANSCRIPTS").is_some() {
            std::fs::write(&self.path, format!("{}{SEPARATOR}{actual}", self.input)).unwrap();
        } else if actual != self.expected {
            return Err(format!("expected\n{}but got\n{actual}", self.expected));
        }
        match after {
            Ok((after, _)) if !fired.is_empty() && self.directive("not interpreted:").is_none() => {
                compare::same_results(&before, &after)
            }
            _ => Ok(()),
        }
    }
}

fn run_pass(name: &str, (nest, requirements): &mut (Nest, Requirements)) -> Result<(), Refusal> {
    match name {
        "count-up-to-exit" => count_up_to_exit(nest, nest.at(), LoopSyntax::While),
        "normalize" => {
            simplify(nest)?;
            (*nest, *requirements) = normalize(nest.clone(), &Solver::new())?;
            assert_eq!(verify(nest, Form::Canonical), Ok(()));
            Ok(())
        }
        _ => {
            let pass = passes().find(|pass| pass.name() == name);
            pass.unwrap_or_else(|| panic!("no pass is called `{name}`")).run(nest, &Solver::new())
        }
    }
}

/// The nest's text, and then what that leaves out.
fn show((nest, guard): &(Nest, Requirements)) -> String {
    let (names, mut text) = (nest.names(), nest.to_string());
    let mut note = |line: String| writeln!(text, "; {line}").unwrap();
    for test in nest.exit.iter().flat_map(|exit| &exit.tests) {
        note(format!("search for {}", nest.show_expr(test)));
    }
    if let Some(rotation) = &nest.rotation {
        note(format!("period {}", rotation.period));
        for (pointer, values) in &rotation.pointers {
            note(format!("{pointer} by phase: {}", values.iter().join(", ")));
        }
        for (scalar, values) in &rotation.selectors {
            note(format!("{} by phase: {values:?}", nest.arrays[*scalar].name));
        }
        for (phase, when) in rotation.endings.iter().enumerate() {
            note(format!("phase {phase} is the last if {}", when.show(&names)));
        }
    }
    for reach in &nest.reaches {
        let (least, greatest) = (reach.least.show(&names), reach.greatest.show(&names));
        note(format!("{} lies from {least} to {greatest}", nest.show_access(&reach.access)));
    }
    guard
        .dereferenceable_if
        .iter()
        .for_each(|test| note(format!("read inputs only if {}", test.show(&names))));
    guard.conditions.iter().for_each(|(test, _)| note(format!("check {}", test.show(&names))));
    guard.disjoint.iter().for_each(|(a, b)| note(format!("disjoint {} and {}", a.name(nest), b.name(nest))));
    guard.distinct.iter().for_each(|check| note(format!("distinct {}", nest.arrays[check.indices].name)));
    for transfer in &guard.transfers {
        let (name, is_written) = (&nest.arrays[transfer.array].name, transfer.written.is_some());
        note(format!("copy {name}: read {}, written {is_written}", transfer.is_read));
    }
    for result in &guard.counter_results {
        let (value, when) = (result.value.show(&names), result.when.show(&names));
        note(format!("{} ends as {value} if {when}", nest.arrays[result.scalar].name));
    }
    text
}

#[test]
fn each_file_gives_what_it_expects() {
    let failure = |case: &Case| case.check().err().map(|why| format!("{}: {why}", case.path.display()));
    let failures = cases().iter().filter_map(failure).join("\n");
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn each_pass_fires_in_some_file() {
    let fired: BTreeSet<_> = cases().iter().flat_map(|case| case.run().fired).collect();
    let idle = passes().map(|pass| pass.name()).filter(|&name| !fired.contains(name)).collect_vec();
    assert!(idle.is_empty(), "no file makes these change or refuse a nest: {idle:?}");
}

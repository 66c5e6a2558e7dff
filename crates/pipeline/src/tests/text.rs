//! The text of every nest of the test programs reads back to the same text, as written and in canonical form.

use std::path::Path;
use std::process::Command;

use frontend::{Frontend, Site};
use frontend_c::{Preprocessed, Unit};
use ir::{Form, Nest, verify};
use opt::normalize::{normalize, simplify};
use opt::polyhedra::Solver;

use super::parser::parse;

fn reads_back(nest: &Nest, form: Form) {
    let text = nest.to_string();
    let again = parse(&text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    assert_eq!(again.to_string(), text);
    assert_eq!(verify(&again, form), Ok(()), "{text}");
}

#[test]
fn every_nest_reads_back() {
    let (mut written, mut canonical) = (0, 0);
    for folder in ["tests/programs", "tests/verdicts"] {
        let entries =
            std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(folder)).unwrap();
        let paths = entries.map(|entry| entry.unwrap().path());
        for path in paths.filter(|path| path.extension().is_some_and(|end| end == "c")) {
            let output = Command::new("gcc").args(["-E", "-dD"]).arg(&path).output().unwrap();
            let source = Preprocessed::read(&output.stdout);
            let unit = Unit::parse(&source, Default::default()).unwrap();
            for site in Site::all(&unit.sites()).into_iter().filter(|site| site.function != "main") {
                let Ok(mut nest) = unit.translate(std::slice::from_ref(site)) else { continue };
                reads_back(&nest, Form::AsWritten);
                written += 1;
                if let Ok((nest, _)) = simplify(&mut nest).and_then(|()| normalize(nest, &Solver::new())) {
                    reads_back(&nest, Form::Canonical);
                    canonical += 1;
                }
            }
        }
    }
    assert!(canonical > 400 && written > canonical, "{written}, {canonical}");
}

#[test]
fn a_mistake_is_shown_with_its_line() {
    let error = |text: &str| parse(text).unwrap_err();
    assert_eq!(error("scalar int x\nx = y"), "line 2: expected a number before `y`");
    assert_eq!(error("scalar int x\nx = 1\n  x = 2"), "line 3: no statement holds this one");
    assert_eq!(error("for i = 0 by 1 while 1"), "line 1: `i` is no variable");
}

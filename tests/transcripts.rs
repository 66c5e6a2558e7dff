//! The `console` blocks of the documents are run, and must print what they show.
//!
//! `UPDATE_TRANSCRIPTS=1 cargo test --test suite transcripts::` writes what they print into the documents.

use crate::common::{Folder, in_project, read_in_project};

/// The block as it would read now: each line that begins with `$ `, then its output.
fn replay(block: &str, folder: &Folder) -> String {
    let run = |command: &str| format!("$ {command}\n{}", folder.shell(&format!("exec 2>&1; {command}")).out);
    block.lines().filter_map(|line| line.strip_prefix("$ ")).map(run).collect()
}

fn check(document: &str) {
    let (folder, text) = (Folder::linking("examples"), read_in_project(document));
    let blocks: Vec<_> =
        text.split("```console\n").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect();
    assert!(!blocks.is_empty());
    let mut updated = text.clone();
    for block in blocks {
        let printed = replay(block, &folder);
        match std::env::var_os("UPDATE_TRANSCRIPTS") {
            Some(_) => updated = updated.replacen(&format!("{block}```"), &format!("{printed}```"), 1),
            None => assert!(printed == block, "{document} shows\n{block}\nbut the commands print\n{printed}"),
        }
    }
    if updated != text {
        std::fs::write(in_project(document), updated).unwrap();
    }
}

#[test]
fn the_page_on_dependences_is_true() {
    check("docs/dependences.md");
}

/// What it shows has times, so only the other words are held against what the commands print.
#[test]
fn the_tutorial_can_be_followed() {
    let (folder, text) = (Folder::new(), read_in_project("docs/tutorial.md"));
    let home = folder.path("home");
    let folder = folder.with_variable("XDG_DATA_HOME", home.to_str().unwrap());
    folder.quietly(&["cp", "-r", in_project("examples/plate").to_str().unwrap(), "plate"]);
    let commands =
        text.lines().filter_map(|line| line.strip_prefix("$ ")).filter(|line| !line.starts_with("cd "));
    let shortened = commands
        .map(|command| command.replace("./plate", "'./plate 3'").replace("--budget 20", "--budget 0.1"));
    let ran =
        Vec::from_iter(shortened.map(|command| folder.shell(&format!("exec 2>&1; cd plate; {command}"))));
    assert_eq!(Vec::from_iter(ran.iter().map(|ran| ran.status.unwrap())), [0, 1, 0, 0, 0, 0, 0], "{ran:#?}");
    let printed: String = ran.into_iter().map(|ran| ran.out).collect();
    for words in [
        "of 2 C files",
        "--ignore elapsed",
        "plate.dat (3920000 bytes)",
        "solver.c:4 relax",
        "saved in loopwright.tune",
    ] {
        assert!(text.contains(words) && printed.contains(words), "{words}: {printed}");
    }
}

#[test]
fn the_page_on_explain_is_true() {
    check("docs/explain.md");
}

#[test]
fn the_page_on_steps_is_true() {
    check("docs/steps.md");
}

#[test]
fn the_page_on_vmips_is_true() {
    check("docs/vmips.md");
}

#[test]
fn the_page_on_c_for_vmips_is_true() {
    check("docs/vmips-c.md");
}

#[test]
fn the_page_on_fermi_is_true() {
    check("docs/fermi.md");
}

#[test]
fn the_page_on_reports_is_true() {
    check("docs/report.md");
}

#[test]
fn the_readme_is_true() {
    check("README.md");
}

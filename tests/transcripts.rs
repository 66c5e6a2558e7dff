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
fn the_tutorial_is_true() {
    check("docs/tutorial.md");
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

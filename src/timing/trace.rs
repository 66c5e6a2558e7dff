//! Reads what the guards log under `LOOPWRIGHT_TRACE`.

use std::cmp::Reverse;
use std::ffi::OsStr;

use itertools::Itertools;
use pipeline::Region;
use regex_lite::Regex;

use crate::planned::Planned;
use crate::program::Run;

pub fn tracing() -> [(&'static str, &'static OsStr); 1] {
    [("LOOPWRIGHT_TRACE", "1".as_ref())]
}

/// Matches its lines, which a command with `2>&1` has among its results.
pub fn pattern() -> Regex {
    Regex::new(r":\d+: ran (fast|original: )").expect("it is valid")
}

pub fn ran_our_code(run: &Run) -> bool {
    let streams = [&*run.errors, &String::from_utf8_lossy(&run.output)].concat();
    streams.contains(": ran fast\n") || streams.contains(": ran device")
}

/// How the lines about a nest begin.
pub fn mark(planned: &Planned, region: &Region) -> String {
    format!("{}: ran ", planned.place(region.at()))
}

/// For each of the marks, what was logged: `fast`, or `original: WHY`.
pub fn outcomes(marks: &[String], run: &Run) -> Vec<Vec<String>> {
    // The program may have left a line open, so a mark can follow anything. `data.c` is tried before `a.c`.
    let longest_first = marks.iter().sorted_by_key(|mark| Reverse(mark.len())).collect_vec();
    let read =
        |line: &str| longest_first.iter().find_map(|&mark| Some((mark, line.split_once(mark)?.1.to_owned())));
    let output = String::from_utf8_lossy(&run.output);
    let lines = run.errors.lines().chain(output.lines()).filter(|line| line.contains(": ran "));
    let found = lines.filter_map(read).unique().into_group_map();
    marks.iter().map(|mark| found.get(mark).cloned().unwrap_or_default()).collect()
}

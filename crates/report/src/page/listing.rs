//! The user's files, with a verdict beside each loop.

use std::borrow::Cow;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::LoopReport;

/// So many lines are shown around a loop's header. The rest of a long file is left out.
const CONTEXT: u32 = 20;
/// A table of data can be one line of any length.
const LONGEST_LINE: usize = 400;

/// Each loop comes with the rank of its nest.
pub fn annotate<'a>(loops: impl Iterator<Item = (usize, &'a LoopReport)> + Clone) -> Vec<Value> {
    let sources = loops.clone().map(|(_, report)| report.header.source());
    let sources = sources.unique_by(|source| (source.name(), source.first_line));
    let listings = sources.map(|source| {
        let own = loops.clone().filter(|(_, report)| report.header.source() == source);
        // For each loop that begins in a line: its nest's rank, its verdict and the reason.
        let by_line = own.map(|(rank, report)| (report.place.line, (rank, report.verdict, &*report.reason)));
        let by_line = by_line.into_group_map();
        let is_shown = |number: u32| {
            (number.saturating_sub(CONTEXT)..=number + CONTEXT).any(|near| by_line.contains_key(&near))
        };
        let numbered = source.text().lines().zip(source.first_line..).filter(|(_, number)| is_shown(*number));
        let lines = numbered.map(|(text, number)| {
            json!({
                "number": number,
                "text": shortened(text),
                "follows_gap": number > 1 && !is_shown(number - 1),
                "loops": by_line.get(&number).cloned().unwrap_or_default(),
            })
        });
        json!({"file": source.name(), "lines": lines.collect_vec()})
    });
    listings.collect()
}

pub fn shortened(line: &str) -> Cow<'_, str> {
    line.char_indices().nth(LONGEST_LINE).map_or(line.into(), |(end, _)| format!("{} …", &line[..end]).into())
}

//! One nest's part of the page.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{Section, graph};
use crate::LoopReport;
use crate::profile::Gain;
use crate::roofline::{Entry, Roofline};

/// Longer code would make the page too heavy. It says how many lines it leaves out.
const MOST_LINES: usize = 2000;
/// More would leave a narrow screen no room for the rest of a line.
const DEEPEST_INDENT: usize = 20;

impl Section {
    pub(super) fn view(&self, rank: usize, entry: &Entry, roofline: &Roofline) -> Value {
        let (first, ran) = (&self.loops[0], entry.ran());
        json!({
            "rank": rank,
            "place": entry.place(),
            "function": entry.function,
            "verdicts": self.loops.iter().map(|report| report.verdict).unique_by(ToString::to_string).collect_vec(),
            "steps": first.done(),
            "unchanged": first.unchanged.as_ref().unwrap_or(&first.reason),
            "is_timed": entry.timing.is_some(),
            "timing": ran,
            "share": ran.map(|timing| 100.0 * roofline.share(timing)),
            "speedup": ran.and_then(|timing| timing.speedup()),
            "has_declined": ran.is_some_and(|timing| !timing.guard.is_empty() && !timing.ran_fast()),
            "gains": ran.map_or(vec![], |timing| bars(&timing.gains)),
            "facts": entry.facts(&roofline.roofs),
            "loops": self.loops.iter().map(|report| verdict(report, first.depth)).collect_vec(),
            "original": excerpt(&self.original()),
            "tree": self.tree.as_ref().map(|tree| excerpt(tree)),
            "code": self.code.as_ref().map(|code| excerpt(code)),
            "space": self.space.as_ref().map(|space| space.lay_out()),
            "graphs": self.loops.chunk_by(|a, b| a.nest == b.nest).filter_map(graph::lay_out).collect_vec(),
        })
    }

    /// Its lines, without the indentation that they share.
    fn original(&self) -> String {
        let (header, first) = (&self.loops[0].header, self.loops[0].place.line);
        let lines = header.source().text()[header.lines().start..].lines();
        let indent: String =
            lines.clone().take(1).flat_map(str::chars).take_while(|letter| letter.is_whitespace()).collect();
        let outermost = self.loops.iter().rfind(|report| report.depth <= self.loops[0].depth);
        let last = outermost.map_or(first, |report| report.last_line);
        let own = lines.take(last.saturating_sub(first) as usize + 1);
        own.map(|line| line.strip_prefix(&indent).unwrap_or(line)).join("\n")
    }
}

fn verdict(report: &LoopReport, outermost: usize) -> Value {
    let detail = report.detail();
    // The page has these in places of its own.
    let facts =
        detail.notes.iter().filter(|(heading, _)| !["applied", "unchanged", "result"].contains(heading));
    json!({
        "line": report.place.line,
        "counter": report.counter,
        "depth": report.depth.saturating_sub(outermost),
        "verdict": report.verdict,
        "reason": report.reason,
        "facts": facts.collect_vec(),
        "advice": report.advice,
        "warnings": report.warnings.iter().map(|warning| warning.diagnostic(report).to_string()).collect_vec(),
    })
}

/// Each line comes with its indentation, which it keeps where it wraps.
fn excerpt(text: &str) -> Value {
    let mut lines = text.trim_end().lines();
    let indented = |line: &str| {
        let line = super::listing::shortened(line).replace('\t', "    ");
        ((line.len() - line.trim_start().len()).min(DEEPEST_INDENT), line)
    };
    json!({"lines": lines.by_ref().take(MOST_LINES).map(indented).collect_vec(), "omitted": lines.count()})
}

/// Factors multiply, so on a logarithmic scale each bar begins where the one before it ends. All lie within 0 to 1.
fn bars(gains: &[Gain]) -> Vec<Value> {
    let sums = gains.iter().scan(0.0, |sum, gain| {
        *sum += gain.factor.log2();
        Some(*sum)
    });
    let ends = [0.0].into_iter().chain(sums).collect_vec();
    let (least, most) =
        ends.iter().fold((0.0f64, 1.0f64), |(least, most), &end| (least.min(end), most.max(end)));
    let bar = |(gain, (from, to)): (&Gain, (&f64, &f64))| {
        let [start, length] = [from.min(*to) - least, (to - from).abs()].map(|width| width / (most - least));
        json!({"cause": gain.cause, "factor": gain.factor, "start": start, "length": length})
    };
    gains.iter().zip(ends.iter().tuple_windows()).map(bar).collect()
}

//! The report as text for people.

use std::fmt;

use super::{LoopReport, Report, Verdict};

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.loops.is_empty() {
            return writeln!(f, "no loops");
        }
        self.loops.iter().try_for_each(|report| write!(f, "{report}"))
    }
}

impl fmt::Display for LoopReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, place, function, verdict, reason, .. } = self;
        let over = self.counter.as_ref().map_or(String::new(), |counter| format!(" over {counter}"));
        writeln!(f, "{file}:{}:{}: loop{over} in {function}: {verdict}", place.line, place.column)?;
        writeln!(f, "    {reason}")?;
        let nest_wide = !self.applied.is_empty() || self.unchanged.is_some();
        let lists = [
            ("private", self.private.join(", ")),
            ("assumes", if nest_wide { self.assumes.join("; ") } else { String::new() }),
            ("applied", self.applied.join(" ")),
            ("unchanged", self.unchanged.clone().unwrap_or_default()),
            ("tuned", self.tuned.clone().unwrap_or_default()),
        ];
        lists
            .iter()
            .filter(|(_, text)| !text.is_empty())
            .try_for_each(|(label, text)| writeln!(f, "    {label}: {text}"))
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Parallel => "parallel",
            Self::Reduction => "reduction",
            Self::Sequential => "sequential",
            Self::Unknown => "unknown",
        })
    }
}

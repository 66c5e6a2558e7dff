//! The report as text for people: one diagnostic a nest, or in detail one a loop.

use std::fmt;

use itertools::Itertools;

use super::{Diagnostic, LoopReport, Report, Severity, Steering, Verdict};

pub(super) const VERDICTS: [Verdict; 4] =
    [Verdict::Parallel, Verdict::Reduction, Verdict::Sequential, Verdict::Unknown];

/// How to write a report as text. The default is a summary without colour.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct Style {
    /// Whether each loop is shown by itself, with its dependences.
    pub detail: bool,
    /// Whether to use a terminal's colours.
    pub colour: bool,
}

impl Report {
    /// The diagnostics, then a line that counts them.
    pub fn to_text(&self, style: Style) -> String {
        let mut diagnostics = Vec::new();
        for loops in self.nests().flat_map(|nest| nest.chunks(if style.detail { 1 } else { nest.len() })) {
            diagnostics.push(if style.detail { loops[0].detail() } else { summary(loops) });
            diagnostics
                .extend(loops.iter().flat_map(|it| it.warnings.iter().map(|warning| warning.diagnostic(it))));
        }
        diagnostics.iter().map(|it| it.render(style.colour) + "\n\n").join("") + &self.totals() + "\n"
    }

    /// Each loop with those inside it.
    fn nests(&self) -> impl Iterator<Item = &[LoopReport]> {
        let mut rest = &self.loops[..];
        std::iter::from_fn(move || {
            let (outer, later) = rest.split_first()?;
            let is_inside = |it: &&LoopReport| {
                it.depth > outer.depth && it.file == outer.file && it.place.line <= outer.last_line
            };
            let nest;
            (nest, rest) = rest.split_at(1 + later.iter().take_while(is_inside).count());
            Some(nest)
        })
    }

    /// "3 loops: 2 parallel, 1 sequential; 1 nest optimized".
    fn totals(&self) -> String {
        if self.loops.is_empty() {
            return "no loops".into();
        }
        let counts = VERDICTS
            .iter()
            .map(|&verdict| (self.loops.iter().filter(|it| it.verdict == verdict).count(), verdict));
        let verdicts = counts
            .filter(|&(count, _)| count > 0)
            .map(|(count, verdict)| format!("{count} {verdict}"))
            .join(", ");
        let optimized = self.loops.iter().filter(|it| !it.applied.is_empty()).count();
        let warnings = Some(self.warnings())
            .filter(|&count| count > 0)
            .map(|count| format!("; {}", counted(count, "warning")));
        format!(
            "{}: {verdicts}; {} optimized{}",
            counted(self.loops.len(), "loop"),
            counted(optimized, "nest"),
            warnings.unwrap_or_default()
        )
    }

    /// How many there are in all.
    pub fn warnings(&self) -> usize {
        self.loops.iter().map(|it| it.warnings.len()).sum()
    }
}

/// The outermost loop's diagnostic, with a label on each loop inside.
fn summary(loops: &[LoopReport]) -> Diagnostic {
    let mut diagnostic = loops[0].headline();
    for (outer, it) in loops.iter().tuple_windows() {
        let text = match it.verdict {
            Verdict::Parallel => it.verdict.to_string(),
            _ if it.reason == outer.reason => format!("{}, for the same reason", it.verdict),
            _ => format!("{}: {}", it.verdict, it.reason),
        };
        diagnostic = diagnostic.label(it.header.first_line(), text);
    }
    // The places of several reasons could not be told apart.
    if let Ok(evidence) =
        loops.iter().map(|it| &it.evidence).filter(|it| !it.is_empty()).dedup().exactly_one()
    {
        diagnostic.labels.extend(evidence.iter().map(|(span, text)| (span.first_line(), text.clone())));
    }
    let mut said = Vec::new();
    let is_unchanged = loops.iter().all(|it| it.applied.is_empty());
    for it in loops {
        let is_free = matches!(it.verdict, Verdict::Parallel | Verdict::Reduction);
        // Why a loop with a dependence was declined is plain from its verdict.
        let declined =
            it.declined.iter().filter(|_| is_unchanged && is_free).map(|why| ("declined", why.clone()));
        let premises = [("private", it.private.join(", ")), ("assumes", it.assumes.join("; "))];
        let is_first_free = is_free
            && !loops.iter().take_while(|own| !std::ptr::eq(*own, it)).any(|own| {
                matches!(own.verdict, Verdict::Parallel | Verdict::Reduction)
                    && own.depth < it.depth
                    && it.place.line <= own.last_line
            });
        let premises = premises.into_iter().filter(|_| is_first_free);
        // Where data decides, the steps rest on a test that is worth knowing of.
        let guard = (it.verdict == Verdict::Unknown).then(|| ("guard", it.guard.join("; ")));
        let advice = it.advice.iter().map(|text| ("help", text.clone()));
        for fact in premises
            .chain(it.outcome())
            .chain(guard)
            .chain(declined)
            .chain(advice)
            .filter(|(_, text)| !text.is_empty())
        {
            if said.contains(&fact) {
                continue;
            }
            let line =
                if it.depth == loops[0].depth { String::new() } else { format!("line {}: ", it.place.line) };
            diagnostic = match fact.0 {
                "help" => diagnostic.help(line + &fact.1),
                heading => diagnostic.fact(heading, line + &fact.1),
            };
            said.push(fact);
        }
    }
    diagnostic
}

impl LoopReport {
    /// The verdict, with the reason under the loop's header.
    pub(super) fn headline(&self) -> Diagnostic {
        let is_free = matches!(self.verdict, Verdict::Parallel | Verdict::Reduction);
        let severity = if is_free { Severity::Note } else { Severity::Remark };
        let diagnostic =
            Diagnostic { heading: Some(self.verdict.to_string()), ..Diagnostic::new(severity, self.title()) };
        diagnostic.label(self.header.first_line(), &self.reason)
    }

    /// "loop over i in f".
    pub(super) fn title(&self) -> String {
        let over = self.counter.as_ref().map_or(String::new(), |counter| format!(" over {counter}"));
        format!("loop{over} in {}", self.function)
    }

    /// What was done, under headings. Those that do not apply have no text.
    pub(super) fn outcome(&self) -> [(&'static str, String); 6] {
        [
            ("applied", self.applied.join(" ")),
            (
                "applied",
                self.joined.map_or(String::new(), |line| format!("the steps of the loop on line {line}")),
            ),
            ("distances", self.steering.iter().map(Steering::table).collect()),
            ("result", self.steering.iter().flat_map(|it| &it.result).join("\n")),
            ("tuned", self.tuned.clone().unwrap_or_default()),
            ("unchanged", self.unchanged.clone().unwrap_or_default()),
        ]
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_text(Style::default()))
    }
}

impl fmt::Display for LoopReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.detail())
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

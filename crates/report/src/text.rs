//! The report as text for people: one diagnostic a nest, or in detail one a loop.

use std::fmt;

use itertools::Itertools;

use super::layout::counted;
use super::{Diagnostic, LoopReport, Report, Severity, Span, Steering, Verdict, list};

const VERDICTS: [Verdict; 4] = [Verdict::Parallel, Verdict::Reduction, Verdict::Sequential, Verdict::Unknown];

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
    pub(super) fn totals(&self) -> String {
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
    for (before, it) in loops.iter().tuple_windows() {
        let text = match it.verdict {
            Verdict::Parallel if it.private.is_empty() => it.verdict.to_string(),
            Verdict::Parallel => format!("{}, with its own {}", it.verdict, list(&it.private, "and")),
            _ if it.reason == before.reason => format!("{}, for the same reason", it.verdict),
            _ => format!("{}: {}", it.verdict, it.reason),
        };
        diagnostic = diagnostic.label(it.header.first_line(), text);
    }
    // The places of several reasons could not be told apart.
    if let Ok(shown) = loops
        .iter()
        .filter(|it| !it.evidence.is_empty())
        .dedup_by(|a, b| a.evidence == b.evidence)
        .exactly_one()
    {
        diagnostic.labels.extend(shown.labels());
    }
    let facts = loops.iter().flat_map(|it| highlights(it, loops).map(move |fact| (it, fact)));
    for (it, (heading, text)) in facts.unique_by(|(_, fact)| fact.clone()) {
        // The rows of a table must begin in one column.
        let gap = if text.contains('\n') { '\n' } else { ' ' };
        let text =
            if it.depth == loops[0].depth { text } else { format!("line {}:{gap}{text}", it.place.line) };
        diagnostic = if heading == "help" { diagnostic.help(text) } else { diagnostic.fact(heading, text) };
    }
    diagnostic
}

/// What is worth a line in the summary of a loop's nest, under its heading.
fn highlights(it: &LoopReport, nest: &[LoopReport]) -> impl Iterator<Item = (&'static str, String)> {
    let is_first = it.depth == nest[0].depth;
    let shown_if = |wanted: bool, heading, texts: &[String], separator| {
        (heading, if wanted { texts.join(separator) } else { String::new() })
    };
    // The assumptions of the outermost loop that was analysed include those of the others.
    let speaks_for_free =
        (is_first || it.nest == it.place) && nest.iter().any(|own| own.nest == it.nest && own.is_free());
    let premises = [
        shown_if(is_first && it.is_free(), "private", &it.private, ", "),
        shown_if(speaks_for_free, "assumes", &it.assumes, "; "),
    ];
    let plan = [
        // Where data decides, the steps rest on a test that is worth knowing of.
        shown_if(it.verdict == Verdict::Unknown, "guard", &it.guard, "; "),
        // Why a loop with a dependence was declined is plain from its verdict.
        shown_if(it.is_free() && nest.iter().all(|it| it.applied.is_empty()), "declined", &it.declined, "\n"),
    ];
    let advice = it.advice.iter().map(|text| ("help", text.clone()));
    itertools::chain!(premises, it.outcome(), plan, advice).filter(|(_, text)| !text.is_empty())
}

impl LoopReport {
    /// The verdict, with the reason under the loop's header.
    pub(super) fn headline(&self) -> Diagnostic {
        let severity = if self.is_free() { Severity::Note } else { Severity::Remark };
        let diagnostic =
            Diagnostic { heading: Some(self.verdict.to_string()), ..Diagnostic::new(severity, self.title()) };
        diagnostic.label(self.header.first_line(), &self.reason)
    }

    fn is_free(&self) -> bool {
        matches!(self.verdict, Verdict::Parallel | Verdict::Reduction)
    }

    pub(super) fn labels(&self) -> impl Iterator<Item = (Span, String)> {
        self.evidence.iter().map(|(span, text)| (span.first_line(), text.clone()))
    }

    /// "loop over i in f".
    pub(super) fn title(&self) -> String {
        let over = self.counter.as_ref().map_or(String::new(), |counter| format!(" over {counter}"));
        format!("loop{over} in {}", self.function)
    }

    /// What was done, under headings. Those that do not apply have no text.
    pub(super) fn outcome(&self) -> [(&'static str, String); 9] {
        let checked = |directive| match self.verdict {
            Verdict::Unknown => format!("`{directive}` could be checked only in part"),
            _ => format!("no fault was found in `{directive}`"),
        };
        [
            ("openmp", self.directive.iter().filter(|_| self.warnings.is_empty()).map(checked).collect()),
            ("applied", self.applied.join(" ")),
            (
                "applied",
                self.joined.map_or(String::new(), |line| format!("the steps of the loop on line {line}")),
            ),
            ("kernels", self.kernels.join("\n")),
            ("not on the device", self.off_device.clone().unwrap_or_default()),
            ("distances", self.steering.iter().map(Steering::table).collect()),
            ("result", self.steering.iter().flat_map(|it| &it.result).join("\n")),
            ("tuned", self.tuned.clone().unwrap_or_default()),
            ("unchanged", self.unchanged.clone().unwrap_or_default()),
        ]
    }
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

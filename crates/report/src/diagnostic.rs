//! A message in rustc's style, which points at the user's own text.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use itertools::Itertools;

use super::{Source, Span};

/// Lines are cut only past this. Labels count toward it, and a terminal wraps them anyway.
const WIDTH: usize = 300;

/// A message with the places that it is about. It displays without colour.
#[derive(Debug, Clone)]
pub struct Diagnostic {
    /// How much it matters.
    pub severity: Severity,
    /// The word before the message, where that is not the severity's own.
    pub heading: Option<String>,
    /// One line.
    pub message: String,
    /// Places, each with what to say of it. The first is the main one.
    pub labels: Vec<(Span, String)>,
    /// Further facts, each after its heading.
    pub notes: Vec<(&'static str, String)>,
    /// What the user can do.
    pub help: Vec<String>,
}

/// How much a diagnostic matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    /// The request was refused.
    Error,
    /// The program is probably wrong.
    Warning,
    /// Something stands in the way of speed.
    Remark,
    /// All is well.
    Note,
}

impl Diagnostic {
    /// One that points nowhere yet.
    pub fn new(severity: Severity, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { severity, heading: None, message, labels: vec![], notes: vec![], help: vec![] }
    }

    /// Underlines a place, if it is known. The text may be empty.
    pub fn label(mut self, span: impl Into<Option<Span>>, text: impl Into<String>) -> Self {
        self.labels.extend(span.into().map(|span| (span, text.into())));
        self
    }

    /// Adds a line `= note: …`.
    pub fn note(self, text: impl Into<String>) -> Self {
        self.fact("note", text)
    }

    /// Adds a line `= heading: …`.
    pub fn fact(mut self, heading: &'static str, text: impl Into<String>) -> Self {
        self.notes.push((heading, text.into()));
        self
    }

    /// Adds a line `= help: …`.
    pub fn help(mut self, text: impl Into<String>) -> Self {
        self.help.push(text.into());
        self
    }

    /// The text, without a line break at its end.
    pub fn render(&self, colour: bool) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Remark => Level::INFO,
            Severity::Note => Level::NOTE,
        };
        let level = self.heading.iter().fold(level, |level, heading| level.with_name(heading.as_str()));
        let sources = self.labels.iter().map(|(span, _)| span.source());
        let files = sources.unique_by(|source| (source.name(), source.first_line));
        let notes = self.notes.iter().map(|(heading, text)| Level::NOTE.with_name(*heading).message(text));
        let group = Group::with_title(level.primary_title(&self.message))
            .elements(files.map(|file| self.snippet(file)))
            .elements(notes.chain(self.help.iter().map(|text| Level::HELP.message(text))));
        if colour { Renderer::styled() } else { Renderer::plain() }.term_width(WIDTH).render(&[group])
    }

    /// The lines from the first label in a file to the last.
    fn snippet<'a>(&'a self, file: &'a Source) -> Snippet<'a, annotate_snippets::Annotation<'a>> {
        let own = self.labels.iter().filter(|(span, _)| **span.source() == *file).collect_vec();
        let first =
            own.iter().map(|(span, _)| span).min_by_key(|span| span.bytes().start).expect("it has one");
        let (start, end) =
            (first.lines().start, own.iter().map(|(span, _)| span.lines().end).fold(0, usize::max));
        let annotations = own.iter().map(|(span, text)| {
            let kind =
                if *span == self.labels[0].0 { AnnotationKind::Primary } else { AnnotationKind::Context };
            let text = Some(text.as_str()).filter(|text| !text.is_empty());
            kind.span(span.bytes().start - start..span.bytes().end - start).label(text)
        });
        Snippet::source(&file.text()[start..end])
            .path(file.name())
            .line_start(first.start().line as usize)
            .annotations(annotations)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_stand_under_their_text_however_the_file_was_saved() {
        let clean = "int a;\n    a = b;\n";
        let shown = "error: no\n --> a.c:2:9\n  |\n2 |     a = b;\n  |         ^ here\n  |\n  = help: try";
        let render = |bytes: &[u8]| {
            let span = Source::new("a.c", bytes).line(2).and_then(|line| line.find("b"));
            Diagnostic::new(Severity::Error, "no").label(span, "here").help("try").to_string()
        };
        assert_eq!(render(clean.as_bytes()), shown);
        assert_eq!(render(format!("\u{FEFF}{}", clean.replace('\n', "\r\n")).as_bytes()), shown);
        assert_eq!(render(b"int a; /* \xE9 */\n\ta = b;"), shown.replace(":9", ":6"));
    }
}

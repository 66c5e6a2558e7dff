//! An OpenMP construct that is not a loop.

use serde::Serialize;

use super::{Diagnostic, Severity, Span, Warning};

/// A `parallel` region, a `task`, `sections` or the like, as the user wrote it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ConstructReport {
    /// The file that holds it.
    pub file: String,
    /// The line of its directive.
    pub line: u32,
    /// The function that holds it.
    pub function: String,
    /// Such as `omp parallel sections`.
    pub directive: String,
    /// The races that it allows.
    pub warnings: Vec<Warning>,
    /// The directive's text.
    #[serde(skip)]
    pub header: Span,
    /// Where its statement ends.
    #[serde(skip)]
    pub last_line: u32,
    /// Whether it starts threads, and no directive inside it has a warning.
    #[serde(skip)]
    pub is_clean_region: bool,
}

impl ConstructReport {
    /// One without warnings.
    #[doc(hidden)]
    pub fn new(header: Span, last_line: u32, function: String, directive: String) -> Self {
        let (file, line) = (header.source().name().into(), header.start().line);
        Self { file, line, function, directive, warnings: vec![], header, last_line, is_clean_region: false }
    }

    pub(super) fn diagnostics(&self) -> impl Iterator<Item = Diagnostic> {
        let title = format!("`{}` in {}", self.directive, self.function);
        let checked =
            Diagnostic { heading: Some("checked".into()), ..Diagnostic::new(Severity::Note, title) };
        let checked = self.is_clean_region.then(|| checked.label(self.header.clone(), "no race was found"));
        let label = "its work may run alongside other work";
        checked.into_iter().chain(self.warnings.iter().map(move |warning| warning.under(&self.header, label)))
    }
}

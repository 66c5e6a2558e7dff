//! A fault in one of the user's own OpenMP directives.

use serde::Serialize;

use super::{Diagnostic, LoopReport, Severity, Span, Witness};

/// A variable on which two iterations, threads or tasks collide, though the directive runs them at the same time.
#[derive(Debug, Clone, Serialize)]
pub struct Warning {
    /// What kind of fault it is.
    pub rule: Rule,
    /// The array or scalar.
    pub variable: String,
    /// The fault in words, with its witness.
    pub message: String,
    /// What would mend it.
    pub help: Option<String>,
    /// Two such iterations. There are none where the ends lie in no loop that could be counted, or do not collide.
    pub witness: Option<Witness>,
    /// Where they collide.
    #[serde(skip)]
    pub evidence: Vec<(Span, String)>,
}

/// The kinds of warning.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum Rule {
    /// One iteration needs another to have run first.
    #[serde(rename = "omp-carried-dependence")]
    CarriedDependence,
    /// A variable lacks its clause.
    #[serde(rename = "omp-shared-variable")]
    SharedVariable,
    /// A clause does not fit what the loop does with the variable.
    #[serde(rename = "omp-wrong-clause")]
    WrongClause,
    /// Two threads or tasks of a region touch the same memory, and nothing puts them in order.
    #[serde(rename = "omp-data-race")]
    DataRace,
}

impl Warning {
    pub(super) fn diagnostic(&self, of: &LoopReport) -> Diagnostic {
        self.under(&of.header, "its iterations may run at the same time")
    }

    pub(super) fn under(&self, header: &Span, label: &str) -> Diagnostic {
        let header = (header.first_line(), label.into());
        let labels = self.evidence.iter().map(|(span, text)| (span.first_line(), text.clone()));
        Diagnostic {
            labels: labels.chain([header]).collect(),
            help: Vec::from_iter(self.help.clone()),
            ..Diagnostic::new(Severity::Warning, &self.message)
        }
    }
}

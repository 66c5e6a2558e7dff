//! The report as SARIF 2.1.0, which code-scanning services and editors read.

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::{Value, json};

use super::{ConstructReport, LoopReport, Report, Rule, Span, Verdict, Warning};

/// What a path has to escape in a URI.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

impl Report {
    /// One note for each loop, and one warning for each fault in an OpenMP directive.
    pub fn to_sarif(&self) -> Value {
        let verdicts = [
            (Verdict::Parallel, "The loop's iterations do not depend on one another."),
            (Verdict::Reduction, "The loop's iterations only accumulate into the same variables."),
            (Verdict::Sequential, "One iteration of the loop needs another to have run first."),
            (Verdict::Unknown, "Something stands in the way of the loop's analysis."),
        ];
        let faults = [
            (Rule::CarriedDependence, "An OpenMP loop carries a dependence."),
            (Rule::SharedVariable, "An OpenMP loop shares a variable that its iterations assign."),
            (Rule::WrongClause, "An OpenMP clause does not fit what the loop does with the variable."),
            (Rule::DataRace, "Two threads or tasks of an OpenMP region touch the same memory in no order."),
        ];
        let of_constructs = self.constructs.iter().flat_map(construct_results);
        let notes = verdicts.map(|(id, text)| rule(id, "note", text));
        let rules = [&notes[..], &faults.map(|(id, text)| rule(id, "warning", text))].concat();
        json!({
            "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
            "version": "2.1.0",
            "runs": [{
                "tool": { "driver": { "name": "loopwright", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
                "columnKind": "unicodeCodePoints",
                "results": self.loops.iter().flat_map(results).chain(of_constructs).collect_vec(),
            }],
        })
    }
}

fn rule(id: impl Serialize, level: &str, description: &str) -> Value {
    json!({ "id": id, "shortDescription": { "text": description }, "defaultConfiguration": { "level": level } })
}

fn results(report: &LoopReport) -> Vec<Value> {
    let subject = Subject { header: &report.header, function: &report.function };
    let verdict = format!("{} is {}: {}", report.title(), report.verdict, report.reason);
    let sentences = [&verdict].into_iter().chain(&report.advice).collect();
    let mut note = subject.result(json!(report.verdict), "note", sentences, &report.evidence);
    note["properties"] =
        json!({ "assumes": report.assumes, "private": report.private, "applied": report.applied });
    [note].into_iter().chain(subject.warnings(&report.warnings)).collect()
}

fn construct_results(report: &ConstructReport) -> Vec<Value> {
    Subject { header: &report.header, function: &report.function }.warnings(&report.warnings)
}

/// The loop or the construct that a result is about.
struct Subject<'a> {
    header: &'a Span,
    function: &'a str,
}

impl Subject<'_> {
    fn result(
        &self,
        rule: Value,
        level: &str,
        sentences: Vec<&String>,
        evidence: &[(Span, String)],
    ) -> Value {
        let related = evidence.iter().enumerate().map(|(id, (span, text))| {
            json!({ "id": id, "physicalLocation": location(span), "message": { "text": text } })
        });
        json!({
            "ruleId": rule,
            "level": level,
            "message": { "text": sentences.into_iter().join("; ") },
            "locations": [{
                "physicalLocation": location(self.header),
                "logicalLocations": [{ "name": self.function, "kind": "function" }],
            }],
            "relatedLocations": related.collect_vec(),
        })
    }

    fn warnings(&self, warnings: &[Warning]) -> Vec<Value> {
        let result = |warning: &Warning| {
            let sentences = [&warning.message].into_iter().chain(&warning.help).collect();
            self.result(json!(warning.rule), "warning", sentences, &warning.evidence)
        };
        warnings.iter().map(result).collect()
    }
}

fn location(span: &Span) -> Value {
    let (source, start, end) = (span.source(), span.start(), span.end());
    let column = |offset: usize| {
        source.text()[..offset].chars().rev().take_while(|&letter| letter != '\n').count() + 1
    };
    let scheme = if source.name().starts_with('/') { "file://" } else { "" };
    json!({
        "artifactLocation": { "uri": format!("{scheme}{}", utf8_percent_encode(source.name(), RESERVED)) },
        "region": {
            "startLine": start.line.max(1),
            "startColumn": column(span.bytes().start),
            "endLine": end.line.max(1),
            "endColumn": column(span.bytes().end),
        },
    })
}

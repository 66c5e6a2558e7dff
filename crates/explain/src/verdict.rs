//! The verdict on a loop, its reason in words, and the places that show it.

use frontend::Site;
use ir::{Accumulation, Expr, Refusal, VarId};
use itertools::Itertools;
use opt::dependence::{self, End, Finding, Witness};
use pipeline::user_steps::{show_values, verbs};
use report::{LoopReport, Span, Verdict, list};

use super::{Places, Subject, ends, is_irregular};

/// Says that something stands in the way of analysis.
pub fn refuse(report: &mut LoopReport, site: &Site, refusal: &Refusal, places: &Places) {
    report.verdict = Verdict::Unknown;
    report.reason = with_line(refusal, site, places);
    let place = (refusal.at != site.at()).then(|| places.reference(refusal.at));
    report.evidence = Vec::from_iter(place.map(|span| (span, "this stands in the way".into())));
}

pub fn with_line(refusal: &Refusal, site: &Site, places: &Places) -> String {
    let [own, there] = [site.at(), refusal.at].map(|at| places.reference(at));
    let line = there.start().line;
    match there.source().name() {
        file if file != own.source().name() => format!("{} ({file}:{line})", refusal.reason),
        _ if line != own.start().line => format!("{} (line {line})", refusal.reason),
        _ => refusal.reason.to_string(),
    }
}

impl Subject<'_> {
    pub fn give_verdict(&self, report: &mut LoopReport) {
        if let Some(obstacle) = self.study.written.obstacles.first() {
            return refuse(report, self.site, obstacle, self.places);
        }
        (report.verdict, report.reason, report.evidence) = match &self.judgement.verdict {
            dependence::Verdict::Parallel => (Verdict::Parallel, self.independence(), vec![]),
            dependence::Verdict::Reduction => (Verdict::Reduction, self.accumulation(), vec![]),
            dependence::Verdict::Sequential(finding, witness) => {
                (Verdict::Sequential, self.collision(finding, witness), self.labels(finding, witness))
            }
            dependence::Verdict::Possible(finding) => {
                let end = ends(finding).into_iter().find(|end| is_irregular(end));
                let end = end.unwrap_or(&finding.dependence.source);
                let label = (self.span(end), "two iterations may meet here".into());
                (Verdict::Unknown, self.doubt(end), vec![label])
            }
        };
    }

    fn independence(&self) -> String {
        let inductions = self.study.written.scalars[&self.for_loop.counter].inductions.iter().copied();
        let mut computed = self.names(inductions);
        computed.retain(|name| *name != self.nest.vars[self.for_loop.counter].name);
        let shared = self.names(
            self.judgement.private.iter().copied().filter(|&id| self.nest.arrays[id].origin().is_some()),
        );
        let provisos = [("has its own", shared, ""), ("computes", computed, " from the counter")];
        let provisos = provisos.iter().filter(|(_, names, _)| !names.is_empty());
        let provisos =
            provisos.map(|(verb, names, how)| format!("{verb} {}{how}", list(names, "and"))).join(", and ");
        let once = if provisos.is_empty() { "" } else { ", once each " };
        format!("no iteration touches what another writes{once}{provisos}")
    }

    fn accumulation(&self) -> String {
        let (latest, folded): (Vec<&Finding>, Vec<_>) =
            self.judgement.carried.iter().partition(|found| found.accumulation == Some(Accumulation::Latest));
        let parts = [("accumulate into", folded), ("leave their latest value in", latest)];
        let parts = parts.iter().filter(|(_, findings)| !findings.is_empty()).map(|(verb, findings)| {
            let sinks =
                findings.iter().map(|found| &found.dependence.sink).filter(|end| !self.array(end).synthetic);
            let cells = sinks.map(|end| match self.array(end) {
                array if array.is_scalar() => array.name.clone(),
                _ => self.span(end).words(),
            });
            format!("{verb} {}", list(&cells.unique().collect_vec(), "and"))
        });
        format!("its iterations only {}", parts.format(", and "))
    }

    /// Why it is not known whether a reference meets another.
    fn doubt(&self, end: &End) -> String {
        let (access, written) = (&end.reference.access, self.span(end).words());
        let consequence = "so two iterations may reach the same element";
        if access.indices().is_some() {
            format!("whether two iterations meet at {written} depends on how far the loops run")
        } else if access.subscripts.iter().flat_map(Expr::loads).next().is_some() {
            format!("which element {written} reaches depends on data, {consequence}")
        } else {
            format!("the subscript of {written} is not affine, {consequence}")
        }
    }

    /// "iteration i = 1 reads A[1], which iteration i = 0 wrote".
    pub fn collision(&self, finding: &Finding, witness: &Witness) -> String {
        // A size that only has to be large enough is not worth mentioning.
        let in_subscripts = |var| ends(finding).iter().any(|end| end.reference.access.mentions(var));
        let decides = |&(size, _): &(VarId, i64)| in_subscripts(size) || self.study.premises().mentions(size);
        let sizes = witness.parameters.iter().chain(&witness.derived).copied().filter(decides).collect_vec();
        let (when, sizes) = (if sizes.is_empty() { "" } else { ", when " }, show_values(self.nest, &sizes));
        let hedge =
            if ends(finding).iter().all(|end| end.reference.certain) { "" } else { ", for some data" };
        let ([source, sink], (does, did)) = (self.iterations(witness), verbs(finding.dependence.kind));
        let element = self.element(&finding.dependence.sink, witness);
        format!("iteration {sink} {does}s {element}, which iteration {source} {did}{when}{sizes}{hedge}")
    }

    /// Both ends of a carried dependence, each with its iteration of the loop that carries it.
    pub fn labels(&self, finding: &Finding, witness: &Witness) -> Vec<(Span, String)> {
        let ends = [(&finding.dependence.source, &witness.source), (&finding.dependence.sink, &witness.sink)];
        let [first, second] = ends.map(|(end, values)| {
            let verb = if end.reference.writes { "written" } else { "read" };
            (self.span(end), format!("{verb} when {}", show_values(self.nest, &[values[finding.level]])))
        });
        if first.0 == second.0 {
            vec![(first.0, format!("{}, then {}", first.1, second.1))]
        } else {
            vec![first, second]
        }
    }
}

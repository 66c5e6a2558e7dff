//! Puts what the pipeline found into the user's terms.

use std::cmp::Ordering;

use itertools::Itertools;

use crate::dependence::{self, Finding, Kind, Proof, examine};
use crate::frontend::{Aligner, Site};
use crate::ir::{Expr, Loop, Position, VarId};
use crate::pipeline::{Analysed, Region};
use crate::report::{Dependence, Independence, LoopReport, Place, Verdict, Witness};

/// The loops of a region, and if it was analysed those inside it too.
pub fn describe(region: &Region, aligner: &Aligner) -> Vec<LoopReport> {
    let analysed = match &region.outcome {
        Ok(analysed) => analysed,
        Err(refusal) => {
            let reason = format!("{} (line {})", refusal.reason, aligner.locate(refusal.at).line);
            return vec![LoopReport { reason, ..blank(&region.sites[0], aligner) }];
        }
    };
    let describer = Describer { analysed, aligner };
    let mut pending = region.sites.iter().rev().collect_vec();
    let mut reports = Vec::new();
    while let Some(site) = pending.pop() {
        pending.extend(site.inner.iter().rev());
        // Of a loop whose borders were split off, the middle has the user's own counter, which is the oldest.
        let it = analysed.nest.loops().filter(|it| it.at == site.at()).min_by_key(|it| it.counter);
        reports
            .push(it.map_or_else(|| blank(site, aligner), |it| describer.report(it, blank(site, aligner))));
    }
    match &analysed.optimized {
        Ok(optimized) => reports[0].applied = optimized.steps.iter().map(ToString::to_string).collect(),
        Err(why) => reports[0].unchanged = Some(why.to_string()),
    }
    reports[0].tuned.clone_from(&region.tuned);
    reports
}

fn blank(site: &Site, aligner: &Aligner) -> LoopReport {
    let at = aligner.locate(site.at());
    LoopReport {
        file: at.file,
        place: Place { line: at.line, column: at.column },
        function: site.function.clone(),
        counter: site.counter.clone(),
        verdict: Verdict::Unknown,
        reason: "it was unrolled, to put the elements of a constant table in their places".into(),
        assumes: vec![],
        private: vec![],
        dependences: vec![],
        independent: vec![],
        applied: vec![],
        unchanged: None,
        tuned: None,
    }
}

struct Describer<'a> {
    analysed: &'a Analysed,
    aligner: &'a Aligner<'a>,
}

impl Describer<'_> {
    fn report(&self, it: &Loop, blank: LoopReport) -> LoopReport {
        let Analysed { nest, analysis, solver, requirements, .. } = self.analysed;
        solver.renew();
        let (verdict, findings) = match examine(analysis, it.counter, solver) {
            Ok(found) => found,
            Err(error) => return LoopReport { reason: error.to_string(), ..blank },
        };
        let (verdict, reason) = match nest.exit {
            Some(_) => (Verdict::Unknown, "data decides in which iteration it ends".into()),
            None => self.verdict(verdict, &findings),
        };
        let apart = requirements.disjoint.iter().map(|(a, b)| match a == b {
            true => format!("the rows of {} do not overlap", a.name(nest)),
            false => format!("{} and {} do not overlap", a.name(nest), b.name(nest)),
        });
        let apart = apart.chain(
            requirements
                .distinct
                .iter()
                .map(|it| format!("{} holds no index twice", nest.arrays[it.indices].name)),
        );
        let is_private = |array: &&crate::ir::Array| {
            !array.made_up && array.private_counters().is_some_and(|own| own.contains(&it.counter))
        };
        LoopReport {
            verdict,
            reason,
            assumes: nest.assumptions.iter().map(|it| it.description.clone()).chain(apart).unique().collect(),
            private: nest
                .arrays
                .values()
                .filter(is_private)
                .map(|array| array.name.clone())
                .unique()
                .collect(),
            dependences: findings.iter().filter_map(|finding| self.dependence(finding)).collect(),
            independent: self.independences(it.counter),
            ..blank
        }
    }

    fn verdict(&self, verdict: dependence::Verdict, findings: &[Finding]) -> (Verdict, String) {
        let carried = findings.iter().filter(|finding| finding.carried);
        let names =
            |findings: Vec<&Finding>| findings.into_iter().map(|it| self.variable(it)).unique().join(", ");
        match verdict {
            dependence::Verdict::Parallel => {
                (Verdict::Parallel, "no iteration touches what another writes".into())
            }
            dependence::Verdict::Reduction => (
                Verdict::Reduction,
                format!("its iterations only accumulate into {}", names(carried.collect())),
            ),
            dependence::Verdict::Possible => {
                let open = names(carried.filter(|finding| !finding.dependence.is_proved()).collect());
                (
                    Verdict::Unknown,
                    format!(
                        "which elements of {open} it reaches depends on data, so two iterations may reach the same one"
                    ),
                )
            }
            dependence::Verdict::Sequential => {
                let proved = carried.filter(|finding| finding.dependence.is_proved() && !finding.accumulates);
                let plainest = proved.min_by_key(|finding| finding.dependence.kind != Kind::Flow);
                (Verdict::Sequential, plainest.map(|finding| self.collision(finding)).unwrap_or_default())
            }
        }
    }

    /// "iteration i = 1 reads A[1], which iteration i = 0 wrote".
    fn collision(&self, finding: &Finding) -> String {
        let nest = &self.analysed.nest;
        let (later, earlier) = match finding.dependence.kind {
            Kind::Flow => ("reads", "wrote"),
            Kind::Anti => ("overwrites", "read"),
            Kind::Output => ("overwrites", "wrote"),
        };
        let Some(witness) = &finding.witness else {
            return format!(
                "an iteration {later} an element of {} that an earlier one {earlier}",
                self.variable(finding)
            );
        };
        let mut element = finding.dependence.sink.reference.access.clone();
        element.subscripts.retain(|_| nest.arrays[element.array].is_memory());
        for subscript in &mut element.subscripts {
            *subscript =
                subscript.as_index().map_or(subscript.clone(), |index| Expr::index(witness.at_sink(index)));
        }
        let iteration = |values: &[(VarId, i64)]| {
            values.iter().map(|(var, value)| format!("{} = {value}", nest.vars[*var].name)).join(", ")
        };
        let (sink, source) = (iteration(&witness.sink), iteration(&witness.source));
        format!("iteration {sink} {later} {}, which iteration {source} {earlier}", nest.show_access(&element))
    }

    fn variable(&self, finding: &Finding) -> String {
        self.analysed.nest.arrays[finding.dependence.sink.reference.access.array].name.clone()
    }

    fn place(&self, at: Position) -> Place {
        let at = self.aligner.locate(at);
        Place { line: at.line, column: at.column }
    }

    fn dependence(&self, finding: &Finding) -> Option<Dependence> {
        let (nest, ends) = (&self.analysed.nest, finding.dependence);
        let named = |values: &[(VarId, i64)]| {
            values.iter().map(|&(var, value)| (nest.vars[var].name.clone(), value)).collect()
        };
        let witness = finding.witness.as_ref().filter(|_| ends.is_proved());
        (!nest.arrays[ends.sink.reference.access.array].made_up).then(|| Dependence {
            kind: ends.kind.name(),
            variable: self.variable(finding),
            carried: finding.carried,
            source: self.place(ends.source.reference.access.at),
            sink: self.place(ends.sink.reference.access.at),
            distance: finding.distance.clone(),
            direction: finding.direction.iter().map(|orders| direction(orders)).collect(),
            witness: witness.map(|it| Witness {
                source: named(&it.source),
                sink: named(&it.sink),
                parameters: named(&it.parameters),
            }),
        })
    }

    /// Those whose ends have this loop as the innermost around both.
    fn independences(&self, counter: VarId) -> Vec<Independence> {
        let Analysed { nest, analysis, .. } = self.analysed;
        let own = analysis.independences.iter().filter(|it| {
            let [first, second] = it.ends.each_ref().map(|end| &analysis.statements[end.statement]);
            first.counters()[..first.common_depth(second)].last() == Some(&counter)
        });
        let described = own.map(|it| {
            let [first, second] = it.ends.each_ref().map(|end| &end.reference.access);
            let (test, detail) = match &it.proof {
                Proof::Gcd(working) => ("gcd", working.to_string()),
                Proof::Banerjee(working) => ("banerjee", working.to_string()),
                Proof::Exact => (
                    "exact",
                    format!(
                        "{} and {} never meet in two iterations",
                        nest.show_access(first),
                        nest.show_access(second)
                    ),
                ),
            };
            Independence { variable: nest.arrays[first.array].name.clone(), test, detail }
        });
        described.unique().collect()
    }
}

fn direction(orders: &[Ordering]) -> &'static str {
    use Ordering::{Equal, Greater, Less};
    match orders {
        [Less] => "<",
        [Equal] => "=",
        [Greater] => ">",
        [Less, Equal] => "<=",
        [Equal, Greater] => ">=",
        [Less, Greater] => "!=",
        _ => "*",
    }
}

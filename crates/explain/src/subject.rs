//! One loop with its study, and the user's words for what is in it.

use std::ops::Range;

use frontend::Site;
use ir::{Addressing, Array, ArrayId, Expr, Loop, Nest, StatementId, VarId, written};
use itertools::Itertools;
use opt::dependence::{End, Judgement, Study, Witness};
use report::{self, LoopReport, Span};

use super::{Listing, Places};

pub struct Subject<'a> {
    pub site: &'a Site,
    /// How many loops of its function are around it.
    pub depth: usize,
    pub study: &'a Study,
    pub nest: &'a Nest,
    pub it: &'a Loop,
    pub judgement: Judgement<'a>,
    pub places: &'a Places<'a>,
}

impl<'a> Subject<'a> {
    pub fn new(site: &'a Site, depth: usize, study: &'a Study, places: &'a Places<'a>) -> Option<Self> {
        let it = study.loop_at(site.at())?;
        Some(Self { site, depth, study, nest: study.nest(), it, judgement: study.judge(it.counter), places })
    }

    pub fn describe(&self, report: &mut LoopReport, listing: Listing) {
        report.counter = report.counter.take().or_else(|| self.counter());
        report.nest =
            self.nest.outermost().next().map_or(report.place, |it| self.places.reference(it.at).start());
        report.assumes = self.assumptions();
        report.private = self.names(self.judgement.private.iter().copied());
        report.private.retain(|name| Some(name) != report.counter.as_ref());
        report.statements =
            self.written_statements().map(|(number, bytes)| self.statement(number, bytes)).collect();
        self.pronounce(report);
        if listing >= Listing::Dependences {
            report.dependences = self.dependences();
            report.independent = self.independences();
            report.cycles = self.cycles();
        }
        if listing == Listing::Working {
            report.working = self.working();
        }
    }

    /// The variable that the analysis found to count a loop whose header does not say.
    fn counter(&self) -> Option<String> {
        let name = &self.nest.vars[self.it.counter].name;
        self.nest.arrays.values().any(|it| it.name == *name).then(|| name.clone())
    }

    pub fn array(&self, end: &End) -> &'a Array {
        &self.nest.arrays[end.reference.access.array]
    }

    pub fn stores_to(&self, name: &str) -> bool {
        written(&self.it.body).into_iter().any(|it| self.nest.arrays[it].name == name)
    }

    /// Those that the user declared.
    pub fn names(&self, arrays: impl IntoIterator<Item = ArrayId>) -> Vec<String> {
        let declared = arrays.into_iter().map(|it| &self.nest.arrays[it]).filter(|it| !it.made_up);
        declared.map(|it| it.name.clone()).unique().collect()
    }

    pub fn span(&self, end: &End) -> Span {
        self.places.reference(end.reference.access.at)
    }

    /// The user's statement, from 0. What a condition or a loop's header needs goes with the next.
    pub fn number(&self, id: StatementId) -> usize {
        let (written, at) = (&self.study.written.statements, self.study.analysis.statements[id].assign.at);
        written.partition_point(|span| span.end <= at.0 as usize).min(written.len().saturating_sub(1))
    }

    pub fn statement_name(&self, id: StatementId) -> String {
        format!("S{}", self.number(id) + 1)
    }

    /// Those inside the loop, each with its number.
    pub fn written_statements(&self) -> impl Iterator<Item = (usize, &'a Range<usize>)> {
        self.study
            .written
            .statements
            .iter()
            .enumerate()
            .filter(|(_, span)| self.site.span.contains(&span.start))
    }

    pub fn statement(&self, number: usize, bytes: &Range<usize>) -> report::Statement {
        let span = self.places.span(bytes.clone());
        let text = span.words().trim_end_matches([';', ' ']).into();
        report::Statement { name: format!("S{}", number + 1), place: span.start(), text }
    }

    /// "i = 1, j = 0".
    pub fn values(&self, values: &[(VarId, i64)]) -> String {
        values.iter().map(|(var, value)| format!("{} = {value}", self.nest.vars[*var].name)).join(", ")
    }

    /// ", with n = 2", or nothing.
    pub fn sizes(&self, witness: &Witness) -> String {
        let with = if witness.parameters.is_empty() { "" } else { ", with " };
        format!("{with}{}", self.values(&witness.parameters))
    }

    pub fn named(&self, witness: &Witness) -> report::Witness {
        let [source, sink, parameters] =
            [&witness.source, &witness.sink, &witness.parameters].map(|values| {
                values.iter().map(|&(var, value)| (self.nest.vars[var].name.clone(), value)).collect()
            });
        report::Witness { source, sink, parameters }
    }

    /// The element that a witness's sink reaches. Where the analysis has other subscripts than the user, it is as written.
    pub fn element(&self, sink: &End, witness: &Witness) -> String {
        let (array, written) = (self.array(sink), self.span(sink).words());
        let own = &sink.reference.access.subscripts[array.private_counters().map_or(0, <[_]>::len)..];
        let shown = |subscripts: &[Expr]| {
            let values = subscripts.iter().filter_map(|it| witness.at_sink(it.as_index()?).as_constant());
            values.map(|value| format!("[{value}]")).join("")
        };
        let root = array.origin().map_or(array.name.clone(), ToString::to_string);
        match (array.name.strip_prefix(&root), own.split_last()) {
            _ if matches!(array.addressing, Addressing::Recovered { .. }) => written,
            (Some("") | None, _) | (_, None) => array.name.clone() + &shown(own),
            (Some(member), Some((_, outer))) if written.ends_with(member) => {
                format!("{root}{}{member}", shown(outer))
            }
            _ => written,
        }
    }
}

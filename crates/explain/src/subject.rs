//! One loop with its study, and the user's words for what is in it.

use std::ops::Range;

use frontend::Site;
use ir::{Addressing, Array, ArrayId, Expr, Loop, Nest, Notation, StatementId, written};
use itertools::Itertools;
use opt::dependence::{End, Judgement, Study, Witness};
use pipeline::user_steps::{show_values, statement_at, statement_name};
use report::{LoopReport, Span};

use super::{Listing, Places};

pub struct Subject<'a> {
    pub site: &'a Site,
    /// How many loops of its function are around it.
    pub depth: usize,
    pub study: &'a Study,
    pub nest: &'a Nest,
    pub for_loop: &'a Loop,
    pub judgement: Judgement<'a>,
    pub places: &'a Places<'a>,
}

impl<'a> Subject<'a> {
    pub fn new(site: &'a Site, depth: usize, study: &'a Study, places: &'a Places<'a>) -> Option<Self> {
        let own = study.loop_at(site.at())?;
        let judgement = study.judge(own.counter);
        Some(Self { site, depth, study, nest: study.nest(), for_loop: own, judgement, places })
    }

    pub fn describe(&self, report: &mut LoopReport, listing: Listing) {
        report.counter = report.counter.take().or_else(|| self.counter());
        let outermost = self.nest.outermost().next();
        report.nest = outermost.map_or(report.place, |outer| self.places.reference(outer.at).start());
        report.assumes = self.assumptions();
        report.private = self.names(self.judgement.private.iter().copied());
        report.private.retain(|name| Some(name) != report.counter.as_ref());
        report.statements =
            self.written_statements().map(|(number, bytes)| self.statement(number, bytes)).collect();
        self.give_verdict(report);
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
        let name = &self.nest.vars[self.for_loop.counter].name;
        self.nest.arrays.values().any(|array| array.name == *name).then(|| name.clone())
    }

    pub fn array(&self, end: &End) -> &'a Array {
        &self.nest.arrays[end.reference.access.array]
    }

    pub fn stores_to(&self, name: &str) -> bool {
        written(&self.for_loop.body).into_iter().any(|id| self.nest.arrays[id].name == name)
    }

    /// The names of those arrays that the user declared.
    pub fn names(&self, arrays: impl IntoIterator<Item = ArrayId>) -> Vec<String> {
        let declared = arrays.into_iter().map(|id| &self.nest.arrays[id]).filter(|array| !array.synthetic);
        declared.map(|array| array.name.clone()).unique().collect()
    }

    pub fn span(&self, end: &End) -> Span {
        self.places.reference(end.reference.access.at)
    }

    /// The number, from 0, of the source statement that an IR statement came from.
    pub fn number(&self, id: StatementId) -> usize {
        let at = self.study.analysis.statements[id].assign.at;
        statement_at(&self.study.written.statements, |span| span.end, at)
    }

    pub fn statement_name(&self, id: StatementId) -> String {
        statement_name(self.number(id))
    }

    /// The source statements inside the loop, each with its number.
    pub fn written_statements(&self) -> impl Iterator<Item = (usize, &'a Range<usize>)> {
        let numbered = self.study.written.statements.iter().enumerate();
        numbered.filter(|(_, span)| self.site.span.contains(&span.start))
    }

    pub fn statement(&self, number: usize, bytes: &Range<usize>) -> report::Statement {
        let span = self.places.span(bytes.clone());
        let words = self.places.frontend.one_line(bytes.clone()).unwrap_or_else(|| span.words());
        let text = words.trim_end_matches([';', ' ']).into();
        report::Statement { name: statement_name(number), place: span.start(), text }
    }

    /// The source's and the sink's, each as "i = 1, j = 0".
    pub fn iterations(&self, witness: &Witness) -> [String; 2] {
        [&witness.source, &witness.sink].map(|values| show_values(self.nest, values))
    }

    /// ", with n = 2", or nothing.
    pub fn sizes(&self, witness: &Witness) -> String {
        let with = if witness.parameters.is_empty() { "" } else { ", with " };
        format!("{with}{}", show_values(self.nest, &witness.parameters))
    }

    pub fn named(&self, witness: &Witness) -> report::Witness {
        let [source, sink, parameters] =
            [&witness.source, &witness.sink, &witness.parameters].map(|values| {
                values.iter().map(|&(var, value)| (self.nest.vars[var].name.clone(), value)).collect()
            });
        report::Witness { source, sink, parameters }
    }

    /// The element that a witness's sink reaches, as in `A[1]`. If the analysis rewrote the subscripts, it is quoted
    /// as written.
    pub fn element(&self, sink: &End, witness: &Witness) -> String {
        let (array, written) = (self.array(sink), self.span(sink).words());
        if self.nest.notation == Notation::Fortran {
            let quoted =
                self.nest.quote_element(&sink.reference.access, &|subscript| witness.at_sink(subscript));
            return quoted.unwrap_or(if array.is_scalar() { array.name.clone() } else { written });
        }
        let own = &sink.reference.access.subscripts[array.private_counters().map_or(0, <[_]>::len)..];
        let value =
            |subscript: &Expr| Some(format!("[{}]", witness.at_sink(subscript.as_index()?).as_constant()?));
        let shown = |subscripts: &[Expr]| subscripts.iter().filter_map(value).join("");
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

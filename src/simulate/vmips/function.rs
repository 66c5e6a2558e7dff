//! Compiles a C function for the vector machine, and runs it on the reference interpreter's data.

use std::collections::BTreeMap;

use codegen::vmips::{Assembly, Image, Job, Replacement, Style, compile, obstacle};
use explain::{Listing, describe};
use ir::{Function, Object, ObjectId, Position};
use itertools::Itertools;
use report::error::{Error, Result};
use report::simulation::Compiled;
use report::simulation::vmips::Simulation;
use report::{LoopReport, Source};
use sim::vmips::{Estimate, Run, Settings, State};
use toolchain::Input;

use super::assemble_for;
use crate::rewrite::Optimized;
use crate::simulate::reference::brisk;
use crate::simulate::{Experiment, Inputs, Reference, Subject, shown_in};
use crate::{Options, Report, Target};

/// A function that the machine can run, with its data.
pub struct Prepared<'a> {
    subject: &'a Subject<'a>,
    reference: Reference<'a>,
    settings: &'a Settings,
}

/// What `opt --target vmips` writes: code for the default machine, with data of the default sizes.
pub fn translate(input: Input, options: &Options) -> Result<Optimized> {
    Subject::study(input, options, |subject| {
        let settings = Settings::default();
        let mut inputs = inputs(&settings, vec![]);
        // A long run is only good for finding out how large the arrays are.
        if subject.function.objects.values().all(|it| !it.is_array || it.length.is_some()) {
            inputs.iteration_limit = brisk(&subject.function);
        }
        let function = Prepared::new(subject, &settings, || Reference::as_far_as_it_runs(subject, &inputs))?;
        let assembly = function.compile(Style::Vector);
        let notes =
            subject.notes.iter().cloned().chain(function.remarks(&assembly)).chain(function.shortage());
        Ok(Optimized {
            notes: notes.collect(),
            source: assembly.text.into_bytes(),
            uses_threads: false,
            report: Report::new(function.loops(Listing::Dependences)),
            warnings: vec![],
            dump: subject.dump(),
            loop_lines: vec![],
        })
    })
}

impl Experiment<Settings> {
    pub(super) fn with_function<T: Send>(
        &self,
        work: impl FnOnce(&Prepared) -> Result<T> + Send,
    ) -> Result<T> {
        let inputs = inputs(&self.settings, self.given());
        self.study(Target::Vmips, |subject| {
            work(&Prepared::new(subject, &self.settings, || Reference::new(subject, &inputs))?)
        })
    }
}

fn inputs(settings: &Settings, given: Vec<(String, String)>) -> Inputs {
    let Settings { mvl, seed, instruction_limit, .. } = *settings;
    Inputs { given, default_size: mvl as i64, seed, iteration_limit: instruction_limit }
}

impl<'a> Prepared<'a> {
    fn new(
        subject: &'a Subject,
        settings: &'a Settings,
        run: impl FnOnce() -> Result<Reference<'a>>,
    ) -> Result<Self> {
        if let Some((why, at)) = obstacle(&subject.function) {
            return Err(subject.cannot_run(&why, at));
        }
        Ok(Self { subject, reference: run()?, settings })
    }

    pub fn compile(&self, style: Style) -> Assembly {
        let Subject { function, regions, places, .. } = self.subject;
        let replacements = regions.iter().filter_map(|region| {
            let analysed = region.outcome.as_ref().ok()?;
            let optimized = analysed.optimized.as_ref().ok().filter(|_| style != Style::Scalar);
            Some(Replacement {
                span: region.sites[0].span.start..region.span().end,
                requirements: &analysed.requirements,
                planned: optimized.and_then(|it| Some((it.program.as_ref()?, it.steps.iter().join(" ")))),
                plain: analysed.without_steps(),
            })
        });
        let image = |id| {
            let (block, Object { length, element, .. }) = (self.reference.block(id), &function.objects[id]);
            let declared = length.filter(|_| self.reference.cut_short.is_some());
            let room = declared.map_or(block.before.len(), |it| it as usize * usize::from(element.bytes));
            Image {
                lead: block.lead,
                room,
                bytes: &block.before,
                is_arbitrary: self.reference.is_arbitrary(id),
            }
        };
        let quote = |at| {
            let span = places.reference(at);
            let line = span.start().line;
            (line, span.source().line(line).map(|it| it.words()).unwrap_or_default())
        };
        compile(&Job {
            function,
            images: function.objects.ids().map(image).collect(),
            replacements: replacements.collect(),
            file: places.frontend.files()[0],
            quote: &quote,
            style,
            settings: self.settings,
        })
    }

    pub fn simulate(&self, style: Style, outputs: &[String]) -> Result<Simulation> {
        let (Self { subject, reference, .. }, assembly) = (self, self.compile(style));
        let source = Source::new(format!("{}.s", subject.function.name), assembly.text.as_bytes());
        let length = self.settings.mvl as u64;
        let program = assemble_for(self.settings, &source, length, &BTreeMap::new())?;
        let mut settings = self.settings.clone();
        settings.memory += program.end;
        // The reference run has kept to the limit in iterations, so this one ends too.
        settings.instruction_limit =
            settings.instruction_limit.saturating_mul(program.instructions.len() as u64);
        let mut state = State::new(&program, &settings, length).map_err(Error::Refused)?;
        // A parameter has a label, but no memory.
        let home = |id: ObjectId| {
            let start = program.arrays.get(&assembly.labels.get(&id)?.to_lowercase())?.bytes.start as usize;
            Some(start..start + reference.block(id).before.len())
        };
        for (id, home) in subject.function.objects.ids().filter_map(|id| Some((id, home(id)?))) {
            state.memory.bytes()[home].copy_from_slice(&reference.block(id).before);
        }
        let run = Run::new(&program, &settings, &mut state).map_err(shown_in(&source))?;
        let memory = &*state.memory.bytes();
        let results = |id| memory[home(id).expect("arrays and results are in memory")].to_vec();
        let mut check = reference.check(subject, &results, assembly.reorders);
        check.notes.extend(self.remarks(&assembly));
        let loops = if style == Style::Scalar { vec![] } else { self.loops(Listing::Verdicts) };
        Ok(Simulation {
            values: reference.values(outputs, &results)?,
            compiled: Some(Compiled { check, loops }),
            estimate: Estimate::new(&program, &run, &settings, None),
            source,
            program,
            settings,
            run,
        })
    }

    fn loops(&self, listing: Listing) -> Vec<LoopReport> {
        let Subject { sites, regions, settings, places, .. } = self.subject;
        describe(sites, regions, settings, places, listing)
    }

    /// The arrays whose sizes are open, since the run that should have shown them did not end.
    fn shortage(&self) -> Option<String> {
        let Function { name, objects, .. } = &self.subject.function;
        let open = objects.values().filter(|it| it.is_array && it.length.is_none());
        let open = open.map(|it| format!("`{}`", it.name)).join(", ");
        (self.reference.cut_short.is_some() && !open.is_empty()).then(|| {
            format!("`{name}` did not run to its end on seeded data, so the assembly may have too little room for {open}")
        })
    }

    /// Where the code is scalar although its steps say otherwise.
    fn remarks(&self, assembly: &Assembly) -> Vec<String> {
        let remark = |(at, why): &(Position, String)| {
            let span = self.subject.places.reference(*at);
            format!("{}:{}: this loop stays scalar: {why}", span.source().name(), span.start().line)
        };
        assembly.declined.iter().map(remark).unique().collect()
    }
}

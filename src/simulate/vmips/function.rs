//! Compiles a C function for the vector machine, and runs it on the reference interpreter's data.

use std::collections::BTreeMap;

use codegen::vmips::{Assembly, Image, Job, Replacement, Style, compile, obstacle};
use explain::Listing;
use ir::{Function, Object, ObjectId, Position};
use itertools::Itertools;
use report::Source;
use report::error::{Error, Result};
use report::simulation::vmips::Simulation;
use sim::vmips::{Estimate, Run, Settings, State};
use toolchain::Input;

use super::assemble_for;
use crate::planned::Remarks;
use crate::rewrite::Optimized;
use crate::simulate::chosen::cannot_run;
use crate::simulate::reference::quick_run;
use crate::simulate::{Chosen, Experiment, Inputs, Reference, quoted, shown_in};
use crate::{Options, Target};

/// A function that the machine can run, with its data.
pub struct Prepared<'a> {
    chosen: &'a Chosen<'a>,
    reference: Reference<'a>,
    settings: &'a Settings,
}

/// What `opt --target vmips` writes: code for the default machine, with data of the default sizes.
pub fn translate(input: Input, options: &Options) -> Result<Optimized> {
    Chosen::with(input, options, |chosen| {
        let settings = Settings::default();
        let mut inputs = inputs(&settings, vec![]);
        // A long run only serves to find the arrays' sizes, and here all are declared.
        if chosen.function.objects.values().all(|object| !object.is_array || object.length.is_some()) {
            inputs.iteration_limit = quick_run(&chosen.function);
        }
        let function = Prepared::new(chosen, &settings, || Reference::as_far_as_it_runs(chosen, &inputs))?;
        let assembly = function.compile(Style::Vector);
        let notes =
            chosen.notes.iter().cloned().chain(function.remarks(&assembly)).chain(function.shortage());
        let remarks = Remarks { notes: notes.collect(), dump: chosen.dump.clone(), ..Remarks::default() };
        let loops = chosen.planned.describe(&chosen.places, Listing::Dependences);
        Ok(Optimized::new(assembly.text.into_bytes(), loops, remarks))
    })
}

impl Experiment<Settings> {
    pub(super) fn with_function<T: Send>(
        &self,
        work: impl FnOnce(&Prepared) -> Result<T> + Send,
    ) -> Result<T> {
        let inputs = inputs(&self.settings, self.given());
        let options = Options { target: Target::Vmips, ..self.options.clone() };
        Chosen::with(Input::File(&self.file), &options, |chosen| {
            work(&Prepared::new(chosen, &self.settings, || Reference::new(chosen, &inputs))?)
        })
    }
}

fn inputs(settings: &Settings, given: Vec<(String, String)>) -> Inputs {
    let Settings { mvl, seed, instruction_limit, .. } = *settings;
    Inputs { given, default_size: mvl as i64, seed, iteration_limit: instruction_limit }
}

impl<'a> Prepared<'a> {
    fn new(
        chosen: &'a Chosen,
        settings: &'a Settings,
        run: impl FnOnce() -> Result<Reference<'a>>,
    ) -> Result<Self> {
        if let Some((why, at)) = obstacle(&chosen.function) {
            return Err(cannot_run(&chosen.places, &chosen.function.name, &why, at));
        }
        Ok(Self { chosen, reference: run()?, settings })
    }

    pub fn compile(&self, style: Style) -> Assembly {
        let Chosen { function, planned, places, .. } = self.chosen;
        let replacements = planned.regions.iter().filter_map(|region| {
            let analysed = region.analysed()?;
            let optimized = analysed.optimized.as_ref().ok().filter(|_| style != Style::Scalar);
            Some(Replacement {
                span: region.sites[0].span.start..region.span().end,
                requirements: &analysed.requirements,
                planned: optimized.map(|plan| (&plan.program, plan.steps.iter().join(" "))),
                plain: analysed.without_steps(),
            })
        });
        let blocks = function.objects.ids().map(|id| self.reference.storage.block(id)).collect_vec();
        let image = |id: ObjectId| {
            let (block, Object { length, element, .. }) = (&blocks[id.index()], &function.objects[id]);
            let declared = length.filter(|_| self.reference.cut_short.is_some());
            let room =
                declared.map_or(block.before.len(), |length| length as usize * usize::from(element.bytes));
            let is_arbitrary = self.reference.is_arbitrary(id);
            Image { lead: block.lead, room, bytes: &block.before, is_arbitrary }
        };
        let quote = |at| {
            let span = places.reference(at);
            let line = span.start().line;
            (line, span.source().line(line).map(|text| text.words()).unwrap_or_default())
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
        let (Self { chosen, reference, .. }, assembly) = (self, self.compile(style));
        let source = Source::new(format!("{}.s", chosen.function.name), assembly.text.as_bytes());
        let program = assemble_for(self.settings, &source, &BTreeMap::new())?;
        let mut settings = self.settings.clone();
        settings.memory += program.end;
        // The reference run has kept to the limit in iterations, so this one ends too.
        settings.instruction_limit =
            settings.instruction_limit.saturating_mul(program.instructions.len() as u64);
        let mut state = State::new(&program, &settings).map_err(Error::Refused)?;
        // A parameter has a label, but no memory.
        let home = |id: ObjectId| {
            let start = program.arrays.get(&assembly.labels.get(&id)?.to_lowercase())?.bytes.start as usize;
            Some(start..start + reference.storage.block(id).before.len())
        };
        for (id, home) in chosen.function.objects.ids().filter_map(|id| Some((id, home(id)?))) {
            state.memory.bytes[home].copy_from_slice(&reference.storage.block(id).before);
        }
        let run = Run::new(&program, &settings, &mut state).map_err(shown_in(&source))?;
        let memory = &state.memory.bytes;
        let results = |id| memory[home(id).expect("arrays and results are in memory")].to_vec();
        let describe = || chosen.planned.describe(&chosen.places, Listing::Verdicts);
        let loops = if style == Style::Scalar { vec![] } else { describe() };
        let mut compiled = reference.check(chosen, loops, &results, assembly.reorders);
        compiled.notes.extend(self.remarks(&assembly));
        Ok(Simulation {
            values: reference.values(outputs, &results)?,
            compiled: Some(compiled),
            estimate: Estimate::new(&program, &run, &settings, None),
            source,
            program,
            settings,
            run,
        })
    }

    /// The arrays whose sizes are open, since the run that should have shown them did not end.
    fn shortage(&self) -> Option<String> {
        let Function { name, objects, .. } = &self.chosen.function;
        let open = objects.values().filter(|object| object.is_array && object.length.is_none());
        let open = quoted(open.map(|array| &array.name));
        (self.reference.cut_short.is_some() && !open.is_empty()).then(|| {
            format!("`{name}` did not run to its end on seeded data, so the assembly may have too little room for {open}")
        })
    }

    /// Where the code is scalar although its steps say otherwise.
    fn remarks(&self, assembly: &Assembly) -> Vec<String> {
        let remark = |(at, why): &(Position, String)| {
            let span = self.chosen.places.reference(*at);
            format!("{}:{}: this loop stays scalar: {why}", span.source().name(), span.start().line)
        };
        assembly.declined.iter().map(remark).unique().collect()
    }
}

//! Runs a C function: its nests as kernels on the simulated GPU, and the rest in the interpreter as their host.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use codegen::links::covered;
use explain::{Listing, describe};
use ir::interpret::{Interpreter, Stop};
use ir::{Label, ObjectId};
use itertools::Itertools;
use report::Source;
use report::error::{Error, Result};
use report::simulation::Compiled;
use report::simulation::fermi::{GridSimulation, KernelRun};
use sim::fermi::{Gpu, Module, Settings};

use super::job::{Device, Failure, Job};
use crate::rewrite::kernels::kernels_alone;
use crate::simulate::storage::Storage;
use crate::simulate::{Experiment, Inputs, Reference, Subject, shown_in};
use crate::{Options, Target};

/// The size that the user leaves open, for single loops and for nests.
const LENGTH: i64 = 8192;
const SIDE: i64 = 64;

impl Experiment<Settings> {
    /// The PTX that the C function's nests are compiled to.
    pub fn kernels(&self) -> Result<String> {
        self.with_kernels(|_, text| Ok(text))
    }

    pub(super) fn simulate_function(&self) -> Result<GridSimulation> {
        self.with_kernels(|subject, text| {
            let Settings { seed, instruction_limit, .. } = self.settings;
            let default_size = if subject.sites.iter().all(|it| it.inner.is_empty()) { LENGTH } else { SIDE };
            let inputs =
                Inputs { given: self.given(), default_size, seed, iteration_limit: instruction_limit };
            let reference = Reference::new(subject, &inputs)?;
            let source = Source::new(format!("{}.ptx", subject.function.name), text.as_bytes());
            let mut host = reference.restart();
            host.iterations_left = instruction_limit;
            let run = |module: &Module| {
                let (gpu, runs, buffers) =
                    (Gpu::new(&self.settings, module), BTreeMap::new(), BTreeMap::new());
                let mut device = Device { gpu, module, source: &source, runs, buffers };
                follow(subject, &mut host, &mut device)
                    .map(|notes| (device.runs.into_values().collect(), notes))
            };
            let (kernels, notes): (Vec<KernelRun>, _) =
                Module::read(&text, run).map_err(shown_in(&source))??;
            let results = |id: ObjectId| host.memory.bytes(id.index()).to_vec();
            let Subject { sites, regions, settings, places, .. } = subject;
            let mut check =
                reference.check(subject, &results, settings.semantics.reassociate && !kernels.is_empty());
            check.notes.extend(notes);
            Ok(GridSimulation {
                values: reference.values(&self.outputs, &results)?,
                compiled: Some(Compiled {
                    check,
                    loops: describe(sites, regions, settings, places, Listing::Verdicts),
                }),
                settings: self.settings.clone(),
                others: vec![],
                arguments: vec![],
                source,
                kernels,
            })
        })
    }

    fn with_kernels<T: Send>(&self, work: impl FnOnce(&Subject, String) -> Result<T> + Send) -> Result<T> {
        if self.settings.grid.is_some() {
            return Err(Error::Refused(
                "the loops of a C function decide its `grid`; set `block` or the sizes".into(),
            ));
        }
        let block = self.settings.block.map(|it| it.to_string().parse()).transpose();
        let block = block.map_err(|why: &str| Error::Refused(why.into()))?.or(self.options.block);
        Self { options: Options { block, ..self.options.clone() }, ..self.clone() }
            .study(Target::Ptx, |subject| {
                work(subject, kernels_alone(subject.regions, subject.source, subject.settings)?)
            })
    }
}

/// Runs the function to its end, and says where the host had to run a nest that has kernels.
fn follow(subject: &Subject, host: &mut Interpreter<Storage>, device: &mut Device) -> Result<Vec<String>> {
    let (mut notes, mut failure) = (Vec::new(), None);
    let regions = subject.regions.iter().filter(|it| it.mapping.is_some()).collect_vec();
    let outcome = host.run_with(&subject.function.code.body, &mut |host, block| {
        let scopes = block.iter().map_while(|node| subject.function.scope(node)).collect_vec();
        if scopes.is_empty() {
            return ControlFlow::Continue(0);
        }
        let found = regions.iter().enumerate().find_map(|(nth, region)| {
            Some((nth, region, covered(&scopes, &(region.sites[0].span.start..region.span().end))?))
        });
        let Some((nth, region, count)) = found else { return ControlFlow::Continue(0) };
        match Job::run(&subject.function, region, nth, &scopes[..count], host, device) {
            Ok(()) => ControlFlow::Continue(count),
            Err(Failure::Declined(why)) => {
                let line = subject.source.line(region.at());
                let note = format!("{line}: the host ran this loop: {why}");
                notes.extend((!notes.contains(&note)).then_some(note));
                ControlFlow::Continue(0)
            }
            Err(Failure::Fatal(error)) => {
                failure = Some(error);
                ControlFlow::Break(Stop::Leave(Label(0)))
            }
        }
    });
    // The reference run has ended well, so only a kernel's result can lead the host astray.
    let astray = |why: &str, at| subject.error(format!("after the kernels, the host fails: {why}"), at, None);
    match outcome {
        ControlFlow::Break(Stop::Trap(trap)) => Err(astray(&trap.message, trap.at)),
        ControlFlow::Break(Stop::OutOfIterations(at)) => Err(astray("this loop does not end", at)),
        _ => failure.map_or(Ok(notes), Err),
    }
}

//! Runs a C function: its nests as kernels on the simulated GPU, and the rest in the interpreter as their host.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use codegen::links::covered;
use explain::Listing;
use ir::Label;
use ir::interpret::{Interpreter, Stop};
use itertools::Itertools;
use report::Source;
use report::error::{Error, Result};
use report::simulation::fermi::GridSimulation;
use sim::fermi::{Gpu, Module, Settings};
use toolchain::Input;

use super::job::{Device, Failure, Job};
use crate::simulate::storage::Storage;
use crate::simulate::{Chosen, Experiment, Inputs, Reference, shown_in};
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
        self.with_kernels(|chosen, text| {
            let Settings { seed, instruction_limit, .. } = self.settings;
            let Chosen { planned, places, .. } = chosen;
            let default_size =
                if planned.parsed.sites.iter().all(|site| site.inner.is_empty()) { LENGTH } else { SIDE };
            let inputs =
                Inputs { given: self.given(), default_size, seed, iteration_limit: instruction_limit };
            let reference = Reference::new(chosen, &inputs)?;
            let source = Source::new(format!("{}.ptx", chosen.function.name), text.as_bytes());
            let mut host = reference.restart();
            host.iterations_left = instruction_limit;
            let module = &Module::read(&text).map_err(shown_in(&source))?;
            let (gpu, runs, buffers) = (Gpu::new(&self.settings, module), BTreeMap::new(), BTreeMap::new());
            let mut device = Device { gpu, module, source: &source, runs, buffers };
            let notes = follow(chosen, &mut host, &mut device)?;
            let kernels = device.runs.into_values().collect_vec();

            let results = |id| host.memory.block(id).after.clone();
            let is_reordered = planned.settings.semantics.reassociate && !kernels.is_empty();
            let loops = planned.describe(places, Listing::Verdicts);
            let mut compiled = reference.check(chosen, loops, &results, is_reordered);
            compiled.notes.extend(notes);
            Ok(GridSimulation {
                values: reference.values(&self.outputs, &results)?,
                compiled: Some(compiled),
                settings: self.settings.clone(),
                others: vec![],
                arguments: vec![],
                source,
                kernels,
            })
        })
    }

    fn with_kernels<T: Send>(&self, work: impl FnOnce(&Chosen, String) -> Result<T> + Send) -> Result<T> {
        if self.settings.grid.is_some() {
            return Err(Error::Refused(
                "the loops of a C function decide its `grid`; set `block` or the sizes".into(),
            ));
        }
        let block = self.settings.block.map(|shape| shape.to_string().parse()).transpose();
        let block = block.map_err(|why: &str| Error::Refused(why.into()))?.or(self.options.block);
        let options = Options { block, target: Target::Ptx, ..self.options.clone() };
        Chosen::with(Input::File(&self.file), &options, |chosen| work(chosen, chosen.planned.ptx()?))
    }
}

/// Runs the function to its end, and says where the host had to run a nest that has kernels.
fn follow(chosen: &Chosen, host: &mut Interpreter<Storage>, device: &mut Device) -> Result<Vec<String>> {
    let (mut notes, mut failure) = (Vec::new(), None);
    let regions = chosen.planned.regions.iter().filter(|region| region.mapping.is_some()).collect_vec();
    let outcome = host.run_with(&chosen.function.code.body, &mut |host, block| {
        let scopes = block.iter().map_while(|node| chosen.function.scope(node)).collect_vec();
        if scopes.is_empty() {
            return ControlFlow::Continue(0);
        }
        let found = regions.iter().enumerate().find_map(|(nth, region)| {
            Some((nth, region, covered(&scopes, &(region.sites[0].span.start..region.span().end))?))
        });
        let Some((nth, region, count)) = found else { return ControlFlow::Continue(0) };
        match Job::run(&chosen.function, region, nth, &scopes[..count], host, device) {
            Ok(()) => ControlFlow::Continue(count),
            Err(Failure::Declined(why)) => {
                let note = chosen.planned.about(region, &format!("the host ran this loop: {why}"));
                notes.extend((!notes.contains(&note)).then_some(note));
                ControlFlow::Continue(0)
            }
            Err(Failure::Fatal(error)) => {
                failure = Some(error);
                ControlFlow::Break(Stop::Leave(Label(0)))
            }
        }
    });
    // The reference run succeeded, so a failure here can only come from a kernel's result.
    let fails = |why: &str, at| chosen.error(format!("after the kernels, the host fails: {why}"), at, None);
    match outcome {
        ControlFlow::Break(Stop::Trap(trap)) => Err(fails(&trap.message, trap.at)),
        ControlFlow::Break(Stop::OutOfIterations(at)) => Err(fails("this loop does not end", at)),
        _ => failure.map_or(Ok(notes), Err),
    }
}

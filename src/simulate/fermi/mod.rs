//! Runs PTX or a C function on the simulated GPU.

mod function;
mod job;
mod view;

use itertools::Itertools;
use report::error::{Error, Result};
use report::simulation::fermi::{GridSimulation, KernelRun};
use sim::Fault;
use sim::fermi::{Arguments, Gpu, Module, Settings};

use super::{Experiment, cannot_set, is_length, printed, quoted, shown_in};

impl Experiment<Settings> {
    pub fn simulate_grid(&self) -> Result<GridSimulation> {
        if self.is_c() {
            return self.simulate_function();
        }
        let module = &Module::read(self.source.text()).map_err(shown_in(&self.source))?;
        let mut names = module.kernel_names();
        let nth = self.choose(&names)?;
        let kernel = module.kernel(nth).map_err(shown_in(&self.source))?;
        names.remove(nth);
        let mut gpu = Gpu::new(&self.settings, module);
        let length = self.parameters.iter().rfind(|(name, _)| is_length(name));
        let length = length.and_then(|(_, value)| value.parse().ok());
        let mut arguments = Arguments::new(module, &kernel, &self.settings, length, &mut gpu.memory);
        for (place, values) in &self.given() {
            if !is_length(place) || arguments.has(place) {
                arguments.write(place, values, &mut gpu.memory).map_err(cannot_set(place))?;
            }
        }
        let mut run = gpu.prepare(&arguments.launch).map_err(Error::Refused)?;
        let advice = format!(
            "the launch was {} × {} threads; `--set block=…`, `--set grid=…` and `--param` change it",
            run.grid, run.block
        );
        let advised =
            |fault: Fault| shown_in(&self.source)(Fault { help: fault.help.or(Some(advice)), ..fault });
        gpu.launch(&arguments.launch, &mut run).map_err(advised)?;
        Ok(GridSimulation {
            values: printed(&self.outputs, |place| arguments.read(place, &mut gpu.memory))?,
            arguments: arguments.parameters(),
            others: names.into_iter().filter(|_| self.options.function.is_none()).map_into().collect(),
            compiled: None,
            source: self.source.clone(),
            settings: self.settings.clone(),
            kernels: vec![KernelRun { kernel, run }],
        })
    }

    /// The kernel that the options name, as PTX or as C++ does, or else the first.
    fn choose(&self, names: &[&str]) -> Result<usize> {
        let file = self.source.name();
        if names.is_empty() {
            return Err(Error::Refused(format!("{file} has no kernel; one begins with `.entry`")));
        }
        let Some(wanted) = &self.options.function else { return Ok(0) };
        let mangled = format!("{}{wanted}", wanted.len());
        let by_source = || names.iter().position(|name| name.starts_with("_Z") && name.contains(&mangled));
        let missing = || Error::Refused(format!("{file} has no kernel `{wanted}`; it has {}", quoted(names)));
        names.iter().position(|name| name == wanted).or_else(by_source).ok_or_else(missing)
    }
}

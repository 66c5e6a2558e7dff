//! The flow for a GPU: a nest is planned for the device, and once more for the CPU, which runs it if the device cannot.

use codegen::gpu;
use frontend::{Frontend, Site};
use machine::Target;
use opt::transform::Step;
use planner::Goal;

use super::regions::{MAX_SIBLINGS, on_host, region};
use super::steered::steered;
use super::{Analysed, Optimized, Region, Settings, Unchanged, run};
use crate::steer::Directives;
use crate::tune::Stored;

/// The first site, or the first few, for a GPU.
pub fn offloaded<'a>(
    frontend: &dyn Frontend,
    sites: &'a [Site],
    settings: &Settings,
    stored: &mut Stored,
) -> Region<'a> {
    let for_host =
        Settings { goal: Goal { target: Target::Cpu, ..settings.goal.clone() }, ..settings.clone() };
    let region = on_device(frontend, sites, settings);
    match region {
        Ok(region) if !settings.goal.target.is_built_by_host() => region,
        Ok(region) if region.optimized().is_some() => {
            // The user's steps were for the device.
            let directives =
                if region.steered.is_some() { Directives::default() } else { for_host.directives };
            let for_host = Settings { directives, dump: None, explains: false, ..for_host };
            Region {
                fallback: if settings.emits {
                    run(frontend, region.sites, &for_host, stored)
                } else {
                    vec![]
                },
                ..region
            }
        }
        _ => {
            let why = region.map_or_else(String::from, |it| it.why_not());
            let region = on_host(frontend, sites, &for_host, stored);
            Region { off_device: region.outcome.is_ok().then_some(why), ..region }
        }
    }
}

/// Loops that follow one another go together, so that what they share is copied only once.
fn on_device<'a>(
    frontend: &dyn Frontend,
    sites: &'a [Site],
    settings: &Settings,
) -> Result<Region<'a>, &'static str> {
    let device = settings.device.clone()?;
    let goal = Goal { threads: true, ..settings.goal.clone() };
    let settings = &Settings { goal, emits: true, host_vectorizes: false, ..settings.clone() };
    if sites[0].in_openmp && settings.goal.target.is_built_by_host() {
        return Err("it is inside the program's own OpenMP construct");
    }
    if frontend.reads_exception_flags() {
        return Err("the file reads the floating-point flags, and a device raises none");
    }
    if settings.directives.governing(&sites[0]).is_some_and(|it| !suit_device(&it.steps)) {
        return Err("its steps are for the CPU");
    }
    if let Some(region) = steered(frontend, sites, settings) {
        return Ok(mapped(region, &device));
    }
    let planned = |sites: &'a [Site]| mapped(region(frontend, sites, settings), &device);
    let first = planned(&sites[..1]);
    let mut arrays = arrays_of(&first);
    let joins = |&count: &usize| {
        let own = if arrays.is_empty() { vec![] } else { arrays_of(&planned(&sites[count - 1..count])) };
        let shares = own.iter().any(|it| arrays.contains(it));
        arrays.extend(own);
        shares
    };
    let longest = (2..=sites.len().min(2 * MAX_SIBLINGS)).take_while(joins).last().unwrap_or(1);
    Ok((2..=longest)
        .rev()
        .map(|count| planned(&sites[..count]))
        .find(|it| it.optimized().is_some())
        .unwrap_or(first))
}

fn suit_device(steps: &[Step]) -> bool {
    let is_for_cpu = |step: &Step| {
        matches!(step, Step::Vectorize(..) | Step::Jam(..) | Step::Skim(_) | Step::Pack { .. })
            || matches!(step, Step::Partition(_) | Step::Pipeline(_) | Step::Share { .. })
    };
    steps.iter().any(Step::needs_threads) && !steps.iter().any(is_for_cpu)
}

fn mapped<'a>(mut region: Region<'a>, settings: &gpu::Settings) -> Region<'a> {
    if let Ok(Analysed { optimized, requirements, .. }) = &mut region.outcome {
        match optimized {
            Ok(Optimized { program: Some(program), .. }) => {
                match gpu::map(program, &requirements.transfers, settings) {
                    Ok(mapping) => region.mapping = Some(mapping),
                    Err(refusal) => *optimized = Err(Unchanged::Unmapped(refusal.reason)),
                }
            }
            Err(why @ Unchanged::NoGain) => *why = Unchanged::NoGrid,
            _ => {}
        }
    }
    region
}

/// The names of the arrays that a region has on the device.
fn arrays_of(region: &Region) -> Vec<String> {
    let names = |(it, _): (&Analysed, _)| {
        it.requirements.transfers.iter().map(|own| it.nest.arrays[own.array].name.clone()).collect()
    };
    region.optimized().map(names).unwrap_or_default()
}

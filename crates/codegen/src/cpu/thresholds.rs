//! How much work a nest must have at run time to repay its guard and its calls. All of the guard's cost decisions are here.

use ir::{VarKind, Work};
use itertools::Itertools;
use machine::costs::guard::*;
use opt::lower::{Code, Program};
use opt::normalize::{Footprint, Region, Requirements};

/// Amounts of work, each with the least that it must be. All can be computed before any data is read.
pub fn of(
    program: &Program,
    requirements: &Requirements,
    on_device: bool,
    is_search: bool,
) -> Vec<(Work, Work)> {
    if program.ignores_size {
        return vec![];
    }
    let (nest, constant) = (&program.nest, |operations| Work([(vec![], operations)].into()));
    let mut least = constant(fixed_cost(program, on_device, is_search));
    let mut add = |trips, price| *least.0.entry(trips).or_default() += price;
    let scans = nest
        .vars
        .values()
        .filter_map(|var| if let VarKind::Extreme { scan, .. } = &var.kind { Some(scan) } else { None });
    for scan in scans.dedup_by(|a, b| a.is_same(b)) {
        add(Work::trips(&scan.loops, nest), WORK_PER_INDEX);
    }
    for distinct in &requirements.distinct {
        add(Work::trips(&distinct.scan.loops, nest), WORK_PER_DISTINCT_INDEX);
    }
    for region in requirements.disjoint.iter().flat_map(|(a, b)| [a, b]).unique_by(|region| region.key()) {
        if let Region::Elements { footprint: Footprint::Rows(levels), .. } = region
            && let Some(rows) = levels.first().map(|level| &level.range)
            && rows.vars().into_iter().all(|var| !nest.is_counter(var) && !nest.needs_data(var))
        {
            add(vec![rows.last.clone() - &rows.first], WORK_PER_ROW);
        }
    }
    let run = program.run.clone().filter(|run| run.0.keys().any(|trips| !program.work.0.contains_key(trips)));
    [(program.work.clone(), least)].into_iter().chain(run.map(|run| (run, constant(LEAST_RUN)))).collect()
}

fn fixed_cost(program: &Program, on_device: bool, is_search: bool) -> i64 {
    let loops = || Code::loops(&program.body);
    // Even at -O2, gcc vectorizes a loop whose length it knows.
    let host_tries = program.nest.capabilities.host_vectorizes || program.work.as_constant().is_some();
    match () {
        _ if on_device => LEAST_WORK_ON_DEVICE,
        _ if is_search => LEAST_WORK_IN_SEARCH,
        _ if loops().any(|node| node.marks.pipelined) => LEAST_WORK_IN_PIPELINE,
        _ if program.buffers.values().any(|buffer| buffer.on_heap) => LEAST_WORK_WITH_HEAP,
        _ if loops().any(|node| !node.is_innermost()) => LEAST_WORK_IN_NEST,
        _ if host_tries && loops().all(|node| vector::is_simple(&program.nest, node)) => {
            LEAST_WORK_AGAINST_VECTORS
        }
        _ => LEAST_WORK,
    }
}

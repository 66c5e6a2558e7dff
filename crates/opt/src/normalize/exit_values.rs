//! Exit values: what loop counters are left with, where the code after the nest may read them.

use std::collections::BTreeMap;

use ir::{Affine, ArrayId, Condition, Loop, Nest, Node, Rotation};

use crate::polyhedra::{Solver, axes, values};

/// `if (when) scalar = value`. Where no such condition holds, no loop on that counter was entered.
#[derive(Debug, Clone)]
pub struct CounterResult {
    pub scalar: ArrayId,
    pub when: Condition,
    pub value: Affine,
}

/// All the times at which one loop's condition is tested.
struct Tests {
    domain: Condition,
    /// Places in blocks, alternating with counters, in the order in which the program runs.
    time: Vec<Affine>,
    value: Affine,
}

/// A counter ends at the value that it had in the last test of any of its loops.
pub fn counter_exit_values(nest: &Nest, solver: &Solver) -> isl::Result<Vec<CounterResult>> {
    let mut by_scalar = BTreeMap::new();
    collect(nest, &nest.body, &[], &Condition::TRUE, &mut by_scalar);
    let mut results = Vec::new();
    for (scalar, loops) in by_scalar {
        let length = loops.iter().map(|tests| tests.time.len()).max().unwrap_or(0);
        let dimensions = axes(length + 1);
        let mut all = solver.set(&dimensions, &Condition::FALSE)?;
        for Tests { domain, mut time, value } in loops {
            time.resize(length, 0.into());
            time.push(value);
            let placed = domain & Condition::same(&values(&dimensions), &time);
            all = all.union(&solver.projection(&dimensions, &nest.counters_in(&placed), &placed)?)?;
        }
        for point in solver.points(&all.lexmax()?, &solver.everywhere()?)? {
            let value = point.coordinates[length].clone();
            results.push(CounterResult { scalar, when: point.exists, value });
        }
    }
    results.extend(nest.rotation.iter().flat_map(periodic_exit_values));
    Ok(results)
}

/// Of the counter and the periodic variables, which are gone from a loop that was unrolled by its period.
fn periodic_exit_values(rotation: &Rotation) -> impl Iterator<Item = CounterResult> {
    let counter =
        rotation.result.clone().map(|(scalar, value)| CounterResult { scalar, when: Condition::TRUE, value });
    let selectors = rotation.selectors.iter().flat_map(|&(scalar, ref values)| {
        let phases = rotation.endings.iter().cloned().zip(values);
        phases.map(move |(when, &value)| CounterResult { scalar, when, value: value.into() })
    });
    counter.into_iter().chain(selectors)
}

type TestsByScalar = BTreeMap<ArrayId, Vec<Tests>>;

fn collect(nest: &Nest, block: &[Node], outer: &[Affine], domain: &Condition, found: &mut TestsByScalar) {
    for (place, node) in block.iter().enumerate() {
        let time = [outer, &[(place as i64).into()], node.as_loop().map(Loop::time).as_slice()].concat();
        if let Node::Loop(for_loop) = node
            && let Some(scalar) = nest.result_of(for_loop.counter)
        {
            let (domain, value) = (domain.clone() & for_loop.tests(), for_loop.counter.into());
            found.entry(scalar).or_default().push(Tests { domain, time: time.clone(), value });
        }
        for (domain, inner) in node.domains(domain).into_iter().zip(node.blocks()) {
            collect(nest, inner, &time, &domain, found);
        }
    }
}

//! The values that counters are left with, where the code after the nest may read them.

use std::collections::BTreeMap;

use ir::{Affine, ArrayId, Condition, Nest, Node, Rotation, VarKind};
use isl;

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
pub fn final_counters(nest: &Nest, solver: &Solver) -> isl::Result<Vec<CounterResult>> {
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
            results.push(CounterResult {
                scalar,
                when: point.exists,
                value: point.coordinates[length].clone(),
            });
        }
    }
    results.extend(nest.rotation.iter().flat_map(after_rounds));
    Ok(results)
}

/// The user's counter and selectors are gone from a loop that was unrolled into rounds.
fn after_rounds(rotation: &Rotation) -> impl Iterator<Item = CounterResult> {
    let counter =
        rotation.result.clone().map(|(scalar, value)| CounterResult { scalar, when: Condition::TRUE, value });
    let selectors = rotation.selectors.iter().flat_map(|&(scalar, ref values)| {
        let phases = rotation.endings.iter().cloned().zip(values);
        phases.map(move |(when, &value)| CounterResult { scalar, when, value: value.into() })
    });
    counter.into_iter().chain(selectors)
}

fn collect(
    nest: &Nest,
    block: &[Node],
    outer: &[Affine],
    domain: &Condition,
    found: &mut BTreeMap<ArrayId, Vec<Tests>>,
) {
    for (place, node) in block.iter().enumerate() {
        let mut time = [outer, &[(place as i64).into()]].concat();
        match node {
            Node::Loop(it) => {
                time.push(it.time());
                if let VarKind::Counter { result: Some(scalar) } = nest.vars[it.counter].kind {
                    let tests = Tests {
                        domain: domain.clone() & it.tests(),
                        time: time.clone(),
                        value: it.counter.into(),
                    };
                    found.entry(scalar).or_default().push(tests);
                }
                collect(nest, &it.body, &time, &(domain.clone() & it.iterations()), found);
            }
            Node::If { condition, then, otherwise, .. } => {
                let test = condition.as_test().expect("the branch is canonical");
                collect(nest, then, &time, &(domain.clone() & test.clone()), found);
                collect(nest, otherwise, &time, &(domain.clone() & !test.clone()), found);
            }
            _ => {}
        }
    }
}

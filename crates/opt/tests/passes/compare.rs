//! Interprets a nest before and after a pass, on small seeded inputs, and compares what the program could see.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::ControlFlow;

use ir::interpret::{Element, Interpreter, Memory, Stop, Value};
use ir::{Addressing, Affine, ArrayId, Nest, Node, VarId, VarKind};
use loopwright_opt::polyhedra::Solver;

const SEEDS: u64 = 100;
/// The runs that must get as far as a comparison and store something. The others test nothing.
const LEAST_COMPARED: usize = 5;
const SIZES: [i64; 10] = [-1, 0, 1, 1, 2, 3, 4, 5, 7, 18];
const MAX_ITERATIONS: u64 = 20_000;

/// An element of one of the program's arrays or scalars, by its name and its flat position.
type Address = (String, i64);

/// Memory in which every element exists, and begins with a value that depends on the seed.
#[derive(Clone)]
struct Store<'a> {
    nest: &'a Nest,
    seed: u64,
    /// Of each array: the values of its extents, and of the offset that delinearization took from its subscripts.
    shapes: BTreeMap<ArrayId, (Vec<i64>, i64)>,
    shared: BTreeMap<Address, Value>,
    private: BTreeMap<Element, Value>,
}

fn random(seed: u64, address: &Address) -> fastrand::Rng {
    let mut hasher = DefaultHasher::new();
    (seed, address).hash(&mut hasher);
    fastrand::Rng::with_seed(hasher.finish())
}

/// The same for a scalar as for an input that holds its value on entry.
fn size(seed: u64, name: String) -> Value {
    SIZES[random(seed, &(name, 0)).usize(..SIZES.len())].into()
}

impl Store<'_> {
    /// None for a private array.
    fn address(&self, (array, subscripts): &Element) -> Option<Address> {
        let (name, (extents, offset)) = (self.nest.arrays[*array].origin()?.to_string(), &self.shapes[array]);
        let first = subscripts.first().copied().unwrap_or(0);
        let flat =
            subscripts.iter().skip(1).zip(extents).fold(first, |rows, (at, extent)| rows * extent + at);
        Some((name, flat + offset))
    }

    /// What the code after the nest may read.
    fn visible(&self) -> BTreeMap<&Address, &Value> {
        let live = self.nest.arrays.values().filter(|array| array.is_live());
        let names: Vec<_> = live.filter_map(|array| Some(array.origin()?.to_string())).collect();
        self.shared.iter().filter(|((name, _), _)| names.contains(name)).collect()
    }
}

impl Memory for Store<'_> {
    fn load(&self, element: Element) -> Result<Value, String> {
        let array = &self.nest.arrays[element.0];
        if let Some(contents) = &array.contents {
            return Ok(Value::Integer(
                contents[element.1[0] as usize].as_integer().expect("a table of integers"),
            ));
        }
        let Some(address) = self.address(&element) else {
            return self
                .private
                .get(&element)
                .copied()
                .ok_or(format!("{} is read before it is set", array.name));
        };
        let initial = match (array.is_scalar(), array.element.is_float()) {
            (true, _) => size(self.seed, address.0.clone()),
            (_, true) => Value::Real(random(self.seed, &address).f64() * 4.0 - 1.0),
            _ => random(self.seed, &address).i64(-3..8).into(),
        };
        Ok(self.shared.get(&address).copied().unwrap_or(initial.convert(array.element)))
    }

    fn store(&mut self, element: Element, value: Value) -> Result<(), String> {
        // Whether an element is stored to with the value that it has cannot be seen.
        let Some(address) = self.address(&element) else {
            self.private.insert(element, value);
            return Ok(());
        };
        self.shared.remove(&address);
        if self.load(element)? != value {
            self.shared.insert(address, value);
        }
        Ok(())
    }
}

fn start(nest: &Nest, seed: u64) -> Interpreter<Store<'_>> {
    let input = |var: VarId| match &nest.vars[var].kind {
        VarKind::Input(origin) => size(seed, origin.to_string()),
        _ => unreachable!("only inputs are asked for"),
    };
    let store =
        Store { nest, seed, shapes: BTreeMap::new(), shared: BTreeMap::new(), private: BTreeMap::new() };
    let mut run = Interpreter::with(nest, store, &input);
    run.iterations_left = MAX_ITERATIONS;
    for (id, array) in nest.arrays.iter().filter(|(_, array)| array.origin().is_some()) {
        let offset =
            if let Addressing::Recovered { offset, .. } = &array.addressing { run.affine(offset) } else { 0 };
        let extents = array.extents.iter().map(|extent| run.affine(extent)).collect();
        run.memory.shapes.insert(id, (extents, offset));
    }
    run
}

/// Runs the nest, and assigns the exit values as generated code would.
fn finish(run: &mut Interpreter<Store>) -> ControlFlow<Stop> {
    let nest = run.memory.nest;
    run.run(&nest.body)?;
    let counters = nest.vars.ids().filter_map(|var| Some((nest.result_of(var)?, *run.vars.get(&var)?)));
    let mut results: Vec<_> = counters.collect();
    if let Some(rotation) = &nest.rotation {
        results.extend(rotation.result.iter().map(|(scalar, value)| (*scalar, run.affine(value).into())));
        let last = rotation.endings.iter().position(|when| run.holds(when));
        results.extend(
            rotation.selectors.iter().filter_map(|(scalar, values)| Some((*scalar, values[last?].into()))),
        );
    }
    results.into_iter().for_each(|(scalar, value)| run.memory.store((scalar, vec![]), value).unwrap());
    ControlFlow::Continue(())
}

/// Whether a guard would let the nest run on these inputs.
fn passes_guard(run: &Interpreter<Store>, solver: &Solver) -> bool {
    let value = |var| run.vars.get(&var).map(|value| Affine::from(value.integer() as i64));
    run.memory.nest.assumptions.iter().all(|assumption| {
        let broken = (assumption.within.clone() & !assumption.holds.clone()).substitute(&value);
        !solver.is_satisfiable(&broken).unwrap()
    })
}

/// Lowers the trip count of a loop with early exits to the first iteration that would leave.
fn search(run: &mut Interpreter<Store>) {
    let Some(exit) = &run.memory.nest.exit else { return };
    let most = run.vars[&exit.count].integer() as i64;
    let leaves = |&nth: &i64| {
        run.vars.insert(exit.counter, nth.into());
        exit.tests.iter().any(|test| run.evaluate(test).is_true())
    };
    let count = (0..most).find(leaves).unwrap_or(most);
    run.vars.insert(exit.count, count.into());
}

pub fn same_results(before: &Nest, after: &Nest) -> Result<(), String> {
    // A nest that is left early ends with a jump to no block of its own.
    let ends = |flow| matches!(flow, ControlFlow::Continue(()) | ControlFlow::Break(Stop::Leave(_)));
    let mut compared = 0;
    for seed in 0..SEEDS {
        let (mut old, mut new) = (start(before, seed), start(after, seed));
        if !ends(finish(&mut old)) || old.has_overflowed.get() || !passes_guard(&new, &Solver::new()) {
            continue;
        }
        search(&mut new);
        match finish(&mut new) {
            ControlFlow::Continue(()) => {}
            // A later pass has the guard rule this out.
            ControlFlow::Break(Stop::Trap(trap))
                if after.exit.is_none() && is_unreachable(after, trap.at) =>
            {
                continue;
            }
            ControlFlow::Break(Stop::Trap(trap)) => return Err(format!("seed {seed}: {}", trap.message)),
            ControlFlow::Break(_) => return Err(format!("seed {seed}: the result does not end")),
        }
        let has_stored = !new.memory.visible().is_empty();
        if after.exit.is_some() {
            // The user's own loop goes on from there.
            let shared = new.memory.shared;
            new = start(before, seed);
            new.memory.shared = shared;
            assert!(ends(finish(&mut new)));
        }
        let (expected, actual) = (old.memory.visible(), new.memory.visible());
        if expected != actual {
            return Err(format!("seed {seed}: the nest left\n{expected:?}\nbut now leaves\n{actual:?}"));
        }
        compared += usize::from(has_stored);
    }
    if compared < LEAST_COMPARED { Err(format!("only {compared} runs could be compared")) } else { Ok(()) }
}

fn is_unreachable(nest: &Nest, at: ir::Position) -> bool {
    ir::walk(&nest.body).any(|node| matches!(node, Node::Unreachable(refusal) if refusal.at == at))
}

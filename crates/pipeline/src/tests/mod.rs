//! Small random nests for the property tests, and their iterations listed one by one.

mod count;
mod dependence;
#[path = "../../../opt/tests/passes/parser/mod.rs"]
mod parser;
mod second_language;
mod text;
mod transform;

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::ControlFlow;

use fastrand::Rng;
use frontend::Frontend;
use frontend_c::{Preprocessed, Unit};
use ir::interpret::{Element, Interpreter, Memory, Value};
use ir::{Assign, Nest, Shape, StatementId, VarId};
use itertools::Itertools;
use opt::dependence::analyze;
use opt::normalize::{normalize, simplify};
use opt::polyhedra::Solver;
use opt::transform::{Leaf, LoopId, Schedule};

use crate::user_steps::{Names, Snapshot};

/// A nest over the arrays `a[]` and `b[][]`. Its bounds are constants, so listing its iterations settles any question.
pub fn random_source(rng: &mut Rng) -> String {
    format!("void f(double *a, double (*b)[1000]) {{ double t; {} }}", random_loop(rng, &[]))
}

fn random_loop(rng: &mut Rng, outer: &[&str]) -> String {
    let counter = ["i", "j", "k"][outer.len()];
    let low =
        rng.choice(outer).filter(|_| rng.bool()).map_or(rng.i32(-1..3).to_string(), ToString::to_string);
    let (high, step) = (rng.i32(3..7), [1, 1, 1, 2, 3][rng.usize(..5)]);
    let header = match rng.u8(..4) {
        0 => format!("for (int {counter} = {high}; {counter} >= {low}; {counter} -= {step})"),
        _ => format!("for (int {counter} = {low}; {counter} < {high}; {counter} += {step})"),
    };
    let counters = [outer, &[counter]].concat();
    let part = |_| match rng.u8(..8) {
        0..4 if counters.len() < 3 => random_loop(rng, &counters),
        4 => format!("t = {}; {} = t * t;", random_access(rng, &counters), random_access(rng, &counters)),
        _ => format!("{} = {} / 2 + 1;", random_access(rng, &counters), random_access(rng, &counters)),
    };
    format!("{header} {{ {} }}", (0..1 + outer.len() % 2).map(part).collect::<String>())
}

fn random_access(rng: &mut Rng, counters: &[&str]) -> String {
    let subscript = |rng: &mut Rng| {
        let terms = counters
            .iter()
            .map(|counter| format!("{} * {counter} + ", [0, 0, 1, 1, 1, 2, -1, 4][rng.usize(..8)]));
        terms.collect::<String>() + &rng.i32(98..104).to_string()
    };
    if rng.bool() {
        format!("a[{}]", subscript(rng))
    } else {
        format!("b[{}][{}]", subscript(rng), subscript(rng))
    }
}

/// The first nest of a C function, as it was written.
pub fn translated(source: &str) -> Nest {
    let source = Preprocessed::read(format!("#define __STDC_VERSION__ 201112L\n{source}").as_bytes());
    let unit = Unit::parse(&source, Default::default()).unwrap();
    unit.translate(&unit.sites()[..1]).unwrap()
}

pub fn canonical(source: &str, solver: &Solver) -> Nest {
    let mut nest = translated(source);
    simplify(&mut nest).unwrap();
    normalize(nest, solver).unwrap().0
}

/// Calls `visit` on the first nest of a C function, before any step.
pub fn with_snapshot<T>(source: &str, visit: impl FnOnce(Snapshot) -> T) -> T {
    let source = Preprocessed::read(format!("#define __STDC_VERSION__ 201112L\n{source}").as_bytes());
    let (unit, solver) = (Unit::parse(&source, Default::default()).unwrap(), Solver::new());
    let sites = &unit.sites()[..1];
    let mut nest = Nest { shape: Shape::Frozen, ..unit.translate(sites).unwrap() };
    simplify(&mut nest).unwrap();
    let (nest, _) = normalize(nest, &solver).unwrap();
    solver.renew();
    let analysis = analyze(&nest, &solver).unwrap();
    visit(Snapshot::new(&nest, &analysis, &Names::new(&unit, sites, &[]), &solver))
}

/// Any element that has not been written holds a value that depends only on its name and place.
pub struct Seeded<'a> {
    nest: &'a Nest,
    written: BTreeMap<Element, Value>,
}

impl Memory for Seeded<'_> {
    fn load(&self, element: Element) -> Result<Value, String> {
        Ok(self.written.get(&element).copied().unwrap_or_else(|| {
            let mut hasher = DefaultHasher::new();
            (&self.nest.arrays[element.0].name, &element.1).hash(&mut hasher);
            Value::Real(1.0 + (hasher.finish() % 997) as f64 / 10.0)
        }))
    }

    fn store(&mut self, element: Element, value: Value) -> Result<(), String> {
        self.written.insert(element, value);
        Ok(())
    }
}

/// `input` gives the value of each input by its name.
pub fn interpreter<'a>(nest: &'a Nest, input: &dyn Fn(&str) -> i64) -> Interpreter<Seeded<'a>> {
    Interpreter::with(nest, Seeded { nest, written: BTreeMap::new() }, &|var| {
        input(&nest.vars[var].name).into()
    })
}

/// Calls `visit` on each assignment that a nest reaches, in order, with the counters set.
pub fn each_assignment(
    nest: &Nest,
    input: &dyn Fn(&str) -> i64,
    mut visit: impl FnMut(&mut Interpreter<Seeded>, &Assign),
) {
    let outcome = interpreter(nest, input).run_with(&nest.body, &mut |state, block| {
        ControlFlow::Continue(block[0].as_assign().map(|assign| visit(state, assign)).into_iter().count())
    });
    assert!(outcome.is_continue());
}

/// What a nest writes to the program's own arrays, by their names.
pub fn results(nest: &Nest) -> BTreeMap<(&str, Vec<i64>), Value> {
    let mut state = interpreter(nest, &|_| 0);
    assert!(state.run(&nest.body).is_continue());
    let visible = state.memory.written.into_iter().filter(|((array, _), _)| nest.arrays[*array].is_memory());
    visible.map(|((array, place), value)| ((&*nest.arrays[array].name, place), value)).collect()
}

/// One run of one statement.
pub struct Instance {
    pub statement: StatementId,
    pub vars: BTreeMap<VarId, Value>,
    /// In the order of the statement's references, so with the write last.
    pub touched: Vec<Element>,
}

/// In the order in which the nest runs them.
pub fn instances(nest: &Nest) -> Vec<Instance> {
    let assigns: Vec<_> = ir::walk(&nest.body).filter_map(|node| node.as_assign()).collect();
    let mut found = Vec::new();
    each_assignment(nest, &|_| 0, |state, assign| {
        found.push(Instance {
            statement: StatementId::new(assigns.iter().position(|own| std::ptr::eq(*own, assign)).unwrap()),
            vars: state.vars.clone(),
            touched: assign.accesses().map(|access| state.element(access)).collect(),
        });
    });
    found
}

/// An instance, and where a schedule puts it.
pub struct Timed<'a> {
    instance: &'a Instance,
    /// The loops around it, with their values.
    loops: Vec<(LoopId, i64)>,
    /// The place of its leaf.
    place: usize,
}

impl<'a> Timed<'a> {
    pub fn new(nest: &Nest, schedule: &Schedule, instance: &'a Instance) -> Self {
        let mut state = interpreter(nest, &|_| 0);
        state.vars = instance.vars.clone();
        let placed = schedule.placed_leaves();
        let owns =
            |(_, leaf): &&(_, &Leaf)| leaf.statement == instance.statement && state.holds(&leaf.filter);
        let (place, (path, leaf)) = placed.iter().find_position(owns).unwrap();
        Self {
            instance,
            loops: path.iter().copied().zip(leaf.rows.iter().map(|row| state.affine(row))).collect(),
            place,
        }
    }

    pub fn conflicts_with(&self, other: &Self) -> bool {
        self.writes_into(other) || other.writes_into(self)
    }

    fn writes_into(&self, other: &Self) -> bool {
        other.instance.touched.contains(self.instance.touched.last().unwrap())
    }

    /// Whether the schedule is sure to run it before one that came later.
    pub fn stays_before(&self, late: &Self, schedule: &Schedule) -> bool {
        let mut common = self.loops.iter().zip(&late.loops).take_while(|(a, b)| a.0 == b.0);
        let Some((a, b)) = common.find(|(a, b)| a.1 != b.1) else { return self.place < late.place };
        let marks = &schedule.headers[a.0].marks;
        // Lanes go through an innermost body together, and read before they write.
        let in_step = schedule.inside(a.0).iter().all(|tree| tree.as_loop().is_none())
            && (self.place < late.place || self.place == late.place && !self.writes_into(late));
        let inner = common.collect_vec();
        let follows = inner.first().is_some_and(|(a, b)| schedule.headers[a.0].marks.pipelined && a.1 <= b.1);
        let deciding = inner.iter().find(|(a, b)| a.1 != b.1);
        let leads_on = deciding.is_some_and(|(a, b)| a.1 < b.1);
        a.1 < b.1
            && (!marks.parallel || follows)
            && (marks.vectors.is_none() || in_step || leads_on)
            && (marks.jam.is_none() || leads_on || deciding.is_none() && self.place <= late.place)
    }
}
